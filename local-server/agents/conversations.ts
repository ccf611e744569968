import { z } from "zod";
import { evict } from "../../packages/base/core/claims/rules.ts";
import { DAY, SECOND } from "../../packages/base/core/duration.ts";
import { BusError } from "../../packages/base/core/errors.ts";
import { BUS_SENDER, THREAD_PATTERN } from "../../packages/base/core/names.ts";
import type { InputOf } from "../../packages/base/protocol/catalogue.ts";
import { agentProgram } from "../../packages/base/protocol/operations/agents.ts";
import { Alarm } from "../../packages/base/system/alarm.ts";
import { ignore } from "../../packages/base/system/deferred.ts";
import { Emitter } from "../../packages/base/system/emitter.ts";
import type { Caller } from "../base/call.ts";
import type { Services } from "../services.ts";
import { Shelf } from "../store/shelf.ts";
import { agentAbove, agentProcess, ancestorsOf, isRunning, isStillRunning } from "./processes.ts";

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

/** An id has a conversation for each process that opened it. Format 1 stored one, without a list. */
const copies = z.array(conversation).or(conversation.transform((only) => [only]));
export type ConversationKey = Pick<Conversation, "id" | "process">;

export function keyOf({ id, process }: ConversationKey): string {
  return `${id} ${process?.pid}`;
}

export type ConversationParts = Pick<
  Services,
  "store" | "clock" | "threads" | "claims" | "shared" | "sharedScope" | "work"
>;
type Lineage = Pick<Caller, "thread" | "conversations" | "pid">;

/** Claude Code keeps a transcript this long, and so can resume it. */
const KEPT_MS = 30 * DAY;

export function hasOwnName({ program, thread, id }: Conversation): boolean {
  return !thread.startsWith(`${program}-${id.slice(-8)}`);
}

function isOpen({ state }: Conversation): boolean {
  return state !== "ended";
}

/** Which thread each agent's conversation is. A thread has at most one that has not ended. */
export class Conversations {
  /** A conversation began, ended or took another thread. */
  readonly changed = new Emitter<Conversation>();
  private readonly byId: Shelf<Conversation[]>;
  private readonly byThread = new Map<string, Conversation>();
  private readonly alarm: Alarm;

  constructor(private readonly parts: ConversationParts) {
    this.byId = new Shelf(parts.store, "conversation", copies);
    this.alarm = new Alarm(parts.clock, () => this.endDead(isStillRunning));
    for (const known of this.byId.values().flat()) this.occupyThread(known);
  }

  /** Ends those that died while no server ran. */
  start(): void {
    this.endDead(isRunning);
  }

  get(key: ConversationKey): Conversation | undefined {
    return this.withId(key.id).find(({ process }) => process?.pid === key.process?.pid);
  }

