import { button, list, openChat, said, send } from "./chat";
import { call, expect, expectUsable, MARKUP, say, script, test } from "./harness";

test.use({ settings: 'price = { input = 2, output = 10 }\n[computer]\nbackground_after = "5m"\n' });

const start = (title: string, task: string) => call("start_helper", { task: `${title}\n${task}` });
const waitFor = (file: string) =>
  call("shell", { command: `until [ -e ${file} ]; do sleep 0.1; done` });

test("helpers are followed live under their parents, and one can be stopped", async ({
  page,
  server,
}) => {
  const bot = await openChat(page, server);
  const inner = start("Compare fares", script(waitFor("never")));
  await server.send(
    bot,
    script(
      start("Plan the trip", script(inner, { text: "Waiting for fares." })),
      start("Count <i>files</i>", script(waitFor("go"), { text: MARKUP })),
      say("Both have begun."),
    ),
  );
  await expect(said(page).last()).toHaveText("Both have begun.");
  await expect(page.getByText("Helpers at work")).toBeVisible();
  await expect(list(page).getByRole("img", { name: "Scout is working" })).toBeHidden();
  await expectUsable(page);
  await page.getByRole("link", { name: "2 helpers working" }).click();

  const tops = page.getByRole("list", { name: "Helpers", exact: true }).locator("> li");
  const counter = tops.filter({ hasText: "Count <i>files</i>" });
  const planner = tops.filter({ hasText: "Plan the trip" });
  const nested = planner.getByRole("listitem");
  await expect(nested).toContainText(/Compare fares.*Working.*Running until \[ -e never/);
  await expect(counter).toContainText("Running until [ -e go ]");
  await counter.getByText("The whole task").click();
  await expect(counter).toContainText('"tool":"shell"');
  await counter.getByText("The whole task").click();

  await server.request("PUT", "/v1/computer/file?path=go", new Uint8Array());
  await expect(counter.locator("pre")).toHaveText(MARKUP);
  await expect(counter).toContainText(/Done.*2 steps · \$0\.\d*[1-9]/);
  await expectUsable(page);
  await counter.getByRole("button", { name: "Timeline" }).click();
  await expect(page.getByRole("list", { name: "Steps" })).toContainText("shell");
  await page.keyboard.press("Escape");

  await planner.getByRole("button", { name: "Stop" }).first().click();
  await expect(planner.locator(".tag")).toHaveText(["Stopped", "Stopped"]);
  await button(page, "Back").click();
  await expect(page.getByText("Asleep")).toBeVisible();
  await expect(page.getByRole("link", { name: /working$/ })).toBeHidden();
});

test("the to-do list is live in the chat", async ({ page, server, model }) => {
  await openChat(page, server);
  const todo = (...states: string[]) =>
    call("todo", { items: states.map((state, at) => ({ text: `${at + 1} ${MARKUP}`, state })) });
  await model.queue(todo("doing", "open"), waitFor("go"), todo("done", "doing"), say("Half."));
  await send(page, "Begin");
  await page.getByText("To-do: 0 of 2 done").click();
  const items = page.getByRole("list", { name: "To-do list" }).getByRole("listitem");
  await expect(items).toHaveText([`1 ${MARKUP}`, `2 ${MARKUP}`]);

  await server.request("PUT", "/v1/computer/file?path=go", new Uint8Array());
  await expect(items.first().getByRole("img")).toHaveAccessibleName("Done");
  await expect(items.last().getByRole("img")).toHaveAccessibleName("In progress");
  await expectUsable(page);
  await send(page, "/new");
  await expect(page.getByText("To-do:")).toBeHidden();
});
