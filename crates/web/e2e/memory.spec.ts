import { readFileSync } from "node:fs";
import type { Page } from "@playwright/test";
import { box, button, list, openChat, row, said, send } from "./chat";
import { call, expect, expectUsable, MARKUP, say, script, test } from "./harness";

const tier = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
const memories = (page: Page, name: string) => tier(page, name).getByRole("listitem");
const openMemory = (page: Page) => page.getByRole("link", { name: "Memory", exact: true }).click();

test("memories are added, changed, searched and exported, and stay text", async ({
  page,
  server,
}) => {
  const bot = await openChat(page, server);
  await openMemory(page);
  await expect(page).toHaveTitle(/^Memory · Scout/);
  await button(page, "Add").click();
  await expect(page.getByLabel("What to remember")).toBeFocused();
  await page.keyboard.insertText("x".repeat(1001));
  await button(page, "Save").click();
  await expect(page.getByRole("alert")).toContainText(/1,?000/);
  await expectUsable(page);
  await page.getByLabel("What to remember").fill(MARKUP);
  await button(page, "Save").click();
  await expect(memories(page, "Profile")).toContainText([MARKUP]);
  await expect(tier(page, "Profile")).toContainText("1 of 100 facts");
  await expect(tier(page, "Profile")).toContainText(`${MARKUP.length} of 4,000 characters`);

  await button(page, "Add").click();
  await page.getByRole("radio", { name: "Note" }).check();
  await page.getByLabel("What to remember").fill("The plumber comes on Friday");
  await button(page, "Save").click();
  await memories(page, "Notes").getByRole("button", { name: "Edit" }).click();
  await page.getByLabel("What to remember").fill("The plumber comes on Monday");
  await page.getByLabel("Importance").fill("9");
  await button(page, "Save").click();
  await expect(memories(page, "Notes")).toHaveText([/on Monday.*Today · score 9 · by you/]);

  for (let day = 1; day <= 12; day++) {
    const text = `Ran ${day} km ${"far".repeat(day * 3)}`;
    await server.request("POST", "/v1/memories", { bot_id: bot.id, kind: "log", text });
  }
  await page.reload();
  await expect(memories(page, "Log")).toHaveCount(10);
  await button(page, "Show more").click();
  await expect(memories(page, "Log")).toHaveCount(12);
  await expectUsable(page);

  await page.getByRole("searchbox").fill("plumber");
  await expect(page.getByRole("main").getByRole("listitem")).toHaveText([/plumber/]);

  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "Export" }).click();
  // With the wording from before the change.
  expect(JSON.parse(readFileSync(await (await download).path(), "utf8")).items).toHaveLength(15);
});

test("a bot's memories appear live, link to their message, and show their past on request", async ({
  page,
  server,
  model,
}) => {
  const bot = await openChat(page, server);
  await openMemory(page);
  await model.queue(call("remember", { kind: "profile", text: "Lives in Oslo" }), say("Noted."));
  await server.send(bot, "I live in Oslo");
  await expect(memories(page, "Profile")).toHaveText([/Lives in Oslo.*by Scout/]);
  await server.settled(bot);
  for (let n = 0; n < 70; n++) await server.send(bot, "/help");
  await server.send(
    bot,
    script(
      call("remember", { kind: "profile", text: "Lives in Bergen", replaces: "Lives in Oslo" }),
      call("remember", { kind: "note", text: "Boxes are packed" }),
      call("use_tool", { name: "forget", arguments: { text: "Boxes are packed" } }),
      say("Moved."),
    ),
  );
  await expect(memories(page, "Profile")).toHaveText([/Bergen/]);

  await page.getByRole("switch", { name: "Show replaced and forgotten ones" }).check();
  await expect(memories(page, "Profile")).toHaveText([/Bergen/, /Oslo Replaced/]);
  await expect(memories(page, "Notes")).toHaveText([/Boxes are packed Forgotten/]);
  await expect(tier(page, "Profile")).toContainText("1 of 100 facts");
  await expectUsable(page);

  await memories(page, "Profile").last().getByRole("link", { name: "the message" }).click();
  await expect(row(page, "I live in Oslo")).toBeFocused();
  await expect(row(page, "I live in Oslo")).toBeInViewport();
});

test("erased words leave the chat that is open on another device, and all that is stored", async ({
  page,
  server,
  model,
  browser,
}) => {
  const bot = await openChat(page, server);
  const fact = "The safe opens with 7391";
  await model.queue(call("remember", { kind: "profile", text: fact }), say(`Noted: ${fact}`));
  await send(page, "My code is 7391, keep it");
  const other = await browser.newPage();
  await server.open(other, bot);
  for (const device of [page, other]) {
    await row(device, `Noted: ${fact}`).hover();
    await button(device, "Reply").click();
    await expect(device.locator(".composer")).toContainText("7391");
  }

  await openMemory(page);
  await button(page, "Erase").click();
  const dialog = page.getByRole("dialog", { name: "Erase this memory?" });
  await expect(dialog).toContainText("cannot be undone");
  await button(page, "Cancel").click();
  await button(page, "Erase").click();
  const source = dialog.getByRole("switch", { name: "Also erase my message that it came from" });
  await expect(source).toHaveAccessibleDescription(/My code is 7391/);
  await source.check();
  await expectUsable(page);
  await dialog.getByRole("button", { name: "Erase" }).click();
  await expect(tier(page, "Profile")).toContainText("Nothing yet");
  await expect(page.getByRole("main")).toBeFocused();

  for (const device of [page, other]) {
    await expect(device.locator("body")).not.toContainText("7391");
    await expect
      .poll(() => device.evaluate(() => JSON.stringify(localStorage)))
      .not.toMatch(/ 7391/);
  }
  await expect(said(other)).toHaveText([/erased/, /^Noted: .*erased/]);
  await other.close();
  await button(page, "Back").click();
  await expect(box(page)).toBeVisible();
  await expect(list(page)).toContainText("erased");
  await expect(page.locator(".composer")).toContainText(/Noted: .*erased/);
});
