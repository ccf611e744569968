import type { OperationName, ResultOf } from "../../../base/protocol/index.ts";

export interface PrintContext {
  /** How the reader runs the bus. */
  program: string;
  input: Record<string, unknown>;
  /** Of the reader's terminal, if it has one. */
  width?: number | undefined;
}

/** One line, or several. Each is escaped afterwards, so no user's text can start another. */
export type Lines = string | string[];

/** What turns the result of each operation into text. */
export type Printers = {
  [Name in OperationName]: (result: ResultOf<Name>, context: PrintContext) => Lines;
};

/** The printer of a list: each of its rows, or else `empty`. */
export function listOf<Row>(print: (row: Row) => Lines, empty: string): (rows: Row[]) => Lines {
  return (rows) => (rows.length > 0 ? rows.flatMap((row) => print(row)) : empty);
}

/** The parts that are there, two spaces apart. */
export function spaced(...parts: (string | false | null)[]): string {
  return parts.filter(Boolean).join("  ");
}
