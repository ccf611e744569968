import { BusError, parseThread } from "../../packages/base/core/index.ts";
import type {
  HookNotice,
  hookOperations,
  InputOf,
  namingOperations,
  ResultOf,
} from "../../packages/base/protocol/index.ts";
import { ignore } from "../../packages/base/system/index.ts";
import type { Call, HandlersFor, Threads } from "../base/index.ts";
import type { Collisions, RecentEdits } from "../collisions/index.ts";
import { ownFiles } from "../files/index.ts";
import { type Mailbox, openAsks } from "../messages/index.ts";
import type { AutoJoin } from "../peers/index.ts";
import { reminder, whyOtherThread } from "./greeting.ts";
import { type GuardNeeds, guard } from "./guard.ts";
import type { MailReader, Notifier } from "./notifier.ts";
import { type PendingNotice, waitingNotice } from "./pacer.ts";
import { agentAbove } from "./processes.ts";
import type { Prompts } from "./prompts.ts";
import type { QuietList } from "./quiet.ts";

interface AgentNeeds extends GuardNeeds {
  threads: Threads;
  mailbox: Mailbox;
  notifier: Notifier;
  prompts: Prompts;
  autoJoin: AutoJoin;
  recentEdits: RecentEdits;
  collisions: Collisions;
  quietList: QuietList;
}
type AgentCall = Call<AgentNeeds>;
type Event = InputOf<"hook.event">;

const JOINED = "It is in the shared space, so the threads in `bus peers` can write to it.";

async function report(input: Event, call: AgentCall): Promise<HookNotice> {
  const { caller, services } = call;
  await services.quietList.collectEdits();
  if (input.edited && !caller.apiKey) {
    const conversation = services.conversations.above(input.id, input.pid);
    const thread = conversation?.thread ?? hostedThread(input, services);
    if (thread) await services.recentEdits.report(thread, input.edited, ownFiles());
  }
  const answer = await event(input, call);
  if (!caller.apiKey) services.quietList.set(input.id, quietThread(input, services));
  return answer;
}

/** The conversation's thread, if the hook after its next tool call would do nothing. */
function quietThread(input: Event, services: AgentNeeds): string | undefined {
  const { conversations, threads, notifier, collisions } = services;
  const [open, another] = conversations.withId(input.id).filter(({ state }) => state !== "ended");
  const thread = open?.thread ?? hostedThread(input, services);
  // The gate cannot tell apart two terminals that have one conversation open.
  if (!thread || another || collisions.pendingFor(thread)) return undefined;
  if (!open) return input.event === "end" ? undefined : thread;
  const isWorking = open.state === "live" && threads.get(thread)?.activity === "working";
  return isWorking && !notifier.pacerOf(open).steer(notifier.waitingFor(open)) ? thread : undefined;
}

function event(input: Event, call: AgentCall): HookNotice | Promise<HookNotice> {
  const { services } = call;
  const { conversations, autoJoin } = services;
  if (call.caller.apiKey) {
    // Many conversations may call with one key, so none of them begins or ends its thread.
    const thread = call.thread();
    const greeting = input.event === "start" ? [reminder(services, thread)] : [];
    return notice(input, { id: `key of ${thread}`, pid: 0, thread }, greeting, call);
  }
  const { id, pid, ppid, program } = input;
  // A terminal that has yet to begin its conversation must neither end nor pass for another's.
  const known = ["start", "prompt", "end"].includes(input.event)
    ? conversations.get({ id, pid: agentAbove(pid, ppid, program)?.pid ?? 0 })
    : conversations.above(id, pid);
  const live = known?.state === "live" ? known : undefined;
  // Hooks may be installed in mid-conversation, so a prompt begins one too.
  const begins = input.event === "start" || (input.event === "prompt" && !live);
  const begun = begins && conversations.begin(input);
  if (begun) {
    const why = whyOtherThread(input, begun, conversations);
    const greet = (joined: boolean): HookNotice =>
      notice(
        input,
        begun,
        [reminder(services, begun.thread), joined ? JOINED : undefined, why],
        call,
      );
    // A compaction is no start, and must not undo a `leave`.
    if (input.cause === "compact" || !autoJoin.wants(begun.thread)) return greet(false);
    const files = ownFiles(input.cwd ?? null);
    return autoJoin.join(begun.thread, program, files).then(greet);
  }
  if (live && input.event === "end") conversations.leave(live, input.cause);
  else if (live && !begins) return notice(input, live, [], call);
  // A host delivers its threads' mail, and says what they are doing.
  const hosted = live ? undefined : hostedThread(input, services);
  return tell(call, hosted ? collisionsAt(input, hosted, call) : undefined);
}

