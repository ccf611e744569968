import type { Connection } from "../../link/index.ts";
import { dropDraft, pull } from "./pulling.ts";
import { drop, followToRelay, heal, mayHeal, share, tombstoneToSend } from "./sending.ts";
import { hasReached, type SharedName, supersedes } from "./shared-name.ts";
import { retire, take } from "./taking.ts";

/** One step towards agreeing with the relay. */
interface Chore {
  run(connection: Connection): Promise<void> | void;
  /** It gives a store back what that has lost, so a grace period must wait for it. */
  heals?: boolean;
}

/**
 * What is to be done next under a shared name. It follows from what is stored and from the head alone.
 * So a move that is cut short, at whichever end and moment, goes on from where it is.
 */
export function nextChore(name: SharedName): Chore | undefined {
  const { head, local, copy, draft } = name;
  const tombstone = tombstoneToSend(name);
  if (tombstone) return { run: (to) => drop(name, to, tombstone), heals: true };

  if (local && !supersedes(head, local)) {
    return { run: (to) => share(name, to, local), heals: local.standing.sentAs !== null };
  }
  if (local && head?.dropped) return { run: () => retire(name, local, head) };
  if (local && !local.hasMoved) return { run: () => followToRelay(name, local) };

  if (copy && mayHeal(name, copy)) return { run: (to) => heal(name, to, copy), heals: true };
  if (head?.dropped && copy?.standing.origin === head.origin) {
    return { run: () => retire(name, copy, head) };
  }
  if (!head || head.dropped) return draft && { run: () => dropDraft(name) };

  if (local || !copy || !hasReached(copy, head)) return { run: (to) => pull(name, to, head) };
  if (copy.standing.behindSince !== null) {
    const { store, board } = name.parts;
    return { run: () => store.lazily(() => board.projects.note(copy, { behindSince: null })) };
  }
  return name.heads.isBeingTaken(name.key) ? { run: (to) => take(name, to, copy) } : undefined;
}
