import { isAbsolute } from "node:path";
import { BusError } from "../../packages/base/core/errors.ts";
import { excerpt } from "../../packages/base/core/text.ts";
import { formatListen, parseListen } from "../../packages/base/protocol/transport.ts";
import type { LocalServer } from "../server.ts";

/** The settings that say where and how to listen. */
export const LISTEN_SETTINGS = {
  listen: (typed: string): string => formatListen(parseListen(typed)),
  tlsCert: absolutePath,
  tlsKey: absolutePath,
  allowPlaintext(typed: string): string {
    const value = typed.trim().toLowerCase();
    if (value === "true" || value === "false") return value;
    throw new BusError("invalid", `allowPlaintext is true or false, not ${excerpt(typed)}`);
  },
};

export type ListenSetting = keyof typeof LISTEN_SETTINGS;

export function isListenSetting(key: string): key is ListenSetting {
  return Object.hasOwn(LISTEN_SETTINGS, key);
}

function absolutePath(typed: string): string {
  if (isAbsolute(typed)) return typed;
  throw new BusError(
    "invalid",
    `the server reads this file itself, so write ${excerpt(typed)} in full`,
  );
}

export function parseHosts(typed: string): string {
  const hosts = typed
    .toLowerCase()
    .split(/[\s,]+/)
    .filter(Boolean);
  const bad = hosts.find((host) => !/^[\w.-]+$/.test(host));
  if (bad === undefined) return hosts.join(",");
  throw new BusError(
    "invalid",
    `${excerpt(bad)} is not a host name. Leave out any scheme and port`,
  );
}

/** The HTTP API, which `packages/interfaces/http` provides to whoever serves a home. */
export interface HttpApi {
  readonly url: string | null;
  /** Why it does not listen, though the settings say that it should. */
  readonly trouble: string | null;
  start(server: LocalServer): Promise<void>;
  /**
   * Listens as it would with this setting, or refuses and stays as it was. Resolves with the value
   * to store, in which port 0 has become the port that was free.
   */
  change(key: ListenSetting, value: string | null): Promise<string | null>;
  close(): Promise<void>;
}
