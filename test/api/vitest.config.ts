import { defineConfig } from "vitest/config";

// These need zsh and fish, which `npm test` does not.
export default defineConfig({ test: { include: ["test/api/*.shells.ts"], testTimeout: 60_000 } });
