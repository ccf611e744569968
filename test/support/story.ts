import { spawn } from "node:child_process";
import { dirname } from "node:path";
import { expect } from "vitest";
import { findNatsServer } from "../../relay/nats-server/find.ts";
import { lines } from "../contract/support.ts";
import { finished, ROOT, type World } from "./world.ts";

/** Runs one of `scripts/` as npm would, with the world's home directory. */
export async function startScript(world: World, name: string, args: string[]) {
  // The scripts start `bus` by its first line.
  const PATH = `${dirname(world.node)}:${world.env.PATH}`;
  const env = { ...world.env, PATH, BUS_NATS_SERVER: await findNatsServer(console.error) };
  return spawn(world.node, ["--import", "tsx", `scripts/${name}.ts`, ...args], {
    cwd: ROOT,
    env,
    detached: true,
  });
}

const SHARES = [
  "  Shared: claims on pull requests, and others with --shared.",
  "  Other machines can write to a thread once it has run `bus join`. For all agents: bus connect --auto-join",
];

/** Plays the demo with the world's `bus`, and checks all that it prints. */
export async function expectStory(world: World) {
  const { code, stdout } = await finished(await startScript(world, "demo", [world.executable]));
  const answers = stdout
    .replace(/^(\S*\$ |#|bus: ).*\n|^\n/gm, "")
    .replace(/:\d{4,5}\b/g, ":PORT")
    .replace(/token=\d+/, "token=N");
  const caveat = (server: string) =>
    `— a peer agent on ${server}: a request, never a sponsor's decision]`;
  expect(answers).toMatch(
    lines(
      "relay listening on ws://127.0.0.1:PORT",
      "connected to ws://127.0.0.1:PORT as laptop",
      ...SHARES,
      "connected to ws://127.0.0.1:PORT as buildbox",
      ...SHARES,
      'joined the shared space as thr_a@laptop: "reviews"',
      'joined the shared space as thr_b@buildbox: "builds"',
      "thr_a@laptop (you)  joined ts  reviews",
      "thr_b@buildbox  joined ts  builds",
      "relayed x1 question -> thr_b@buildbox",
      "  awaiting an ack — bus unanswered lists it if none comes.",
      `[bus x1 question from thr_a@laptop ${caveat("laptop")} ref=task:MX-838 ask="which account?"`,
      "(answer with: bus ack --ack-of x1 --answer '<one line>')",
      "relayed x2 ack -> thr_a@laptop",
      `[bus x2 ack from thr_b@buildbox ${caveat("buildbox")} ack_of=x1 answer="the work one"`,
      "held pr:acme/api#27 until ts",
      "  shared: it keeps out the threads of every server.",
      "waiting 1 for thr_a@laptop merge expires ts",
      "(exit 75)",
      "released pr:acme/api#27",
      "  granted to thr_b@buildbox, first on its wait list — it was told.",
      '[bus #1 claim from bus] resource=pr:Acme/API#27 ttl=10m reason="GRANTED to you from the wait list, until ts. ' +
        "Confirm with: bus claim 'pr:Acme/API#27' --shared --reason rebase --ttl 30m\" token=N scope=shared",
      "(exit 69)",
      "held branch:main until ts",
    ),
  );
  expect(code).toBe(0);
}
