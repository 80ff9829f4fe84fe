import { box, button, list, openChat, preview, row, said, send } from "./chat";
import { call, expect, expectAccessible, PHONE, say, test } from "./harness";

const LONG = "One word follows another. ".repeat(30).trim();
const PIXEL =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

test("a reply streams, becomes the message without a gap, and is read", async ({
  page,
  server,
  model,
}) => {
  const bot = await openChat(page, server);
  const counts = await list(page).evaluateHandle((element) => {
    const counts: number[] = [];
    new MutationObserver(() => {
      const count = element.querySelectorAll(".message-bot .markdown").length;
      if (count !== (counts.at(-1) ?? 0)) counts.push(count);
    }).observe(element, { childList: true, subtree: true });
    return counts;
  });
  await model.queue({ ...say(LONG), pace_ms: 25 });
  await box(page).fill("Hello");
  await box(page).press("Shift+Enter");
  await box(page).pressSequentially("there");
  await box(page).dispatchEvent("keydown", { key: "Enter", isComposing: true });
  await expect(box(page)).toHaveValue("Hello\nthere");
  await box(page).press("Enter");

  await expect(said(page)).toHaveText([/Hello\s*there/, LONG]);
  await expect(box(page)).toHaveValue("");
  expect(await counts.jsonValue()).toEqual([1]);
  await expect(page.locator(".message-list [aria-live]")).toContainText("Scout: One word");
  await expect.poll(() => server.request("GET", `/v1/bots/${bot.id}`)).toMatchObject({ unread: 0 });
  await expectAccessible(page);
});

test("a message interrupts a reply, and Stop ends a command", async ({ page, server, model }) => {
  const bot = await openChat(page, server);
  await model.queue({ ...say(LONG), pace_ms: 1000 });
  await send(page, "Tell me a story");
  await expect(preview(page)).toContainText("One");
  await send(page, "Never mind");
  await expect(said(page)).toHaveText(["Tell me a story", "Never mind", /You said: .*Never mind/s]);
  await expect(preview(page)).toBeHidden();

  await model.queue(call("shell", { command: "sleep 600" }));
  await send(page, "Wait a while");
  await expect(button(page, "Running sleep 600…")).toBeVisible();
  await expectAccessible(page);
  await button(page, "Stop").click();
  await expect(button(page, "Stop")).toBeHidden();
  await server.settled(bot);
  await page.getByRole("button", { name: /^1 step · .* · stopped/ }).click();
  await expect(page.getByRole("dialog")).toContainText("sleep 600");
});

test("a card is answered after a restart, once", async ({ page, server, model }) => {
  await openChat(page, server);
  await model.queue(say("Which **day**?", { choices: ["Monday", "Friday"] }));
  await send(page, "Book a room");
  await expect(button(page, "Friday")).toBeVisible();
  await expectAccessible(page);

  await server.restart();
  await page.reload();
  await button(page, "Friday").click();
  await expect(said(page).last()).toContainText(/You said: .*Friday/s);
  await expect(page.locator(".card-outcome")).toContainText("Friday");
  await page.reload();
  await expect(page.locator(".card-outcome")).toContainText("Friday");
  await expect(button(page, "Monday")).toBeHidden();
});

test("a form is filled in, and another card is dismissed", async ({ page, server, model }) => {
  const bot = await openChat(page, server);
  const fields = [
    { label: "City", kind: "text", required: true },
    { label: "Nights", kind: "number" },
    { label: "Room", kind: "select", options: ["Single", "Double"] },
    { label: "Breakfast", kind: "checkbox" },
  ];
  await model.queue(say("Where to?", { fields }), say("Book it?", { choices: ["Yes", "No"] }));
  await send(page, "Find a hotel");
  await button(page, "Send answer").click();
  await expect(page.getByLabel("City")).toBeFocused();
  await page.getByLabel("City").fill("Porto");
  await page.getByLabel("Nights").fill("2");
  await page.getByLabel("Room").selectOption("Double");
  await page.getByLabel("Breakfast").check();
  await expectAccessible(page);
  await button(page, "Send answer").click();

  await expect(button(page, "Yes")).toBeVisible();
  const answer = (await server.messages(bot)).find((message) => message.answers);
  expect(answer?.text).toMatch(/Porto.*2.*Double.*yes/s);
  await button(page, "Dismiss").click();
  await expect(button(page, "Yes")).toBeHidden();
  await expect
    .poll(() => server.request("GET", `/v1/bots/${bot.id}`))
    .toMatchObject({ open_cards: 0 });
});

