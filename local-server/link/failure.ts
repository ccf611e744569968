import { attempt, BusError, oneLine } from "../../packages/base/core/index.ts";
import { type CloseReason, describeProxy } from "../../packages/base/protocol/index.ts";
import { type Network, routeTo } from "./relay-config.ts";

const NEW_TOKEN = ". Get a token with `bus relay token NAME`, then run bus connect";
const REMEDIES: Partial<Record<CloseReason["cause"], string>> = {
  token: NEW_TOKEN,
  revoked: NEW_TOKEN,
  name_taken:
    ". Give this machine a name of its own: `bus relay token NEW_NAME`, then bus connect. " +
    "Or, if the name and its waiting mail belong here, run bus connect with --take-over",
};

/** Whether connecting again may help, with the same token and settings. */
export function isTransient({ cause }: CloseReason): boolean {
  return cause === "unavailable" || cause === "protocol";
}

/** A relay that cannot be reached may be its proxy's fault. */
export function namingProxy(reason: CloseReason, url: string, network: Network): CloseReason {
  const proxy = isTransient(reason) && attempt(() => routeTo(url, network).proxy);
  return proxy ? { ...reason, message: `${describeProxy(proxy)}, ${reason.message}` } : reason;
}

export function failureOf(reason: CloseReason, url: string): BusError {
  const why = oneLine(reason.message);
  if (isTransient(reason)) {
    const hint = /certificate/i.test(why)
      ? ". If a private authority signed the relay's, name it with: bus connect URL --ca-file FILE"
      : "";
    return new BusError(
      "unavailable",
      `the relay at ${url} is unreachable: ${why}${hint}. Local work carries on; see: bus status`,
    );
  }
  const remedy = REMEDIES[reason.cause] ?? "";
  return new BusError("unauthorized", `the relay at ${url} refused this server: ${why}${remedy}`);
}
