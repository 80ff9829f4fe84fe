import { call, expect, expectAccessible, say, script, test } from "./harness";

test.use({ settings: 'price = { input = 2, output = 10 }\n[computer]\nbackground_after = "5m"\n' });

test("a turn's timeline follows it live, and shows each step's arguments and output", async ({
  page,
  server,
}) => {
  const bot = await server.addBot("Scout");
  const command = "until [ -e go ]; do sleep 0.1; done; echo '<b>'$((6 * 7)); seq 100";
  await server.send(bot, script(call("shell", { command }), say("Counted.")));
  await server.open(page, bot);
  await page.getByRole("main").locator(".quiet-line").click();

  const sheet = page.getByRole("dialog", { name: "Timeline" });
  const step = sheet.getByRole("listitem").filter({ hasText: "shell" });
  await expect(step).toContainText("Running");
  await step.locator("summary").click();
  await expect(step.getByRole("definition").first()).toHaveText(command);

  await server.request("PUT", "/v1/computer/file?path=go", new Uint8Array());
  await expect(step).toContainText("<b>42");
  await expect(sheet).not.toContainText("is not over");
  await expect(step).not.toContainText("98 99 100");
  await step.getByRole("button", { name: "Show more" }).click();
  await expect(step).toContainText("98 99 100");
  await expect(sheet.getByRole("listitem").first()).toContainText(
    /in · \d+% cached · \d+ out · \$0\.\d*[1-9]/,
  );
  await expectAccessible(page);

  await page.keyboard.press("Escape");
  await expect(sheet).toBeHidden();
});

test("a turn of hundreds of steps lists them all, with pictures and failures", async ({
  page,
  server,
}) => {
  const bot = await server.addBot("Scout");
  await server.open(page, bot);
  const picture = await page.screenshot({ clip: { x: 0, y: 0, width: 64, height: 48 } });
  await server.request("PUT", "/v1/computer/file?path=seen.png", picture);
  const reads = Array.from({ length: 10 }, (_, reply) => ({
    calls: Array.from({ length: 30 }, (_, index) => ({
      tool: "read_file",
      arguments: { path: `missing-${reply}-${index}` },
    })),
  }));
  await server.send(bot, script(...reads, call("read_file", { path: "seen.png" }), say("Read.")));
  await page.locator(".quiet-line").click();

  const steps = page.getByRole("list", { name: "Steps" }).getByRole("listitem");
  await expect(steps.filter({ hasText: "Failed" })).toHaveCount(300, { timeout: 90_000 });
  await steps.getByText("seen.png").click();
  await expect(steps.getByRole("img")).toHaveJSProperty("naturalWidth", 64);
});
