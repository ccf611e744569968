import { z } from "zod";
import { evict } from "../../packages/core/claims/rules.ts";
import { DAY, SECOND } from "../../packages/core/duration.ts";
import { BUS_SENDER, THREAD_PATTERN } from "../../packages/core/names.ts";
import type { InputOf } from "../../packages/protocol/catalogue.ts";
import { agentProgram } from "../../packages/protocol/operations/agents.ts";
import { Alarm } from "../../packages/system/alarm.ts";
import { ignore } from "../../packages/system/deferred.ts";
import { Emitter } from "../../packages/system/emitter.ts";
import type { Caller } from "../call.ts";
import type { Services } from "../services.ts";
import { Shelf } from "../store/shelf.ts";
import { agentAbove, agentProcess, isRunning, isStillRunning } from "./processes.ts";

const conversation = z.object({
  id: z.string(),
  program: agentProgram,
  thread: z.string(),
  /** One that is `clearing` keeps its claims for the conversation that follows in its process. */
  state: z.enum(["live", "clearing", "ended"]),
  since: z.number(),
  process: agentProcess.nullable(),
  /** The thread and the conversations that its environment names, as its commands' will. */
  inherited: z.array(z.string()),
  env: z.record(z.string(), z.string().optional()),
});
export type Conversation = z.infer<typeof conversation>;

export type ConversationParts = Pick<
  Services,
  "store" | "clock" | "threads" | "claims" | "shared" | "sharedScope" | "work"
>;
type Lineage = Pick<Caller, "thread" | "conversations">;

/** Claude Code keeps a transcript this long, and so can resume it. */
const KEPT_MS = 30 * DAY;

export function hasOwnName({ program, thread, id }: Conversation): boolean {
  return !thread.startsWith(`${program}-${id.slice(-8)}`);
}

/** Which thread each agent's conversation is. A thread has at most one that has not ended. */
export class Conversations {
  /** A conversation began, ended or took another thread. */
  readonly changed = new Emitter<Conversation>();
  private readonly byId: Shelf<Conversation>;
  private readonly byThread = new Map<string, Conversation>();
  private readonly alarm: Alarm;

  constructor(private readonly parts: ConversationParts) {
    this.byId = new Shelf(parts.store, "conversation", conversation);
    this.alarm = new Alarm(parts.clock, () => this.endDead(isStillRunning));
    for (const known of this.byId.values()) this.occupyThread(known);
  }

  /** Ends those that died while no server ran. */
  start(): void {
    this.endDead(isRunning);
  }

  get(id: string): Conversation | undefined {
    return this.byId.get(id);
  }

  on(thread: string): Conversation | undefined {
    return this.byThread.get(thread);
  }

  open(): Conversation[] {
    return [...this.byThread.values()];
  }

  /** The innermost conversation of a caller, unless the caller named another thread on purpose. */
  of({ thread, conversations = [] }: Lineage): Conversation | undefined {
    const known = conversations.flatMap((id) => this.get(id) ?? []);
    const inner = known.find(({ id }) => !known.some(({ inherited }) => inherited.includes(id)));
    return thread === null || inner?.inherited.includes(thread) ? inner : undefined;
  }

  identify<Who extends Lineage>(caller: Who): Who {
    const found = caller.conversations && this.of(caller);
    return found ? { ...caller, thread: found.thread } : caller;
  }

  /** Makes a conversation live. Undefined for one whose life is bb's business. */
  begin(input: InputOf<"hook.event">): Conversation | undefined {
    const { id, program, cause, env, inherited: from } = input;
    const process = agentAbove(input.pid, input.ppid, program);
    if (from.hosted && process?.role !== "daemon") return undefined;
    const ownProcess = !process || process.role === "own";
    const earlier = this.open()
      .filter((other) => process?.role === "own" && other.process?.pid === process.pid)
      .filter((other) => other.id !== id)
      .sort((a, b) => b.since - a.since);
    const cleared = cause === "clear" ? earlier.shift() : undefined;
    if (cleared) this.put({ ...cleared, state: "ended" });
    for (const other of earlier) if (other.state === "clearing") this.end(other);

    const wanted = [cleared?.thread, this.get(id)?.thread, ownProcess ? from.thread : null];
    const inherited = [from.thread ?? [], from.conversations ?? []].flat().filter((n) => n !== id);
    const thread = wanted.find((name) => name && this.isFree(name, id)) ?? this.freshName(input);
    const since = this.parts.clock.wall();
    this.parts.threads.update(thread, { state: "active" });
    this.forgetOld();
    return this.put({ id, program, thread, state: "live", since, process, inherited, env });
  }

