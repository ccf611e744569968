import type { CheckResult, checkOperations } from "../../protocol/operations/check.ts";
import type { PrintersFor } from "./printer.ts";

export const checkPrinters: PrintersFor<typeof checkOperations> = {
  check({ held, resource, shared, claim }: CheckResult): string[] {
    const name = `${resource}${shared ? " (shared)" : ""}`;
    return [held ? `held ${name} until ${claim?.expires}` : `not held ${name}`];
  },
};
