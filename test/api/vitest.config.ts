import { defineConfig } from "vitest/config";
import base from "../../vitest.config.ts";

// These need zsh and fish, which `npm test` does not.
export default defineConfig({ test: { ...base.test, include: ["test/api/*.shells.ts"] } });
