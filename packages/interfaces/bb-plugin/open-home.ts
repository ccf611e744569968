import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { dialInBb, type Identity } from "../../../local-server/index.ts";
import manifest from "../../../package.json" with { type: "json" };
import { messageOf, timestamp } from "../../base/core/index.ts";
import type { Log } from "../../base/system/index.ts";
import { serveHome, takeOver } from "../home/index.ts";
import { HttpService } from "../http/index.ts";
import { answerOf, type BbApi, NeedsConfiguration } from "./api.ts";
import { BbHost } from "./host.ts";
import { importLegacyData } from "./legacy/import.ts";
import { filesOf } from "./machines.ts";
import { PluginServer } from "./plugin-server.ts";
import { Senders } from "./senders.ts";
import { badHome, homeOf, type PluginSettings } from "./settings.ts";

/** In the home. It holds the path of the owner's data folder. */
const OWNER_FILE = "bb-owner";
const ID_KEY = "id";

/** Takes the home that the settings name, imports the earlier plugin's data into it, and serves it. */
export async function openHome(
  bb: BbApi,
  log: Log,
  settings: PluginSettings,
  signal: AbortSignal,
): Promise<PluginServer> {
  const home = homeOf(settings);
  if (home === undefined) throw new NeedsConfiguration(badHome(settings));
  const { dataDir } = await answerOf(z.object({ dataDir: z.string() }), bb.sdk.system.config());
  const self = realpathSync(dataDir);
  const host = new BbHost(await hostIdOf(bb, self), bb, new Senders(bb, log));
  const surroundings = { identity: identityOf(home), dial: dialInBb, host, log };
  const folder = join(dataDir, "plugins", bb.pluginId);
  refuseAnothersHome(home, self);
  const lock = await takeOver(home, signal);
  try {
    writeFileSync(join(home, OWNER_FILE), `${self}\n`);
    await importLegacyData({ ...surroundings, folder, settings, signal }).catch((error) => {
      if (signal.aborted) throw error;
      bb.status.needsConfiguration(
        `the import of the earlier plugin's files in ${folder} stopped: ${messageOf(error)}. ` +
          "Repair that and reload, and it goes on. To do without the rest, move them away",
      );
    });
  } catch (error) {
    lock.release();
    throw error;
  }
  const served = await serveHome({
    ...surroundings,
    lock,
    http: new HttpService(),
    makeWay: (): boolean => false,
    stop: (): string => `bb serves this home. To stop that: bb plugin disable ${bb.pluginId}`,
  }).catch((cause: unknown) => {
    throw new Error(`cannot serve the home ${home}: ${messageOf(cause)}`, { cause });
  });
  return new PluginServer(served, (context) => filesOf(context, bb.sdk, dataDir));
}

function identityOf(home: string): Identity {
  const build = {
    rev: null,
    dirty: false,
    sourceDir: import.meta.dirname ?? "bb",
    loadedAt: timestamp(Date.now()),
    why: "bb keeps no git history of a plugin. See: bb plugin list",
  };
  return { home, version: manifest.version, build };
}

/** A bb that was set up afresh in the same folder is another host, and so is a copy in another folder. */
async function hostIdOf({ storage }: BbApi, self: string): Promise<string> {
  const kept = await storage.kv.get(ID_KEY);
  const id = typeof kept === "string" ? kept : randomUUID();
  if (id !== kept) await storage.kv.set(ID_KEY, id);
  return `${id} ${self}`;
}

/** We would know none of another bb's threads, and could wake none. `self` is our data folder. */
function refuseAnothersHome(home: string, self: string): void {
  const file = join(home, OWNER_FILE);
  const owner = existsSync(file) ? readFileSync(file, "utf8").trim() : self;
  if (existsSync(owner) && realpathSync(owner) !== self) {
    throw new NeedsConfiguration(
      `the home ${home} belongs to the bb whose data is in ${owner}. Give this bb its own with: ` +
        "bb plugin config bus set home PATH. The two then share claims only through a relay. " +
        `If the other is out of use, delete ${file} and run: bb plugin reload bus`,
    );
  }
}
