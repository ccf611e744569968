import * as z from "zod";
import { evict } from "../../packages/base/core/claims/index.ts";
import {
  BUS_SENDER,
  BusError,
  DAY,
  Multimap,
  SECOND,
  THREAD_PATTERN,
} from "../../packages/base/core/index.ts";
import { agentProgram, type InputOf } from "../../packages/base/protocol/index.ts";
import { Alarm, Emitter, ignore } from "../../packages/base/system/index.ts";
import type { Caller, Threads } from "../base/index.ts";
import type { ClaimNeeds } from "../claim-verbs/index.ts";
import type { Membership } from "../peers/index.ts";
import { Table } from "../store/index.ts";
import { agentAbove, agentProcess, ancestorsOf, isRunning, isStillRunning } from "./processes.ts";

/** A transcript that is open in several terminals is a conversation in each. */
const conversation = z.object({
  id: z.string(),
  /** Of `process`, or 0 without one. */
  pid: z.number(),
  program: agentProgram,
  thread: z.string(),
  /** One that is `clearing` keeps its claims for the conversation that follows in its process. */
  state: z.enum(["live", "clearing", "ended"]),
  since: z.number(),
  process: agentProcess.nullable(),
  /** The thread and conversations that its environment names. Its commands inherit those too. */
  inherited: z.array(z.string()),
  env: z.record(z.string(), z.string().optional()),
});
export type Conversation = z.infer<typeof conversation>;
export type ConversationKey = Pick<Conversation, "id" | "pid">;

interface Needs extends Pick<ClaimNeeds, "store" | "clock" | "claims" | "shared"> {
  threads: Threads;
  membership: Membership;
  board: { exited(thread: string): void };
}
type Origin = Pick<Caller, "thread" | "conversations" | "pid">;

/** Claude Code keeps a transcript this long, and so can resume it. */
const KEPT_MS = 30 * DAY;

export function hasOwnName({ program, thread, id }: Conversation): boolean {
  return !thread.startsWith(`${program}-${id.slice(-8)}`);
}

const isOpen = ({ state }: Conversation): boolean => state !== "ended";

/** Which thread each agent's conversation is. A thread has at most one that has not ended. */
export class Conversations {
  /** A conversation began, ended or took another thread. */
  readonly changed = new Emitter<Conversation>();
  private readonly table: Table<Conversation>;
  private readonly byId = new Multimap<string, Conversation>();
  private readonly byThread = new Map<string, Conversation>();
  private readonly alarm: Alarm;

  constructor(private readonly needs: Needs) {
    this.table = new Table(needs.store, "conversations", conversation, ["id", "pid"]);
    this.alarm = new Alarm(needs.clock, () => this.endDead(isStillRunning));
    for (const known of this.table.values().sort((a, b) => a.since - b.since)) this.index(known);
  }

  /** Ends those that died while no server ran. */
  start(): void {
    this.endDead(isRunning);
  }

  get({ id, pid }: ConversationKey): Conversation | undefined {
    return this.table.get(id, pid);
  }

  withId(id: string): Conversation[] {
    return [...this.byId.get(id)];
  }

  on(thread: string): Conversation | undefined {
    return this.byThread.get(thread);
  }

  open(): Conversation[] {
    return [...this.byThread.values()];
  }

  /** Of those with `id`, the one whose agent started the process `pid`. */
  above(id: string, pid: number | undefined): Conversation | undefined {
    const known = this.withId(id);
    if (known.length < 2) return known[0];
    const running = known.filter(
      (one) => isOpen(one) || (one.process && isStillRunning(one.process)),
    );
    if (running.length < 2) return running[0] ?? known.at(-1);
    for (const ancestor of pid === undefined ? [] : ancestorsOf(pid)) {
      const found = running.find((one) => one.pid === ancestor);
      if (found) return found;
    }
    const open = running.filter(isOpen);
    const unseen = open.find(({ process }) => !process);
    if (unseen || open.length < 2) return unseen ?? open[0] ?? known.at(-1);
    throw new BusError(
      "conflict",
      `this conversation is open in several terminals, as ${open.map(({ thread }) => thread).join(" and ")}, and this process runs under none of them. Run it from the agent's shell, or close the other terminals`,
    );
  }

  /** The innermost conversation of a caller, unless the caller named another thread on purpose. */
  of({ thread, conversations: ids = [], pid }: Origin): Conversation | undefined {
    const isMeant = ({ inherited }: Conversation): boolean =>
      thread === null || inherited.includes(thread);
    if (!ids.some((id) => this.withId(id).some(isMeant))) return undefined;
    const known = ids.flatMap((id) => this.above(id, pid) ?? []);
    const inner = known.find(({ id }) => !known.some(({ inherited }) => inherited.includes(id)));
    if (!inner || !isMeant(inner)) return undefined;
    // An MCP server keeps the id that it was started with, through each clear and resume.
    return isOpen(inner) ? inner : (this.openIn(inner.process)[0] ?? inner);
  }

  identify<Who extends Origin>(caller: Who): Who {
    const found = caller.conversations && this.of(caller);
    return found ? { ...caller, thread: found.thread } : caller;
  }

