import { execFileSync } from "node:child_process";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import type { Bot } from "../app/api/shapes";
import { button, list, openChat, row, said } from "./chat";
import { expect, type Server, test } from "./harness";

const SEED = `
import sqlite3, sys
path, id, count, read = sys.argv[1:]
with sqlite3.connect(path) as db:
    db.execute("""
        WITH RECURSIVE n(seq) AS (SELECT 1 UNION ALL SELECT seq + 1 FROM n WHERE seq < :count)
        INSERT INTO messages (conversation_id, user_id, seq, id, at, role, files, text)
        SELECT id, user_id, seq, 'old-' || seq, 1600000000000 + seq * 1800000,
            CASE seq % 3 WHEN 0 THEN 'user' ELSE 'bot' END, '[]',
            'Note ' || seq || CASE seq % 7 WHEN 3 THEN char(10) || '- with **a list**' ELSE '' END
        FROM n, conversations WHERE id = :id""", {"count": int(count), "id": id})
    db.execute("UPDATE conversations SET message_seq = ?, read_seq = ? WHERE id = ?", (count, read, id))
`;

/** Fills an empty conversation behind the server's back, since the API would take minutes. */
async function giveHistory(server: Server, bot: Bot, count: number, read = count) {
  await server.kill();
  execFileSync("python3", [
    "-c",
    SEED,
    join(server.home, "wakeful.db"),
    bot.conversation_id,
    `${count}`,
    `${read}`,
  ]);
  await server.start();
}

/** Scrolls to one end, waits for the next page, and gives how far a row in sight was moved by it. */
function shiftWhenLoading(page: Page, end: "top" | "bottom") {
  return list(page).evaluate(async (element, end) => {
    const edge = () => [...element.querySelectorAll("article")].at(end === "top" ? 0 : -1);
    const watched = edge();
    element.scrollTop = end === "top" ? 0 : element.scrollHeight;
    const top = () => watched?.getBoundingClientRect().top ?? Number.NaN;
    const before = top();
    while (edge() === watched) await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    return Math.abs(top() - before);
  }, end);
}

test("100,000 messages open with few requests, and scroll both ways in a bounded page", async ({
  page,
  server,
}) => {
  const bot = await server.addBot("Scout");
  await giveHistory(server, bot, 100_000);
  let pages = 0;
  page.on("request", (request) => request.url().includes("/messages?") && pages++);
  await server.open(page, bot);
  await expect(row(page, "Note 100000")).toBeInViewport();
  expect(pages).toBeLessThanOrEqual(3);

  for (const end of [...Array(10).fill("top"), ...Array(3).fill("bottom")]) {
    expect(await shiftWhenLoading(page, end)).toBeLessThanOrEqual(1);
    expect(await said(page).count()).toBeLessThanOrEqual(160);
  }
  expect(pages).toBeLessThanOrEqual(20);

  await button(page, "Search this chat").click();
  await page.keyboard.type("Note 41234");
  await page.getByRole("button", { name: /Note 41234/ }).click();
  await expect(row(page, "Note 41234")).toBeInViewport();
  await server.send(bot, "News");
  await server.settled(bot);
  await expect(page.locator(".message-list [aria-live]")).toContainText("You said: News");
  await expect(row(page, "Note 41234")).toBeInViewport();

  await button(page, "Jump to latest").click();
  await expect(row(page, "You said: News")).toBeInViewport();
  await expect(button(page, "Jump to latest")).toBeHidden();
});

test("a chat opens at the first unread message, and follows news only from the bottom", async ({
  page,
  server,
}) => {
  const bot = await server.addBot("Scout");
  await giveHistory(server, bot, 300, 240);
  await server.open(page, bot);
  const divider = list(page).getByText("New", { exact: true });
  await expect(divider).toBeInViewport();
  await expect(page.locator("[data-unread] + article")).toContainText("Note 241");

  await server.send(bot, "One");
  await expect(row(page, "You said: One")).toBeAttached();
  await expect(row(page, "Note 242")).toBeInViewport();
  await button(page, "Jump to latest").click();
  await server.send(bot, "Two");
  await expect(row(page, "You said: Two")).toBeInViewport({ ratio: 1 });
});

test("a chat that has missed a great deal loads afresh at the end", async ({ page, server }) => {
  await giveHistory(server, await openChat(page, server), 5000);
  await expect(row(page, "Note 5000")).toBeInViewport();
  expect(await said(page).count()).toBeLessThanOrEqual(160);
});
