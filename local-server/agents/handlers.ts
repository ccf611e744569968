import { BusError } from "../../packages/base/core/errors.ts";
import { parseThread } from "../../packages/base/core/names.ts";
import type { InputOf, ResultOf } from "../../packages/base/protocol/catalogue.ts";
import type {
  hookOperations,
  Notice,
  namingOperations,
} from "../../packages/base/protocol/operations/agents.ts";
import { ignore } from "../../packages/base/system/deferred.ts";
import type { Call, HandlersFor } from "../base/call.ts";
import { openAsks } from "../messages/queries.ts";
import type { Services } from "../services.ts";
import { type Prompting, waitingNotice } from "./attention.ts";
import { type Conversation, type Conversations, hasOwnName } from "./conversations.ts";
import { guard } from "./guard.ts";
import { agentAbove } from "./processes.ts";
import { reminder } from "./reminder.ts";
import type { Reader } from "./wakes.ts";

type Event = InputOf<"hook.event">;

function tell(prompting: Prompting | undefined, call: Call): Notice {
  if (prompting) {
    call.handover = { written: async (): Promise<void> => prompting.told(), abandoned: ignore };
  }
  return { notice: prompting?.notice ?? null };
}

function event(input: Event, call: Call): Notice {
  if (call.caller.upTo) return eventOfKey(input, call);
  const { conversations } = call.services;
  const { id, pid } = input;
  // A terminal that has yet to begin its conversation must neither end nor pass for another's.
  const known = ["start", "prompt", "end"].includes(input.event)
    ? conversations.get({ id, process: agentAbove(pid, input.ppid, input.program) })
    : conversations.above(id, pid);
  if (input.event === "end") {
    if (known?.state === "live") conversations.leave(known, input.cause);
    return { notice: null };
  }
  // Hooks may be installed in mid-conversation, so a prompt begins one too.
  const isNew = input.event === "start" || (input.event === "prompt" && known?.state !== "live");
  const conversation = isNew ? conversations.begin(input) : known;
  if (conversation?.state !== "live") return { notice: null };
  const greeting = isNew
    ? [
        reminder(call.services, conversation.thread),
        ...surprises(input, conversation, conversations),
      ]
    : [];
  return notice(input, conversation, greeting, call);
}

/** A key's thread may be shared by many conversations, so none of them begins or ends it. */
function eventOfKey(input: Event, call: Call): Notice {
  const thread = call.thread();
  const greeting = input.event === "start" ? [reminder(call.services, thread)] : [];
  return notice(input, { id: `key of ${thread}`, process: null, thread }, greeting, call);
}

/** Notes what the agent is doing, and finds what to tell it. */
function notice(input: Event, reader: Reader, greeting: string[], call: Call): Notice {
  const { threads, wakes } = call.services;
  const { thread } = reader;
  if (input.event === "start" || input.event === "prompt") {
    // A compaction comes in mid-turn or between turns, and changes neither.
    if (input.cause !== "compact") {
      threads.update(thread, { activity: input.event === "start" ? "idle" : "working" });
    }
    const waiting = wakes.waitingFor(reader);
    const lines = [...greeting, ...(waiting.length > 0 ? [waitingNotice(waiting)] : [])];
    return { notice: lines.join("\n") || null };
  }
  const prompting = {
    tool: (): Prompting | undefined => wakes.steer(reader),
    stop: (): Prompting | undefined => wakes.prolong(reader),
    idle: (): undefined => undefined,
    end: (): undefined => undefined,
  }[input.event]();
  threads.update(thread, { activity: input.event === "tool" || prompting ? "working" : "idle" });
  return tell(prompting, call);
}

/** Why a conversation is not the thread that its user may expect. */
function surprises(
  { cause, inherited }: Event,
  conversation: Conversation,
  all: Conversations,
): string[] {
  const twin = all
    .withId(conversation.id)
    .find((one) => one !== conversation && one.state === "live");
  if (twin) {
    return [
      `It is open in another terminal too, as the separate thread ${twin.thread}. What that thread holds is not held here, whatever the transcript says.`,
    ];
  }
  if (hasOwnName(conversation)) return [];
  const role = conversation.process?.role;
  if (cause === "clear" && role !== "own") {
    return [
      "Which conversation was cleared is unknown here. `bus thread name --force NAME` goes on as the thread NAME.",
    ];
  }
  if (inherited.thread === null) return [];
  return [
    "BUS_THREAD did not name it: that name is taken, is not valid, or may be meant for another conversation. `bus thread name NAME` gives it one.",
  ];
}

/** What would be stranded if a conversation left `thread`. */
function unfinished({ claims, shared, mailbox, store }: Services, thread: string): string | null {
  if (
    claims.catchUp().involves(thread) ||
    shared.own.catchUp().involves(shared.addressOf(thread))
  ) {
    return "has claims or waits. See: bus claims --mine";
  }
  if (mailbox.waitingFor(thread, 1).length > 0) return "has messages waiting. Run: bus recv";
  if (openAsks(store, Number.MAX_SAFE_INTEGER, thread, 1).length > 0) {
    return "has open asks. See: bus unanswered --mine --minutes 0";
  }
  return null;
}

function name(input: InputOf<"thread.name">, call: Call): ResultOf<"thread.name"> {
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
  if (threads.isJoined(conversation.thread) && !threads.isJoined(thread)) {
    call.notes.push(`${thread} is not in the shared space. Join it with: bus join`);
  }
  conversations.rename(conversation, thread);
  return { thread };
}

async function wait({ id, pid, ppid }: InputOf<"hook.wait">, call: Call): Promise<Notice> {
  const process = agentAbove(pid, ppid, "claude");
  return tell(await call.services.wakes.wait({ id, process }, call.signal()), call);
}

export const agentHandlers: HandlersFor<typeof namingOperations & typeof hookOperations> = {
  "thread.name": name,
  "hook.event": event,
  "hook.wait": wait,
  "hook.guard": (input: InputOf<"hook.guard">, call: Call): Promise<ResultOf<"hook.guard">> => {
    const { upTo, thread } = call.caller;
    // A key is its own thread, whatever its environment says.
    return guard(upTo ? { ...input, inherited: { thread, hosted: false } } : input, call);
  },
};
