import { defineConfig } from "vite";
import { icons, precompress, serviceWorker } from "./vite.plugins.ts";

export default defineConfig({
  root: "app",
  plugins: [icons, serviceWorker, precompress],
  build: {
    outDir: "../dist",
    emptyOutDir: true,
    reportCompressedSize: false,
    // The content security policy allows few kinds of data: URL.
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
  },
});
