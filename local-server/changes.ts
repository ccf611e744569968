import type { ClaimEvent } from "../packages/core/claims/records.ts";
import type { MessageState } from "../packages/protocol/operations/messages.ts";
import type { RelayState } from "../packages/protocol/operations/server.ts";
import type { PublicChange } from "../packages/protocol/records.ts";
import type { Clock } from "../packages/system/clock.ts";
import type { Emitter } from "../packages/system/emitter.ts";
import type { Log } from "../packages/system/log.ts";
import type { Message } from "./messages/rows.ts";
import type { Store } from "./store/store.ts";
import type { Thread } from "./threads.ts";

/** Something that changed on this server. Listeners hear of it inside its transaction. */
export type Change =
  /** With `shared`, a claim of one of this server's threads, whose owner is `thread@server`. */
  | { type: "claim"; shared: boolean; event: ClaimEvent }
  | { type: "message"; became: MessageState; message: Message }
  | { type: "thread"; thread: Thread; before: Thread | undefined }
  | { type: "setting"; key: string; value: string | null }
  | { type: "key"; became: "created" | "revoked" }
  | { type: "relay"; state: RelayState }
  /** This server's copy of other servers' claims, and of the peers. Null: all of it is new. */
  | { type: "mirror"; change: PublicChange | null; before?: PublicChange["value"] | undefined };

/** What every part of a local server is built on. */
export interface Foundation {
  store: Store;
  clock: Clock;
  log: Log;
  changes: Emitter<Change>;
}
