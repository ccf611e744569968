import { BusError } from "../../../packages/base/core/index.ts";
import { pause } from "../../../packages/base/system/index.ts";
import type { Connection } from "../../link/index.ts";
import type { StoredProject, Tombstone } from "../projects.ts";
import { type SharedName, supersedes } from "./shared-name.ts";
import { retire } from "./taking.ts";
import { asShared, claimsOf, endLocalClaims, NO_CLAIMS, sendContents } from "./upload.ts";

// What a server gives the relay: a project to share, and what a store has lost.

/** How soon it asks again while another server uploads the same project. */
const BUSY_MS = 250;

/** The project is frozen while it is sent, and for good from when the relay may have it. */
export async function share(
  name: SharedName,
  connection: Connection,
  local: StoredProject,
): Promise<void> {
  const { parts, heads, key: project } = name;
  const { board, store, clock } = parts;
  const { origin, version, sentAs } = local.standing;
  local.isFrozen = true;
  local.hasMoved = false;
  try {
    const offer = { project, origin, version: version + 1, healing: sentAs !== null };
    const reply = await connection.request({ op: "beginUpload", ...offer });
    if (reply.result === "busy") return await pause(clock, BUSY_MS);
    if (reply.result === "unshared") return await retire(name, local, reply.head);
    if (reply.result !== "ready") {
      if (supersedes(reply.head, local)) return heads.hear(reply.head);
      throw new BusError("conflict", `the relay has another project that is called ${project}`);
    }
    const to = asShared(parts, project);
    await sendContents(parts, connection, local, to);
    board.projects.note(local, { sentAs: project, space: heads.space });
    await store.durable();
    const finish = { op: "finishUpload", project, ...claimsOf(parts, local, to) } as const;
    await connection.request(finish, (head) => head && heads.hear(head));
  } catch (error) {
    if (!isFinalRefusal(error, connection)) throw error;
    name.refusal = error;
    board.keepLocal(local);
    name.report("project.refused", { project, why: error.message });
  } finally {
    local.isFrozen = false;
    if (local.isWritable) board.repair(local);
  }
}

/** The relay has the project, so calls go there from now on. Its rows stay until the copy is whole. */
export function followToRelay({ parts, heads, key }: SharedName, local: StoredProject): void {
  // One that was never sent is from a backup of this home, from before it was shared.
  const cause = local.standing.sentAs === null ? "vanished" : "released";
  parts.board.projects.note(local, { sentAs: key, space: heads.space });
  local.hasMoved = true;
  endLocalClaims(parts, local, cause);
  parts.board.moved.emit({ from: local.key, to: key });
}

/** A copy is never offered to another relay than its own: that one's servers have no right to it. */
export function mayHeal({ head, heads, asked }: SharedName, copy: StoredProject): boolean {
  const { space, origin, epoch, version } = copy.standing;
  if (space !== heads.space || asked.has(`heal ${epoch}`)) return false;
  if (head?.origin !== origin) return true;
  return !head.dropped && head.epoch !== epoch && head.version < version;
}

export async function heal(
  name: SharedName,
  connection: Connection,
  copy: StoredProject,
): Promise<void> {
  const { parts, heads, key: project } = name;
  const { origin, epoch, version } = copy.standing;
  try {
    const offer = { project, origin, version, healing: true };
    const reply = await connection.request({ op: "beginUpload", ...offer });
    if (reply.result === "busy") return await pause(parts.clock, BUSY_MS);
    if (reply.result === "unshared") return await retire(name, copy, reply.head);
    if (reply.result === "ready") {
      await sendContents(parts, connection, copy, asShared(parts, project));
      const finish = { op: "finishUpload", project, ...NO_CLAIMS } as const;
      await connection.request(finish, (head) => head && heads.hear(head));
      name.report("project.healed", { project });
    } else heads.hear(reply.head);
  } catch (error) {
    if (!isFinalRefusal(error, connection)) throw error;
    name.report("project.refused", { project, why: error.message });
  }
  name.asked.add(`heal ${epoch}`);
}

/** One of a project that this server has made local, if the relay has yet to hear so, or has forgotten. */
export function tombstoneToSend(name: SharedName): Tombstone | undefined {
  const { head, heads, parts, asked, copy } = name;
  return parts.board.projects.unshared.values().find((tombstone) => {
    const { project, origin, version, space } = tombstone;
    if (project !== name.key || space !== heads.space) return false;
    // It has been shared again since.
    if (copy?.standing.origin === origin && copy.standing.version > version) return false;
    const isStillShared = head?.origin === origin && !head.dropped && head.version <= version;
    return (!head || isStillShared) && !asked.has(dropping(name, tombstone));
  });
}

export async function drop(
  name: SharedName,
  connection: Connection,
  tombstone: Tombstone,
): Promise<void> {
  const { project, origin, version } = tombstone;
  const question = dropping(name, tombstone);
  await name.parts.store.durable();
  await connection.request({ op: "drop", project, origin, version });
  await name.heads.refresh(connection);
  name.asked.add(question);
}

function dropping({ head }: SharedName, { origin, version }: Tombstone): string {
  return `drop ${origin} ${version} ${head?.epoch}`;
}

/** Whether the relay said no, and would say so again. */
function isFinalRefusal(error: unknown, connection: Connection): error is BusError {
  if (!(error instanceof BusError) || connection.closeReason) return false;
  return error.code !== "unavailable" && error.code !== "internal";
}
