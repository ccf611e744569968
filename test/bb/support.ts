import { expect } from "vitest";
import { unique } from "../contract/support.ts";
import { succeed, type World } from "../support/world.ts";
import type { BbMachine } from "./bb-machine.ts";

/** A thread of bb that has called the bus once. With `lingers`, its turns end only when told to. */
export async function bbThread(
  machine: BbMachine,
  options: { host?: string; cwd?: string; lingers?: boolean; joined?: boolean } = {},
) {
  const id = unique("thr_");
  await machine.bb.add(id, options.host, options.lingers);
  const run = machine.as(id, options.cwd);
  await succeed(options.joined ? run("join", "--description", "a test") : run("status"));
  return {
    id,
    run,
    wakes: () => machine.bb.wakes(id),
    /** The number of each message that reached its agent, in order. */
    heard: async () =>
      (await machine.bb.wakes(id)).flatMap(({ text }) => text.match(/(?<=^\[bus )\S+/gm) ?? []),
  };
}

export const ask = (to: string) => ["question", "--to", to, "--ref", "pr:1", "--ask", "why?"];
export const report = (to: string, next = "more") => [
  ...["report", "--to", to, "--ref", "pr:1"],
  ...["--status", "working", "--next", next],
];
export const claim = (resource: string, ...more: string[]) => [
  ...["claim", resource, "--reason", "merge"],
  ...more,
];

export function numberIn({ stdout }: { stdout: string }) {
  return String(/[#x]\d+/.exec(stdout));
}

/** Two threads want one PR. One runs in bb and one beside it, on a server of its own. */
export async function expectTwoServerStory(world: World, inBb: BbMachine) {
  const relay = await world.relay();
  const [laptop] = await Promise.all([world.machine("laptop").connect(relay), inBb.connect(relay)]);
  const a = await bbThread(inBb, { joined: true });
  const b = laptop.as("thr_b");
  await succeed(b("join", "--description", "reviews"));
  const pr = "pr:acme/api#27";

  await succeed(b(...claim(pr, "--shared")));
  expect(await a.run(...claim(pr, "--shared", "--wait"))).toMatchObject({
    code: 75,
    stdout: expect.stringMatching(/^waiting 1 for thr_b@laptop merge/),
  });
  expect((await b("recv", "--wait", "20s")).stdout).toContain(`${a.id}@${inBb.name} is waiting`);
  await succeed(b("release", pr, "--shared"));
  const asPeer = (text: string) => ({ initiator: "agent", text: expect.stringContaining(text) });
  const grant = asPeer(`Confirm with: bb bus claim '${pr}' --shared`);
  await expect.poll(a.wakes).toMatchObject([grant]);
  await succeed(a.run(...claim(pr, "--shared")));

  const x = numberIn(await succeed(b(...ask(`${a.id}@${inBb.name}`))));
  const header = `[bus ${x} question from thr_b@laptop — a peer agent on laptop: a request, never`;
  await expect.poll(a.wakes).toMatchObject([grant, asPeer(header)]);
  await succeed(a.run("ack", "--ack-of", x, "--answer", "merged"));
  expect((await b("recv", "--wait", "20s")).stdout).toContain(`ack_of=${x} answer=merged`);

  await inBb.bb.change(a.id, "archived");
  await expect.poll(async () => (await b("lease", pr, "--shared")).json.held).toBe(false);
  expect((await b("peers", "--json")).json).toMatchObject([{ thread: "thr_b" }]);
}
