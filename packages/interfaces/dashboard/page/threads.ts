import { formatAddress } from "../../../base/core/index.ts";
import type { Activity, ThreadState } from "../../../base/protocol/index.ts";
import { call } from "./api.ts";
import { type Live, useLive, useOwnServer } from "./live.ts";

/** A thread of this server, or one that has joined from another. */
export interface KnownThread {
  /** Without a server, if that is this one. */
  address: string;
  server: string | null;
  state: ThreadState;
  activity: Activity;
  capabilities: string[];
  /** Null unless it has joined. */
  description: string | null;
  isOffline: boolean;
}

async function readThreads(ownServer: string | null, signal: AbortSignal): Promise<KnownThread[]> {
  const own = await call("thread.list", {}, signal);
  const peers = ownServer === null ? [] : await call("peers", {}, signal);
  const joinedHere = peers.filter(({ server }) => server === ownServer);
  const descriptions = new Map(joinedHere.map(({ thread, description }) => [thread, description]));
  const here = own.map(({ thread, ...row }) => ({
    ...row,
    address: thread,
    server: ownServer,
    description: descriptions.get(thread) ?? null,
    isOffline: false,
  }));
  const elsewhere = peers
    .filter(({ server }) => server !== ownServer)
    .map(({ thread, online, ...row }) => ({
      ...row,
      address: formatAddress(thread, row.server),
      state: "active" as const,
      isOffline: !online,
    }));
  return [...here, ...elsewhere];
}

export function useThreads(): Live<KnownThread[]> {
  const ownServer = useOwnServer();
  return useLive((signal) => readThreads(ownServer, signal), [ownServer]);
}
