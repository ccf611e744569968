import { needsJoin } from "../claims/index.ts";
import { attempt, shellWord } from "../index.ts";
import { ackCommand, label, parseMessageNumber } from "../messages/index.ts";
import type { AttentionKind, Finding } from "./finding.ts";

/** The thread that a person at a terminal acts as, where a command needs one. */
export const PERSON = "supervisor";

/** For one, and for several. */
const COUNTED: Record<AttentionKind, [string, string]> = {
  task_failed: ["task has failed", "tasks have failed"],
  task_blocked: ["task is blocked", "tasks are blocked"],
  task_in_review: ["task awaits review", "tasks await review"],
  board_stuck: ["board has work that nobody can take", "boards have work that nobody can take"],
  ask_unanswered: ["ask has no answer", "asks have no answer"],
  claim_stuck: [
    "claim has a queue and an absent holder",
    "claims have a queue and an absent holder",
  ],
  agent_waiting: ["agent waits on its user", "agents wait on their user"],
  server_offline: ["server is offline", "servers are offline"],
  relay_down: ["relay is down", "relays are down"],
  dead_letters: ["dead letter waits", "dead letters wait"],
};

function counted({ kind, count, cause, subject }: Finding): string {
  const words = COUNTED[kind][count === 1 ? 0 : 1];
  const more = cause === "more" ? " more" : "";
  return `${count.toLocaleString("en-US")}${more} ${words}${subject ? ` in ${subject}` : ""}`;
}

function whyStuck({ cause, names: [task, what, state] }: Finding): string {
  if (cause === "paused") return "it is paused";
  if (cause === "signal") return `${task} waits for the signal ${what}`;
  if (cause === "assignee") return `${task} is assigned to ${what}, who is away`;
  if (cause === "capability") return `${task} needs a thread that can do: ${what}`;
  return `${task} waits for ${what ? `${what} (${state?.replace("_", " ")})` : "other tasks"}`;
}

function sentenceOf(finding: Finding): string {
  const { kind, subject, cause, names, threads } = finding;
  if (cause === "more" || cause === "withheld") return counted(finding);
  switch (kind) {
    case "task_failed":
      return `${subject} has failed`;
    case "task_blocked":
      return `${subject} is blocked`;
    case "task_in_review":
      return `${subject} awaits review`;
    case "board_stuck":
      return `nobody can take any task of ${subject}: ${whyStuck(finding)}`;
    case "ask_unanswered": {
      const number = attempt(() => label(parseMessageNumber(subject ?? "")));
      return `${threads[1]} has not answered ${number} from ${threads[0]}`;
    }
    case "claim_stuck":
      return `${subject} has a queue, and its holder ${threads[0]} is ${cause}`;
    case "agent_waiting":
      return `${subject} waits on its user`;
    case "server_offline":
      return `${subject} is offline, with ${names[0]} message(s) waiting`;
    case "relay_down":
      return cause === "refused" ? "the relay refuses this server" : "the relay does not answer";
    case "dead_letters": {
      const entry = cause === "unacked" ? "that nobody acked" : "that cannot be tried again";
      const what = cause === "undelivered" ? "mail that was not delivered" : `an entry ${entry}`;
      return `${counted(finding)}, and the oldest is ${what}`;
    }
  }
}

/** One line, of our own words and of names. */
export function summaryOf(finding: Finding): string {
  const { server, kind, subject } = finding;
  const namesServer = kind === "server_offline" || (kind === "ask_unanswered" && subject !== null);
  const where = server === null || namesServer ? "" : `on ${server}, `;
  return `${where}${sentenceOf(finding)}`;
}

/** The key of the resource that it is about, if this server knows it by that key. */
export function refOf({ kind, subject, cause, server }: Finding): string | null {
  if (subject === null || cause === "more" || server !== null) return null;
  if (kind.startsWith("task_")) return `task:${subject}`;
  if (kind === "agent_waiting") return `thread:${subject}`;
  return kind === "claim_stuck" ? subject : null;
}

/** How the reader runs the bus. */
export interface CommandReader {
  program: string;
  thread: string | null;
  isJoined: boolean;
}

export const AT_A_TERMINAL: CommandReader = { program: "bus", thread: null, isJoined: false };

/** Moves a task on from a state in which no worker takes it. */
function moveOn(task: string, state: string | undefined): string {
  if (state === "failed") return `task retry ${task}`;
  return `task move ${task} ${state === "in_review" ? "done" : "ready"}`;
}

function unstick({ cause, names }: Finding, project: string): string {
  const [task, what, more] = names.map(shellWord);
  if (cause === "paused") return `task resume ${project}`;
  if (cause === "signal") return `task signal ${task} ${what}`;
  if (cause === "assignee") return `task assign ${task} --nobody`;
  if (cause === "capability")
    return `task edit ${task} --clear requires --expected-revision ${more}`;
  return what ? moveOn(what, more) : `task show ${task}`;
}

function listRest({ kind, subject }: Finding): string {
  if (kind === "ask_unanswered") return "unanswered";
  if (kind === "claim_stuck") return "claims";
  return `task list ${shellWord(subject ?? "")} --state ${kind.replace("task_", "")}`;
}

/** The command that deals with it, or else shows what to deal with. It runs on `finding.server`. */
export function commandFor(finding: Finding, reader: CommandReader): string {
  const { kind, cause, names, shared, server } = finding;
  const { program, thread, isJoined } = server === null ? reader : AT_A_TERMINAL;
  const asThread = thread === null ? `BUS_THREAD=${PERSON} bus` : program;
  const subject = shellWord(finding.subject ?? "");
  if (cause === "withheld") return `${program} attention`;
  if (cause === "more") return `${program} ${listRest(finding)}`;
  switch (kind) {
    case "task_failed":
    case "task_blocked":
    case "task_in_review":
      return `${program} ${moveOn(subject, kind.replace("task_", ""))}`;
    case "board_stuck":
      return `${program} ${unstick(finding, subject)}`;
    case "ask_unanswered":
      return ackCommand(subject, asThread);
    case "claim_stuck": {
      // With the token, a command that is run late leaves the next holder alone.
      const which = `${subject} ${shared ? "--shared" : "--local"} --token ${shellWord(names[0] ?? "")}`;
      const force = `${asThread} release ${which} --force --reason 'its holder is ${cause}'`;
      const mustJoin = shared && !isJoined && needsJoin(finding.subject ?? "");
      return mustJoin ? `${asThread} join --description supervises && ${force}` : force;
    }
    case "agent_waiting":
      if (cause === "hosted") return `bb thread interactions list ${subject}`;
      return names[0] ? `ps -o tty,args -p ${shellWord(names[0])}` : `${program} thread list`;
    case "server_offline":
      return "bus status";
    case "relay_down":
      return "bus doctor";
    case "dead_letters":
      // A retry of mail is refused for as long as its recipient is gone.
      return `${program} deadletter ${cause === "unacked" ? "retry" : "drop"} ${shellWord(names[0] ?? "")}`;
  }
}
