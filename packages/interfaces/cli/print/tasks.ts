import { quoteLines, quoteValue } from "../../../base/core/index.ts";
import type { ResultOf, view } from "../../../base/protocol/index.ts";
import { type Lines, listOf, type PrintContext, type Printers, spaced } from "./printer.ts";

type Value = string | number | string[] | null;

/** `  name: value` for each that has one. */
function facts(named: Record<string, Value>): string[] {
  return Object.entries(named).flatMap(([name, value]) => {
    const text = Array.isArray(value) ? value.join(", ") : String(value ?? "");
    return text === "" ? [] : [`  ${name}: ${text}`];
  });
}

function json(value: unknown): string | null {
  return value === null || value === undefined ? null : JSON.stringify(value);
}

function quoted(text: string | null): string[] {
  const lines = text === null ? [] : quoteLines(text).split("\n");
  return lines.map((line) => `  ${line}`);
}

function brief(task: view.LeasedTask | view.TaskDetail): string[] {
  const { signal } = task;
  const news = signal?.received ? (json(signal.payload) ?? "received") : "awaited";
  return [
    ...quoted(task.description),
    ...task.acceptance.map((criterion) => `  accept if: ${criterion}`),
    ...facts({ payload: json(task.payload), signal: signal && `${signal.name} ${news}` }),
  ];
}

function receipt({ key, state, revision }: view.TaskReceipt): string {
  return spaced(key, state, `revision ${revision}`);
}

/** The key alone, so that a script can keep it. */
function added({ key }: view.AddedTask): string {
  return key;
}

export function row(task: view.TaskRow): string {
  const { key, state, priority, kind, title, lease, progress, assignee, hindrance } = task;
  const remarks = [
    lease && `leased to ${lease.holder} until ${lease.expires}`,
    assignee && `assigned to ${assignee}`,
    progress && `${progress.done} of ${progress.total - progress.cancelled} done`,
    kind !== "epic" && hindrance,
    task.reason,
  ].filter(Boolean);
  const labels = task.labels.map((label) => `  #${label}`).join("");
  return `${key}  ${state}  ${priority}  ${kind}  ${title}${labels}${remarks.length > 0 ? `  (${remarks.join("; ")})` : ""}`;
}

function detail(task: view.ShownTask): string[] {
  return [
    row(task),
    ...brief(task),
    ...facts({
      revision: task.revision,
      created: `${task.created}${task.creator ? ` by ${task.creator}` : ""}`,
      parent: task.parent,
      sprint: task.sprint,
      estimate: task.estimate,
      requires: task.requires,
      group: task.group,
      "unique key": task.unique_key,
      starts: task.starts,
      "failed attempts": task.failures > 0 ? `${task.failures} of ${task.attempts}` : null,
      "blocked by": task.blocked_by,
      blocks: task.blocks,
      "relates to": task.relates_to,
      duplicates: task.duplicates,
      "duplicated by": task.duplicated_by,
      "only when": task.when,
      compensates: task.compensates,
      worker: task.worker,
      result: json(task.result),
      evidence: task.evidence,
    }),
    ...(task.children.length > 0 ? ["  children:"] : []),
    ...task.children.map((child) => `    ${row(child)}`),
    ...story(task, (task.comments[0]?.number ?? task.comment_count + 1) - 1),
  ];
}

/** `earlier` is how many comments precede those that it has. */
function story(
  task: view.LeasedTask | view.TaskDetail,
  earlier: number = task.comment_count - task.comments.length,
): string[] {
  return [
    ...task.past_failures.flatMap(({ worker, ended, reason }) => [
      `  failed ${ended} with ${worker}`,
      ...quoted(reason),
    ]),
    ...facts({ "earlier comments": earlier || null }),
    ...task.comments.flatMap(({ author, created, text }, at) => [
      `  comment ${created}${author ? ` by ${author}` : ""}  (no. ${earlier + at + 1})`,
      ...quoted(text),
    ]),
  ];
}

function leased({ claimed, waiting }: view.NextResult, { program }: PrintContext): string[] {
  if (!claimed) {
    return [waiting === undefined ? "nothing to take" : `waiting ${waiting} for a task`];
  }
  const { key, expires, title, attempt } = claimed;
  const inputs = claimed.inputs.map((input) => {
    const outcome = input.omitted
      ? [`see: ${program} task show ${input.key}`]
      : [json(input.result), input.evidence];
    return spaced(`  after ${input.key} (${input.state})`, ...outcome);
  });
  return [
    `leased ${key} until ${expires}  ${title}`,
    ...brief(claimed),
    ...facts({ attempt: attempt > 1 ? attempt : null }),
    ...inputs,
    ...story(claimed),
    `  finish with: ${program} task done ${key} --evidence '<what shows it>'`,
  ];
}

function event({ ts, type, detail: named }: view.TaskHistory[number]): string {
  const pairs = Object.entries(named).filter(([, value]) => value !== null);
  return [
    `${ts}  ${type} `,
    ...pairs.map(([name, value]) => `${name}=${quoteValue(String(value))}`),
  ].join(" ");
}

function saved({ name, query, project }: view.SavedSearch): string {
  return `${name}  ${query}${project ? `  (in ${project})` : ""}`;
}

function match(task: view.SearchPage["tasks"][number]): Lines {
  return task.snippet === task.title ? row(task) : [row(task), `    ${task.snippet}`];
}

export const taskPrinters = {
  "task.add": added,
  "task.add-many": (tasks: view.AddedTask[]): Lines => tasks.map(added),
  "task.edit": receipt,
  "task.move": receipt,
  "task.assign": receipt,
  "task.link": receipt,
  "task.unlink": receipt,
  "task.comment": ({ key }: ResultOf<"task.comment">): string => `commented on ${key}`,
  "task.retry": receipt,
  "task.signal": receipt,
  "task.next": leased,
  "task.take": leased,
  "task.done": ({ claimed, ...task }: ResultOf<"task.done">, context: PrintContext): string[] => [
    receipt(task),
    ...(claimed === undefined ? [] : leased({ claimed }, context)),
  ],
  "task.done-many": ({ done, claimed }: view.DoneMany, context: PrintContext): string[] => [
    `${done} done`,
    ...claimed.flatMap((task) => leased({ claimed: task }, context)),
  ],
  "task.review": receipt,
  "task.release": receipt,
  "task.pass": ({ key }: view.TaskReceipt): string => `passed ${key}, with a handoff`,
  "task.block": receipt,
  "task.fail": receipt,
  "task.unwait": ({ left }: ResultOf<"task.unwait">): string =>
    left ? "left the wait list" : "you were not waiting",
  "task.capabilities": listOf(String, "no capabilities"),
  "task.list": ({ tasks }: view.TaskPage): Lines => listOf(row, "nothing matches")(tasks),
  "task.show": detail,
  "task.search": ({ tasks }: view.SearchPage): Lines => listOf(match, "nothing matches")(tasks),
  "task.history": listOf(event, "no events"),
  "task.workflow": (moves: ResultOf<"task.workflow">): Lines =>
    moves.map(({ from, to, by }) => `${from.padEnd(11)} -> ${to.padEnd(11)}  ${by}`),
  "task.saved.add": (search: view.SavedSearch): string => `saved ${saved(search)}`,
  "task.saved.list": listOf(saved, "no saved searches"),
  "task.saved.remove": ({ name }: ResultOf<"task.saved.remove">): string => `removed ${name}`,
} satisfies Partial<Printers>;
