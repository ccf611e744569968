import { z } from "zod";
import { STREAMS, secret } from "../../packages/base/protocol/index.ts";
import { lastNumbers } from "../board/index.ts";

/** A backup carries this in its `meta`, so a server knows one however it was put in place. */
export const BACKUP_MARK = "backup";

/** What a database that a backup replaces knew, and the backup may not. */
export const lastKnown = z.object({
  token: z.number(),
  seq: z.number(),
  heads: z.record(z.enum(STREAMS), z.number()),
  tasks: lastNumbers,
  deadLetter: z.number().optional(),
  secrets: z.array(secret).optional(),
  threads: z.array(
    z.object({
      name: z.string(),
      state: z.enum(["active", "archived", "deleted"]),
      hosted: z.literal([0, 1]),
    }),
  ),
});
export type LastKnown = z.infer<typeof lastKnown>;

export const backupMark = z.object({ madeAt: z.number(), replaced: lastKnown.optional() });
export type BackupMark = z.infer<typeof backupMark>;