test("markup stays text, and nothing remote is requested", async ({
  page,
  context,
  server,
  model,
}) => {
  await openChat(page, server);
  const elsewhere = new URL(model.url).origin;
  const requested: string[] = [];
  context.on(
    "request",
    (request) => request.url().startsWith(server.url) || requested.push(request.url()),
  );
  const html = `<img src="${elsewhere}/a.png" onerror="document.title='ran'"><script>document.title='ran'</script>`;
  const markdown = [
    html,
    `<b>plain</b> **bold** &amp; ![chart](${elsewhere}/b.png) [bad](javascript:alert(1)) [good](${elsewhere}/c)`,
    "- [x] done\n- [ ] not yet",
    "| A | B |\n|---|--:|\n| 1 | 2 |",
    "```html\n<i>code</i>\n```",
  ];
  await model.queue(say(markdown.join("\n\n")));
  await send(page, html);

  await expect(said(page)).toHaveCount(2);
  await expect(said(page).first()).toHaveText(html);
  const reply = said(page).last();
  await expect(reply).toContainText(
    "<b>plain</b> bold & Image: chart [bad](javascript:alert(1)) good",
  );
  await expect(
    list(page).locator("img, script, b, i, iframe").filter({ visible: true }),
  ).toHaveCount(0);
  await expect(reply.getByRole("link")).toHaveText(["Image: chart", "good"]);
  await expect(reply.getByRole("link").last()).toHaveAttribute("rel", "noreferrer");
  await expect(reply.getByRole("cell")).toHaveText(["1", "2"]);
  await expect(reply.getByRole("img", { name: "Done" })).toBeVisible();
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  await button(page, "Copy code").click();
  await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe("<i>code</i>");
  await expectAccessible(page);
  expect(requested).toEqual([]);
  expect(await page.title()).not.toBe("ran");
});

test("tangled and huge messages are shown, folded, and leave the chat usable", async ({
  page,
  server,
}) => {
  const bot = await openChat(page, server);
  for (const mark of ["> ", "[", "*a ", "- ", "![](", "<a "]) {
    await server.send(bot, `${mark.repeat(60_000 / mark.length)}the end`);
    await server.settled(bot);
  }
  const mine = list(page).locator(".message-user");
  await expect(mine).toHaveCount(6);
  for (const message of await mine.all()) {
    await expect(message).not.toContainText("the end");
    await message.getByRole("button", { name: /^Show all/ }).click();
    await expect(message).toContainText("the end");
  }
  await send(page, "Still here");
  await expect(said(page).last()).toHaveText("You said: Still here");
});

test("pasted and dropped files stay in the draft, and are sent", async ({ page, server }) => {
  const bot = await openChat(page, server);
  await box(page).evaluate((element, pixel) => {
    const holding = (...files: File[]) => {
      const transfer = new DataTransfer();
      for (const file of files) transfer.items.add(file);
      return transfer;
    };
    const bytes = Uint8Array.from(atob(pixel), (letter) => letter.charCodeAt(0));
    const clipboardData = holding(new File([bytes], "dot.png", { type: "image/png" }));
    element.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
    const dataTransfer = holding(
      new File(["a,b"], "a&b.csv"),
      new File([new Uint8Array(51 << 20)], "film.mp4"),
    );
    element.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
  }, PIXEL);
  await expect(button(page, "Remove dot.png")).toBeVisible();
  await expect(page.getByRole("alert")).toContainText("film.mp4 is over the limit of 50 MB");
  await box(page).fill("Have a look");
  await expectAccessible(page);

  await page.reload();
  await expect(box(page)).toHaveValue("Have a look");
  await expect(button(page, "Remove a&b.csv")).toBeVisible();
  await button(page, "Send").click();
  await list(page).getByRole("button", { name: "dot.png" }).click();
  await expect(page.getByRole("dialog").getByRole("img")).toHaveJSProperty("naturalWidth", 1);
  await expectAccessible(page);
  await page.keyboard.press("Escape");
  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: /a&b.csv/ }).click();
  expect((await download).suggestedFilename()).toBe("a&b.csv");
  expect((await server.messages(bot))[0]?.files).toHaveLength(2);
});

