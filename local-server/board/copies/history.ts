import * as z from "zod";
import {
  type Actor,
  addressAs,
  leaseKey,
  projectAs,
  projectOfClaim,
  readTaskName,
  TASK_STATES,
} from "../../../packages/base/core/board/index.ts";
import { timestamp } from "../../../packages/base/core/index.ts";
import type { LogEntry, LoggedEvent } from "../../../packages/base/protocol/index.ts";
import type { EntryRow, Stream } from "../../events/index.ts";
import type { Board } from "../board.ts";
import type { StoredProject } from "../projects.ts";
import { inPieces, type Renaming } from "./contents.ts";

// The history of a shared project's tasks: from its log into this server's event stream, and back.

const EVENTS_PER_TURN = 1_000;
const TASK_EVENT = "bus.task.";

/** The fields of an event that name a thread. */
export const ADDRESS_FIELDS = ["by", "assignee", "to"];

/** `at` is when it happened, in an event that this server heard of from the relay. */
const payload = z.looseObject({
  by: z.string().nullable(),
  state: z.enum(TASK_STATES),
  revision: z.int(),
  at: z.string().optional(),
});

/** How this server writes the names in a project. */
export function readerIn(board: Board, key: string): Actor {
  return board.actorFor(key, { thread: null, program: "" });
}

/** Records an entry's events in the names that `reader` writes. */
export function recordEvents(events: Stream, key: string, reader: Actor, entry: LogEntry): void {
  const project = projectAs(reader, key);
  for (const { type, by, detail, task, at = entry.at } of entry.events) {
    const about = renamed({ by, ...detail }, (address) => addressAs(reader, address));
    if (!task) {
      events.record(`bus.board.${type}`, null, { ...about, project });
      continue;
    }
    const { number, state, revision } = task;
    const whole = { state, revision, ...about, at: timestamp(at) };
    events.record(`${TASK_EVENT}${type}`, leaseKey(project, number), whole);
  }
}

/** The keys under which this server's event stream may have a project's history. */
export function keysInEvents(board: Board, project: StoredProject): string[] {
  const { key } = project;
  const shown = projectAs(readerIn(board, key), key);
  return [...new Set([key, shown, ...board.projects.formerKeysOf(project)])];
}

/** What the stream still has of the projects with these keys. A piece is empty if a turn found none. */
export function* historyOf(events: Stream, keys: string[], to: Renaming): Generator<LoggedEvent[]> {
  const { head } = events.table;
  for (let after: number | undefined = 0; after !== undefined; ) {
    const rows: EntryRow[] = [...events.table.read(after + 1, head, EVENTS_PER_TURN)];
    const found = rows.flatMap((row): LoggedEvent[] => {
      if (!row.ref || !row.type.startsWith(TASK_EVENT)) return [];
      const name = keys.includes(projectOfClaim(row.ref) ?? "") && readTaskName(row.ref);
      const stored = name && payload.safeParse(JSON.parse(row.payload)).data;
      if (!stored) return [];
      const { by, state, revision, at, ...detail } = stored;
      return [
        {
          type: row.type.slice(TASK_EVENT.length),
          by: by && to.address(by),
          detail: renamed(detail, to.address),
          task: { number: name.number, state, revision },
          at: at === undefined ? row.at : Date.parse(at),
        },
      ];
    });
    yield* found.length > 0 ? inPieces(found) : [[]];
    after = rows.at(-1)?.id;
  }
}

function renamed(
  fields: Record<string, unknown>,
  rename: (address: string) => string,
): Record<string, unknown> {
  for (const name of ADDRESS_FIELDS) {
    const value = fields[name];
    if (typeof value === "string") fields[name] = rename(value);
  }
  return fields;
}
