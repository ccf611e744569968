import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Lock } from "../../base/system/sqlite.ts";
import { takeOver } from "../home/take-over.ts";
import { type BbApi, NeedsConfiguration } from "./api.ts";

// A home belongs to one bb. Another would know none of its threads, and could wake none of them.

/** In the home. It holds the path of the owner's data folder. */
const OWNER_FILE = "bb-owner";
const ID_KEY = "id";

/** A bb that was set up afresh in the same folder is another host, and so is a copy in another folder. */
export async function hostIdOf({ storage }: BbApi, dataDir: string): Promise<string> {
  const kept = await storage.kv.get(ID_KEY);
  const id = typeof kept === "string" ? kept : randomUUID();
  if (id !== kept) await storage.kv.set(ID_KEY, id);
  return `${id} ${realpathSync(dataDir)}`;
}

/** Takes the home from its daemon, unless it belongs to another bb whose data folder still exists. */
export async function takeOwnHome(
  home: string,
  dataDir: string,
  signal: AbortSignal,
): Promise<Lock> {
  const [file, self] = [join(home, OWNER_FILE), realpathSync(dataDir)];
  const owner = existsSync(file) ? readFileSync(file, "utf8").trim() : self;
  if (existsSync(owner) && realpathSync(owner) !== self) {
    throw new NeedsConfiguration(
      `the home ${home} belongs to the bb whose data is in ${owner}. Give this bb its own with: ` +
        "bb plugin config bus set home PATH. The two then share claims only through a relay. " +
        `If the other is out of use, delete ${file} and run: bb plugin reload bus`,
    );
  }
  const lock = await takeOver(home, signal);
  try {
    writeFileSync(file, `${self}\n`);
    return lock;
  } catch (error) {
    lock.release();
    throw error;
  }
}
