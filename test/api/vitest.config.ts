import { defineConfig } from "vitest/config";
import { PATIENCE } from "../support/patience.ts";

// These need zsh and fish, which `npm test` does not.
export default defineConfig({ test: { include: ["test/api/*.shells.ts"], ...PATIENCE } });
