// The parts of the chat screen, for its specs.

import type { Page } from "@playwright/test";
import type { Server } from "./harness";

export const box = (page: Page) => page.getByRole("textbox", { name: /^Message / });
export const list = (page: Page) => page.getByRole("region", { name: "Messages" });
export const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
/** The words of each message, sent or not, in order. */
export const said = (page: Page) => list(page).locator("article .markdown");
export const row = (page: Page, text: string) =>
  list(page)
    .getByRole("article")
    .filter({ has: page.locator(".markdown").getByText(text, { exact: true }) });
export const preview = (page: Page) => list(page).locator(".message-coming .markdown");

export async function send(page: Page, text: string) {
  await box(page).fill(text);
  await box(page).press("Enter");
}

export async function openChat(page: Page, server: Server) {
  const bot = await server.addBot("Scout");
  await server.open(page, bot);
  await list(page).getByText("Say hello to Scout").waitFor();
  return bot;
}
