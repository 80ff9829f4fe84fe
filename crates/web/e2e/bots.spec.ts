import { appendFileSync } from "node:fs";
import { join } from "node:path";
import type { Bot, Template } from "../app/api/shapes";
import { expect, expectAccessible, type Server, test } from "./harness";

const bots = async (server: Server) =>
  (await server.request<{ items: Bot[] }>("GET", "/v1/bots")).items;

test("a bot is made from a template, and a name that is taken is refused", async ({
  page,
  server,
}) => {
  await server.addBot("Scout");
  const { items } = await server.request<{ items: Template[] }>("GET", "/v1/templates");
  const { name, avatar, instructions } = items[1] as Template;
  await server.open(page, "#/new");

  await page.getByRole("radio", { name }).check();
  await expect(page.getByRole("textbox", { name: "Name" })).toHaveValue(name);
  await page.getByRole("textbox", { name: "Name" }).fill("scout");
  await page.getByRole("button", { name: "Create bot" }).click();
  await expect(page.getByRole("alert")).toContainText(/scout/i);
  await expectAccessible(page);

  await page.getByRole("textbox", { name: "Name" }).fill("Ada");
  await page.getByRole("button", { name: "Create bot" }).click();
  await expect(page.getByRole("main").getByText("I am ready to help.").first()).toBeVisible();
  expect((await bots(server))[0]).toMatchObject({ name: "Ada", avatar, instructions });
});

test("a bot's name, avatar, instructions and model can be changed", async ({
  page,
  server,
  model,
}) => {
  const spare = `[models.spare]\nbase_url = "${model.url}"\nmodel = "scripted"\n`;
  appendFileSync(join(server.home, "wakeful.toml"), spare);
  await server.restart();
  const bot = await server.addBot("Scout");
  await server.open(page, bot);
  await page.getByRole("link", { name: /^Edit/ }).click();
  await page.getByRole("textbox", { name: "Name" }).fill("<b>Owl</b>");
  await page.getByRole("button", { name: "🦉" }).click();
  await page.getByLabel("Instructions").fill("Be brief.");
  await page.getByRole("combobox", { name: "Model" }).selectOption("spare");
  await expectAccessible(page);
  await page.getByRole("button", { name: "Save" }).click();

  await expect(page).toHaveURL(new RegExp(`#/bot/${bot.id}$`));
  await expect(page.getByRole("navigation", { name: "Bots" })).toContainText("<b>Owl</b>");
  expect(await bots(server)).toMatchObject([
    { name: "<b>Owl</b>", avatar: "🦉", instructions: "Be brief.", model: "spare" },
  ]);
});

test("an archived bot takes no messages until it is restored", async ({ page, server }) => {
  const bot = await server.addBot("Scout");
  await server.open(page, `#/bot/${bot.id}/edit`);
  await page.getByRole("button", { name: "Archive", exact: true }).click();
  await expect(page.getByText("Archived (1)")).toBeVisible();
  await expect(server.send(bot, "Hello")).rejects.toThrow("409");

  await page.getByRole("button", { name: "Restore" }).click();
  await expect(page.getByText("Archived (1)")).toBeHidden();
  expect(await server.run("send", bot.name, "Hello")).toContain("You said: Hello");
});

test("deleting a bot first says what goes", async ({ page, server }) => {
  await server.addBot("Ada");
  const bot = await server.addBot("Scout");
  await server.open(page, `#/bot/${bot.id}/edit`);
  const question = page.getByRole("dialog", { name: "Delete Scout?" });

  await page.getByRole("button", { name: "Delete…" }).click();
  await expect(question).toContainText("messages, attachments");
  await expectAccessible(page);
  await question.getByRole("button", { name: "Cancel" }).click();
  await expect(page.getByRole("button", { name: "Delete…" })).toBeFocused();
  expect(await bots(server)).toHaveLength(2);

  await page.getByRole("button", { name: "Delete…" }).click();
  await question.getByRole("button", { name: "Delete" }).click();
  await expect(page.getByRole("navigation", { name: "Bots" })).not.toContainText("Scout");
  expect(await bots(server)).toMatchObject([{ name: "Ada" }]);
});
