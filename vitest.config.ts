import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    // Runs that take minutes have npm scripts of their own.
    exclude: process.env.BUS_LONG_TESTS ? [] : ["**/*.long.test.ts"],
    testTimeout: 60_000,
    hookTimeout: 120_000,
    // Most tests wait on processes, so more files than cores run at once.
    maxWorkers: 3,
    expect: { poll: { timeout: 20_000, interval: 50 } },
    projects: [
      {
        extends: true,
        test: { name: "bus", include: ["{packages,local-server,relay,test}/**/*.test.ts"] },
      },
      // The contract once more, with every verb run as `bb bus` in a stand-in for bb.
      {
        extends: true,
        test: {
          name: "bb",
          include: ["test/contract/*.test.ts"],
          setupFiles: ["test/bb/through-plugin.ts"],
        },
      },
    ],
  },
});
