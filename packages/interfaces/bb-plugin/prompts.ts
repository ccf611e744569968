import * as z from "zod";
import { THREAD_PATTERN } from "../../base/core/index.ts";
import { Alarm, type Cancel, ignore } from "../../base/system/index.ts";
import { answerOf, type BbApi, type Sdk } from "./api.ts";
import type { PluginServer } from "./plugin-server.ts";

const RETRY_MS = 2_000;

const threadId = z.string().regex(THREAD_PATTERN);
const threadChange = z.object({ id: threadId, changes: z.array(z.string()) });
const connected = z.object({ state: z.literal("connected") });
const listedThreads = z.array(z.object({ id: threadId, hasPendingInteraction: z.boolean() }));

/**
 * Looks a thread up when it begins or ceases to wait on its user, even if it has never used the bus.
 * bb's events for plugins do not tell of the end, nor before 0.42 of the beginning. Its socket
 * does, but only while it is connected.
 */
export function followPrompts({ sdk }: BbApi, server: PluginServer): Cancel {
  const catchingUp = new Alarm(server.services.clock, () => {
    server.run(() => catchUp(sdk, server)).catch(() => catchingUp.within(RETRY_MS));
  });
  const stopChanges = sdk.subscribe({
    event: "thread:changed",
    callback(change: unknown): void {
      const { data } = threadChange.safeParse(change);
      if (!data?.changes.includes("interactions-changed")) return;
      server.run(() => server.lookAgain(data.id)).catch(ignore);
    },
  });
  const stopConnections = sdk.subscribe({
    event: "realtime:connection",
    callback(connection: unknown): void {
      if (connected.safeParse(connection).success) catchingUp.within(0);
    },
  });
  return () => {
    catchingUp.stop();
    stopConnections();
    stopChanges();
  };
}

/** Finds the prompts that opened or closed unseen. */
async function catchUp(sdk: Sdk, server: PluginServer): Promise<void> {
  const request = sdk.threads.list({ includeHidden: true, archived: false });
  for (const { id, hasPendingInteraction } of await answerOf(listedThreads, request)) {
    const wasWaiting = server.services.threads.get(id)?.activity === "waiting";
    if (hasPendingInteraction || wasWaiting) await server.lookAgain(id);
  }
}
