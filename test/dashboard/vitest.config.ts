import { defineConfig } from "vitest/config";
import base from "../../vitest.config.ts";

// These need Chromium, which `npm test` does not.
export default defineConfig({ test: { ...base.test, include: ["test/dashboard/*.browser.ts"] } });
