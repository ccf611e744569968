import { execFileSync } from "node:child_process";
import type { Client } from "../../../packages/interfaces/client/client.ts";
import { BUS } from "../../support/world.ts";
import type { Bench } from "../frame/bench.ts";
import { suite } from "../frame/suite.ts";
import { bareNode, wholeProcess } from "../measure/process.ts";
import { startHome, startRelay } from "../ours/servers.ts";

interface Verb {
  args(bench: Bench): string[];
  /** Readies the server for the next run. It is not timed. */
  prepare?(client: Client): Promise<unknown>;
  /** Through `BUS_URL`. */
  remote?: true;
}

const question = (to: string) => (bench: Bench) => [
  "question",
  "--to",
  to,
  "--ref",
  bench.inputs.key(),
  "--ask",
  bench.inputs.text(),
];

/** Any other verb of a local server costs what `claim` does: Node's start, and one call. */
const VERBS: Record<string, Verb> = {
  claim: { args: ({ inputs }) => ["claim", inputs.key(), "--reason", "merge"] },
  "claim --shared": {
    args: ({ inputs }) => ["claim", inputs.key(), "--reason", "merge", "--shared"],
  },
  "claim path:": {
    args: ({ inputs }) => ["claim", `path:src/${inputs.word(8)}/*.ts`, "--reason", "edit"],
  },
  "question, crossed": { args: question("bench@there") },
  recv: {
    args: () => ["recv"],
    prepare: (client) => client.call("note", { to: "bench", body: "hello" }),
  },
  "task next": {
    args: () => ["task", "next", "AG"],
    prepare: (client) => client.call("task.add", { project: "AG", title: "job" }),
  },
  "hold -- true": {
    args: ({ inputs }) => ["hold", inputs.key(), "--reason", "merge", "--", "true"],
  },
  "claim, through BUS_URL": {
    args: ({ inputs }) => ["claim", inputs.key(), "--reason", "merge"],
    remote: true,
  },
};

export default suite({
  async start(bench) {
    const relay = await startRelay(bench);
    const [here, there] = await Promise.all(
      ["here", "there"].map((name) => startHome(bench, { relay, name })),
    );
    for (const { client } of [here, there]) await client.call("join", { description: "bench" });
    await here.client.call("task.project.add", { project: "AG" });
    const { listen } = await here.client.call("config.set", { key: "listen", value: "0" });
    const { key } = await here.client.call("key.create", { thread: "bench" });
    const cwd = bench.directory();
    execFileSync("git", ["init", "--quiet"], { cwd });
    return { ...here, cwd, api: { BUS_URL: `http://${listen}`, BUS_API_KEY: key } };
  },
  rows: Object.entries(VERBS).map(([name, { args, prepare, remote }]) => ({
    name: `bus ${name}, as a whole process`,
    unit: "ms",
    atMost: 1.5,
    brief: true,
    async sides({ env, cwd, client, api }, bench) {
      const after = () => prepare?.(client);
      await after();
      const options = {
        env: { ...env, ...(remote && api), BUS_THREAD: "bench", HOME: cwd },
        cwd,
        after,
      };
      return {
        ours: wholeProcess("bus", () => [process.execPath, BUS, ...args(bench)], options),
        baselines: [bareNode()],
      };
    },
  })),
});