  /** More than one where the same transcript was opened in several terminals. */
  withId(id: string): Conversation[] {
    return this.byId.get(id) ?? [];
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
      const found = running.find(({ process }) => process?.pid === ancestor);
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
  of({ thread, conversations: ids = [], pid }: Lineage): Conversation | undefined {
    const isMeant = ({ inherited }: Conversation): boolean =>
      thread === null || inherited.includes(thread);
    if (!ids.some((id) => this.withId(id).some(isMeant))) return undefined;
    const known = ids.flatMap((id) => this.above(id, pid) ?? []);
    const inner = known.find(({ id }) => !known.some(({ inherited }) => inherited.includes(id)));
    if (!inner || !isMeant(inner)) return undefined;
    // An MCP server keeps the id that it was started with, through each clear and resume.
    return isOpen(inner) ? inner : (this.openIn(inner.process)[0] ?? inner);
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
    const earlier = this.openIn(process).filter((other) => other.id !== id);
    const cleared = cause === "clear" ? earlier.shift() : undefined;
    if (cleared) this.put({ ...cleared, state: "ended" });
    for (const other of earlier) if (other.state === "clearing") this.end(other);

    const key = { id, process };
    const wanted = [cleared?.thread, ...this.threadsToResume(key), ownProcess ? from.thread : null];
    const inherited = [from.thread ?? [], from.conversations ?? []].flat().filter((n) => n !== id);
    const thread = wanted.find((name) => name && this.isFree(name, key)) ?? this.freshName(input);
    const since = this.parts.clock.wall();
    this.parts.threads.update(thread, { state: "active" });
    this.attend(thread);
    this.forgetOld();
    const begun = this.put({ ...key, program, thread, state: "live", since, inherited, env });
    this.forget(
      this.withId(id).filter(
        (one) => !isOpen(one) && one.thread === thread && !(one.process && isRunning(one.process)),
      ),
    );
    return begun;
  }

  /** Somebody reads a thread's mail, so it is no longer gone. */
  attend(thread: string): void {
    const { threads } = this.parts;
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
      hasOwnName(renamed) ? { activity: "gone" } : { state: "archived" },
    );
    threads.update(thread, { state: "active", activity });
    this.put({ ...renamed, thread });
  }

  close(): void {
    this.alarm.stop();
  }

  /** Its claims and waits end. Its thread stays, in the shared space too, so mail awaits a resume. */
  private end(ended: Conversation): void {
    const { threads, claims, shared, sharedScope, clock } = this.parts;
    const { thread } = ended;
    this.put({ ...ended, state: "ended", since: clock.wall() });
    threads.update(thread, { activity: "gone" });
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

  /** The latest first. A process that serves many terminals has none of its own. */
  private openIn(agent: Conversation["process"]): Conversation[] {
    if (agent?.role !== "own") return [];
    return this.open()
      .filter(({ process }) => process?.pid === agent.pid && process.started === agent.started)
      .sort((a, b) => b.since - a.since);
  }

  /** The one that it has in this process, then a name that was given, then the latest. */
  private threadsToResume(key: ConversationKey): string[] {
    const rank = (one: Conversation): number =>
      one === this.get(key) ? 2 : Number(hasOwnName(one));
    return this.withId(key.id)
      .toSorted((a, b) => rank(b) - rank(a) || b.since - a.since)
      .map(({ thread }) => thread);
  }

  private forget(ended: Conversation[]): void {
    for (const gone of ended) {
      const left = this.withId(gone.id).filter((one) => one !== gone);
      if (left.length > 0) this.byId.set(gone.id, left);
      else this.byId.delete(gone.id);
    }
  }

  private forgetOld(): void {
    const { threads, clock } = this.parts;
    const all = (): Conversation[] => this.byId.values().flat();
    const old = all().filter((one) => !isOpen(one) && one.since < clock.wall() - KEPT_MS);
    this.forget(old);
    const inUse = new Set(all().map(({ thread }) => thread));
    for (const gone of old) {
      if (!hasOwnName(gone) && !inUse.has(gone.thread)) {
        threads.update(gone.thread, { state: "archived" });
      }
    }
  }

  private isFree(thread: string, key: ConversationKey): boolean {
    const other = this.on(thread);
    if (other?.process && !isRunning(other.process)) this.end(other);
    return (
      THREAD_PATTERN.test(thread) &&
      thread !== BUS_SENDER &&
      !this.parts.threads.get(thread)?.hosted &&
      keyOf(this.on(thread) ?? key) === keyOf(key)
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
    const before = this.get(value);
    if (before && this.on(before.thread) === before) this.byThread.delete(before.thread);
    this.byId.set(value.id, [...this.withId(value.id).filter((one) => one !== before), value]);
    this.occupyThread(value);
    if (value.process) this.alarm.within(SECOND);
    this.changed.emit(value);
    return value;
  }

  private occupyThread(value: Conversation): void {
    if (isOpen(value)) this.byThread.set(value.thread, value);
  }
}
