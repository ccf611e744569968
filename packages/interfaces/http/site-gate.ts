import { X509Certificate } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { isIP } from "node:net";
import { BusError, excerpt } from "../../base/core/index.ts";
import { isLoopback } from "../../base/protocol/index.ts";

export function bearerOf({ headers: { authorization = "" } }: IncomingMessage): string | undefined {
  return /^Bearer +(\S+)$/i.exec(authorization)?.[1];
}

/** Checks Host and Origin. A browser on this machine can reach loopback, so that alone proves nothing. */
export class SiteGate {
  private readonly listenHost: string;
  private readonly certificate: X509Certificate | undefined;

  constructor(
    host: string,
    certificate: string | undefined,
    private readonly allowedHosts: () => string | null,
  ) {
    this.listenHost = host.toLowerCase();
    this.certificate = certificate === undefined ? undefined : new X509Certificate(certificate);
  }

  /** Refuses a name that someone else may have pointed here, and a page from another site. */
  check({ headers: { host = "", origin } }: IncomingMessage): void {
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

  private answersTo(name: string): boolean {
    if (isLoopback(name) || isIP(name) !== 0 || name === this.listenHost) return true;
    return this.isAllowed(name) || (/^[\w.-]+$/.test(name) && !!this.certificate?.checkHost(name));
  }

  private isAllowed(name: string): boolean {
    return this.allowedHosts()?.split(",").includes(name) ?? false;
  }
}
