import { hash } from "node:crypto";
import {
  BusError,
  canonicalJson,
  DAY,
  excerpt,
  MINUTE,
  timestamp,
} from "../../packages/base/core/index.ts";
import {
  type Handover,
  isOwnKey,
  parseJson,
  type Success,
  successSchema,
} from "../../packages/base/protocol/index.ts";
import { deferred } from "../../packages/base/system/index.ts";
import type { Store } from "../store/index.ts";
import type { Call, Turn } from "./call.ts";
import type { Foundation } from "./foundation.ts";

export const KEY_LASTS_MS = DAY;
/** Small, so that a backlog never stalls the server. */
const PRUNED_AT_ONCE = 1_000;
/** Stored in place of an answer while the outcome is unknown. */
const IN_DOUBT = "";

interface Row {
  fingerprint: string;
  answer: string;
  answered_at: number;
}

/** What each thread's idempotency keys were first answered with. */
export class FirstAnswers {
  private readonly running = new Map<string, Promise<void>>();
  private pruneAt = 0;

  constructor(private readonly base: Foundation) {}

  /**
   * Runs `perform` unless `key` has an answer already. A handler's last write and its return come
   * before the next commit, so the answer is stored with the change. A failure is never stored: it
   * changed nothing, or asks to be tried again.
   */
  async runOnce(
    call: Call<unknown>,
    key: string,
    content: unknown,
    perform: () => Promise<Success>,
  ): Promise<Success> {
    const turn = await this.begin(call.caller.thread ?? "", key, content);
    if ("ok" in turn) return turn;
    call.turn = turn;
    const answer = await perform().catch((error: unknown) => {
      turn.end();
      throw error;
    });
    const stored = { ...answer, result: call.replayAs ?? answer.result };
    const { handover } = call;
    if (handover?.pending) {
      call.handover = recording(handover, turn, stored);
      return answer;
    }
    if (handover && isOwnKey(key)) {
      call.handover = erasing(handover, turn, this.base.store);
      turn.record(stored);
      return answer;
    }
    try {
      if (handover || !call.wasCutShort()) turn.record(stored);
      // A caller that misses this answer can ask for it again, so there is nothing to undo.
      call.handover = undefined;
      await handover?.written();
      return answer;
    } finally {
      turn.end();
    }
  }

  /** The answer to replay, or the turn to run. A repeat that overlaps the first call waits for it. */
  private async begin(thread: string, key: string, content: unknown): Promise<Success | Turn> {
    const { store, clock } = this.base;
    const name = `${thread} ${key}`;
    while (this.running.has(name)) await this.running.get(name);
    const fingerprint = hash("sha256", canonicalJson(content), "base64");
    const first = store.get<Row>(
      "SELECT * FROM first_answers WHERE thread = ? AND key = ? AND answered_at > ?",
      ...[thread, key, clock.wall() - KEY_LASTS_MS],
    );
    if (first) return replay(key, first, fingerprint);

    const ended = deferred();
    this.running.set(name, ended.promise);
    let written: string | undefined;
    const write = (answer: string): void => {
      written = answer;
      const row = [thread, key, fingerprint, answer, clock.wall()];
      store.run("REPLACE INTO first_answers VALUES (?, ?, ?, ?, ?)", ...row);
      this.prune();
    };
    const erase = (): void =>
      void store.run("DELETE FROM first_answers WHERE thread = ? AND key = ?", thread, key);
    const turn: Turn = {
      key,
      name,
      fingerprint,
      record: (answer: Success): void => {
        write(JSON.stringify(answer));
        turn.recorded?.();
      },
      doubt: (): void => write(IN_DOUBT),
      erase,
      end: (): void => {
        if (this.running.get(name) === ended.promise) this.running.delete(name);
        ended.resolve();
        if (written === IN_DOUBT) erase();
      },
    };
    return turn;
  }

  private prune(): void {
    const { store, clock } = this.base;
    if (clock.wall() < this.pruneAt) return;
    const pruned = store.change(
      `DELETE FROM first_answers WHERE rowid IN
        (SELECT rowid FROM first_answers WHERE answered_at <= ? LIMIT ?) RETURNING 1`,
      ...[clock.wall() - KEY_LASTS_MS, PRUNED_AT_ONCE],
    );
    if (pruned.length < PRUNED_AT_ONCE) this.pruneAt = clock.wall() + MINUTE;
  }
}

function replay(key: string, first: Row, fingerprint: string): Success {
  const when = timestamp(first.answered_at);
  if (first.fingerprint !== fingerprint) {
    throw new BusError(
      "conflict",
      `the idempotency key ${excerpt(key)} was used at ${when} for something else. Choose a new key`,
    );
  }
  if (first.answer === IN_DOUBT) {
    throw new BusError(
      "internal",
      "this may or may not have happened, because the local server stopped while the relay had it. See who holds it now, before you run it again",
      { outcome: "unknown" },
    );
  }
  const answer = parseJson(successSchema, first.answer, "a stored answer");
  // The command made the key up and repeated the call itself, so its user has seen no answer yet.
  if (isOwnKey(key)) return answer;
  const note = `replayed: this is the answer from ${when}, and nothing was done now`;
  return { ...answer, notes: [...answer.notes, note], replayed: true };
}

/** Taking messages changes nothing until they are written out, so the answer is stored then. */
function recording(handover: Handover, turn: Turn, answer: Success): Handover {
  return {
    async written(count?: number): Promise<void> {
      try {
        const { result } = answer;
        const shown = Array.isArray(result) ? result.slice(0, count) : result;
        if (count !== 0) turn.record({ ...answer, result: shown });
      } finally {
        turn.end();
      }
      await handover.written(count);
    },
    abandoned(): void {
      turn.end();
      handover.abandoned();
    },
  };
}

/** A `bus` command made this key up, and cannot ask again. So an answer that it missed is undone. */
function erasing(handover: Handover, turn: Turn, store: Store): Handover {
  return {
    written(count?: number): Promise<void> {
      turn.end();
      return handover.written(count);
    },
    abandoned(): void {
      store.afterCommit(() => turn.erase());
      handover.abandoned();
      store.durable().then(turn.end, turn.end);
    },
  };
}
