import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";
import { PATIENCE } from "./test/support/patience.ts";

declare module "vitest" {
  interface ProvidedContext {
    scope?: "shared";
  }
}

/** Vitest starts the largest files first. These are small and slow, and would run alone at the end. */
class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number =>
      Number(/\/(?:simulator|chaos|drain)\.test\.ts$/.test(moduleId));
    return (await super.sort(files)).sort((a, b) => rank(b) - rank(a));
  }
}

export default defineConfig({
  test: {
    // Runs that take minutes have npm scripts of their own.
    exclude: process.env.BUS_LONG_TESTS ? [] : ["**/*.long.test.ts"],
    ...PATIENCE,
    // Most tests wait on processes, so more files than cores run at once.
    maxWorkers: 5,
    sequence: { sequencer: SlowFirst },
    projects: [
      {
        extends: true,
        test: { name: "bus", include: ["{packages,local-server,relay,test}/**/*.test.ts"] },
      },
      // The board's rules once more, on a project that is shared.
      {
        extends: true,
        test: {
          name: "shared-board",
          include: [
            "test/board/{done-many,finding,order,planning,queue,stranded,workflows}.test.ts",
          ],
          provide: { scope: "shared" },
        },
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
