import { expect, expectAccessible, test } from "./harness";

test("a free model's work is charted in tokens, with a lane for each bot", async ({
  page,
  server,
}) => {
  await server.addBot("Idle");
  const bot = await server.addBot("Scout");
  await server.open(page, "#/usage");
  await expect(page.getByText("No bot has used a model")).toBeVisible();

  await server.send(bot, "Hello");
  await expect(page.getByRole("img", { name: "chart of the tokens" })).toBeVisible();
  await page.getByText("Show as a table").click();
  await expect(page.getByRole("row", { name: "Scout" })).toContainText("$0.00");
  const lanes = page.getByRole("region", { name: "Awake" }).getByRole("listitem");
  await expect(lanes).toHaveText([/computer.*Asleep/, /Idle.*Asleep/, /Scout.*until/]);
  await expectAccessible(page);
});

test.describe("with a model that costs a cent a token", () => {
  test.use({ settings: "price = { input = 10000, output = 10000 }\n" });

  test("the cap pauses work, and raising it lets the work go on", async ({ page, server }) => {
    const bot = await server.addBot("Scout");
    const said = async () =>
      (await server.messages(bot)).map(({ role, text }) => `${role}: ${text}`);
    await server.open(page, "#/usage");
    const today = page.getByRole("region", { name: "Today" });
    await page.getByLabel("Daily cap").fill("0.5");
    await page.getByRole("button", { name: "Set cap" }).click();
    await expect(today).toContainText("$0.00 of $0.50");

    await server.send(bot, "one");
    await expect(today).toContainText("The cap is reached");
    await expect(page.getByRole("img", { name: "chart of the cost" })).toBeVisible();
    await expectAccessible(page);
    await server.settled(bot);

    await server.send(bot, "two");
    await expect.poll(said).toContainEqual(expect.stringMatching(/^system: .*(cap|limit)/));
    expect(await said()).not.toContain("bot: You said: two");

    await page.getByLabel("Daily cap").fill("900");
    await page.getByRole("button", { name: "Set cap" }).click();
    await expect.poll(said).toContain("bot: You said: two");
    await expect(today).not.toContainText("The cap is reached");
  });
});
