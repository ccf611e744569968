import { once } from "node:events";
import { describe, expect, test } from "vitest";
import { WebSocket } from "ws";
import { TOOLS } from "../../packages/interfaces/tools/tools.ts";
import { expectRefusal } from "../contract/support.ts";
import { startDashboard } from "../dashboard/support.ts";
import { worldForFile } from "../support/lifetime.ts";
import { freePort } from "../support/ports.ts";
import { succeed } from "../support/world.ts";
import { BbMachine } from "./bb-machine.ts";
import { bbThread, claim, report } from "./support.ts";

const world = worldForFile();
const machine = new BbMachine(world);
const { bb } = machine;

describe("agent tools", () => {
  const use = async (thread: string, name: string, args: unknown) => {
    const { content, isError } = await bb.tool(name, args, thread);
    return { isError, ...JSON.parse(content[0].text) };
  };

  test("are those of bus mcp, and act as the calling thread, with no shell between", async () => {
    const [a, b] = await Promise.all([bbThread(machine), bbThread(machine)]);
    const body = "run `make` in $HOME";
    expect(await use(a.id, "bus_send", { kind: "note", to: [b.id], body })).toMatchObject({
      isError: false,
      result: [{ to: b.id }],
    });
    await expect
      .poll(b.wakes)
      .toMatchObject([{ sender: a.id, text: expect.stringContaining(body) }]);

    world.file("tool.txt");
    const wanted = { op: "claim", resource: `path:${world.dir}/tool.txt`, reason: "edit" };
    expect(await use(a.id, "bus_claim", wanted)).toMatchObject({ result: { result: "held" } });
    expect(await use(b.id, "bus_claim", wanted)).toMatchObject({ result: { result: "busy" } });
  });

  test("are small, and those of the board come only with a board", async () => {
    const fresh = new BbMachine(world);
    await succeed(fresh.bus("status"));
    const offered = await fresh.bb.offeredTools();
    expect(offered.map(({ name }) => name).join()).toBe(
      "bus_send,bus_recv,bus_claim,bus_list,bus_call",
    );
    expect(JSON.stringify(offered).length).toBeLessThan(6_000);
    await succeed(fresh.bus("task", "project", "add", "AG"));
    expect(await fresh.bb.offeredTools()).toHaveLength(TOOLS.length);
  });

  test.each([[{ op: "claim" }], ["claim"], [null]])(
    "refuse %j as an error result",
    async (args) => {
      const a = await bbThread(machine);
      expect(await use(a.id, "bus_claim", args)).toMatchObject({
        isError: true,
        error: { code: "invalid" },
      });
    },
  );

  test("bus_recv takes what waits for the turn's end, which then wakes nobody", async () => {
    const [a, b] = await Promise.all([bbThread(machine), bbThread(machine)]);
    await bb.beginTurn(b.id);
    await succeed(a.run(...report(b.id)));
    expect((await use(b.id, "bus_recv", { wait: "20s" })).result).toHaveLength(1);
    await bb.endTurn(b.id);
    await succeed(a.run(...report(b.id)));
    await expect.poll(b.heard).toHaveLength(1);
    expect(await b.wakes()).toHaveLength(1);
  });
});

test("threads, peers and tasks can be mentioned, and no agent's words join the user's message", async () => {
  const [hub, relay] = [new BbMachine(world), await world.relay()];
  const [laptop] = await Promise.all([world.machine("laptop").connect(relay), hub.connect(relay)]);
  const [a, b] = [await bbThread(hub, { joined: true }), await bbThread(hub)];
  await succeed(laptop.as("thr_far")("join", "--description", "reviews the schema"));
  await succeed(a.run("task", "project", "add", "AG"));
  await succeed(a.run("task", "add", "AG", "--title", "Add the schema"));
  const titles = async (query: string) =>
    (await hub.bb.mentions(query, b.id)).map(({ provider, title }) => `${provider} ${title}`);

  await expect.poll(() => titles("THR_")).toEqual([`thread ${a.id}`, "peer thr_far@laptop"]);
  for (const query of ["ag", "AG-", "ag-1", 'the "sch']) {
    expect(await titles(query)).toEqual(["task AG-1"]);
  }
  for (const query of ["AG-9", "AG-1@laptop", "is:open"]) expect(await titles(query)).toEqual([]);
  const [peer, task] = await hub.bb.mentions("schema");
  expect(peer.context).toContain("bb bus question --to thr_far@laptop");
  expect(task.context).toContain("bb bus task show AG-1");
  expect(peer.title + peer.context + task.title + task.context).not.toContain("schema");
});

