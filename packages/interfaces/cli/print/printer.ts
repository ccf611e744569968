import type { OperationName, ResultOf } from "../../../base/protocol/index.ts";

export interface PrintContext {
  /** How the reader runs the bus. */
  program: string;
  input: Record<string, unknown>;
}

/** Turns a result into lines. Each is escaped afterwards, so no user's text can start another. */
export type Printer<Name extends OperationName> = (
  result: ResultOf<Name>,
  context: PrintContext,
) => string[];

export type PrintersFor<Operations> = { [Name in keyof Operations & OperationName]: Printer<Name> };

export function orElse(lines: string[], empty: string): string[] {
  return lines.length > 0 ? lines : [empty];
}
