import { z } from "zod";
import { THREAD_PATTERN } from "../../base/core/index.ts";
import { type Cancel, ignore } from "../../base/system/index.ts";
import type { BbApi } from "./api.ts";
import type { PluginServer } from "./plugin-server.ts";

const threadChange = z.object({
  id: z.string().regex(THREAD_PATTERN),
  changes: z.array(z.string()),
});

/**
 * Looks a thread up when it begins or ceases to wait on its user, even if it has never used the bus.
 * bb's events for plugins do not tell of the end, nor before 0.42 of the beginning.
 */
export function followPrompts({ sdk }: BbApi, server: PluginServer): Cancel {
  return sdk.subscribe({
    event: "thread:changed",
    callback(change: unknown): void {
      const { data } = threadChange.safeParse(change);
      if (!data?.changes.includes("interactions-changed")) return;
      server.run(async () => server.services.hostWatch?.check(data.id)).catch(ignore);
    },
  });
}
