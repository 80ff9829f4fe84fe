// What every spec imports: a server and a model of its own, and checks of accessibility.

import AxeBuilder from "@axe-core/playwright";
import { test as base, expect, type Page } from "@playwright/test";
import { Model } from "./model";
import { Server } from "./server";

export { call, type Reply, say, script } from "./model";
export type { Server } from "./server";
export { expect };

export const PHONE = { width: 390, height: 844 };
export const DESKTOP = { width: 1280, height: 800 };

interface Fixtures {
  /** An option: false starts the server with no model, as on a first run. */
  hasModel: boolean;
  /** An option: the key that the model demands. */
  modelKey: string | undefined;
  /** An option: more of wakeful.toml. It follows the keys of `[models.main]`. */
  settings: string;
  model: Model;
  server: Server;
}

export const test = base.extend<Fixtures>({
  hasModel: [true, { option: true }],
  modelKey: [undefined, { option: true }],
  settings: ["", { option: true }],

  model: async ({ modelKey }, use) => {
    const model = await Model.start(modelKey);
    await use(model);
    model.stop();
  },

  server: async ({ model, hasModel, settings }, use, info) => {
    const main = `[models.main]\napi = "openai-chat"\nbase_url = "${model.url}"\nmodel = "scripted"\n`;
    const server = new Server((hasModel ? main : "") + settings);
    await server.start();
    await use(server);
    if (info.status !== info.expectedStatus) await info.attach("server log", { body: server.log });
    await server.dispose();
  },

  // Any test fails if a page throws, or breaks the content security policy.
  context: async ({ context }, use) => {
    const faults: string[] = [];
    context.on("weberror", (fault) => faults.push(String(fault.error().stack)));
    context.on("console", (line) => {
      if (/Content.Security.Policy/i.test(line.text())) faults.push(line.text());
    });
    await use(context);
    expect(faults).toEqual([]);
  },
});

/** Runs axe on the page as it is now, in both themes. */
export async function expectAccessible(page: Page) {
  for (const colorScheme of ["dark", "light"] as const) {
    // Without motion, no colour is measured halfway through a fade.
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    const { violations } = await new AxeBuilder({ page }).setLegacyMode().analyze();
    const found = violations.flatMap(({ id, nodes }) =>
      nodes.map((node) => `${id}: ${node.html}\n${node.failureSummary}`),
    );
    expect(found, `axe, in the ${colorScheme} theme`).toEqual([]);
  }
  await page.emulateMedia({ reducedMotion: null });
}

/** Words that would show as bold, and throw, if a page took them for HTML. */
export const MARKUP = '<b>bold</b><img src="/none" onerror="throw 1">';

/** Checks the page as it is now on a phone, where nothing may stick out, and on a desktop. */
export async function expectUsable(page: Page) {
  await page.setViewportSize(PHONE);
  const overflowing = () =>
    [...document.querySelectorAll(".page-body, .dialog-body, .chat-foot")]
      .filter((part) => part.scrollWidth > part.clientWidth)
      .map((part) => part.className);
  await expect.poll(() => page.evaluate(overflowing)).toEqual([]);
  await page.setViewportSize(DESKTOP);
  await expectAccessible(page);
}
