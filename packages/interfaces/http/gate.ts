import type { IncomingMessage } from "node:http";
import type { ApiKey } from "../../../local-server/api/keys.ts";
import type { LocalServer } from "../../../local-server/server.ts";
import { BusError } from "../../base/core/errors.ts";
import { bearerOf, type OwnNames, SiteGate } from "./site-gate.ts";

const NOT_LIVE = "that key is unknown, revoked or expired";

/** Decides who gets in to the API. */
export class Gate extends SiteGate {
  constructor(
    private readonly server: LocalServer,
    names: OwnNames,
  ) {
    super(names, () => server.services.settings.get("allowedHosts"));
  }

  keyOf(request: IncomingMessage): ApiKey {
    const secret = bearerOf(request);
    const key = secret === undefined ? undefined : this.server.services.keys.find(secret);
    if (key) return key;
    throw unauthorized(
      secret === undefined ? "this needs a key, sent as `Authorization: Bearer KEY`" : NOT_LIVE,
    );
  }

  requireLive(key: ApiKey): void {
    if (!this.server.services.keys.isLive(key)) throw unauthorized(NOT_LIVE);
  }
}

function unauthorized(why: string): BusError {
  return new BusError("unauthorized", `${why}. On the server, make one with: bus key create`);
}
