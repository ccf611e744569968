import { X509Certificate } from "node:crypto";
import { hostname, networkInterfaces } from "node:os";
import { formatListen, type ListenAddress } from "../../packages/base/protocol/index.ts";

/** Each URL that leads nowhere costs a server some seconds of every outage. */
const MOST_ADDRESSES = 3;
/** The networks of this machine's own containers, which other machines cannot reach. */
const BRIDGE = /^(?:docker|br-|veth|virbr|cni|flannel|podman|lxc|lxd)/;

/** The URLs at which other machines probably reach a relay. `cert` is one that it was given. */
export function guessUrls(
  scheme: "ws" | "wss",
  { host, port }: ListenAddress,
  cert: string | undefined,
): string[] {
  const named = cert === undefined ? [] : namesIn(cert);
  const hosts = named.length === 0 || named.includes(host) ? hostsBehind(host) : named;
  return hosts.map((host) => `${scheme}://${formatListen({ host, port })}`);
}

function namesIn(cert: string): string[] {
  const names = new X509Certificate(cert).subjectAltName?.split(", ") ?? [];
  return names
    .flatMap((name) => /^(?:DNS|IP Address):([\w.:-]+)$/.exec(name)?.[1] ?? [])
    .slice(0, MOST_ADDRESSES);
}

/** The machine's name comes last, for when its addresses have changed. */
function hostsBehind(host: string): string[] {
  if (host !== "0.0.0.0" && host !== "::") return [host];
  const addresses = Object.entries(networkInterfaces())
    .flatMap(([name, found]) => (BRIDGE.test(name) ? [] : (found ?? [])))
    .filter(({ internal, scopeid, family }) => {
      return !internal && !scopeid && (family === "IPv4" || host === "::");
    });
  return [...addresses.slice(0, MOST_ADDRESSES).map(({ address }) => address), hostname()];
}