test("a message is reacted to by keyboard, replied to by mouse, and found", async ({
  page,
  server,
  model,
}) => {
  const bot = await openChat(page, server);
  await model.queue(say("The ferry leaves at nine.", { reaction: "👀" }));
  await send(page, "When do we go?");
  await expect(page.getByRole("img", { name: "Scout reacted 👀" })).toBeVisible();
  await server.settled(bot);
  await expect(list(page).getByRole("button")).toHaveCount(0);

  await list(page).focus();
  for (const key of ["ArrowUp", "Tab", "Enter", "Tab", "Enter"]) await page.keyboard.press(key);
  const ferry = row(page, "The ferry leaves at nine.");
  await expect(ferry.getByRole("img", { name: "You reacted 👍" })).toBeVisible();
  await expectAccessible(page);
  const reactions = async () =>
    (await server.messages(bot)).find(({ text }) => text.includes("ferry"))?.reactions;
  await expect.poll(reactions).toEqual([{ role: "user", emoji: "👍" }]);
  await button(page, "React").click();
  await button(page, "👍").click();
  await expect.poll(reactions).toEqual([]);
  await expect(ferry.getByRole("img")).toHaveCount(0);

  await ferry.hover();
  await button(page, "Show the steps").click();
  await expect(page.getByRole("dialog")).toContainText("The ferry leaves at nine.");
  await page.keyboard.press("Escape");
  await button(page, "Reply").click();
  await send(page, "From which pier?");
  await expect(said(page).last()).toContainText(/You said: .*From which pier/s);
  await row(page, "From which pier?")
    .getByRole("button", { name: /In reply to Scout/ })
    .click();
  await expect(ferry).toBeFocused();

  await button(page, "Search this chat").click();
  await page.keyboard.type("when");
  await expect(page.locator("mark")).toHaveText(["When"]);
  await expectAccessible(page);
  await page.locator("mark").click();
  await expect(row(page, "When do we go?")).toBeFocused();
});

test("commands are hinted at, and an archived bot can only be read until it is restored", async ({
  page,
  server,
}) => {
  const bot = await openChat(page, server);
  await box(page).fill("/st");
  await expect(page.getByRole("option")).toHaveText([/^\/stop/, /^\/status/]);
  await expectAccessible(page);
  for (const key of ["ArrowDown", "Enter", "Enter"]) await page.keyboard.press(key);
  await expect(said(page)).toHaveText(["/status", /Scout is asleep/]);

  await server.request("PATCH", `/v1/bots/${bot.id}`, { archived: true });
  await expect(box(page)).toBeHidden();
  await expectAccessible(page);
  await button(page, "Restore").click();
  await expect(box(page)).toBeVisible();
});

test.describe("on a phone", () => {
  test.use({ viewport: PHONE, hasTouch: true, isMobile: true });

  test("Enter makes a new line, and a tap shows a message's tools", async ({ page, server }) => {
    await openChat(page, server);
    await send(page, "Hello");
    await expect(box(page)).toHaveValue("Hello\n");
    await button(page, "Send").tap();
    await row(page, "You said: Hello").locator(".bubble").tap();
    await button(page, "React").tap();
    await button(page, "🎉").tap();
    await expect(page.getByRole("img", { name: "You reacted 🎉" })).toBeVisible();
    await expectAccessible(page);
  });
});