  /** The program says that a conversation is over. */
  leave(left: Conversation, cause: string | null): void {
    // Codex gives one cause for a clear and an exit. The death of its process tells them apart.
    const mayGoOn = left.process?.role === "own" && (cause === "clear" || left.program === "codex");
    if (mayGoOn) this.put({ ...left, state: "clearing" });
    else this.end(left);
  }

  /** Moves a conversation to `thread`. One that has that thread starts afresh under another. */
  rename(renamed: Conversation, thread: string): void {
    const { threads } = this.parts;
    const rival = this.on(thread);
    const { activity = null } = threads.get(renamed.thread) ?? {};
    if (rival) {
      const fresh = this.freshName(rival);
      threads.update(fresh, { state: "active", activity: threads.get(thread)?.activity ?? null });
      this.put({ ...rival, thread: fresh });
    }
    threads.update(
      renamed.thread,
      hasOwnName(renamed) ? { activity: null } : { state: "archived" },
    );
    threads.update(thread, { state: "active", activity });
    // An MCP server that was started before a clear still has the earlier conversation's id.
    for (const earlier of this.byId.values()) {
      if (earlier.thread === renamed.thread && earlier.process?.pid === renamed.process?.pid) {
        this.put({ ...earlier, thread });
      }
    }
  }

  close(): void {
    this.alarm.stop();
  }

  /** Its claims and waits end. Its thread stays, in the shared space too, so mail awaits a resume. */
  private end(ended: Conversation): void {
    const { threads, claims, shared, sharedScope, clock } = this.parts;
    const { thread } = ended;
    this.put({ ...ended, state: "ended", since: clock.wall() });
    threads.update(thread, { activity: null });
    this.parts.work.exited(thread);
    claims.decide((step) => evict(step, [thread], "exited"));
    for (const claim of shared.own.catchUp().of(shared.addressOf(thread))) {
      sharedScope.release(thread, claim, null).catch(ignore);
    }
  }

  private endDead(lives: typeof isRunning): void {
    for (const open of this.open()) if (open.process && !lives(open.process)) this.end(open);
    if (this.open().some(({ process }) => process)) this.alarm.within(SECOND);
  }

  private forgetOld(): void {
    const { threads, clock } = this.parts;
    const old = this.byId
      .values()
      .filter(({ state, since }) => state === "ended" && since < clock.wall() - KEPT_MS);
    for (const { id } of old) this.byId.delete(id);
    const inUse = new Set(this.byId.values().map(({ thread }) => thread));
    for (const gone of old) {
      if (!hasOwnName(gone) && !inUse.has(gone.thread)) {
        threads.update(gone.thread, { state: "archived" });
      }
    }
  }

  private isFree(thread: string, id: string): boolean {
    const other = this.on(thread);
    if (other?.process && other.id !== id && !isRunning(other.process)) this.end(other);
    return (
      THREAD_PATTERN.test(thread) &&
      thread !== BUS_SENDER &&
      !this.parts.threads.get(thread)?.hosted &&
      (this.on(thread)?.id ?? id) === id
    );
  }

  /** From the end of the id, because Codex's ids start with the time. */
  private freshName({ program, id }: Pick<Conversation, "program" | "id">): string {
    const base = `${program}-${id.slice(-8)}`;
    let name = base;
    for (let n = 2; this.parts.threads.get(name); n++) name = `${base}-${n}`;
    return name;
  }

  private put(value: Conversation): Conversation {
    const before = this.get(value.id);
    if (before && this.on(before.thread) === before) this.byThread.delete(before.thread);
    this.byId.set(value.id, value);
    this.occupyThread(value);
    if (value.process) this.alarm.within(SECOND);
    this.changed.emit(value);
    return value;
  }

  private occupyThread(value: Conversation): void {
    if (value.state !== "ended") this.byThread.set(value.thread, value);
  }
}
