import { setTimeout as sleep } from "node:timers/promises";
import type { ClaimView } from "../../packages/base/protocol/operations/claims.ts";
import type { ReceivedRow } from "../../packages/base/protocol/operations/messages.ts";
import type { ServerProcess } from "../support/server.ts";
import { type Claim, type Entry, type Notice, now, type Sight } from "./history.ts";
import { keyOf, resourceOf } from "./paths.ts";
import { trueTimeOf } from "./stepping-clock.ts";

export const PAUSE_AFTER_FAILURE_MS = 100;
/** The role of every thread that joins. */
export const CREW = "crew";
export const FAILURES = { unavailable: "unavailable", blind: "unavailable", internal: "unknown" };

interface Lock {
  key: string;
  /** Which of its paths, if the key is for paths. */
  ending?: string;
  shared: boolean;
}

export interface Terms extends Lock {
  attempt: string;
  ttlMs: number;
}

export class Recorder {
  readonly history: Entry[] = [];
  /** Calls that the bus carried out, or refused for a reason other than a fault. */
  answered = 0;
  failed = 0;
  /** Messages that were accepted, or have arrived, but not yet both. */
  readonly unmatched = new Map<string, "sent" | "arrived">();

  match(message: string, side: "sent" | "arrived") {
    if ((this.unmatched.get(message) ?? side) === side) this.unmatched.set(message, side);
    else this.unmatched.delete(message);
  }
}

/** One thread's calls, each written into the history with when it began and ended. */
export class Client {
  readonly address: string;

  constructor(
    private readonly name: string,
    private readonly server: ServerProcess,
    private readonly recorder: Recorder,
  ) {
    this.address = `${name}@${server.machine.name}`;
  }

  async join() {
    while (!(await this.server.call(this.name, "join", { description: "chaos", role: CREW }))?.ok) {
      await sleep(PAUSE_AFTER_FAILURE_MS);
    }
  }

  claim(terms: Terms, maxWaitMs?: number) {
    const wait = maxWaitMs ? { wait: true, max_wait: `${maxWaitMs / 1000}s` } : {};
    const input = { reason: terms.attempt, ttl: `${terms.ttlMs / 1000}s`, ...wait };
    return this.record<Claim["result"]>(
      { type: "claim", ...terms, maxWaitMs },
      { ...this.target(terms), ...input },
      ({ result, claim }, notes) =>
        notes.some((note) => / (LOCALLY on this server|SHARED)\./.test(note))
          ? { result: "barred" }
          : { result, sight: sightOf(claim) },
    );
  }

  heartbeat(terms: Terms) {
    return this.record(
      { type: "heartbeat", ...terms },
      this.target(terms),
      ({ result, claim }) => ({
        result,
        sight: sightOf(claim),
      }),
    );
  }

  release(terms: Terms) {
    return this.record({ type: "release", ...terms }, this.target(terms), ({ result }) => ({
      result,
    }));
  }

  lease(lock: Lock) {
    const entry = { type: "lease", key: lock.key, shared: lock.shared };
    return this.record(entry, { ...this.target(lock), shared: lock.shared }, ({ claim }) => ({
      result: "read",
      sight: sightOf(claim),
    }));
  }

  send(message: string, to: string) {
    return this.record(
      { type: "send", message, to },
      { kind: "note", to, body: message },
      ([receipt]) => {
        this.recorder.match(message, "sent");
        if (!receipt.role) return { result: "sent" };
        const chosen = receipt.to.includes("@")
          ? receipt.to
          : `${receipt.to}@${this.server.machine.name}`;
        return { result: "sent", chosen };
      },
    );
  }

  /** Takes what is waiting, or arrives within a second. Returns the notices among it. */
  async receive(): Promise<Notice[]> {
    const answer = await this.server.call(this.name, "recv", { wait: "1s" });
    if (!answer?.ok) return sleep(PAUSE_AFTER_FAILURE_MS, []);
    const rows: ReceivedRow[] = answer.result;
    const confirmed = rows.length > 0 && (await answer.confirm());
    const { address: thread, recorder } = this;
    for (const { body: message, seq } of rows) {
      if (message === null) continue;
      recorder.history.push({ type: "handover", thread, message, number: String(seq), confirmed });
      recorder.match(message, "arrived");
    }
    const notices = rows.flatMap((row) => noticeIn(row, thread));
    recorder.history.push(...notices);
    return notices;
  }

  private target({ key, ending, shared }: Lock) {
    const resource = resourceOf(this.server.machine, key, ending);
    // A pull request is shared without being asked to be.
    return shared && key.startsWith("pr:") ? { resource } : { resource, shared, local: !shared };
  }

  private async record<Result extends string>(
    entry: { type: string; [field: string]: unknown },
    input: object,
    read: (result, notes: string[]) => { result: Result; sight?: Sight },
  ) {
    const start = now();
    const answer = await this.server.call(this.name, entry.type, input);
    const code = answer?.ok ? undefined : (answer?.error.code ?? "internal");
    const outcome = answer?.ok
      ? read(answer.result, answer.notes)
      : { result: FAILURES[code] ?? (code === "not_held" ? code : "refused"), code };
    const call = { ...entry, thread: this.address, start, end: now(), ...outcome };
    this.recorder.history.push(call as Entry);
    if (code in FAILURES) {
      this.recorder.failed++;
      await sleep(PAUSE_AFTER_FAILURE_MS);
    } else this.recorder.answered++;
    return outcome.result as Result | "unavailable" | "unknown" | "refused" | "not_held";
  }
}

function sightOf(claim: ClaimView | null): Sight {
  return {
    holder: claim && { attempt: claim.reason, token: claim.token },
    waiters: claim?.waiters.map(({ reason }) => reason) ?? [],
  };
}

function noticeIn(row: ReceivedRow, thread: string): Notice[] {
  const { resource = "", reason = "", token, scope } = JSON.parse(row.fields);
  const key = keyOf(resource);
  const said = reason
    .replace("LOST: your claim was local", "OVERRULED")
    .replace("LOST: this server stopped", "IN DOUBT");
  const news = /^(GRANTED|EXPIRED|LOST|OVERRULED|IN DOUBT|WAIT ENDED)/.exec(
    said,
  )?.[0] as Notice["news"];
  const at = trueTimeOf(Date.parse(row.created_ts));
  const shared = scope === "shared";
  return news ? [{ type: "notice", thread, key, shared, at, news, token: token && +token }] : [];
}
