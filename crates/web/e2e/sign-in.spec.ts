import { expect, expectAccessible, test } from "./harness";

test("a sign-in link works once, and leaves no trace in the address", async ({
  page,
  browser,
  server,
}) => {
  await server.addBot("Scout");
  const link = await server.signInLink();
  await page.goto(link);
  await expect(page.getByRole("navigation", { name: "Bots" })).toContainText("Scout");
  expect(page.url()).not.toContain("sign-in");
  expect(await page.evaluate(() => document.cookie)).toBe("");

  const other = await browser.newPage();
  await other.goto(link);
  await expect(other.getByRole("alert")).toContainText("expired or was already used");
  await expect(other.getByText("Scout")).toHaveCount(0);
  await other.close();

  await page.goto("about:blank");
  await page.goto(link);
  await server.addBot("Ledger");
  await expect(page.getByRole("link", { name: /Ledger/ })).toBeVisible();
});

test("a device that is signed out takes a pasted link", async ({ page, server }) => {
  await server.addBot("Scout");
  await page.goto(server.url);
  await expect(page.getByRole("heading", { name: "Sign in to Wakeful" })).toBeVisible();
  await expectAccessible(page);
  await page.getByLabel("Sign-in link or code").fill(` ${await server.signInLink()} `);
  await page.keyboard.press("Enter");
  await expect(page.getByRole("link", { name: /^Scout/ })).toBeVisible();
});

test("the end of a sign-in is said in words, and keeps the draft", async ({ page, server }) => {
  const bot = await server.addBot("Scout");
  await server.open(page, bot);
  const composer = page.getByRole("textbox", { name: /message/i });
  await composer.fill("Half a thought");

  const { items } = await server.request<{ items: { id: string }[] }>("GET", "/v1/devices");
  await server.request("DELETE", `/v1/devices/${items[0]?.id}`);
  await expect(page.getByRole("heading", { name: "You are signed out" })).toBeVisible();
  await expect(composer).toBeHidden();

  await page.goto(await server.signInLink());
  await expect(composer).toHaveValue("Half a thought");
  expect(page.url()).toContain(bot.id);
});
