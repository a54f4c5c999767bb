import { defineConfig } from "vite";

export default defineConfig({
  // An inlined asset is a data: URL, which the content security policy refuses.
  build: {
    outDir: "../ram_management/static",
    emptyOutDir: true,
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 700,
  },
  server: { proxy: { "/api": "http://127.0.0.1:8001" } },
});
