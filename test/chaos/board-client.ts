import { setTimeout as sleep } from "node:timers/promises";
import type { ServerProcess } from "../support/server.ts";
import { Client, FAILURES, PAUSE_AFTER_FAILURE_MS, type Recorder } from "./client.ts";
import { type Entry, now, type Outcome, type Submit, type Task } from "./history.ts";

export const PROJECT = "CH@s1";
const PAGE = 200;
const READ_TRIES = 10;

export interface Held extends Task {
  token: number;
}

/** The sharer leaves out its own name. */
const inFull = (key: string) => (key.includes("@") ? key : `${key}@s1`);

/** One thread's calls on the shared board, each written into the history. */
export class BoardClient {
  readonly inbox: Client;
  private changes = 0;

  constructor(
    private readonly name: string,
    private readonly server: ServerProcess,
    private readonly recorder: Recorder,
    private readonly isOver: () => boolean,
  ) {
    this.inbox = new Client(name, server, recorder);
  }

  async add() {
    const title = `${this.inbox.address}/${this.changes}`;
    // The payload soon fills a segment. No task may run out of attempts, or back off for long.
    const fields = { title, payload: "x".repeat(500), attempts: 100, backoff: "1s" };
    const { call, result, failure } = await this.change("task.add", {
      project: PROJECT,
      ...fields,
    });
    const key = result && inFull(result.key);
    this.write({ type: "add", ...call, key, title, result: failure ?? "added" });
  }

  /** `task.next`, or with a key `task.take`. */
  async lease(ttlMs: number, more: { key: string } | { wait?: boolean; max_wait?: string }) {
    const [op, target] = "key" in more ? ["task.take", {}] : ["task.next", { project: PROJECT }];
    const { call, result } = await this.ask(op, { ...target, ...more, ttl: `${ttlMs / 1000}s` });
    return this.leased(call, result?.claimed);
  }

  async heartbeat({ key, title }: Held) {
    const { call, result } = await this.ask("heartbeat", { resource: `task:${key}` });
    if (result?.claim) this.leased(call, { ...result.claim, key, title });
  }

  /** Ends a lease. Returns the next one, if `done` has brought it. */
  async submit(verb: Submit["verb"], held: Held, next = false) {
    const { key, token } = held;
    const value = `${this.inbox.address}/${this.changes}`;
    const input = verb === "done" ? { result: value, next } : { reason: "chaos" };
    const { call, result, failure } = await this.change(`task.${verb}`, { key, token, ...input });
    this.write({ type: "submit", ...call, ...held, verb, value, result: failure ?? "accepted" });
    return this.leased(call, result?.claimed);
  }

  /** Whether a task is open. Undefined if this server's copy could not be caught up. */
  async look() {
    const { call, result } = await this.ask("task.list", { project: PROJECT, n: 1 });
    if (!result || result.as_of) return undefined;
    this.write({ type: "catch-up", ...call });
    return result.tasks.length > 0;
  }

  /** Writes down every task, as this server's copy has it. */
  async readCopy() {
    const tasks: Outcome[] = [];
    for (let after: string | null | undefined; after !== null; ) {
      const page = await this.read("task.list", { project: PROJECT, all: true, n: PAGE, after });
      const shown = page.tasks.map(({ key }) => this.read("task.show", { key }));
      for (const { key, title, state, revision, failures, result } of await Promise.all(shown)) {
        tasks.push({ key: inFull(key), title, state, revision, failures, value: result });
      }
      after = page.next;
    }
    this.write({ type: "copy", server: this.server.machine.name, tasks });
  }

  private async read(op: string, input: object) {
    for (let tries = 1; ; tries++) {
      const { result, failure } = await this.ask(op, input);
      if (result && !result.as_of) return result;
      if (tries === READ_TRIES) throw new Error(`${op}: ${failure ?? "stale"}`);
    }
  }

  private leased(call: object, claimed): Held | undefined {
    if (!claimed) return undefined;
    const held = { key: inFull(claimed.key), title: claimed.title, token: claimed.token };
    this.write({ type: "take", ...call, ...held, ttlMs: claimed.ttl_ms });
    return held;
  }

  /** Repeats a call under one idempotency key until it is answered. It counts as one long call. */
  private async change(op: string, input: object) {
    const keyed = { ...input, idempotency_key: `${this.name}/${this.changes++}` };
    const start = now();
    for (;;) {
      const asked = await this.ask(op, keyed);
      const isOpen = asked.failure === "unavailable" || asked.failure === "unknown";
      if (!isOpen || this.isOver()) return { ...asked, call: { ...asked.call, start } };
    }
  }

  private async ask(op: string, input: object) {
    const start = now();
    const answer = await this.server.call(this.name, op, input);
    const call = { thread: this.inbox.address, start, end: now() };
    const code = answer?.ok ? undefined : (answer?.error.code ?? "internal");
    if (code in FAILURES) this.recorder.failed++;
    else this.recorder.answered++;
    if (answer?.ok) {
      if (answer.result.claimed) await answer.confirm();
      return { call, result: answer.result };
    }
    await sleep(PAUSE_AFTER_FAILURE_MS);
    return { call: { ...call, why: answer?.error.message }, failure: FAILURES[code] ?? "refused" };
  }

  private write(entry: object) {
    this.recorder.history.push(entry as Entry);
  }
}
