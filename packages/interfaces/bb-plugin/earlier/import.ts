import { existsSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import type { Foundation } from "../../../../local-server/base/foundation.ts";
import { Settings } from "../../../../local-server/base/settings.ts";
import { Threads } from "../../../../local-server/base/threads.ts";
import { tellOwner } from "../../../../local-server/claim-verbs/notices.ts";
import { recordEnd } from "../../../../local-server/claims/history.ts";
import { Link } from "../../../../local-server/link/link.ts";
import { Mailbox } from "../../../../local-server/messages/mailbox.ts";
import { SharedView } from "../../../../local-server/shared-claims/view.ts";
import { openHomeDatabase } from "../../../../local-server/store/home.ts";
import { migrate } from "../../../../local-server/store/migrations.ts";
import { Store } from "../../../../local-server/store/store.ts";
import type { ClaimEvent } from "../../../base/core/claims/records.ts";
import { attempt } from "../../../base/core/errors.ts";
import { LIMITS } from "../../../base/core/limits.ts";
import { parseRepo, parseResource } from "../../../base/core/resources/resource.ts";
import { threadName } from "../../../base/protocol/records.ts";
import { type Clock, systemClock } from "../../../base/system/clock.ts";
import { ignore } from "../../../base/system/deferred.ts";
import type { Log } from "../../../base/system/log.ts";
import type { PluginSettings } from "../settings.ts";
import { importClaims } from "./claims.ts";
import { EarlierFile } from "./files.ts";
import { importMessages } from "./messages.ts";
import { importPlan, makePlan } from "./plan.ts";

const FILES = ["data.db", "shared.db"] as const;
const joinedRow = z.object({ thread: threadName, description: z.string().trim().min(1) });

/** Nothing commits or rings by itself, so each commit is one that a later start can go on from. */
const STILL_CLOCK: Clock = { ...systemClock, soon: ignore, after: () => ignore };

export interface Move {
  /** The plugin's data folder. The earlier plugin had our id, so its files are there. */
  folder: string;
  /** The caller holds its lock, and does not serve it yet. */
  home: string;
  hostId: string;
  settings: PluginSettings;
  log: Log;
  signal: AbortSignal;
}

/** Copies what the earlier plugin stored into the home, once, however often it is interrupted. */
export async function importEarlierPlugin(move: Move): Promise<void> {
  const { folder, home, log, signal } = move;
  if (!FILES.some((name) => existsSync(join(folder, name)))) return;
  const scratch = join(home, "import");
  const db = openHomeDatabase(home);
  const opened: EarlierFile[] = [];
  const open = async (name: (typeof FILES)[number]): Promise<EarlierFile> => {
    const file = await EarlierFile.open(join(folder, name), scratch, signal);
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
    const base: Foundation = { store, clock: STILL_CLOCK, log };
    const counts = await copyAll(await open("data.db"), await open("shared.db"), base, move);
    store.writeMeta(`imported ${folder}`, true);
    await commit(store);
    log.info(counts, "imported the earlier plugin's data");
  } finally {
    for (const file of [...opened, db]) file.close();
    await rm(scratch, { recursive: true, force: true });
  }
}

async function copyAll(
  local: EarlierFile,
  shared: EarlierFile,
  base: Foundation,
  { settings, folder, hostId }: Move,
): Promise<Record<string, number>> {
  const threads = new Threads(base, undefined);
  threads.recordHost(hostId);
  const mailbox = new Mailbox(base, threads);
  const defaultRepo =
    attempt(() => parseRepo(settings.defaultRepo)) ?? new Settings(base).get("defaultRepo");
  const keyOfRef = (ref: string): string => {
    const resource = attempt(() => parseResource(ref, defaultRepo));
    return resource && "key" in resource ? resource.key : ref;
  };
  // Each is looked up when the server starts, which ends what an archived one held.
  const adopt = (thread: string): void => void threads.update(thread, { hosted: 1 });
  const tell = (thread: string, news: string): void => mailbox.tell(thread, news, "imm");

  const { store } = base;
  const planKey = `importing ${folder}`;
  const begun = store.readMeta(planKey, importPlan);
  const plan = begun ?? makePlan(local, shared, settings.server, mailbox);
  const commitWithPlan = (): Promise<void> => {
    store.writeMeta(planKey, plan);
    return commit(store);
  };
  const counts = { claims: 0, joins: 0 };
  // Claims go first, so that they hold even if the rest is interrupted.
  if (!begun) {
    const follow = (event: ClaimEvent): void => {
      tellOwner({ threads, mailbox }, event, false);
      if (event.type === "ended") recordEnd(base, event, false);
    };
    const view = new SharedView(base, new Link(base));
    counts.claims = await importClaims(local, {
      base,
      shared: view,
      defaultRepo,
      adopt,
      tell,
      follow,
    });
    for await (const row of shared.rows("joined", "thread", joinedRow)) {
      const description = [...row.description].slice(0, LIMITS.descriptionChars).join("");
      threads.update(row.thread, { hosted: 1, description });
      counts.joins++;
    }
    await commitWithPlan();
  }
  const into = { store, mailbox, keyOfRef, adopt, commit: commitWithPlan };
  const messages = await importMessages(local, shared, plan, into);
  const unnumbered = local.outside("seq", plan.last.seq) + shared.outside("relay_id", plan.last.xn);
  return { messages, ...counts, unreadable: local.unreadable + shared.unreadable + unnumbered };
}

function commit(store: Store): Promise<void> {
  const committed = store.durable();
  store.commitNow();
  return committed;
}
