import { z } from "zod";

/** A backup carries this in its `meta`, so a server knows one however it was put in place. */
export const BACKUP_MARK = "backup";

/** What a database that a backup replaces knew, and the backup may not. */
export const lastKnown = z.object({
  token: z.number(),
  seq: z.number(),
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
