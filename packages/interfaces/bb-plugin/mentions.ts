import { z } from "zod";
import { readTaskName } from "../../base/core/board/index.ts";
import { formatAddress, shellWord } from "../../base/core/index.ts";
import type { BbApi, MentionItem } from "./api.ts";
import { PROGRAM } from "./host.ts";
import type { PluginServer } from "./plugin-server.ts";
import type { Service } from "./service.ts";

const MOST_ITEMS = 10;

const task = z.object({ key: z.string(), title: z.string(), state: z.string() });
const foundTasks = z.union([
  z.object({ tasks: z.array(task) }).transform(({ tasks }) => tasks),
  task.transform((one) => [one]),
]);

/**
 * bb adds a mention's title and context to the user's own message, with the user's authority. So
 * they hold only a name, and what an agent wrote is in the subtitle, which only the menu shows.
 */
function item(name: string, subtitle: string): MentionItem {
  return { id: name, title: name, subtitle };
}

function matching(items: MentionItem[], query: string): MentionItem[] {
  const sought = query.trim().toLowerCase();
  return items.filter((one) => `${one.title} ${one.subtitle}`.toLowerCase().includes(sought));
}

function findThreads({ services }: PluginServer, query: string): MentionItem[] {
  const active = services.threads.list().filter(({ state }) => state === "active");
  const items = active.map(({ name, description, activity }) =>
    item(name, description ?? activity ?? ""),
  );
  return matching(items, query);
}

function findPeers({ services }: PluginServer, query: string): MentionItem[] {
  const others = services.peers.rows(null).filter(({ server }) => server !== services.link.server);
  const items = others.map(({ thread, server, description }) =>
    item(formatAddress(thread, server), description),
  );
  return matching(items, query);
}

/** By a task's key, by a project's, or by the start of a phrase. */
async function findTasks(server: PluginServer, query: string): Promise<MentionItem[]> {
  const perform = await server.performerFor({});
  const project = query.trim().replace(/-$/, "").toUpperCase();
  const phrase = `"${query.replace(/["“”]/g, " ")}"*`;
  const { answer } =
    readTaskName(query)?.server === null
      ? await perform("task.show", { key: query })
      : server.services.board.projects.get(project)
        ? await perform("task.list", { project, newest: true, n: MOST_ITEMS })
        : await perform("task.search", { query: `${phrase} is:open`, n: MOST_ITEMS });
  const tasks = answer.ok ? foundTasks.parse(answer.result) : [];
  return tasks.map(({ key, title, state }) => item(key, `${title} (${state})`));
}

function aboutThread(address: string): string {
  const command = `${PROGRAM} question --to ${shellWord(address)} --ref REF --ask '…'`;
  return `${address} is an agent on the bus. Send it any kind of message, such as: ${command}`;
}

function aboutPeer(address: string): string {
  return `${aboutThread(address)}\nIt is on another server, so first: ${PROGRAM} join --description '…'`;
}

function aboutTask(key: string): string {
  return `${key} is a task on the bus's board. Read it with: ${PROGRAM} task show ${shellWord(key)}`;
}

const PROVIDERS = [
  { id: "thread", label: "Bus threads", find: findThreads, about: aboutThread },
  { id: "peer", label: "Bus peers", find: findPeers, about: aboutPeer },
  { id: "task", label: "Bus tasks", find: findTasks, about: aboutTask },
];

/** Resolving a mention asks the server nothing, since a failure there would block the user's message. */
export function registerMentions(bb: BbApi, service: Service): void {
  for (const { id, label, find, about } of PROVIDERS) {
    bb.ui.registerMentionProvider({
      id,
      label,
      async search({ query, threadId }): Promise<MentionItem[]> {
        const items = await service.use((server) => find(server, query));
        return items.filter((found) => found.id !== threadId).slice(0, MOST_ITEMS);
      },
      resolve: (name: string): { context: string } => ({ context: about(name) }),
    });
  }
}
