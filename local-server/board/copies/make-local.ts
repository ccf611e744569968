import {
  type BoardStep,
  dismiss,
  leaseKey,
  projectOfClaim,
  splitProject,
  type TaskWait,
  taskNamedBy,
  waitKey,
  waitList,
} from "../../../packages/base/core/board/index.ts";
import { release } from "../../../packages/base/core/claims/index.ts";
import { BUS_SENDER, isRemote, serverOf, threadOf } from "../../../packages/base/core/index.ts";
import { localStanding, type StoredProject } from "../projects.ts";
import { applyContents, contentsOf } from "./contents.ts";
import { type CopyParts, giveWay } from "./parts.ts";

const KEY_CHARS = 16;
const ROWS_PER_TURN = 2_000;

/** The name in `key` if no project has it, or else that with the first number which makes it free. */
export function freeKey(key: string, isTaken: (name: string) => boolean): string {
  const { project: name } = splitProject(key);
  for (let free = name, suffix = 2; ; suffix++) {
    if (!isTaken(free)) return free;
    free = `${name.slice(0, KEY_CHARS - String(suffix).length)}${suffix}`;
  }
}

/** Builds a local draft of `project`, in turns. */
export async function draftLocal(
  parts: CopyParts,
  project: StoredProject,
  key: string,
): Promise<StoredProject> {
  const { store, board, link } = parts;
  const { origin, version } = project.standing;
  const draft = board.projects.draft(key, localStanding(origin, version));
  const { server } = link;
  const address = (stored: string): string =>
    isRemote(stored) && serverOf(stored) === server ? threadOf(stored) : stored;
  for (const content of contentsOf(store, project, { key, address })) {
    applyContents(board.projects, draft, [content]);
    await giveWay(parts);
  }
  return draft;
}

/** Puts a local draft in the place of `old`. This server's threads keep their shared leases, and `waits`. */
export function installLocal(
  parts: CopyParts,
  draft: StoredProject,
  old: StoredProject,
  waits: TaskWait[] = [],
): void {
  const { board, claims, link } = parts;
  endPlainClaims(parts, draft.key);
  claims.skipPast(link.checkpoint.token);
  draft.rank = old.rank;
  board.projects.remove(old);
  board.projects.install(draft);
  board.decide(draft, (step) => {
    dismiss(step, isRemote);
    takeClaims(parts, step, old.key, waits);
  });
  board.repair(draft);
}

/** A claim that was taken on a task's key before there was such a project would be in its lease's way. */
function endPlainClaims({ claims }: CopyParts, project: string): void {
  claims.decide((step) => {
    const isOnATask = ({ key }: { key: string }): boolean =>
      !!taskNamedBy(key) && projectOfClaim(key) === project;
    for (const waiter of [...step.table.waiters.values()].filter(isOnATask)) {
      step.dequeue(waiter, "unshared");
    }
    for (const { key } of [...step.table.holdings.values()].filter(isOnATask)) {
      release(step, BUS_SENDER, key, `${project} is a project of this server now`);
    }
  });
}

/** Each keeps its token and the time that it has left, and so its thread is told nothing. */
function takeClaims(parts: CopyParts, step: BoardStep, from: string, waits: TaskWait[]): void {
  const { own } = parts.shared;
  const { project, claims, now } = step;
  const [table, relayNow] = [own.catchUp(), parts.link.checkpoint.relayClock.now()];
  const leftOf = ({ expiresAt }: { expiresAt: number }): number =>
    Math.max(1, Math.floor(expiresAt - relayNow));
  for (const [number, { holder }] of project.leased) {
    const holding = table.live(leaseKey(from, number));
    if (!holding || threadOf(holding.owner) !== holder) continue;
    own.end(holding, "released");
    const key = leaseKey(project.key, number);
    const expiresAt = now + leftOf(holding);
    claims.restore({ ...holding, key, spelled: key, owner: holder, expiresAt });
  }
  for (const waiter of table.waitersFor({ key: waitKey(from), spelled: from })) {
    const wait = waits.find(({ address }) => address === waiter.owner);
    own.dequeue(waiter, wait ? "released" : "unshared");
    if (!wait) continue;
    const wanted = { ...wait, address: threadOf(waiter.owner), ttlMs: waiter.ttlMs };
    waitList.join(step, wanted, leftOf(waiter));
  }
}

/** Whether `old` has a task, or a finished one, that its successor never heard of. */
export async function hasMoreThan(
  parts: CopyParts,
  old: StoredProject,
  successor: StoredProject,
): Promise<boolean> {
  const sql = `SELECT max(old.id) AS last, max(new.created_at IS NOT old.created_at
      OR (old.state = 'done' AND new.state <> 'done' AND new.revision <= old.revision)) AS hasMore
    FROM (SELECT id, number, created_at, state, revision FROM tasks
      WHERE id > ? AND id <= ? ORDER BY id LIMIT ${ROWS_PER_TURN}) AS old
    LEFT JOIN tasks AS new ON new.id = CAST(? AS INTEGER) + old.number`;
  const { lowest, highest } = old.source.ids;
  for (let after = lowest; ; await giveWay(parts)) {
    const values = [after, highest, successor.source.ids.lowest];
    const found = parts.store.get<{ last: number | null; hasMore: number }>(sql, ...values);
    if (!found?.last || found.hasMore) return Boolean(found?.hasMore);
    after = found.last;
  }
}
