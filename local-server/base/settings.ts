import { parseLocalRepos } from "../../packages/base/core/claims/sharing.ts";
import { BusError } from "../../packages/base/core/errors.ts";
import { parseRepo } from "../../packages/base/core/resources/resource.ts";
import { excerpt } from "../../packages/base/core/text.ts";
import { LISTEN_SETTINGS, parseHosts } from "../api/http-seam.ts";
import { parseKeepEvents } from "../events/retention.ts";
import type { Foundation } from "./foundation.ts";

/** Each setting, with what turns a typed value into the stored one or refuses it. */
const PARSERS = {
  defaultRepo: parseRepo,
  localRepos: parseLocalRepos,
  keepEvents: parseKeepEvents,
  ...LISTEN_SETTINGS,
  allowedHosts: parseHosts,
} satisfies Record<string, (value: string) => string>;

export type SettingKey = keyof typeof PARSERS;

function isSettingKey(key: string): key is SettingKey {
  return Object.hasOwn(PARSERS, key);
}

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
  private readonly values = new Map<string, string>();

  constructor(private readonly base: Foundation) {
    for (const { key, value } of base.store.all<{ key: string; value: string }>(
      "SELECT * FROM settings",
    )) {
      this.values.set(key, value);
    }
  }

  get(key: SettingKey): string | null {
    return this.values.get(key) ?? null;
  }

  set(key: SettingKey, typed: string): void {
    const { store, changes } = this.base;
    const value = parseSetting(key, typed);
    if (value === null) {
      store.run("DELETE FROM settings WHERE key = ?", key);
      this.values.delete(key);
    } else {
      store.run("REPLACE INTO settings VALUES (?, ?)", key, value);
      this.values.set(key, value);
    }
    changes.setting.emit(key);
  }
}
