import { X509Certificate } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { isIP } from "node:net";
import { BusError, excerpt } from "../../base/core/index.ts";
import { isLoopback } from "../../base/protocol/index.ts";

export function bearerOf({ headers: { authorization = "" } }: IncomingMessage): string | undefined {
  return /^Bearer +(\S+)$/i.exec(authorization)?.[1];
}

/**
 * Checks Host and Origin, to refuse a name that someone else may have pointed here, and a page from
 * another site. A browser on this machine can reach loopback, so that alone proves nothing.
 */
export function siteGate(
  listenHost: string,
  pem: string | undefined,
  allowedHosts: () => string | null,
): (request: IncomingMessage) => void {
  const certificate = pem === undefined ? undefined : new X509Certificate(pem);
  const isAllowed = (name: string): boolean => allowedHosts()?.split(",").includes(name) ?? false;
  const answersTo = (name: string): boolean => {
    if (isLoopback(name) || isIP(name) !== 0 || name === listenHost.toLowerCase()) return true;
    return isAllowed(name) || (/^[\w.-]+$/.test(name) && !!certificate?.checkHost(name));
  };
  return ({ headers: { host: given = "", origin } }) => {
    const host = given.toLowerCase();
    const name = host.replace(/:\d+$/, "").replace(/^\[(.*)\]$/, "$1");
    if (!answersTo(name)) {
      throw new BusError(
        "forbidden",
        `this server does not answer to the name ${excerpt(name)}. On the server, add it with: bus config set allowedHosts NAME,…`,
      );
    }
    if (origin === undefined) return;
    const page = URL.parse(origin);
    // A proxy may have replaced the Host that the browser sent.
    if (page && (page.host === host || isAllowed(page.hostname))) return;
    throw new BusError("forbidden", `a page from ${excerpt(origin)} may not call this server`);
  };
}
