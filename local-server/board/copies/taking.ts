import { splitProject, type TaskWait } from "../../../packages/base/core/board/index.ts";
import type { BoardHead } from "../../../packages/base/protocol/index.ts";
import type { Connection } from "../../link/index.ts";
import type { StoredProject } from "../projects.ts";
import { draftLocal, freeKey, installLocal } from "./make-local.ts";
import { hasReached, type SharedName } from "./shared-name.ts";
import { endLocalClaims } from "./upload.ts";

// The ends of a copy: it becomes a local project, it is set aside, or it is removed.

/** The relay has frozen the project for this server, which has the end of its log. */
export async function take(
  name: SharedName,
  connection: Connection,
  copy: StoredProject,
): Promise<void> {
  const { parts, key } = name;
  const draft = await draftOf(name, copy);
  try {
    // Heartbeats wait from here on, and those under way are answered before this is.
    copy.isFrozen = true;
    const { head, waits, answers } = await connection.request({ op: "freeze", project: key });
    name.heads.hear(head);
    if (!hasReached(copy, head)) return;
    parts.takenAnswers.add(answers);
    adopt(name, draft, copy, waits);
  } finally {
    copy.isFrozen = false;
    if (!draft.isListed) parts.board.projects.remove(draft);
  }
}

/** Makes local what this server has, with no word to a relay. One may still have it, so it is a new project. */
export async function takeAlone(name: SharedName): Promise<void> {
  const { copy, key, parts } = name;
  const { board, clock } = parts;
  const sent = board.projects.local.find(({ standing }) => standing.sentAs === key);
  const local = copy ? await draftOf(name, copy) : sent;
  if (!local) return;
  board.projects.note(local, { origin: clock.randomId() });
  if (copy) installLocal(parts, local, copy);
  else board.keepLocal(local);
  announce(name, local);
}

/** Follows a tombstone: a server has made the project local, and `old` is what this one has of it. */
export async function retire(
  name: SharedName,
  old: StoredProject,
  { origin, version, takenBy }: BoardHead,
): Promise<void> {
  const { parts, key } = name;
  const { board, link } = parts;
  const isCopy = old === name.copy;
  const isLocalHere = board.projects.local.some(({ standing }) => standing.origin === origin);
  if (takenBy === link.server && !(isCopy && isLocalHere)) {
    // It was this server, whose home has been restored since. These rows are all that is left.
    board.projects.note(old, { version: Math.max(version, old.standing.version) });
    if (isCopy) adopt(name, await draftOf(name, old), old, []);
    else board.keepLocal(old);
    return;
  }
  const mayHaveMore = isCopy ? old.standing.version > version : old.standing.sentAs === null;
  if (mayHaveMore) return setAside(name, old);
  board.projects.remove(old);
  if (!isCopy) endLocalClaims(parts, old, "unshared");
  board.announce("project.unshared", null, { project: key, server: takenBy });
}

/** Keeps rows that have work which the project lacks. They are paused, so that none is done twice. */
export async function setAside(name: SharedName, old: StoredProject): Promise<void> {
  const { parts, key, heads } = name;
  const { board, clock } = parts;
  const isTaken = (free: string): boolean =>
    free === splitProject(key).project ||
    board.projects.isTaken(free) ||
    heads.named(free).length > 0;
  old.isFrozen = true;
  if (old !== name.copy) endLocalClaims(parts, old, "vanished");
  const draft = await draftLocal(parts, old, freeKey(key, isTaken));
  draft.record = { ...draft.record, name: `${key} as this server last had it`, paused: true };
  draft.schedules.clear();
  board.projects.note(draft, { origin: clock.randomId() });
  installLocal(parts, draft, old);
  name.report("project.set-aside", { project: key, as: draft.key });
}

function draftOf({ parts, key }: SharedName, copy: StoredProject): Promise<StoredProject> {
  const free = freeKey(key, (name) => parts.board.projects.isTaken(name));
  return draftLocal(parts, copy, free);
}

/** The project and its tombstone are one write, so whatever happens next, the relay is told. */
function adopt(
  name: SharedName,
  draft: StoredProject,
  copy: StoredProject,
  waits: TaskWait[],
): void {
  const { parts, key } = name;
  const { origin, version, space } = copy.standing;
  parts.board.projects.unshared.set({ project: key, origin, version, space });
  installLocal(parts, draft, copy, waits);
  announce(name, draft);
}

function announce({ parts: { board, link }, key }: SharedName, local: StoredProject): void {
  board.announce("project.unshared", null, { project: key, server: link.server, as: local.key });
  board.moved.emit({ from: key, to: local.key });
}
