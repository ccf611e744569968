import {
  type Backup,
  DataDir,
  decodeBackup,
  encodeBackup,
  prepareRestore,
  takeBackup,
} from "../../../../relay/index.ts";
import { timestamp } from "../../../base/core/index.ts";
import { readBytes, writeDurably } from "../../../base/system/index.ts";
import { backupTarget, type Invocation } from "../command.ts";
import { jsonLog } from "../json-log.ts";
import { dataPath, existingDataDir } from "./input.ts";

function readBackup(file: string): Backup {
  return decodeBackup(readBytes("the backup", file), file);
}

export async function backup({ input, print }: Invocation<"relay.backup">): Promise<void> {
  const directory = existingDataDir(input.data);
  const file = backupTarget(input.file, readBackup);
  const taken = await takeBackup(directory, jsonLog("backup"));
  writeDurably(file, encodeBackup(taken));
  const undelivered = taken.state.undeliveredInAll();
  const projects = taken.state.projects.size;
  await print({ file, made: timestamp(taken.madeAt), undelivered, projects }, [
    `backed up the relay to ${file}, with ${undelivered} undelivered message(s) and ${projects} shared project(s)`,
    "  Keep it private: it holds the signing key, with which anyone can make a token.",
  ]);
}

export async function restore({ input, print }: Invocation<"relay.restore">): Promise<void> {
  const { file, data } = input;
  const saved = file === undefined ? undefined : readBackup(file);
  const directory = saved ? new DataDir(dataPath(data)) : existingDataDir(data);
  const store = prepareRestore(directory, saved);
  const made = saved ? timestamp(saved.madeAt) : null;
  await print({ store, made, undelivered: saved?.state.undeliveredInAll() ?? 0 }, [
    `restored ${directory.path} ${saved ? `from the backup of ${made}` : "without a backup"}`,
    `  The next \`bus relay start\` begins store ${store}, without claims.`,
    "  It grants none until every server has reconnected. See who is awaited: bus relay servers",
  ]);
}
