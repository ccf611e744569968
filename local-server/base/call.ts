import { BusError, LIMITS } from "../../packages/base/core/index.ts";
import { parseResource, type Resource } from "../../packages/base/core/resources/index.ts";
import type {
  Handover,
  InputOf,
  OperationName,
  ResultOf,
  Success,
} from "../../packages/base/protocol/index.ts";
import { asSharedPath, type CallerFiles, keyTypedPath } from "../files/index.ts";
import type { Settings } from "./settings.ts";
import type { Threads } from "./threads.ts";

export interface Caller {
  thread: string | null;
  /** The agents' conversations that started the caller. The innermost says which thread it is. */
  conversations?: string[] | undefined;
  /** The calling process, if it is on this machine. */
  pid?: number | undefined;
  /** The threads of each `bus hold` that the caller runs under. */
  holds?: string[] | undefined;
  /** The caller's variables that name proxies and certificates. bb passes none on. */
  network?: Record<string, string> | undefined;
  /** How the caller runs the bus, for the commands that we suggest. */
  program: string;
  /** Null for a caller who may not read files through this server. */
  files: CallerFiles | null;
  /** What its API key may do. Absent for those who can reach the socket. */
  apiKey?: { readOnly: boolean; wide: boolean };
  /** Aborts when the caller has gone. It is a function because few calls wait and need one. */
  signal(): AbortSignal;
}

/** The first call with an idempotency key. Repeats with that key wait until `end`. */
export interface Turn {
  key: string;
  /** The key with its thread, and so this server's one name for the call. */
  name: string;
  /** Of the operation and its input. */
  fingerprint: string;
  /** Hears of each `record`. */
  recorded?: () => void;
  /** Writes the answer in the open transaction, and so together with the change. */
  record(answer: Success): void;
  /** Until `record` or `end`, a repeat after a crash is told that the outcome is unknown. */
  doubt(): void;
  /** Takes back what was recorded, for a call that turned out to be refused. */
  erase(): void;
  end(): void;
}

/** The services that every call has, whatever else its handler needs. */
export interface CallBasics {
  threads: Threads;
  settings: Settings;
  claims: { isClaimed(key: string): boolean };
}

export function needsWideKey(what: string): BusError {
  return new BusError(
    "forbidden",
    `${what} is refused: this key acts only on its own thread's mail, claims and leases. ` +
      "Run it on the server, or make a key there with: bus key create --wide --thread NAME",
  );
}

/** One call in progress: what its handler needs, and what it adds to the result. */
export class Call<Needs> {
  readonly notes: string[] = [];
  exitCode = 0;
  handover: Handover | undefined;
  /** Set when the call has an idempotency key. */
  turn: Turn | undefined;
  /** What a repeat is answered with, where the result holds a secret. */
  replayAs: unknown;
  /** Its result shows only what the relay has stored, so it need not wait for lazy writes. */
  showsOnlyShared = false;
  private watched: AbortSignal | undefined;

  constructor(
    readonly caller: Caller,
    readonly services: Needs & CallBasics,
  ) {}

  /** Set for a narrow key: the thread whose mail alone it may see. Without a thread, it is "". */
  get confinedTo(): string | null {
    const { apiKey, thread } = this.caller;
    return apiKey && !apiKey.wide ? (thread ?? "") : null;
  }

  /** Whether the caller may know of a message between these two. */
  maySee({ sender, recipient }: { sender: string; recipient: string }): boolean {
    return [null, sender, recipient].includes(this.confinedTo);
  }

  /** For a handler that waits. Aborts when nobody wants the answer any more. */
  signal(): AbortSignal {
    this.watched ??= this.caller.signal();
    return this.watched;
  }

  success(result: unknown): Success {
    return { ok: true, result, exit_code: this.exitCode, notes: this.notes };
  }

  /**
   * For a handler that goes on waiting after its last write. This stores an answer for the
   * idempotency key in the same commit as that write, in case the server stops during the wait.
   */
  decided(resultSoFar: unknown, ...notes: string[]): void {
    this.turn?.record({ ...this.success(resultSoFar), notes: [...this.notes, ...notes] });
  }

  /** Whether the handler waited, and gave up because nobody wanted the answer. */
  wasCutShort(): boolean {
    return this.watched?.aborted ?? false;
  }

  /** The calling thread. Ask again after an `await`: it may have been archived meanwhile. */
  thread(): string {
    const { thread } = this.caller;
    if (thread === null) {
      throw new BusError(
        "invalid",
        "this needs a thread. Name yours with: export BUS_THREAD=my-name",
      );
    }
    this.services.threads.checkCaller(thread);
    return thread;
  }

  /** As many of `rows` as one answer lists. A note says how to get the rest. */
  page<Row>(rows: Row[], { offset = 0 }: { offset?: number | undefined }): Row[] {
    const next = offset + LIMITS.listRows;
    if (next < rows.length)
      this.notes.push(`there are more. For the next page, add: --offset ${next}`);
    return rows.slice(offset, next);
  }

  files(): CallerFiles {
    if (this.caller.files) return this.caller.files;
    throw new BusError(
      "forbidden",
      "this caller cannot use the server's files, so it cannot name a file or a path",
    );
  }

  /**
   * Keys a resource as the caller typed it. Only a path returns a promise, so that other calls that
   * arrive together keep their order.
   */
  resource(spelled: string, shared: boolean = false): Resource | Promise<Resource> {
    const { settings, claims } = this.services;
    const parsed = parseResource(spelled, settings.get("defaultRepo"));
    if ("key" in parsed) return parsed;
    if (shared && !this.caller.files) {
      const remedy = "Name the repository too, as in path:acme/api:/src";
      throw new BusError("forbidden", `this server cannot see your clone. ${remedy}`);
    }
    const local = keyTypedPath(parsed, this.files(), (key) => claims.isClaimed(key));
    return shared ? local.then(asSharedPath) : local;
  }

  /** A ref that is not a resource, or a path that cannot be keyed, stands for itself. */
  keyOfRef(ref: string): string | Promise<string> {
    const asTyped = (error: unknown): string => {
      if (error instanceof BusError) return ref;
      throw error;
    };
    try {
      const resource = this.resource(ref);
      return resource instanceof Promise ? resource.then(({ key }) => key, asTyped) : resource.key;
    } catch (error) {
      return asTyped(error);
    }
  }

  /** What a search for a ref finds: its key and, for a path in a clone, its shared key too. */
  async keysOfRef(ref: string): Promise<[string, ...string[]]> {
    try {
      const { key, extent } = await this.resource(ref);
      return extent?.counterpart ? [key, extent.counterpart.key] : [key];
    } catch (error) {
      if (error instanceof BusError) return [ref];
      throw error;
    }
  }
}

/**
 * A handler refuses by throwing a `BusError`, before it writes anything. It does not wait for the
 * disk: the server does, before it answers.
 */
export type Handler<Name extends OperationName, Needs> = (
  input: InputOf<Name>,
  call: Call<Needs>,
) => ResultOf<Name> | Promise<ResultOf<Name>>;

export type HandlersFor<Operations, Needs> = {
  [Name in keyof Operations & OperationName]: Handler<Name, Needs>;
};
