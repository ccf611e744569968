import { existsSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import * as z from "zod";
import {
  type Host,
  migrate,
  openHomeDatabase,
  Services,
  Store,
  type Surroundings,
} from "../../../../local-server/index.ts";
import { attempt, LIMITS } from "../../../base/core/index.ts";
import { parseRepo } from "../../../base/core/resources/index.ts";
import { threadName } from "../../../base/protocol/index.ts";
import { type Clock, ignore, type Log, systemClock } from "../../../base/system/index.ts";
import type { PluginSettings } from "../settings.ts";
import { importClaims } from "./claims.ts";
import { LegacyDatabase } from "./database.ts";
import { importMessages } from "./messages.ts";
import { importPlan, makePlan } from "./plan.ts";

// The earlier plugin of this name kept its data in two SQLite files, for local and crossed mail.

const FILES = ["data.db", "shared.db"];
const joinedRow = z.object({ thread: threadName, description: z.string().trim().min(1) });

/** Nothing commits or rings by itself, so each commit is one that a later start can go on from. */
const STILL_CLOCK: Clock = { ...systemClock, soon: ignore, after: () => ignore };

interface ImportOptions extends Surroundings {
  /** The plugin's data folder. The earlier plugin had our id, so its files are there. */
  folder: string;
  host: Host;
  settings: PluginSettings;
  log: Log;
  signal: AbortSignal;
}

/**
 * Copies what the earlier plugin stored into the home, once, however often it is interrupted. The
 * caller holds the home's lock, and does not serve it yet.
 */
export async function importLegacyData(options: ImportOptions): Promise<void> {
  const { folder, identity, log, signal } = options;
  if (!FILES.some((name) => existsSync(join(folder, name)))) return;
  const scratch = join(identity.home, "import");
  const db = openHomeDatabase(identity.home);
  const opened: LegacyDatabase[] = [];
  const open = async (name: string): Promise<LegacyDatabase> => {
    const file = await LegacyDatabase.open(join(folder, name), scratch, signal);
    opened.push(file);
    return file;
  };
  try {
    migrate(db);
    const store = new Store(db, STILL_CLOCK, ignore);
    // From whichever folder, since bb's data may have moved.
    if (store.get("SELECT 1 FROM meta WHERE key LIKE 'imported %'")) return;
    await rm(scratch, { recursive: true, force: true });
    await mkdir(scratch);
    // They are never started, so they wake nobody, dial nothing and write no events.
    const services = new Services(store, STILL_CLOCK, log, { ...options, host: undefined });
    const counts = await copyAll(await open("data.db"), await open("shared.db"), services, options);
    await commit(store, `imported ${folder}`, true);
    log.info(counts, "imported the earlier plugin's data");
  } finally {
    for (const file of [...opened, db]) file.close();
    await rm(scratch, { recursive: true, force: true });
  }
}

async function copyAll(
  local: LegacyDatabase,
  shared: LegacyDatabase,
  services: Services,
  { settings, folder, host }: ImportOptions,
): Promise<Record<string, number>> {
  const { store, threads, mailbox, claims } = services;
  threads.recordHost(host.id);
  claims.changed.on((event) => services.followClaim(event, false));
  const defaultRepo =
    attempt(() => parseRepo(settings.defaultRepo)) ?? services.settings.get("defaultRepo");
  const planKey = `importing ${folder}`;
  const begun = store.readMeta(planKey, importPlan);
  const plan = begun ?? makePlan(local, shared, settings.server, mailbox);
  const save = (): Promise<void> => commit(store, planKey, plan);
  const counts = { claims: 0, joins: 0 };
  // Claims go first, so that they hold even if the rest is interrupted.
  if (!begun) {
    counts.claims = await importClaims(local, services, defaultRepo);
    for await (const row of shared.rows("joined", "thread", joinedRow)) {
      const description = [...row.description].slice(0, LIMITS.descriptionChars).join("");
      threads.update(row.thread, { hosted: 1, description });
      counts.joins++;
    }
    await save();
  }
  const messages = await importMessages(local, shared, plan, { services, defaultRepo, save });
  const unnumbered = local.outside("seq", plan.last.seq) + shared.outside("relay_id", plan.last.xn);
  return { messages, ...counts, unreadable: local.unreadable + shared.unreadable + unnumbered };
}

/** Stores what was imported so far, together with a note of how far that is. */
function commit(store: Store, key: string, progress: unknown): Promise<void> {
  store.writeMeta(key, progress);
  const committed = store.durable();
  store.commitNow();
  return committed;
}
