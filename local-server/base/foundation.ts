import type { ClaimEvent } from "../../packages/base/core/claims/records.ts";
import type { MessageState } from "../../packages/base/protocol/operations/messages.ts";
import type { RelayState } from "../../packages/base/protocol/operations/server.ts";
import type { PublicChange } from "../../packages/base/protocol/records.ts";
import type { Clock } from "../../packages/base/system/clock.ts";
import { Emitter } from "../../packages/base/system/emitter.ts";
import type { Log } from "../../packages/base/system/log.ts";
import type { Message } from "../messages/rows.ts";
import type { Store } from "../store/store.ts";
import type { Thread } from "./threads.ts";

/** With `shared`, a claim of one of this server's threads, whose owner is `thread@server`. */
export interface ClaimNews {
  shared: boolean;
  event: ClaimEvent;
}

export interface ThreadNews {
  thread: Thread;
  before: Thread | undefined;
}

/** Of this server's copy of other servers' claims, and of the peers. Null: all of it is new. */
export interface MirrorNews {
  change: PublicChange | null;
  before?: PublicChange["value"] | undefined;
}

/** What changes on this server. Listeners hear of a change inside its transaction. */
export class Changes {
  readonly claim = new Emitter<ClaimNews>();
  readonly message = new Emitter<{ became: MessageState; message: Message }>();
  readonly thread = new Emitter<ThreadNews>();
  readonly setting = new Emitter<string>();
  readonly key = new Emitter<"created" | "revoked">();
  readonly relay = new Emitter<RelayState>();
  readonly mirror = new Emitter<MirrorNews>();
}

/** What every part of a local server is built on. */
export interface Foundation {
  store: Store;
  clock: Clock;
  log: Log;
  changes: Changes;
}