  /** Makes a conversation live. Undefined for one that bb runs, and so reports on itself. */
  begin(input: InputOf<"hook.event">): Conversation | undefined {
    const { id, program, cause, env, inherited: from } = input;
    const process = agentAbove(input.pid, input.ppid, program);
    if (from.hosted && process?.role !== "daemon") return undefined;
    const ownProcess = !process || process.role === "own";
    const others = this.openIn(process).filter((other) => other.id !== id);
    const cleared = cause === "clear" ? others.shift() : undefined;
    if (cleared) this.put({ ...cleared, state: "ended" });
    for (const other of others) if (other.state === "clearing") this.end(other);

    const key = { id, pid: process?.pid ?? 0 };
    const wanted = [cleared?.thread, ...this.threadsToResume(key), ownProcess ? from.thread : null];
    const inherited = [from.thread ?? [], from.conversations ?? []].flat().filter((n) => n !== id);
    const thread = wanted.find((name) => name && this.isFree(name, key)) ?? this.freshName(input);
    const now = { state: "live", since: this.needs.clock.wall() } as const;
    this.needs.threads.update(thread, { state: "active" });
    this.attend(thread);
    this.forgetOld();
    const begun = this.put({ ...key, process, program, thread, ...now, inherited, env });
    for (const one of this.withId(id)) {
      const isOver = !isOpen(one) && !(one.process && isRunning(one.process));
      if (isOver && one.thread === thread) this.forget(one);
    }
    return begun;
  }

  /** Somebody reads a thread's mail, so it is no longer gone. */
  attend(thread: string): void {
    const { threads } = this.needs;
    if (threads.get(thread)?.activity === "gone") threads.update(thread, { activity: null });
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
    const { threads } = this.needs;
    const rival = this.on(thread);
    const { activity = null } = threads.get(renamed.thread) ?? {};
    if (rival) {
      const fresh = this.freshName(rival);
      threads.update(fresh, { state: "active", activity: threads.get(thread)?.activity ?? null });
      this.put({ ...rival, thread: fresh });
    }
    if (hasOwnName(renamed)) threads.update(renamed.thread, { activity: "gone" });
    else threads.update(renamed.thread, { state: "archived" });
    this.needs.board.exited(renamed.thread);
    threads.update(thread, { state: "active", activity });
    this.put({ ...renamed, thread });
  }

  close(): void {
    this.alarm.stop();
  }

  /** Its claims and waits end. Its thread stays, in the shared space too, so mail awaits a resume. */
  private end(ended: Conversation): void {
    const { threads, claims, shared, membership, clock } = this.needs;
    const { thread } = ended;
    this.put({ ...ended, state: "ended", since: clock.wall() });
    threads.update(thread, { activity: "gone" });
    this.needs.board.exited(thread);
    claims.decide((step) => evict(step, [thread], "exited"));
    if (shared.involves(thread)) membership.depart(thread, "exited").catch(ignore);
  }

  private endDead(lives: typeof isRunning): void {
    for (const open of this.open()) if (open.process && !lives(open.process)) this.end(open);
    if (this.open().some(({ process }) => process)) this.alarm.within(SECOND);
  }

  /** The latest first. A process that serves many terminals has none of its own. */
  private openIn(agent: Conversation["process"]): Conversation[] {
    if (agent?.role !== "own") return [];
    return this.open()
      .filter(({ process }) => process?.pid === agent.pid && process.started === agent.started)
      .sort((a, b) => b.since - a.since);
  }

  /** Best first: the thread that it had in this process, one that was given a name, the latest. */
  private threadsToResume(key: ConversationKey): string[] {
    const rank = (one: Conversation): number =>
      one === this.get(key) ? 2 : Number(hasOwnName(one));
    return this.withId(key.id)
      .toSorted((a, b) => rank(b) - rank(a) || b.since - a.since)
      .map(({ thread }) => thread);
  }

  private forgetOld(): void {
    const { threads, clock } = this.needs;
    const old = this.table
      .values()
      .filter((one) => !isOpen(one) && one.since < clock.wall() - KEPT_MS);
    for (const gone of old) this.forget(gone);
    const inUse = new Set(this.table.values().map(({ thread }) => thread));
    for (const { thread } of old.filter((gone) => !hasOwnName(gone))) {
      if (!inUse.has(thread)) threads.update(thread, { state: "archived" });
    }
  }

  private isFree(thread: string, key: ConversationKey): boolean {
    const other = this.on(thread);
    if (other?.process && !isRunning(other.process)) this.end(other);
    const isValid = THREAD_PATTERN.test(thread) && thread !== BUS_SENDER;
    const isOthers = this.byThread.has(thread) && this.on(thread) !== this.get(key);
    return isValid && !isOthers && !this.needs.threads.get(thread)?.hosted;
  }

  /** From the end of the id, because Codex's ids start with the time. */
  private freshName({ program, id }: Pick<Conversation, "program" | "id">): string {
    const base = `${program}-${id.slice(-8)}`;
    let name = base;
    for (let n = 2; this.needs.threads.get(name); n++) name = `${base}-${n}`;
    return name;
  }

  private put(value: Conversation): Conversation {
    const before = this.get(value);
    if (before) this.forget(before);
    this.table.set(value);
    this.index(value);
    if (value.process) this.alarm.within(SECOND);
    this.changed.emit(value);
    return value;
  }

  private index(known: Conversation): void {
    this.byId.add(known.id, known);
    if (isOpen(known)) this.byThread.set(known.thread, known);
  }

  private forget(known: Conversation): void {
    this.table.delete(known.id, known.pid);
    this.byId.delete(known.id, known);
    if (this.on(known.thread) === known) this.byThread.delete(known.thread);
  }
}
