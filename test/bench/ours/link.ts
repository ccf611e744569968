import assert from "node:assert/strict";
import { Connection } from "../../../local-server/link/connection.ts";
import { dial } from "../../../local-server/link/dial.ts";
import { MINUTE } from "../../../packages/base/core/duration.ts";
import { systemClock } from "../../../packages/base/system/clock.ts";
import { deferred, ignore } from "../../../packages/base/system/deferred.ts";
import type { Bench } from "../frame/bench.ts";
import type { Locker } from "../measure/locks.ts";
import { IN_FLIGHT } from "../measure/timing.ts";
import type { Relay } from "./servers.ts";

/** A local server's own connection code, with no store behind it: the relay is what is measured. */
export async function openLink(
  relay: Relay,
  name: string,
  granted: (owner: string) => void = ignore,
) {
  const token = await relay.token(name);
  const synced = deferred();
  const connection: Connection = new Connection({
    dial,
    url: relay.url,
    network: { ca: null },
    clock: systemClock,
    hello: () => ({
      token,
      home: name,
      seen: { store: null, batch: 0, token: 0, number: 0 },
    }),
    framed: ignore,
    pushed(item) {
      if (item.type === "synced") synced.resolve();
      if (item.type !== "mail") return;
      if (item.mail.type === "event" && item.mail.event.type === "granted") {
        granted(item.mail.event.holding.owner);
      }
      connection.confirm(item.id);
    },
    ended: ({ message }) => synced.reject(new Error(message)),
    broke: (error) => assert.ifError(error),
  });
  await synced.promise;
  return connection;
}

export function hangUp(connection: Connection) {
  connection.end({ cause: "unavailable", message: "the benchmark is over" });
}

/** Each lane is a thread of one server. A claim on a held key waits in turn. */
export async function relayLocker(bench: Bench, relay: Relay, name = "bus relay"): Promise<Locker> {
  const grants = new Map<string, () => void>();
  const connection = await openLink(relay, "direct", (owner) => grants.get(owner)?.());
  bench.defer(() => hangUp(connection));
  const threads = Array.from({ length: IN_FLIGHT }, (_, lane) => `lane${lane}`);
  await Promise.all(
    threads.map((thread) =>
      connection.request({ op: "join", thread, description: "bench", activity: null }),
    ),
  );
  return {
    name,
    async claim(key, lane) {
      const thread = threads[lane];
      const terms = { reason: "merge", ttlMs: 30 * MINUTE, maxWaitMs: 30 * MINUTE };
      let grant: Promise<void> | undefined;
      const { result } = await connection.request(
        { op: "claim", thread, key, spelled: key, ...terms },
        (reply) => {
          if (reply?.result === "waiting") {
            grant = new Promise((resolve) => grants.set(`${thread}@direct`, resolve));
          }
        },
      );
      if (grant) await grant;
      else assert.equal(result, "held");
      return async () => {
        assert.equal(
          (await connection.request({ op: "release", thread, key, forceReason: null })).result,
          "released",
        );
      };
    },
  };
}
