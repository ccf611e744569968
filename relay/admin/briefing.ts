import { z } from "zod";
import type { Backend, Registry } from "../journal/backend.ts";
import { tellActive } from "./requests.ts";
import { type ServerRow, serverRows } from "./roster.ts";

/**
 * If the store is lost, whichever relay starts the new one must know whom to wait for and whom to
 * refuse. So each copies that into its own directory: a standby too, which may never have served.
 */
export function takeBriefing(registry: Registry, roster: ServerRow[]): void {
  const refused = new Map(registry.revocations().map(({ server, at }) => [server, at]));
  for (const { server, revoked, forgotten } of roster) {
    const at = revoked === null ? 0 : Date.parse(revoked);
    const knownAt = refused.get(server) ?? 0;
    // An old roster must neither bring back a forgotten name, nor forget one that is in use again.
    if (forgotten && at > knownAt) registry.forget(server);
    if (!forgotten && at >= knownAt) registry.meet(server);
    if (at > knownAt) registry.noteRetired(server, at);
  }
}

/** Empty when the active relay has another signing key: its servers are not ours. */
export async function rosterOfActive(backend: Backend, registry: Registry): Promise<ServerRow[]> {
  const key = await tellActive(backend, { op: "key" }, z.string());
  return key === registry.publicKey() ? tellActive(backend, { op: "servers" }, serverRows) : [];
}
