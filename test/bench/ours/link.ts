import assert from "node:assert/strict";
import { Connection } from "../../../local-server/link/connection.ts";
import { dial } from "../../../local-server/link/dial.ts";
import { systemClock } from "../../../packages/base/system/clock.ts";
import { deferred, ignore } from "../../../packages/base/system/deferred.ts";
import type { Relay } from "./servers.ts";

/** A local server's own connection code, with no store behind it, so that a thousand fit in one process. */
export async function openLink(relay: Relay, name: string) {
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
    overdue: ignore,
    pushed(item) {
      if (item.type === "synced") synced.resolve();
      if (item.type === "mail") connection.confirm(item.id);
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
