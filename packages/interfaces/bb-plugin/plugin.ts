import "./require-sqlite.ts";
import { attempt } from "../../base/core/index.ts";
import { ignore } from "../../base/system/index.ts";
import { type BbApi, getThread, type ThreadEvent } from "./api.ts";
import { registerCommand } from "./command.ts";
import { registerMentions } from "./mentions.ts";
import type { PluginServer } from "./plugin-server.ts";
import { Service } from "./service.ts";
import { registerTools } from "./tools.ts";

// The entry that bb loads. bb bundles it from source, as ESM and as CommonJS, with no build of ours.

const THREAD_EVENTS: ThreadEvent[] = ["active", "idle", "failed", "archived", "deleted"];

async function lookIfKnown(server: PluginServer, thread: string): Promise<void> {
  if (server.services.threads.get(thread)) await server.lookAgain(thread);
}

async function joinAtStart(server: PluginServer, bb: BbApi, threadId: string): Promise<void> {
  const { autoJoin, hostWatch } = server.services;
  const thread = autoJoin.wants(threadId) && (await getThread(bb.sdk, threadId));
  // A hidden one is no agent of the user's, such as those that stand for other servers' senders.
  if (!thread || thread.visibility === "hidden") return;
  await hostWatch?.check(threadId);
  await autoJoin.join(threadId, thread.providerId, await server.filesOf({ threadId }));
}

export default function plugin(bb: BbApi): void {
  const service = new Service(bb);
  bb.background.service("bus", { start: (signal: AbortSignal) => service.run(signal) });
  registerCommand(bb, service);
  registerTools(bb, service);
  registerMentions(bb, service);
  const follow = (name: ThreadEvent): void =>
    bb.events.on(`thread.${name}`, ({ thread }) => {
      // An event that finds the service stopped is made up for when it starts.
      service.use((server) => lookIfKnown(server, thread.id)).catch(ignore);
      if (name === "active")
        service.use((server) => joinAtStart(server, bb, thread.id)).catch(ignore);
    });
  THREAD_EVENTS.forEach(follow);
  // An older bb has no such event. The thread is then looked up at its next turn.
  attempt(() => follow("unarchived"));
}
