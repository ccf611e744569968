import type { Entry, Violation } from "../history.ts";
import { checkBoard } from "./board.ts";
import { checkClaims } from "./claims.ts";
import { checkMessages } from "./messages.ts";
import { checkOneHistory } from "./one-history.ts";

/** Every way in which `history` breaks a promise of docs/guarantees.md. */
export function check(history: Entry[]): Violation[] {
  const stalls = history.flatMap((entry) =>
    entry.type === "stall" ? [{ guarantee: entry.guarantee, what: entry.what, evidence: [] }] : [],
  );
  return [
    ...checkClaims(history),
    ...checkMessages(history),
    ...checkBoard(history),
    ...checkOneHistory(history),
    ...stalls,
  ];
}
