import { X509Certificate } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { isIP } from "node:net";
import type { ApiKey } from "../../local-server/api/keys.ts";
import type { LocalServer } from "../../local-server/server.ts";
import { BusError } from "../core/errors.ts";
import { excerpt } from "../core/text.ts";
import { isLoopback } from "../protocol/transport.ts";

/** Decides who gets in. A browser on this machine can reach loopback, so that alone proves nothing. */
export class Gate {
  private readonly server: LocalServer;
  private readonly listenHost: string;
  private readonly certificate: X509Certificate | undefined;

  constructor(server: LocalServer, listenHost: string, certificate: string | undefined) {
    this.server = server;
    this.listenHost = listenHost.toLowerCase();
    this.certificate = certificate === undefined ? undefined : new X509Certificate(certificate);
  }

  /** Refuses a name that someone else may have pointed here, and a page from another site. */
  checkSite({ headers: { host = "", origin } }: IncomingMessage): void {
    const name = host
      .toLowerCase()
      .replace(/:\d+$/, "")
      .replace(/^\[(.*)\]$/, "$1");
    if (!this.answersTo(name)) {
      throw new BusError(
        "forbidden",
        `this server does not answer to the name ${excerpt(name)}. On the server, add it with: bus config set allowedHosts NAME,…`,
      );
    }
    if (origin === undefined) return;
    const page = URL.parse(origin);
    // A proxy may have replaced the Host that the browser sent.
    if (page && (page.host === host.toLowerCase() || this.isAllowed(page.hostname))) return;
    throw new BusError("forbidden", `a page from ${excerpt(origin)} may not call this server`);
  }

  keyOf({ headers: { authorization = "" } }: IncomingMessage): ApiKey {
    const secret = /^Bearer +(\S+)$/i.exec(authorization)?.[1];
    const key = secret === undefined ? undefined : this.server.services.keys.find(secret);
    if (key) return key;
    const why =
      secret === undefined
        ? "this needs a key, sent as `Authorization: Bearer KEY`"
        : "that key is unknown, revoked or expired";
    throw new BusError("unauthorized", `${why}. On the server, make one with: bus key create`);
  }

  private answersTo(name: string): boolean {
    if (isLoopback(name) || isIP(name) !== 0 || name === this.listenHost) return true;
    return this.isAllowed(name) || (/^[\w.-]+$/.test(name) && !!this.certificate?.checkHost(name));
  }

  private isAllowed(name: string): boolean {
    return this.server.services.settings.get("allowedHosts")?.split(",").includes(name) ?? false;
  }
}
