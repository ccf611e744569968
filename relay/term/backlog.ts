import type { Item, Welcome } from "../../packages/base/protocol/link.ts";
import type { SharedState } from "../state/state.ts";
import { mailItem } from "../state/transaction.ts";

/** What a server is sent when it connects: the state as of this call, and its mail. */
export function backlogFor(state: SharedState, welcome: Welcome): Iterator<Item> {
  const records = state.publicRecords();
  const mail = [...state.mailboxes.get(welcome.server)].map((posting) => mailItem(state, posting));
  return (function* (): Generator<Item> {
    yield welcome;
    for (const change of records) yield { type: "change", change };
    yield* mail;
    yield { type: "synced" };
  })();
}
