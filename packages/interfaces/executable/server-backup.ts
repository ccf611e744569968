import { resolve } from "node:path";
import { backUpHome, readBackupMark, restoreHome } from "../../../local-server/index.ts";
import { timestamp } from "../../base/core/index.ts";
import { busHome } from "../../base/system/index.ts";
import { takeOver } from "../home/index.ts";
import { backupTarget, type Invocation } from "./command.ts";

export async function backup({ input, print }: Invocation<"server.backup">): Promise<void> {
  const home = busHome();
  const file = backupTarget(input.file, readBackupMark);
  const made = timestamp(backUpHome(home, file));
  await print({ file, made }, [
    `backed up ${home} to ${file}`,
    "  Keep it private: it holds every message, and this server's token for the relay.",
  ]);
}

export async function restore({ input, print }: Invocation<"server.restore">): Promise<void> {
  const home = busHome();
  const file = resolve(input.file);
  const made = timestamp(readBackupMark(file).madeAt);
  const lock = await takeOver(home);
  let kept: string | null;
  try {
    kept = restoreHome(home, file);
  } finally {
    lock.release();
  }
  await print({ home, made, kept }, [
    `restored ${home} from the backup of ${made}`,
    "  Every claim and API key has ended, and each thread is told.",
    ...(kept === null ? [] : [`  The database that it replaced is ${kept}`]),
  ]);
}
