import type { CheckResult, checkOperations } from "../../../base/protocol/operations/check.ts";
import { scopeMark } from "./claims.ts";
import type { PrintContext, PrintersFor } from "./printer.ts";

export const checkPrinters: PrintersFor<typeof checkOperations> = {
  check({ held, resource, shared, claim }: CheckResult, context: PrintContext): string[] {
    const name = `${resource}${scopeMark(shared, context)}`;
    return [held ? `held ${name} until ${claim?.expires}` : `not held ${name}`];
  },
};
