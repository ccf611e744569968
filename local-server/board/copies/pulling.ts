import { projectAs } from "../../../packages/base/core/board/index.ts";
import { BusError } from "../../../packages/base/core/index.ts";
import type { BoardHead, LogEntry } from "../../../packages/base/protocol/index.ts";
import type { Connection } from "../../link/index.ts";
import type { StoredProject } from "../projects.ts";
import { applyContents } from "./contents.ts";
import { readerIn, recordEvents } from "./history.ts";
import { hasMoreThan } from "./make-local.ts";
import { giveWay } from "./parts.ts";
import { hasReached, type SharedName } from "./shared-name.ts";
import { setAside } from "./taking.ts";

/** About 10 ms of work. */
const ROWS_PER_TURN = 1_500;

/**
 * Fetches the next entries of the log. Those of another epoch than the copy's go into a draft, so that
 * the server has a whole project at every moment.
 */
export async function pull(
  name: SharedName,
  connection: Connection,
  head: BoardHead,
): Promise<void> {
  const { key, copy, heads } = name;
  const { project, goal } =
    copy?.standing.epoch === head.epoch ? { project: copy, goal: 0 } : draftFor(name, head);
  if (!hasReached(project, head)) {
    const { epoch, seq } = project.standing;
    const request = { op: "log", project: key, epoch, after: seq ?? 0, fresh: false } as const;
    const reply = await connection.request(request);
    if (reply.head?.epoch !== epoch) return heads.refresh(connection);
    await applyEntries(name, project, head, reply.entries);
  }
  if ((project.standing.seq ?? 0) >= goal) await replaceOlder(name, project);
}

export function dropDraft(name: SharedName): void {
  if (name.draft) name.parts.board.projects.remove(name.draft.project);
  name.draft = undefined;
}

function draftFor(name: SharedName, head: BoardHead): NonNullable<SharedName["draft"]> {
  const { board, clock } = name.parts;
  const { origin, epoch, seq: goal } = head;
  if (name.draft?.project.standing.epoch === epoch) return name.draft;
  dropDraft(name);
  const position = { space: name.heads.space, epoch, seq: 0, behindSince: clock.wall() };
  const project = board.projects.draft(name.key, { origin, version: 0, sentAs: null, ...position });
  name.draft = { project, goal, firstVersion: 0 };
  return name.draft;
}

async function applyEntries(
  name: SharedName,
  project: StoredProject,
  head: BoardHead,
  entries: LogEntry[],
): Promise<void> {
  const { parts, key } = name;
  const { board, streams, store } = parts;
  const first = (project.standing.seq ?? 0) + 1;
  if (entries.length === 0 || entries.some(({ seq }, at) => seq !== first + at)) {
    throw new BusError("unavailable", `the relay sent the log of ${key} with a gap`);
  }
  for (const some of inTurns(entries)) {
    if (some[0] !== entries[0]) await giveWay(parts);
    // What a crash loses is pulled again, and whatever shows any of it waits for the sync.
    store.lazily(() => {
      const changed = applyContents(board.projects, project, some);
      if (project.isListed) board.index.noteChanged(project, changed);
      for (const entry of some) {
        if (entry.seq === 1 && name.draft) name.draft.firstVersion = entry.version;
        board.projects.note(project, { seq: entry.seq, version: entry.version });
        if (!wasRecorded(name, head, entry))
          recordEvents(streams.events, key, readerIn(board, key), entry);
      }
    });
  }
  board.pollers.wake(key);
}

function* inTurns(entries: LogEntry[]): Generator<LogEntry[]> {
  let [first, rows] = [0, 0];
  for (const [at, { tasks, patches, records, events, prunedKeys = [] }] of entries.entries()) {
    rows += tasks.length + patches.length + records.length + events.length + prunedKeys.length;
    if (rows < ROWS_PER_TURN && at < entries.length - 1) continue;
    yield entries.slice(first, at + 1);
    [first, rows] = [at + 1, 0];
  }
}

/** Whether the rows that a draft is to replace have put an entry's events in the stream already. */
function wasRecorded(
  { draft, local, copy }: SharedName,
  head: BoardHead,
  entry: LogEntry,
): boolean {
  const older = local ?? copy;
  if (!draft || older?.standing.origin !== head.origin) return false;
  // A local project is uploaded as its next version.
  const seen = older.standing.version + (local ? 1 : 0);
  if (entry.seq <= head.uploaded) return entry.version <= seen;
  // A log that began earlier is the one that the copy followed, in a store that was put back.
  return draft.firstVersion < seen && entry.version <= seen;
}

/** Puts a whole copy in the place of whatever else this server has of the project. */
async function replaceOlder(name: SharedName, copy: StoredProject): Promise<void> {
  const { parts, key } = name;
  const { board } = parts;
  const older = [name.local, name.copy].flatMap((one) => (one && one !== copy ? one : []));
  // One that is still in use here has yet to be frozen, which is the next chore.
  if (older.some(({ isWritable }) => isWritable)) return;
  for (const old of older) if (await hasMoreThan(parts, old, copy)) await setAside(name, old);
  for (const old of older.filter(({ isListed }) => isListed)) {
    copy.rank = old.rank;
    board.projects.remove(old);
  }
  if (copy.isListed) return;
  name.draft = undefined;
  board.projects.install(copy);
  board.announce("project.copied", null, { project: projectAs(readerIn(board, key), key) });
}
