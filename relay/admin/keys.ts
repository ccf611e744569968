import type { Keyring, Successors } from "../auth/index.ts";
import type { Term } from "../term/index.ts";

function successorsIn({ state }: Term): Successors {
  return state.table("successor");
}

/** Before a term serves: either the directory or the store may have missed a rotation. */
export async function settleKeys(term: Term, keys: Keyring): Promise<void> {
  await keys.follow(successorsIn(term));
  const missing = [...(await keys.successors())].filter(([id]) => !successorsIn(term).has(id));
  if (missing.length === 0) return;
  await term.run((txn) => {
    for (const [id, value] of missing) txn.write({ table: "successor", id, value });
  });
}

/** A standby has a newer key if this relay and its store were restored from before a rotation. */
export async function learnKeys(term: Term, keys: Keyring, offered: Successors): Promise<void> {
  if (!offered.has(keys.id) || successorsIn(term).has(keys.id)) return;
  await keys.follow(offered);
  await settleKeys(term, keys);
}

/** The journal has the new key before anything is signed with it, so no crash loses it. */
export async function rotateKey(term: Term, keys: Keyring): Promise<void> {
  const { id } = keys;
  const value = await keys.newSuccessor();
  // A rotation that is under way, or that could not write its file, is finished and not repeated.
  await term.run((txn) => {
    if (!successorsIn(term).has(id)) txn.write({ table: "successor", id, value });
  });
  // Any later one in the table may not be committed yet.
  await keys.follow(new Map([...successorsIn(term)].filter(([replaced]) => replaced === id)));
  for (const server of term.connected.values()) server.advise();
}
