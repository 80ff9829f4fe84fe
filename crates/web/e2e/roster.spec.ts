import type { Page } from "@playwright/test";
import { expect, expectAccessible, PHONE, say, script, test } from "./harness";

const rows = (page: Page) => page.getByRole("navigation", { name: "Bots" }).getByRole("link");
const row = (page: Page, name: string) => rows(page).filter({ hasText: name });

test("working, unread and needs you are different things", async ({ page, server }) => {
  const busy = await server.addBot("Busy");
  const chatty = await server.addBot("Chatty");
  const asking = await server.addBot("Asking");
  await server.open(page);

  await server.send(busy, script({ delay_ms: 600_000 }));
  await expect(row(page, "Busy")).toHaveAccessibleName(/working/);
  await server.send(chatty, script(say("The **report** is ready")));
  await expect(row(page, "Chatty")).toHaveAccessibleName(/The report is ready 1 unread/);
  await server.send(asking, script(say("Which day?", { choices: ["Monday", "Friday"] })));
  await expect(row(page, "Asking")).toHaveAccessibleName(/Needs you 1 unread/);

  await expect(row(page, "Busy")).not.toHaveAccessibleName(/unread|Needs you/);
  await expect(row(page, "Chatty")).not.toHaveAccessibleName(/working|Needs you/);
  await expect(rows(page)).toHaveText([/Asking/, /Chatty/, /Busy/]);
  await expect(page.getByText("Asking needs you.")).toBeAttached();
  await expect(page).toHaveTitle("(2) Wakeful");
  await expectAccessible(page);

  await row(page, "Asking").click();
  await expect(page).toHaveTitle("(1) Asking · Wakeful");
  await expect(row(page, "Asking")).toHaveAccessibleName(/Needs you$/);
});

test("archived bots fold away, and deleted ones go", async ({ page, server }) => {
  await server.addBot("Kept");
  const old = await server.addBot("Retired");
  const gone = await server.addBot("Doomed");
  await server.open(page, gone);
  await expect(rows(page)).toHaveCount(3);

  await server.request("PATCH", `/v1/bots/${old.id}`, { archived: true });
  await server.request("DELETE", `/v1/bots/${gone.id}`);
  await expect(rows(page)).toHaveText([/Kept/]);
  await expect(page.getByText("This bot is gone")).toBeVisible();
  await page.getByText("Archived (1)").click();
  await expect(row(page, "Retired")).toBeVisible();
});

test("the keyboard can skip the roster", async ({ page, server }) => {
  await server.addBot("Scout");
  await server.open(page, "#/usage");
  await page.reload();
  await expect(page.getByRole("heading", { name: "Usage" })).toBeVisible();
  await page.keyboard.press("Tab");
  await expect(page.getByRole("link", { name: "Skip to content" })).toBeFocused();
  await page.keyboard.press("Enter");
  await expect(page.getByRole("main")).toBeFocused();
  expect(page.url()).toContain("#/usage");
});

test("a phone shows one pane at a time, and both ways back work", async ({ page, server }) => {
  await page.setViewportSize(PHONE);
  await server.addBot("Scout");
  await server.open(page);
  await expect(row(page, "Scout")).toBeVisible();
  await expectAccessible(page);

  await row(page, "Scout").click();
  await expect(rows(page)).toHaveCount(0);
  const length = await page.evaluate(() => history.length);
  await page.getByRole("button", { name: "Back", exact: true }).click();
  await expect(row(page, "Scout")).toBeFocused();

  await row(page, "Scout").click();
  await expect(rows(page)).toHaveCount(0);
  expect(await page.evaluate(() => history.length)).toBe(length);
  await page.goBack();
  await expect(row(page, "Scout")).toBeVisible();
});

test("a server that is down is said in words, and the app catches up after", async ({
  page,
  server,
}) => {
  const bot = await server.addBot("Scout");
  await server.addBot("Ledger");
  await server.open(page);
  await expect(rows(page)).toHaveCount(2);

  await server.kill();
  const banner = page.getByText("Wakeful is not answering. Messages will wait.");
  await expect(banner).toBeVisible();
  await expectAccessible(page);

  await server.start();
  await server.send(bot, "Still there?");
  await expect(row(page, "Scout")).toContainText("You said: Still there?");
  await expect(banner).toBeHidden();
});
