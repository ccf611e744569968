import { describe, expect, test } from "vitest";
import { expectRefusal, unique } from "../contract/support.ts";
import { worldForFile } from "../support/lifetime.ts";
import { succeed } from "../support/world.ts";
import { BbMachine, install, installInOldBb } from "./bb-machine.ts";
import { ask, bbThread, claim, numberIn, report } from "./support.ts";

const world = worldForFile();

describe.each([
  ["0.39", installInOldBb(world, "git")],
  ["0.46", install(world, "esm")],
])("bb %s", (_version, installed) => {
  const machine = new BbMachine(world, undefined, installed);
  const { bb } = machine;
  const pair = () => Promise.all([bbThread(machine), bbThread(machine, { lingers: true })]);
  const states = async (to: string) =>
    (await machine.bus("log", "--to", to, "--json")).json.map(
      (row: { state: string }) => row.state,
    );
  const UNAVAILABLE = { status: 502, code: "host_unavailable" };

  describe("turns", () => {
    test.each([ask, report])(
      "both classes wake an idle thread, or one that failed",
      async (send) => {
        const [a, b] = await pair();
        await succeed(a.run(...send(b.id)));
        await expect
          .poll(b.wakes)
          .toMatchObject([{ how: "started", initiator: "agent", sender: a.id }]);
        await bb.endTurn(b.id, "error");
        await succeed(a.run(...send(b.id)));
        await expect.poll(b.wakes).toMatchObject([{}, { how: "started" }]);
        await expect.poll(() => states(b.id)).toEqual(["delivered", "delivered"]);
      },
    );

    test("an ask steers a running turn, and 20 reports arrive after it as one wake", async () => {
      const [a, b] = await pair();
      await bb.beginTurn(b.id);
      const reports = [];
      for (let i = 0; i < 20; i++) reports.push(await a.run(...report(b.id)));
      for (const { stdout } of reports) expect(stdout).toMatch(/^queued #/);
      const n = numberIn(await a.run(...ask(b.id)));
      const text =
        `[bus ${n} question from ${a.id}] ref=pr:1 ask=why?\n` +
        `(answer with: bb bus ack --ack-of ${n.slice(1)} --answer '<one line>')`;
      await expect.poll(b.wakes).toMatchObject([{ how: "steered", text }]);

      await bb.endTurn(b.id);
      await expect.poll(b.heard).toEqual([n, ...reports.map(numberIn)]);
      await bb.endTurn(b.id);
      expect(await b.wakes()).toMatchObject([{}, { how: "started", sender: a.id }]);
    });

    test("a thread that awaits a human gets it afterwards, at rc 0", async () => {
      const [a, b] = await pair();
      await bb.beginTurn(b.id, true);
      const sent = await a.run(...ask(b.id));
      expect(sent).toMatchObject({ code: 0, stdout: expect.stringMatching(/^queued #/) });
      expect(await b.heard()).toEqual([]);
      await bb.endTurn(b.id);
      await expect.poll(b.heard).toEqual([numberIn(sent)]);
    });

    test("a Stop is not undone by mail that waited, even after a reload. The next turn's end brings it", async () => {
      const [a, b] = await pair();
      await bb.beginTurn(b.id);
      const waited = await succeed(a.run(...report(b.id)));
      await bb.stop(b.id);
      await machine.load();
      await succeed(b.run(...ask(a.id)));
      await expect.poll(a.heard).toHaveLength(1);
      expect(await b.heard()).toEqual([]);
      await bb.beginTurn(b.id);
      await bb.endTurn(b.id);
      await expect.poll(b.heard).toEqual([numberIn(waited)]);
    });

    test("mail that waited is not handed to a thread that is still stopping", async () => {
      const [a, b] = await pair();
      await bb.beginTurn(b.id);
      await bb.fail("threads.send", UNAVAILABLE);
      await succeed(a.run(...ask(b.id)));
      await bb.beginStop(b.id);
      await bb.fail("threads.send");
      await machine.load();
      await succeed(b.run(...ask(a.id)));
      await expect.poll(a.heard).toHaveLength(1);
      expect(await states(b.id)).toEqual(["stored"]);
    });

    test("a grant does not start a thread that was stopped while it waited for the claim", async () => {
      const [a, b] = await pair();
      const resource = `lock:${unique("stopped")}`;
      await succeed(a.run(...claim(resource)));
      await bb.beginTurn(b.id);
      await b.run(...claim(resource, "--wait"));
      await expect.poll(a.heard).toHaveLength(1);
      await bb.stop(b.id);
      await succeed(a.run("release", resource));
      await succeed(b.run(...ask(a.id)));
      await expect.poll(a.heard).toHaveLength(2);
      expect(await b.wakes()).toEqual([]);
      await bb.beginTurn(b.id);
      await bb.endTurn(b.id);
      await expect.poll(b.wakes).toMatchObject([{ text: expect.stringContaining("GRANTED") }]);
    });

    test("new mail wakes a stopped thread, and what waited comes with it", async () => {
      const [a, b] = await pair();
      await bb.beginTurn(b.id);
      const waited = await succeed(a.run(...report(b.id)));
      await bb.stop(b.id);
      const fresh = await succeed(a.run(...report(b.id)));
      await expect.poll(b.heard).toEqual([waited, fresh].map(numberIn));
      expect(await b.wakes()).toHaveLength(1);
    });

    test("a turn that bb itself cut short is no Stop", async () => {
      const [a, b] = await pair();
      await bb.beginTurn(b.id);
      const waited = await succeed(a.run(...report(b.id)));
      await bb.stop(b.id, "host-daemon-restarted");
      await expect.poll(b.heard).toEqual([numberIn(waited)]);
    });

    test("thread list shows who is working", async () => {
      const b = await bbThread(machine);
      const activity = async () =>
        (await machine.bus("thread", "list", "--json")).json.find(
          (row: { thread: string }) => row.thread === b.id,
        ).activity;
      await bb.beginTurn(b.id);
      await expect.poll(activity).toBe("working");
      await bb.endTurn(b.id);
      await expect.poll(activity).toBe("idle");
    });
  });

  describe("a passing fault of bb", () => {
    test("delays a message, which stays unread, and then arrives once", async () => {
      const [a, b] = await pair();
      await bb.fail("threads.send", UNAVAILABLE);
      const sent = await succeed(a.run(...ask(b.id)));
      await succeed(b.run("claims"));
      expect(await states(b.id)).toEqual(["stored"]);
      await bb.fail("threads.send");
      await expect.poll(b.heard).toEqual([numberIn(sent)]);
    });

    test.each([UNAVAILABLE, { status: 404, code: null }])(
      "is never read as an unknown thread: %j",
      async (fault) => {
        const [a, b] = await pair();
        const [stranger, r] = [unique("thr_"), unique("lock:r")];
        await bb.add(stranger);
        await succeed(b.run(...claim(r)));
        await bb.fail("threads.get", fault);
        expectRefusal(await a.run(...ask(stranger)), /could not find out whether .* Try again/);
        await bb.announce(b.id, "thread.deleted");
        const sent = await succeed(a.run(...ask(b.id)));
        await succeed(b.run("heartbeat", r));
        await bb.fail("threads.get");
        await expect.poll(b.heard).toEqual([numberIn(sent)]);
        await succeed(b.run("heartbeat", r));
        await succeed(a.run(...ask(stranger)));
        expectRefusal(await a.run(...ask("thr_mistyped")), "not a thread bb knows");
      },
    );
  });

  describe("a peer never passes for the human", () => {
    const carriers = async () =>
      (await bb.threads()).filter(
        ({ visibility, deletedAt }) => visibility === "hidden" && !deletedAt,
      );

    test("a notice, a terminal, oneself, a deleted sender and a mixed wake come from the carrier", async () => {
      const [[a, b], gone] = await Promise.all([pair(), bbThread(machine)]);
      const r = unique("lock:r");
      await succeed(b.run(...claim(r)));
      await a.run(...claim(r));
      await expect.poll(b.wakes).toHaveLength(1);
      await succeed(machine.terminal("in-a-shell")(...ask(b.id)));
      await expect.poll(b.wakes).toHaveLength(2);
      await succeed(b.run(...ask(b.id)));
      await expect.poll(b.wakes).toHaveLength(3);
      await succeed(gone.run(...report(b.id)));
      await machine.endThread(gone.id, "delete");
      await bb.endTurn(b.id);
      await expect.poll(b.wakes).toHaveLength(4);
      for (const from of [a, b]) await succeed(from.run(...report(b.id)));
      await bb.endTurn(b.id);
      await expect.poll(b.wakes).toHaveLength(5);

      const [carrier, ...others] = await carriers();
      expect(others).toEqual([]);
      expect(await b.wakes()).toMatchObject(
        Array(5).fill({ initiator: "agent", sender: carrier.id }),
      );
      expect(await bb.wakes(carrier.id)).toEqual([]);
      expect((await bb.state()).worktrees).toEqual([]);
      expectRefusal(await a.run(...ask(carrier.id)), "is archived");
    });

    test("a deleted carrier is replaced, and while bb makes none another thread stands in", async () => {
      const b = await bbThread(machine);
      for (const { id } of await carriers()) await bb.change(id, "deleted");
      await bb.fail("threads.spawn", { status: 409, code: "dispatch_rejected" });
      await succeed(b.run(...ask(b.id)));
      await expect.poll(b.wakes).toMatchObject([{ initiator: "agent" }]);
      await bb.fail("threads.spawn");
      await succeed(b.run(...ask(b.id)));
      await expect.poll(b.wakes).toHaveLength(2);
      expect(await carriers()).toMatchObject([{ id: (await b.wakes())[1].sender }]);
    });
  });

  test("a thread of bb and a terminal share one set of claims, and message each other", async () => {
    const a = await bbThread(machine);
    const shell = machine.terminal("shell");
    const r = unique("lock:r");
    await succeed(a.run(...claim(r)));
    expect((await shell(...claim(r, "--wait"))).code).toBe(75);
    await succeed(a.run("release", r));
    await succeed(a.run(...ask("shell")));
    expect((await shell("recv")).stdout).toMatch(/Confirm with: bus claim.*answer with: bus ack/s);
    expect((await a.run(...claim(r))).code).toBe(75);
  });

  test("a thread of bb that first calls through the executable still gets its messages as turns", async () => {
    const id = unique("thr_");
    await bb.add(id);
    await succeed(machine.terminal(id)(...ask(id)));
    await expect.poll(() => bb.wakes(id)).toHaveLength(1);
  });
});

test("a crossed message's row says how often bb failed to take it, and why", async () => {
  const [hub, far, relay] = [
    new BbMachine(world, "hub"),
    world.machine("far"),
    await world.relay(),
  ];
  await Promise.all([hub.connect(relay), far.connect(relay)]);
  const [a, b] = [far.as("a"), await bbThread(hub, { joined: true })];
  await succeed(a("join", "--description", "asks"));
  await hub.bb.fail("threads.send", { status: 502, code: "host_unavailable" });
  await succeed(a(...ask(`${b.id}@hub`)));
  const row = async () => (await hub.bus("log", "--json")).json[0];
  await expect.poll(async () => (await row())?.attempts).toBeGreaterThan(0);
  expect(await row()).toMatchObject({ relay_id: 1, last_error: expect.stringContaining("502") });
});
