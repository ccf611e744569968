import { type Backup, DataDir, decodeBackup, encodeBackup } from "../../../../relay/index.ts";
import { timestamp } from "../../../base/core/index.ts";
import { readBytes, writeDurably } from "../../../base/system/index.ts";
import type { CommandInput } from "../../cli/index.ts";
import type { CommandContext } from "../command.ts";
import { backupTarget } from "../command.ts";
import { dataPath, existingDataDir } from "./input.ts";

function readBackup(file: string): Backup {
  return decodeBackup(readBytes("the backup", file), file);
}

export async function backup(
  input: CommandInput<"relay.backup">,
  { print }: CommandContext,
): Promise<void> {
  const directory = existingDataDir(input.data);
  const file = backupTarget(input.file, readBackup);
  const [{ takeBackup }, { jsonLog }] = await Promise.all([
    import("../../../../relay/backup/take.ts"),
    import("../json-log.ts"),
  ]);
  const taken = await takeBackup(directory, jsonLog("backup"));
  writeDurably(file, encodeBackup(taken));
  const undelivered = taken.state.undeliveredInAll();
  await print({ file, made: timestamp(taken.madeAt), undelivered }, [
    `backed up the relay to ${file}, with ${undelivered} undelivered message(s)`,
    "  Keep it private: it holds the signing key, with which anyone can make a token.",
  ]);
}

export async function restore(
  { file, data }: CommandInput<"relay.restore">,
  { print }: CommandContext,
): Promise<void> {
  const saved = file === undefined ? undefined : readBackup(file);
  const directory = saved ? new DataDir(dataPath(data)) : existingDataDir(data);
  const { prepareRestore } = await import("../../../../relay/backup/restore.ts");
  const store = prepareRestore(directory, saved);
  const made = saved ? timestamp(saved.madeAt) : null;
  await print({ store, made, undelivered: saved?.state.undeliveredInAll() ?? 0 }, [
    `restored ${directory.path} ${saved ? `from the backup of ${made}` : "without a backup"}`,
    `  The next \`bus relay start\` begins store ${store}, without claims.`,
    "  It grants none until every server has reconnected. See who is awaited: bus relay servers",
  ]);
}
