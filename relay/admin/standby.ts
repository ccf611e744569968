import type { Keyring, Registry } from "../auth/index.ts";
import type { Backend } from "../journal/index.ts";
import { askActive, type ServerRow } from "./requests.ts";

// If the store is lost, whichever relay starts the new one must know whom to wait for and whom to
// refuse. So each relay keeps that in its own directory: a standby too, which may never have served.

/**
 * Exchanges keys, servers and revocations with the active relay, and says that this one stands by at
 * `urls`. Returns false if that relay has another signing key.
 */
export async function syncWithActive(
  backend: Backend,
  { registry, keys }: { registry: Registry; keys: Keyring },
  urls: string[],
): Promise<boolean> {
  const successors = [...(await keys.successors())];
  const active = await askActive(backend, { op: "standby", space: keys.space, urls, successors });
  await keys.follow(new Map(active.successors));
  // An answer may be overtaken by a later one, from after a rotation.
  if (keys.id !== active.key && !(await keys.successors()).has(active.key)) return false;
  const rows = await askActive(backend, { op: "servers" });
  noteServers(registry, rows);
  const applied = new Map(rows.map((row) => [row.server, revokedAt(row)]));
  for (const revocation of registry.revocations()) {
    if (revocation.at <= (applied.get(revocation.server) ?? 0)) continue;
    await askActive(backend, { op: "revoke", ...revocation, again: true });
  }
  return true;
}

export function noteServers(registry: Registry, rows: ServerRow[]): void {
  const noted = new Map(registry.revocations().map(({ server, at }) => [server, at]));
  for (const row of rows) {
    const { server, forgotten } = row;
    const [at, notedAt] = [revokedAt(row), noted.get(server) ?? 0];
    // An old list must neither bring back a forgotten name, nor forget one that is in use again.
    if (forgotten && at > notedAt) registry.forget(server);
    if (!forgotten && at >= notedAt) registry.meet(server);
    if (at > notedAt) registry.noteRetired(server, at);
  }
}

function revokedAt({ revoked }: ServerRow): number {
  return revoked === null ? 0 : Date.parse(revoked);
}
