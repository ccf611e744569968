import { defineConfig } from "vitest/config";

// These need Chromium, which `npm test` does not.
export default defineConfig({
  test: {
    include: ["test/dashboard/*.browser.ts"],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 30_000, interval: 50 } },
  },
});
