import * as z from "zod";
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

/** Something that can be mentioned, and what an agent wrote of it. */
type Found = [name: string, subtitle: string];

function matching(all: Found[], query: string): Found[] {
  return all.filter((one) => one.join(" ").toLowerCase().includes(query.trim().toLowerCase()));
}

function findThreads({ services }: PluginServer, query: string): Found[] {
  const active = services.threads.list().filter(({ state }) => state === "active");
  const all = active.map((one): Found => [one.name, one.description ?? one.activity ?? ""]);
  return matching(all, query);
}

function findPeers({ services }: PluginServer, query: string): Found[] {
  const others = services.peers.rows(null).filter(({ server }) => server !== services.link.server);
  const all = others.map((one): Found => [formatAddress(one.thread, one.server), one.description]);
  return matching(all, query);
}

/** By a task's key, by a project's, or by the start of a phrase. */
async function findTasks(server: PluginServer, query: string): Promise<Found[]> {
  const perform = await server.performerFor({});
  const project = query.trim().replace(/-$/, "").toUpperCase();
  const { board, copies } = server.services;
  const phrase = `"${query.replace(/["“”]/g, " ")}"*`;
  const { answer } =
    readTaskName(query) !== undefined
      ? await perform("task.show", { key: query })
      : board.projects.get(project) || copies.sharedAs(project).length > 0
        ? await perform("task.list", { project, newest: true, n: MOST_ITEMS })
        : await perform("task.search", { query: `${phrase} is:open`, n: MOST_ITEMS });
  const tasks = answer.ok ? foundTasks.parse(answer.result) : [];
  return tasks.map(({ key, title, state }) => [key, `${title} (${state})`]);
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
        const found = await service.use((server) => find(server, query));
        const shown = found.filter(([name]) => name !== threadId).slice(0, MOST_ITEMS);
        // bb adds the title and the context to the user's own message, with the user's authority. So
        // what an agent wrote goes in the subtitle, which only the menu shows.
        return shown.map(([name, subtitle]) => ({ id: name, title: name, subtitle }));
      },
      resolve: (name: string): { context: string } => ({ context: about(name) }),
    });
  }
}
