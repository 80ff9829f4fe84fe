import { readFileSync } from "node:fs";
import type { Page } from "@playwright/test";
import { call, expect, expectAccessible, type Server, say, script, test } from "./harness";

const put = (server: Server, path: string, content: string | Buffer) =>
  server.request("PUT", `/v1/computer/file?${new URLSearchParams({ path })}`, Buffer.from(content));

async function preview(page: Page, name: string) {
  await page.keyboard.press("Escape");
  await page.getByRole("button", { name }).click();
  return page.getByRole("dialog", { name });
}

/** A second of silence: 8,000 samples of 8 bits. */
function silence(): Buffer {
  const head =
    "52494646641f000057415645666d74201000000001000100401f0000401f00000100080064617461401f0000";
  return Buffer.concat([Buffer.from(head, "hex"), Buffer.alloc(8000, 128)]);
}

test("what a bot wrote can be browsed, read and downloaded", async ({ page, server }) => {
  const bot = await server.addBot("Scout");
  const content = "\ufeff# Findings\r\n\r\nAll is **well**.\r\n";
  await server.send(
    bot,
    script(call("write_file", { path: "Q3 & Q4 #1/report.md", content }), say("Written.")),
  );
  await server.settled(bot);
  await server.open(page, "#/files");
  await page.getByRole("link", { name: "Q3 & Q4 #1" }).click();
  await expect(page.getByRole("button", { name: "report.md" })).toBeVisible();
  await expectAccessible(page);

  const sheet = await preview(page, "report.md");
  await expect(sheet.getByRole("heading", { name: "Findings" })).toBeVisible();
  await expectAccessible(page);
  const downloading = page.waitForEvent("download");
  await sheet.getByRole("link", { name: "Download" }).click();
  const download = await downloading;
  expect(download.suggestedFilename()).toBe("report.md");
  expect(readFileSync(await download.path(), "utf8")).toBe(content);

  await page.keyboard.press("Escape");
  await page.getByRole("link", { name: "Home" }).click();
  await expect(page.getByRole("link", { name: "Q3 & Q4 #1 Folder" })).toBeVisible();
});

test("pictures and sound are previewed, and no file's script runs", async ({ page, server }) => {
  await server.addBot("Scout");
  const trap = "<script>localStorage.ran = 'yes'</script>";
  const html = `<h1>Page</h1>${trap}`;
  await put(server, "page.html", html);
  await put(server, "note.md", `Before\n\n${trap}`);
  await put(
    server,
    "drawing.svg",
    `<svg xmlns="http://www.w3.org/2000/svg" width="40" height="40" onload="localStorage.ran = 'yes'">${trap}</svg>`,
  );
  await put(server, "quiet.wav", silence());
  await put(server, "program", "\x7fELF\0\0");
  await server.open(page, "#/files");

  await expect((await preview(page, "page.html")).locator("pre")).toHaveText(html);
  await expect(await preview(page, "note.md")).toContainText(trap);
  const drawing = (await preview(page, "drawing.svg")).getByRole("img");
  await expect(drawing).toHaveJSProperty("naturalWidth", 40);
  const sound = (await preview(page, "quiet.wav")).locator("audio");
  await expect(sound).toHaveJSProperty("duration", 1);
  await expect(await preview(page, "program")).toContainText("It is not text");
  expect(await page.evaluate(() => localStorage.ran)).toBeUndefined();
});

test("files are uploaded by button and by drop, and replaced only on a yes", async ({
  page,
  server,
}) => {
  await server.addBot("Scout");
  await server.open(page, "#/files");
  async function choose(text: string) {
    await page.keyboard.press("Escape");
    const choosing = page.waitForEvent("filechooser");
    await page.getByRole("button", { name: "Upload" }).click();
    const file = { name: "plan.txt", mimeType: "text/plain", buffer: Buffer.from(text) };
    await (await choosing).setFiles(file);
  }
  const question = page.getByRole("dialog", { name: "Replace the file?" });

  await choose("first");
  await expect(await preview(page, "plan.txt")).toContainText("first");
  await choose("second");
  await question.getByRole("button", { name: "Cancel" }).click();
  await expect(await preview(page, "plan.txt")).toContainText("first");
  await choose("the third");
  await question.getByRole("button", { name: "Replace" }).click();
  await expect(page.getByRole("button", { name: "plan.txt 9 B" })).toBeVisible();
  await expect(await preview(page, "plan.txt")).toContainText("the third");

  await page.keyboard.press("Escape");
  const dataTransfer = await page.evaluateHandle(() => {
    const dropped = new DataTransfer();
    dropped.items.add(new File([new Uint8Array(50_000_001)], "huge.bin"));
    dropped.items.add(new File(["by drop"], "dropped.txt"));
    return dropped;
  });
  await page.getByRole("heading", { name: "Files" }).dispatchEvent("drop", { dataTransfer });
  await expect(page.getByRole("alert")).toContainText(
    "huge.bin was not uploaded. It is over 50 MB",
  );
  await expect(await preview(page, "dropped.txt")).toContainText("by drop");
});