function hostedThread({ inherited }: Event, { threads }: AgentNeeds): string | undefined {
  const { hosted, thread } = inherited;
  return hosted && thread && threads.get(thread)?.hosted ? thread : undefined;
}

/** They are told only in a turn that goes on anyway. */
function collisionsAt(
  { event }: Event,
  thread: string,
  call: AgentCall,
): PendingNotice | undefined {
  const goesOn = event === "tool" || event === "prompt";
  return goesOn ? call.services.collisions.pendingFor(thread) : undefined;
}

/** Notes what the agent is doing, and finds what to tell it. */
function notice(
  input: Event,
  reader: MailReader,
  greeting: (string | undefined)[],
  call: AgentCall,
): HookNotice {
  const { threads, notifier, prompts, clock } = call.services;
  const { event, cause, subagent } = input;
  if (event === "ask") prompts.ask(reader.thread, subagent);
  if (event === "tool" || event === "subagent") prompts.toolEnded(reader.thread, subagent);
  if (event === "ask" || event === "subagent") return { notice: null };
  const waiting = notifier.waitingFor(reader);
  const collided = collisionsAt(input, reader.thread, call);
  if (event === "start" || event === "prompt") {
    // A compaction comes in mid-turn or between turns, and changes neither.
    const activity = event === "start" ? "idle" : "working";
    if (cause !== "compact") threads.update(reader.thread, { activity });
    const lines = [...greeting, waiting.length > 0 && waitingNotice(waiting)];
    return tell(call, { notice: lines.filter(Boolean).join("\n"), told: ignore }, collided);
  }
  const pacer = notifier.pacerOf(reader);
  const pending = event === "stop" ? pacer.prolong(waiting, clock.steady()) : undefined;
  if (event !== "tool") threads.update(reader.thread, { activity: pending ? "working" : "idle" });
  return tell(call, event === "tool" ? pacer.steer(waiting) : pending, collided);
}

function tell(call: AgentCall, ...all: (PendingNotice | undefined)[]): HookNotice {
  const pending = all.flatMap((one) => (one?.notice ? one : []));
  if (pending.length === 0) return { notice: null };
  const written = async (): Promise<void> => {
    for (const one of pending) one.told();
    await call.services.store.durable();
  };
  call.handover = { written, abandoned: ignore };
  return { notice: pending.map((one) => one.notice).join("\n") };
}

async function wait({ id, pid, ppid }: InputOf<"hook.wait">, call: AgentCall): Promise<HookNotice> {
  const key = { id, pid: agentAbove(pid, ppid, "claude")?.pid ?? 0 };
  return tell(call, await call.services.notifier.wait(key, call.signal()));
}

/** What would be stranded if a conversation left `thread`. */
function unfinished({ claims, shared, mailbox, store }: AgentNeeds, thread: string): string | null {
  shared.own.catchUp();
  if (claims.catchUp().involves(thread) || shared.involves(thread)) {
    return "has claims or waits. See: bus claims --mine";
  }
  if (mailbox.waitingFor(thread, 1).length > 0) return "has messages waiting. Run: bus recv";
  if (openAsks(store, Number.MAX_SAFE_INTEGER, thread, 1).length > 0) {
    return "has open asks. See: bus unanswered --mine --minutes 0";
  }
  return null;
}

function name(input: InputOf<"thread.name">, call: AgentCall): ResultOf<"thread.name"> {
  const { conversations, threads } = call.services;
  if (input.thread === undefined) return { thread: call.thread() };
  const thread = parseThread(input.thread);
  const conversation = conversations.on(call.thread());
  if (!conversation) {
    throw new BusError(
      "invalid",
      `this names a conversation that has the hooks of \`bus install\`. In a shell, run: export BUS_THREAD=${thread}`,
    );
  }
  if (conversation.thread === thread) return { thread };
  if (threads.get(thread)?.hosted) throw new BusError("conflict", `${thread} is a thread of bb`);
  if (conversations.on(thread) && !input.force) {
    throw new BusError(
      "conflict",
      `another conversation is ${thread}. Choose another name, or take over with: bus thread name --force ${thread}`,
    );
  }
  const left = unfinished(call.services, conversation.thread);
  if (left) throw new BusError("conflict", `not renamed: ${conversation.thread} ${left}`);
  const wasJoined = threads.isJoined(conversation.thread);
  conversations.rename(conversation, thread);
  call.services.autoJoin.passOn(conversation.thread, thread);
  if (wasJoined && !threads.isJoined(thread)) {
    call.notes.push(`${thread} is not in the shared space. Join it with: bus join`);
  }
  return { thread };
}

export const agentHandlers: HandlersFor<
  typeof namingOperations & typeof hookOperations,
  AgentNeeds
> = {
  "thread.name": name,
  "hook.event": report,
  "hook.wait": wait,
  "hook.guard": guard,
};
