// What the build adds to the bundle: icons, the service worker, and compressed copies.

import { createHash } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { initWasm, Resvg } from "@resvg/resvg-wasm";
import type { Plugin } from "vite";

const source = (path: string) => join(import.meta.dirname, path);
let renderer: Promise<void> | undefined;

/** Phones want PNGs. They round the corners themselves, except those of the 192. */
export const icons: Plugin = {
  name: "icons",
  async generateBundle() {
    const wasm = createRequire(import.meta.url).resolve("@resvg/resvg-wasm/index_bg.wasm");
    renderer ??= initWasm(readFileSync(wasm));
    await renderer;
    const rounded = readFileSync(source("app/public/icon.svg"), "utf8");
    const square = rounded.replace(/ rx="\d+"/, "");
    for (const [size, svg] of [
      [180, square],
      [192, rounded],
      [512, square],
    ] as const) {
      const png = new Resvg(svg, { fitTo: { mode: "width", value: size } }).render().asPng();
      this.emitFile({ type: "asset", fileName: `icon-${size}.png`, source: png });
    }
  },
};

/** Builds the worker, and tells it which files make up this version of the app. */
export const serviceWorker: Plugin = {
  name: "service-worker",
  buildStart() {
    this.emitFile({ type: "chunk", id: source("worker/sw.ts"), fileName: "sw.js" });
  },
  generateBundle: {
    order: "post",
    handler(_, bundle) {
      const assets = Object.keys(bundle).filter((name) => name.startsWith("assets/"));
      const files = ["/", "/icon.svg", "/icon-192.png", ...assets.sort().map((name) => `/${name}`)];
      const version = createHash("sha256").update(files.join()).digest("hex").slice(0, 16);
      const worker = bundle["sw.js"];
      if (worker?.type !== "chunk") return this.error("The service worker was not built.");
      worker.code = `const BUILD=${JSON.stringify({ version, files })};${worker.code}`;
    },
  },
};

/** Puts NAME.gz beside each text file, so that the server compresses nothing. */
export const precompress: Plugin = {
  name: "precompress",
  writeBundle({ dir = "" }) {
    for (const name of readdirSync(dir, { recursive: true, encoding: "utf8" })) {
      if (!/\.(js|css|html|svg|webmanifest)$/.test(name)) continue;
      writeFileSync(join(dir, `${name}.gz`), gzipSync(readFileSync(join(dir, name)), { level: 9 }));
    }
  },
};
