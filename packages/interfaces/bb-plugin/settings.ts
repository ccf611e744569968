import { hash } from "node:crypto";
import { isAbsolute, resolve } from "node:path";
import * as z from "zod";
import { expandTilde, ownFiles, parseToken, type Services } from "../../../local-server/index.ts";
import { BusError, excerpt } from "../../base/core/index.ts";
import { parseRelayUrls, TOKEN_AUDIENCE } from "../../base/protocol/index.ts";
import { busHome } from "../../base/system/index.ts";
import type { SettingDescriptor } from "./api.ts";

const TOKEN_DIGEST = "bb's token";

const text = z.preprocess((value) => value ?? "", z.string().trim());
export const pluginSettings = z.object({
  relayUrl: text,
  token: text,
  defaultRepo: text,
  home: text,
  server: text,
});
export type PluginSettings = z.infer<typeof pluginSettings>;

function field(label: string, description: string): SettingDescriptor {
  return { type: "string", label, description };
}

export const SETTING_DESCRIPTORS: Record<keyof PluginSettings, SettingDescriptor> = {
  relayUrl: field("Relay URL", "wss://HOST:PORT. Several, separated by commas, are tried in turn."),
  token: {
    ...field("Relay token", "From `bus relay token NAME`. It names this server."),
    secret: true,
  },
  defaultRepo: field("Default repository", "The owner/repo that a bare pr:27 belongs to."),
  home: field("Home", "Where the bus keeps its data. Set it if your terminals set BUS_HOME."),
  server: field(
    "Earlier server name",
    "Read once, to import the earlier plugin's crossed messages. Leave it as it is.",
  ),
};

/** Undefined when the setting is no absolute path. */
export function homeOf({ home }: PluginSettings): string | undefined {
  if (home === "") return busHome();
  const path = expandTilde(home, ownFiles());
  return isAbsolute(path) ? resolve(path) : undefined;
}

export function badHome({ home }: PluginSettings): string {
  return `home: ${excerpt(home)} is not an absolute path`;
}

/** Brings the home in line with bb's settings. Returns what is wrong with any that it could not apply. */
export async function applySettings(
  settings: PluginSettings,
  services: Services,
): Promise<string[]> {
  const { relayUrl, token, defaultRepo } = settings;
  const problems = [
    homeOf(settings) === undefined ? badHome(settings) : undefined,
    await whenChanged(services, "defaultRepo", defaultRepo, () =>
      services.settings.set("defaultRepo", defaultRepo),
    ),
    await whenChanged(services, "relayUrl and token", `${relayUrl} ${token}`.trim(), () =>
      applyRelay(relayUrl, token, services),
    ),
  ];
  await services.store.durable();
  return problems.filter((problem) => problem !== undefined);
}

/** `bus connect` and `bus config set` change the same things, and the later change wins. */
async function whenChanged(
  { store }: Services,
  name: string,
  value: string,
  apply: () => unknown,
): Promise<string | undefined> {
  const key = `bb's ${name}`;
  const digest = value === "" ? "" : hash("sha256", value);
  if ((store.readMeta(key, z.string()) ?? "") === digest) return undefined;
  try {
    if ((await apply()) !== false) store.writeMeta(key, digest);
    return undefined;
  } catch (error) {
    if (error instanceof BusError) return `${name}: ${error.message}`;
    throw error;
  }
}

/** False while only one of the two is set: they are saved one at a time. */
async function applyRelay(relayUrl: string, token: string, services: Services): Promise<boolean> {
  const { link, store } = services;
  if (relayUrl === "" && token === "") {
    store.writeMeta(TOKEN_DIGEST, "");
    if (link.config) await services.membership.disconnect();
    return true;
  }
  if (relayUrl === "" || token === "") return false;
  // The earlier plugin's settings have the same names. Its secret is not for us to send anywhere.
  if (!Buffer.from(token.split(".")[1] ?? "", "base64url").includes(TOKEN_AUDIENCE)) {
    throw new BusError(
      "unauthorized",
      "this token is not from `bus relay token NAME`. The earlier plugin's relay and token do not " +
        "work here: set both anew, or clear both. Local messages and claims work meanwhile",
    );
  }
  const urls = parseRelayUrls(relayUrl, false);
  // A new token for the same relay keeps the authority and the proxy that `connect` gave.
  const network = link.config?.urls.join() === urls.join() ? link.config : { ca: null };
  // `connect` may have rotated the token since it was set, and a new URL must not bring it back.
  const digest = hash("sha256", token);
  const inUse =
    store.readMeta(TOKEN_DIGEST, z.string()) === digest ? link.config?.token : undefined;
  link.adopt({ ...network, urls, token: inUse ?? parseToken(token, "the token setting") });
  store.writeMeta(TOKEN_DIGEST, digest);
  return true;
}