test("help and advice name only what works inside bb, and what threads wrote stays as it is", async () => {
  const a = await bbThread(machine);
  expectRefusal(await a.run("peers"), "with: bb bus connect INVITE");
  expect((await a.run("peers", "--json")).json.error.message).toContain(
    "with: bb bus connect INVITE",
  );
  const { content } = await bb.tool("bus_list", { op: "peers" }, a.id);
  expect(content[0].text).toContain("with: bb bus connect INVITE");
  expectRefusal(await machine.bus(...claim("lock:x")), "export BB_THREAD_ID=");
  expectRefusal(await a.run("events", "--follow"), "Run bus events --follow there");
  expect((await a.run("--help")).stdout).not.toMatch(/^ {2}(hold|relay start|install) /m);
  const reason = "run: bus status, as BUS_THREAD";
  await succeed(a.run("claim", "lock:worded", "--reason", reason));
  expect((await a.run("claims", "--mine")).stdout).toContain(reason);
});

test("the listen setting serves HTTP and /ws from bb, across a reload", async () => {
  const a = await bbThread(machine);
  const listen = `127.0.0.1:${await freePort()}`;
  await succeed(machine.bus("config", "set", "listen", listen));
  const { key } = (await machine.bus("key", "create", "--thread", "ci", "--json")).json;
  await machine.load();
  await succeed(machine.bus("status"));
  const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
  const ws = new WebSocket(`ws://${listen}/ws`, { headers });
  world.onClose(() => ws.terminate());
  expect(JSON.parse(String((await once(ws, "message"))[0]))).toHaveProperty("snapshot");
  const body = JSON.stringify({ op: "done", to: a.id, ref: "pr:1", evidence: "CI passed" });
  const response = await fetch(`http://${listen}/api/commands`, { method: "POST", headers, body });
  expect(await response.json()).toMatchObject({ ok: true });
  await expect
    .poll(a.wakes)
    .toMatchObject([{ initiator: "agent", text: expect.stringContaining("from ci]") }]);
});

test("the dashboard shows the home that bb serves", async () => {
  const a = await bbThread(machine);
  await succeed(a.run(...claim("lock:on-show")));
  const { url, key, stop } = await startDashboard(machine);
  const view = await fetch(`${url}/pulse`, { headers: { authorization: `Bearer ${key}` } });
  expect(await view.text()).toContain("lock:on-show");
  await stop();
  expectRefusal(await a.run("dashboard"), "In a terminal, run: bus dashboard");
});

test("an answer past bb's cap is cut to whole rows, says so, and marks only those as read", async () => {
  const [a, b] = await Promise.all([bbThread(machine), bbThread(machine)]);
  await bb.beginTurn(b.id);
  const long = report(b.id, "🙂".repeat(4000));
  await Promise.all(Array.from({ length: 100 }, () => succeed(a.run(...long))));
  const seqsOf = (rows: { seq: number }[]) => rows.map(({ seq }) => seq);
  const log = ["log", "--to", b.id, "-n", "100"];
  const all = seqsOf((await machine.terminal()(...log, "--json")).json);
  expect(all).toHaveLength(100);

  const newest = await succeed(a.run(...log, "--json"));
  expect(newest.stderr).toMatch(`cut to the last ${newest.json.length} of 100 rows`);
  expect(seqsOf(newest.json)).toEqual(all.slice(-newest.json.length));
  expect((await succeed(a.run(...log))).stderr).toMatch(/^bus: .*cut to the last/);

  const unread = async () => seqsOf((await succeed(b.run(...log, "--unread", "--json"))).json);
  const first = await unread();
  expect(first.length).toBeLessThan(100);
  expect([...first, ...(await unread())]).toEqual(all);
});
