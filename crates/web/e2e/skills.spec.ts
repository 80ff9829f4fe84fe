import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Page } from "@playwright/test";
import { box, button, openChat, said } from "./chat";
import { expect, expectUsable, MARKUP, type Server, test } from "./harness";

const rows = (page: Page) => page.getByRole("list", { name: "Skills" }).getByRole("listitem");
const part = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
const skill = (name: string, description: string, instructions = "Do it well.") =>
  `---\nname: ${name}\ndescription: ${JSON.stringify(description)}\n---\n\n${instructions}\n`;

async function openSkills(page: Page, server: Server) {
  await openChat(page, server);
  await page.getByRole("link", { name: "Skills" }).click();
  await expect(page.getByText("No skills yet")).toBeVisible();
}

test("a skill is written, edited, undone, removed, brought back and erased", async ({
  page,
  server,
}) => {
  await openSkills(page, server);
  const text = page.getByRole("textbox", { name: "SKILL.md" });
  await button(page, "Write").click();
  await text.fill("---\nname: tea\n---\nSteep.");
  await button(page, "Save").click();
  await expect(page.getByRole("alert")).toContainText("no `description`");
  await page.keyboard.press("Escape");
  await button(page, "Cancel").click();
  await expect(text).toHaveValue(/Steep/);
  await expectUsable(page);
  await text.fill(skill("tea", MARKUP, `Steep for 3 minutes. ${MARKUP}`));
  await button(page, "Save").click();
  await expect(rows(page)).toHaveText([`/tea${MARKUP}`]);

  await button(page, "/tea").click();
  await button(page, "Edit").click();
  await text.fill(skill("tea", "Brews tea", "Steep for 5 minutes."));
  await page.getByLabel("What changed").fill("Stronger");
  await button(page, "Save").click();
  await expect(part(page, "Instructions")).toContainText("5 minutes");
  await expect(part(page, "History").getByRole("listitem")).toContainText(["Stronger", "by you"]);
  await button(page, "Undo").click();
  await expect(part(page, "Instructions")).toContainText(`3 minutes. ${MARKUP}`);
  const second = part(page, "History").getByRole("listitem").filter({ hasText: "Stronger" });
  await second.getByText("Its SKILL.md").click();
  await expect(second).toContainText("5 minutes");
  await expectUsable(page);
  await button(page, "Restore this version").click();
  await expect(part(page, "Instructions")).toContainText("5 minutes");

  await button(page, "Remove").click();
  await button(page, "Bring it back").click();
  await expect(part(page, "Instructions")).toContainText("5 minutes");
  await button(page, "Remove").click();
  await button(page, "Close").click();
  await expect(page.getByText("No skills yet")).toBeVisible();
  await page.getByRole("switch", { name: "Show removed ones" }).check();
  await button(page, "/tea").click();
  await button(page, "Erase…").click();
  await button(page, "Erase").click();
  await expect(page.getByText("Nothing found.")).toBeVisible();
});

test("a folder's skills are added with their files, and each failure has its reason", async ({
  page,
  server,
}, info) => {
  const bytes = Buffer.from([0, 255, 13, 10, 128]);
  const files = {
    "broken/SKILL.md": "---\nname: broken\n---\n",
    "pdf/SKILL.md": skill("pdf", "Fills in forms"),
    "pdf/assets/a #1.bin": bytes,
    "pdf/empty.txt": "",
    "pdf/examples/SKILL.md": "Only an example.",
    "pdf/node_modules/left/index.js": "",
    "deep/Trip Plan/skill.md": "\ufeff---\r\ndescription: Books journeys\r\n---\r\nGo.",
    "plain/notes.txt": "No skill here.",
  };
  const folder = info.outputPath("mine");
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  await openSkills(page, server);
  const failures = page.getByRole("list", { name: "Failures" }).getByRole("listitem");
  async function pick(path: string) {
    const chooser = page.waitForEvent("filechooser");
    await button(page, "Add from a folder").click();
    await (await chooser).setFiles(path);
  }

  await pick(join(folder, "plain"));
  await expect(failures).toHaveText([/^plain: It has no SKILL.md/]);
  await pick(folder);
  await expect(page.getByText("Added 2 skills.")).toBeVisible();
  await expect(failures).toHaveText([/^mine\/broken: .*description/]);
  await expect(rows(page)).toContainText(["/pdf", "/trip-plan"]);
  await expectUsable(page);

  await page.getByRole("searchbox").fill("forms");
  await expect(rows(page)).toHaveText([/pdf/]);
  await button(page, "/pdf").click();
  const links = part(page, "Files").getByRole("link");
  await expect(links).toHaveText(["assets/a #1.bin", "empty.txt", "examples/SKILL.md"]);
  const download = page.waitForEvent("download");
  await links.first().click();
  expect(readFileSync(await (await download).path())).toEqual(bytes);
});

test("a slash completes skills and commands", async ({ page, server }) => {
  await openChat(page, server);
  for (const name of ["cook", "cook-rice"])
    await server.request("POST", "/v1/skills", { text: skill(name, MARKUP.repeat(9)) });
  await box(page).fill("/Co");
  await expect(page.getByRole("option")).toHaveText([/^\/compact/, /^\/cook <b>/, /^\/cook-rice/]);
  await expectUsable(page);
  for (const key of ["ArrowDown", "Tab", "Enter"]) await box(page).press(key);
  await expect(said(page).first()).toHaveText("/cook");
  await expect(said(page).last()).toContainText("You said");
});
