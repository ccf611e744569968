import { oneLine } from "../../../base/core/index.ts";
import type { view } from "../../../base/protocol/index.ts";
import { type PrintContext, spaced } from "./printer.ts";
import { row } from "./tasks.ts";
import { fitTo } from "./width.ts";

const NARROWEST = 24;
const WIDEST = 60;
const GAP = "   ";

function heading({ state, count }: view.BoardColumn): string {
  return `${state} (${count})`;
}

function more({ count, tasks }: view.BoardColumn): string[] {
  return count > tasks.length ? [`and ${count - tasks.length} more`] : [];
}

/** Users' text is marked as a quotation, so that it cannot pass for a card or a heading. */
function card(task: view.TaskRow): string[] {
  const { key, state, priority, kind, title, lease, assignee, progress, hindrance, reason } = task;
  const facts = spaced(
    key,
    lease ? lease.holder : assignee && `for ${assignee}`,
    priority !== "medium" && priority,
    kind !== "task" && kind,
    progress && `${progress.done}/${progress.total - progress.cancelled}`,
    kind !== "epic" && hindrance,
  );
  const isStuck = state === "blocked" || state === "failed";
  return [facts, `> ${title}`, ...(isStuck && reason ? [`> (${reason})`] : [])];
}

function sideBySide(columns: view.BoardColumn[], width: number): string[] {
  const stacks = columns.map((column) => [
    heading(column),
    "─".repeat(width),
    ...column.tasks.flatMap(card),
    ...more(column),
  ]);
  const height = Math.max(...stacks.map(({ length }) => length));
  return Array.from({ length: height }, (_, line) => {
    // Escaping lengthens a text, so it comes before the measuring.
    const cells = stacks.map((stack) => fitTo(oneLine(stack[line] ?? ""), width));
    return cells.join(GAP).trimEnd();
  });
}

/** As many columns across as `room` has space for, and the rest below them. */
function inBands(columns: view.BoardColumn[], room: number): string[] {
  const most = Math.max(1, Math.floor((room + GAP.length) / (NARROWEST + GAP.length)));
  const bands = Math.ceil(columns.length / most);
  const across = Math.ceil(columns.length / bands);
  const width = Math.min(WIDEST, Math.floor((room + GAP.length) / across) - GAP.length);
  return Array.from({ length: bands }, (_, band) => {
    return ["", ...sideBySide(columns.slice(band * across, (band + 1) * across), width)];
  }).flat();
}

/** With no terminal to fit, nothing is cut, and each task is a line as in `task list`. */
export function printBoard(board: view.TaskBoard, { width }: PrintContext): string[] {
  const columns = board.columns.filter(({ count }) => count > 0);
  const total = columns.reduce((sum, { count }) => sum + count, 0);
  const title = spaced(board.project, `${total} task(s)`, board.paused && "paused", board.name);
  if (width !== undefined)
    return [fitTo(oneLine(title), width).trimEnd(), ...inBands(columns, width)];
  return [
    title,
    ...columns.flatMap((one) => ["", heading(one), ...one.tasks.map(row), ...more(one)]),
  ];
}
