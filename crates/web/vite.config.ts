import { defineConfig } from "vite";

export default defineConfig({
  root: "app",
  build: {
    outDir: "../dist",
    emptyOutDir: true,
    // The content security policy allows few kinds of data: URL.
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
  },
});
