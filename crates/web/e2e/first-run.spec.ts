import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, expectAccessible, test } from "./harness";

const GREETING = "Hello! I am ready to help.";
const KEY = "sk-a-key-that-must-stay-secret";

test("a model that was found proves itself, and the first bot introduces itself", async ({
  page,
  server,
}) => {
  await server.open(page);
  await expect(page.getByText(`The model replied: ${GREETING}`)).toBeVisible();
  await expect(page.getByRole("region", { name: "Your model" })).toContainText("scripted");
  await expectAccessible(page);

  await page.getByRole("button", { name: "Meet your first bot" }).click();
  await expect(page).toHaveURL(/#\/bot\//);
  await expect(page.getByRole("main").getByText(GREETING).first()).toBeVisible();
});

test.describe("in Auckland", () => {
  test.use({ timezoneId: "Pacific/Auckland" });

  test("a morning briefing is offered, in the browser's time zone", async ({ page, server }) => {
    await server.open(page);
    await page.getByRole("switch", { name: "Send me a morning briefing" }).check();
    await page.getByRole("button", { name: "Meet your first bot" }).click();
    await expect
      .poll(() => server.request("GET", "/v1/routines"))
      .toMatchObject({ items: [{ name: "Morning briefing", timezone: "Pacific/Auckland" }] });
  });
});

test("a model that does not answer is explained, and no bot is offered", async ({
  page,
  server,
  model,
}) => {
  model.stop();
  await server.open(page);
  await expect(page.getByRole("alert")).toContainText(new URL(model.url).host);
  await expect(page.getByRole("button", { name: "Try again" })).toBeVisible();
  await expect(page.getByRole("button", { name: "Meet your first bot" })).toBeHidden();
});

test.describe("with no model", () => {
  test.use({ hasModel: false, modelKey: KEY });

  test("a wrong key is refused, and the right one is kept encrypted across a restart", async ({
    page,
    server,
    model,
  }) => {
    await server.open(page);
    await page.getByLabel("API key").fill("meant for the first provider");
    await page.getByRole("radio").last().check();
    await expect(page.getByLabel("API key")).toBeEmpty();

    await page.getByRole("textbox", { name: "Address" }).fill(model.url);
    await page.getByLabel("Model name").fill("scripted");
    await page.getByLabel("API key").fill("sk-wrong");
    await page.getByRole("button", { name: "Connect" }).click();
    await expect(page.getByRole("alert")).toContainText(/key/i);
    expect(await server.request("GET", "/v1/models")).toEqual({ items: [] });
    await expectAccessible(page);

    await page.getByLabel("API key").fill(KEY);
    await page.getByRole("button", { name: "Connect" }).click();
    await page.getByRole("button", { name: "Meet your first bot" }).click();
    await expect(page.getByRole("main").getByText(GREETING).first()).toBeVisible();

    await server.kill();
    const files = readdirSync(server.home, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => join(entry.parentPath, entry.name));
    expect(files).toContain(join(server.home, "wakeful.db"));
    expect(files.filter((file) => readFileSync(file).includes(KEY))).toEqual([]);
    expect(server.log).not.toContain(KEY);

    await server.start();
    const bot = await server.addBot("Scout");
    expect(await server.run("send", bot.name, "still there?")).toContain("You said: still there?");
  });
});
