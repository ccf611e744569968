import type { IncomingMessage } from "node:http";
import type { ApiKey } from "../../local-server/api/keys.ts";
import type { LocalServer } from "../../local-server/server.ts";
import { BusError } from "../core/errors.ts";
import { bearerOf, type OwnNames, SiteGate } from "./site-gate.ts";

/** Decides who gets in to the API. */
export class Gate extends SiteGate {
  private readonly server: LocalServer;

  constructor(server: LocalServer, names: OwnNames) {
    super(names, () => server.services.settings.get("allowedHosts"));
    this.server = server;
  }

  keyOf(request: IncomingMessage): ApiKey {
    const secret = bearerOf(request);
    const key = secret === undefined ? undefined : this.server.services.keys.find(secret);
    if (key) return key;
    const why =
      secret === undefined
        ? "this needs a key, sent as `Authorization: Bearer KEY`"
        : "that key is unknown, revoked or expired";
    throw new BusError("unauthorized", `${why}. On the server, make one with: bus key create`);
  }
}
