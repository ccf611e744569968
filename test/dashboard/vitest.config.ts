import { defineConfig } from "vitest/config";
import { PATIENCE } from "../support/patience.ts";

// These need Chromium, which `npm test` does not.
export default defineConfig({
  test: {
    include: ["test/dashboard/*.browser.ts"],
    ...PATIENCE,
    // Much of their time is spent waiting for the page's next beat.
    maxWorkers: 3,
  },
});
