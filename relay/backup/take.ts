import { existsSync } from "node:fs";
import { join } from "node:path";
import { BusError, messageOf, timestamp } from "../../packages/base/core/index.ts";
import { ignore, type Log, systemClock } from "../../packages/base/system/index.ts";
import { askRelay } from "../admin/index.ts";
import type { DataDir } from "../auth/index.ts";
import { decodeSegment, type JournalStore, recover, UnreadableStore } from "../journal/index.ts";
import { NatsSource } from "../nats/index.ts";
import type { Backup } from "./file.ts";

/** Reads the store in this process, as a relay that starts would, so a running one is not held up. */
export async function takeBackup(directory: DataDir, log: Log): Promise<Backup> {
  const { path } = directory;
  const access = (await askRelay(path, { op: "store" })) ?? undefined;
  if (!access && !existsSync(join(path, "nats"))) {
    throw new BusError(
      "unavailable",
      `no relay is running on ${path}, and its store is not in that directory. Start it first: bus relay start`,
    );
  }
  const lock = access ? undefined : directory.lock("Try again once it has started");
  // The cautions about NATS are for a relay's start, and untrue of a running relay's own server.
  const quiet = { info: log.info.bind(log), warn: ignore, error: log.error.bind(log) };
  const nats = new NatsSource(path, access, quiet);
  try {
    const backend = await nats.connect();
    const stored = await backend
      .openStore(directory.knownServers())
      .then((store) => readStore(store, log))
      .finally(() => backend.close());
    return { madeAt: Date.now(), directory: directory.copy(), ...stored };
  } catch (error) {
    if (error instanceof BusError || error instanceof UnreadableStore) throw error;
    throw new BusError("unavailable", `the store cannot be read: ${messageOf(error)}. Try again`);
  } finally {
    await nats.stop();
    lock?.release();
  }
}

async function readStore(
  store: JournalStore,
  log: Log,
): Promise<Pick<Backup, "state" | "segments" | "history">> {
  const { state } = await recover(store, systemClock);
  const segments = new Map<string, Uint8Array>();
  for (const board of state.sharedBoards()) {
    for (const { name } of board.segments) {
      const bytes = await store.segments.read(name);
      // The project may have been unshared since the state was read.
      if (!bytes || !decodeSegment(bytes)) {
        const remedy = "Try again. If it stays so, unshare the project and share it again";
        throw new BusError(
          "unavailable",
          `a part of the history of ${board.header.project} is gone. ${remedy}`,
        );
      }
      segments.set(name, bytes);
    }
  }
  const history = new Map<string, Uint8Array>();
  for (const { name, from, to } of state.history.segments) {
    const bytes = await store.history.read(name);
    // Nothing can bring it back, so it must not stand in the way of every later backup.
    if (bytes && decodeSegment(bytes)) history.set(name, bytes);
    else
      log.warn(
        { from: timestamp(from), to: timestamp(to) },
        "a part of the history of claims is gone",
      );
  }
  return { state, segments, history };
}
