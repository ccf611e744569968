import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { holdingChange, waiterChange } from "../../packages/base/core/claims/index.ts";
import { isJob } from "../../packages/base/core/index.ts";
import { type Log, writeDurably } from "../../packages/base/system/index.ts";
import type { DataDir } from "../auth/index.ts";
import { type NatsBackend, newStoreId } from "../nats/index.ts";
import {
  emptyMailbox,
  revoke,
  SharedState,
  Transaction,
  unheardRevocations,
} from "../state/index.ts";
import { type Backup, decodeBackup, encodeBackup, lastingSnapshot } from "./file.ts";
import { salvage } from "./salvage.ts";

// `relay restore` leaves a file that the relay's next start carries out, since only `relay start`
// knows where the store is. The file's name has the new store's id, so it takes effect once.

const PENDING = /^restore-(\w+)\.pending$/;

export function prepareRestore(directory: DataDir, backup: Backup | undefined): string {
  const lock = directory.lock("Stop it first");
  try {
    if (backup) directory.adopt(backup.directory);
    const empty = {
      madeAt: Date.now(),
      directory: directory.copy(),
      state: new SharedState(),
      segments: new Map(),
      history: new Map(),
    };
    const earlier = pendingIn(directory);
    if (earlier) rmSync(earlier.file);
    const id = newStoreId();
    writeDurably(join(directory.path, `restore-${id}.pending`), encodeBackup(backup ?? empty));
    return id;
  } finally {
    lock.release();
  }
}

export async function finishRestore(
  directory: DataDir,
  backend: NatsBackend,
  log: Log,
): Promise<void> {
  const pending = pendingIn(directory);
  if (!pending) return;
  const { state, segments, history } = decodeBackup(readFileSync(pending.file), pending.file);
  await backend.startOver(pending.id, async (old) => {
    endClaims(new Transaction(state, Date.now(), null));
    // The backup may hold mail that has failed since, and that must not reach a later home.
    const txn = new Transaction(state, 0, null);
    for (const revocation of unheardRevocations(directory.revocations(), state))
      revoke(txn, revocation);
    for (const server of [...state.mailboxes.keys()].filter(isJob)) emptyMailbox(txn, server);
    if (old) await salvage(old, state);
    for (const [server, { revokedAt: at, forgotten }] of state.servers) {
      // The directory has not heard of this: it was lost, or is another relay's.
      if (!forgotten || at <= directory.revokedAt(server)) continue;
      revoke(txn, { server, at, release: true, forgotten });
      directory.forget(server);
    }
    const earlier = (old?.awaited ?? []).filter(
      (server) => !state.server(server).forgotten && !isJob(server),
    );
    const awaited = [
      ...new Set([...directory.knownServers(), ...state.takenNames(), ...earlier]),
    ].sort();
    return {
      awaited,
      snapshot: lastingSnapshot(state),
      segments,
      history,
      unsealed: state.unsealed,
    };
  });
  rmSync(pending.file);
  log.warn({ store: pending.id }, "restored to a new store");
}

/** Whatever became of the backup's claims since, the new store does not have them. */
function endClaims(txn: Transaction): void {
  const { holdings, waiters } = txn.state.claims;
  for (const waiter of [...waiters.values()]) {
    txn.write(waiterChange(waiter.ticket, null));
    txn.record([{ type: "dequeued", waiter, cause: "vanished" }]);
  }
  for (const holding of [...holdings.values()]) {
    txn.write(holdingChange(holding.key, null));
    if (!holding.lapsed) txn.record([{ type: "ended", holding, cause: "vanished" }]);
  }
}

function pendingIn({ path }: DataDir): { id: string; file: string } | undefined {
  for (const name of readdirSync(path)) {
    const id = PENDING.exec(name)?.[1];
    if (id) return { id, file: join(path, name) };
  }
  return undefined;
}
