import { attempt, BusError, oneLine } from "../../packages/base/core/index.ts";
import { type CloseReason, describeProxy } from "../../packages/base/protocol/index.ts";
import { type Network, routeTo } from "./relay-config.ts";

const NEW_TOKEN = ". Get an invite with `bus relay invite NAME`, then run bus connect with it";
const NOT_PINNED = "its certificate is not from the relay that made the invite or token";
const REMEDIES: Partial<Record<CloseReason["cause"], string>> = {
  token: NEW_TOKEN,
  revoked: NEW_TOKEN,
  name_taken:
    ". Give this machine a name of its own: `bus relay invite NEW_NAME`, then bus connect. " +
    "Or, if the name and its waiting mail belong here, run bus connect with --take-over",
};

/** Whether connecting again may help, with the same token and settings. */
export function isTransient({ cause }: CloseReason): boolean {
  return cause === "unavailable" || cause === "protocol";
}

export function isAboutCertificate({ message }: CloseReason): boolean {
  return /certificate/i.test(message);
}

/** A relay that cannot be reached may be its proxy's fault, or be another relay. */
export function namingRoute(reason: CloseReason, url: string, network: Network): CloseReason {
  if (!isTransient(reason)) return reason;
  const isAnother = network.pinned && isAboutCertificate(reason);
  const message = isAnother ? `${NOT_PINNED} (${reason.message})` : reason.message;
  const proxy = attempt(() => routeTo(url, network).proxy);
  return { ...reason, message: proxy ? `${describeProxy(proxy)}, ${message}` : message };
}

export function failureOf(reason: CloseReason, url: string): BusError {
  const why = oneLine(reason.message);
  if (isTransient(reason)) {
    const hint =
      isAboutCertificate(reason) && !why.includes(NOT_PINNED)
        ? ". If the relay made its own, use an invite, or a token that was made while it ran. Name a private authority with: bus connect URL --ca-file FILE"
        : "";
    return new BusError(
      "unavailable",
      `the relay at ${url} is unreachable: ${why}${hint}. Local work carries on; see: bus status`,
    );
  }
  const remedy = REMEDIES[reason.cause] ?? "";
  return new BusError("unauthorized", `the relay at ${url} refused this server: ${why}${remedy}`);
}
