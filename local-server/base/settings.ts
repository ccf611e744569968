import { isAbsolute } from "node:path";
import * as z from "zod";
import {
  parseThreshold,
  THRESHOLDS,
  type ThresholdSetting,
} from "../../packages/base/core/attention/index.ts";
import { parseLocalRepos } from "../../packages/base/core/claims/index.ts";
import { BusError, excerpt } from "../../packages/base/core/index.ts";
import { parseRepo } from "../../packages/base/core/resources/index.ts";
import { formatListen, parseListen } from "../../packages/base/protocol/index.ts";
import { Emitter } from "../../packages/base/system/index.ts";
import { Table } from "../store/index.ts";
import type { Foundation } from "./foundation.ts";

/** The settings that say where and how to listen. */
const LISTEN_SETTINGS = {
  listen: (typed: string): string => formatListen(parseListen(typed)),
  tlsCert: absolutePath,
  tlsKey: absolutePath,
  allowPlaintext: trueOrFalse("allowPlaintext"),
};

export type ListenSetting = keyof typeof LISTEN_SETTINGS;

/** The listener of the HTTP API, which follows these settings. */
export interface HttpListener {
  readonly url: string | null;
  /** Why it does not listen, though the settings say that it should. */
  readonly trouble: string | null;
  /**
   * Listens as it would with this setting, or refuses and stays as it was. Resolves with the value
   * to store, in which port 0 has become the port that was free.
   */
  change(key: ListenSetting, value: string | null): Promise<string | null>;
}

export function isListenSetting(key: string): key is ListenSetting {
  return Object.hasOwn(LISTEN_SETTINGS, key);
}

function trueOrFalse(key: string): (typed: string) => string {
  return (typed: string): string => {
    const value = typed.trim().toLowerCase();
    if (value === "true" || value === "false") return value;
    throw new BusError("invalid", `${key} is true or false, not ${excerpt(typed)}`);
  };
}

function absolutePath(typed: string): string {
  if (isAbsolute(typed)) return typed;
  throw new BusError(
    "invalid",
    `the server reads this file itself, so write ${excerpt(typed)} in full`,
  );
}

function parseHosts(typed: string): string {
  const hosts = typed.toLowerCase().match(/[^\s,]+/g) ?? [];
  const bad = hosts.find((host) => !/^[\w.-]+$/.test(host));
  if (bad === undefined) return hosts.join(",");
  throw new BusError(
    "invalid",
    `${excerpt(bad)} is not a host name. Leave out any scheme and port`,
  );
}

/** Reads the `keepEvents` setting as typed. */
function parseKeepEvents(text: string): string {
  const count = /^\d+(?:[,_]\d{3})*$/.test(text.trim()) ? Number(text.replace(/\D/g, "")) : 0;
  if (count >= 100 && count <= 10_000_000) return String(count);
  throw new BusError("invalid", `${excerpt(text)} is not a whole number from 100 to 10,000,000`);
}

const THRESHOLD_SETTINGS = Object.fromEntries(
  Object.keys(THRESHOLDS).map((key) => [key, parseThreshold]),
) as Record<ThresholdSetting, typeof parseThreshold>;

/** Each setting, with what turns a typed value into the stored one or refuses it. */
const PARSERS = {
  defaultRepo: parseRepo,
  localRepos: parseLocalRepos,
  autoJoin: trueOrFalse("autoJoin"),
  collisions: trueOrFalse("collisions"),
  keepEvents: parseKeepEvents,
  ...LISTEN_SETTINGS,
  allowedHosts: parseHosts,
  ...THRESHOLD_SETTINGS,
  attentionShare: trueOrFalse("attentionShare"),
} satisfies Record<string, (value: string) => string>;

type SettingKey = keyof typeof PARSERS;

const isSettingKey = (key: string): key is SettingKey => key in PARSERS;
export const SETTING_KEYS: SettingKey[] = Object.keys(PARSERS).filter(isSettingKey);

export function parseSettingKey(text: string): SettingKey {
  const plain = text.toLowerCase().replace(/[-_]/g, "");
  const key = SETTING_KEYS.find((known) => known.toLowerCase() === plain);
  if (key) return key;
  throw new BusError(
    "invalid",
    `${excerpt(text)} is not a setting. There are: ${SETTING_KEYS.join(", ")}`,
  );
}

/** An empty value clears the setting. */
export function parseSetting(key: SettingKey, typed: string): string | null {
  return typed.trim() === "" ? null : PARSERS[key](typed);
}

export class Settings {
  readonly changed = new Emitter<SettingKey>();
  private readonly table: Table<{ key: string; value: string }>;

  constructor({ store }: Foundation) {
    const row = z.object({ key: z.string(), value: z.string() });
    this.table = new Table(store, "settings", row, ["key"]);
  }

  get(key: SettingKey): string | null {
    return this.table.get(key)?.value ?? null;
  }

  set(key: SettingKey, typed: string): void {
    const value = parseSetting(key, typed);
    if (value === null) this.table.delete(key);
    else this.table.set({ key, value });
    this.changed.emit(key);
  }
}
