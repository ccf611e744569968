import { expect, test } from "vitest";
import { BACKUP_MARK } from "../../local-server/backup/settle.ts";
import { readSharedProjects } from "../../local-server/board/index.ts";
import { Disk } from "../simulator/world/disk.ts";
import { openCluster, type Simulated } from "./simulated.ts";

const AG = { project: "AG" };
const SETTLED_MS = 30_000;
const GRACE_MS = 4 * 3_600_000;

async function shared() {
  const world = await openCluster();
  await world.add(world.a, "first");
  await world.plan(world.a, "share", AG);
  await world.pass(100);
  return world;
}

/** Backs up a home's boards. What it returns puts them back, as `server restore` over that home does. */
function backUp({ pass }: Simulated, machine: Simulated["a"]) {
  const backup = Disk.take();
  backup.copyFrom(machine.disk);
  return async ({ knowsShared = false } = {}) => {
    const shared = knowsShared ? readSharedProjects(machine.program.services.store) : [];
    machine.crash();
    const { db } = machine.disk;
    const secrets = readSecrets(machine);
    const meta = db.prepare("SELECT * FROM meta WHERE key NOT LIKE 'tasks%'").raw().all();
    machine.disk.giveBack();
    expect(Disk.take()).toBe(machine.disk);
    machine.disk.copyFrom(backup);
    backup.giveBack();
    const heads = { events: 0, commands: 0 };
    const replaced = { token: 0, seq: 0, heads, tasks: {}, threads: [], secrets, shared };
    const put = db.prepare("REPLACE INTO meta VALUES (?, ?)");
    for (const row of meta as unknown[][]) put.run(...row);
    put.run(BACKUP_MARK, JSON.stringify({ madeAt: 0, replaced }));
    machine.start();
    await pass(0);
  };
}
const readSecrets = (machine: Simulated["a"]) => machine.program.services.link.secrets.all;

test("a wiped store gets a project back with its history, and a lost lease costs no attempt", async () => {
  const { a, b, c, call, plan, pass, loseStore, heard } = await shared();
  await call(b, "t", "task.next", AG);
  await call(b, "t", "task.comment", { key: "AG-1", text: "half way" });
  await pass(100);
  loseStore();
  await pass(SETTLED_MS);
  expect(heard(b, "t")).toEqual([expect.stringContaining("LOST")]);
  expect((await call(c, "t", "task.next", AG)).claimed).toMatchObject({
    key: "AG-1@a",
    attempt: 1,
    comments: [{ author: "t@b", text: "half way" }],
  });
  const history = await plan(a, "history", { key: "AG-1" });
  expect(history.map(({ type }) => type)).toEqual([
    "added",
    "leased",
    "commented",
    "released",
    "leased",
  ]);
});

test.each(["wiped", "put back"])(
  "a store that is %s does not bring back an unshared project",
  async (how) => {
    const world = await shared();
    const { a, b, c, cluster, plan, pass, stored } = world;
    const backup = cluster.nats.backUp();
    world.cutOff(c);
    await plan(b, "unshare", AG);
    world.cutOff(b);
    world.loseStore(how === "wiped" ? undefined : backup);
    c.uplink.mend();
    await pass(SETTLED_MS);
    b.uplink.mend();
    await pass(SETTLED_MS);
    expect([stored(a), stored(b), stored(c)]).toEqual([[], ["AG"], []]);
    await plan(b, "share", AG);
    expect(await world.titles(c, "AG@b")).toEqual(["first"]);
  },
);

test("a copy that comes after the grace period, with tasks that the relay lacks, is set aside", async () => {
  const world = await shared();
  const { a, b, c, add, plan, pass, stored, titles } = world;
  for (const machine of [a, c]) world.cutOff(machine);
  await add(b, "only b has it");
  await pass(100);
  b.crash();
  world.loseStore();
  for (const machine of [a, c]) machine.uplink.mend();
  await pass(GRACE_MS + SETTLED_MS);
  for (const title of ["second", "third"]) await add(a, title);
  b.start();
  await pass(SETTLED_MS);
  expect(stored(b)).toEqual(["AG2", "AG@a"]);
  expect(await titles(b)).toEqual(["first", "second", "third"]);
  expect(await titles(b, "AG2")).toEqual(["first", "only b has it"]);
  expect(await plan(b, "project.list")).toContainEqual(
    expect.objectContaining({ key: "AG2", paused: true, name: "AG@a as this server last had it" }),
  );
});

test("a home that is restored to before its share follows the project to the relay", async () => {
  const world = await openCluster();
  const { a, b, add, plan, pass, stored, titles } = world;
  await add(a, "first");
  const restore = backUp(world, a);
  await plan(a, "share", AG);
  await add(b, "second");
  await restore();
  expect(await add(a, "third")).toMatchObject({ key: "AG-3" });
  await pass(SETTLED_MS);
  expect([stored(a), await titles(a)]).toEqual([["AG@a"], ["first", "second", "third"]]);
});

test("if the replaced database knew of the share, the project does not work locally meanwhile", async () => {
  const world = await openCluster();
  const { a, add, plan, pass, stored, answer } = world;
  await add(a, "first");
  const restore = backUp(world, a);
  await plan(a, "share", AG);
  world.cutOff(a);
  await restore({ knowsShared: true });
  expect(await answer(a, "t", "task.next", AG)).toMatchObject({ error: { code: "unavailable" } });
  expect(await plan(a, "list", AG)).toHaveProperty("as_of");
  a.uplink.mend();
  await pass(SETTLED_MS);
  expect(stored(a)).toEqual(["AG@a"]);
});

test("if it did not, what the home added before it reached the relay is set aside", async () => {
  const world = await openCluster();
  const { a, add, plan, pass, stored, titles } = world;
  await add(a, "first");
  const restore = backUp(world, a);
  await plan(a, "share", AG);
  world.cutOff(a);
  await restore();
  await add(a, "offline");
  a.uplink.mend();
  await pass(SETTLED_MS);
  expect(stored(a)).toEqual(["AG2", "AG@a"]);
  expect([await titles(a), await titles(a, "AG2")]).toEqual([["first"], ["first", "offline"]]);
});

test("a home that is restored to before its unshare makes its copy local again", async () => {
  const world = await shared();
  const { a, b, plan, pass, stored, titles } = world;
  const restore = backUp(world, b);
  await plan(b, "unshare", AG);
  await restore();
  await pass(SETTLED_MS);
  expect([stored(a), stored(b), await titles(b)]).toEqual([[], ["AG"], ["first"]]);
});

test("a project can be shared and unshared again and again, while a server is away", async () => {
  const world = await shared();
  const { a, b, c, add, plan, pass, stored, titles } = world;
  world.cutOff(c);
  for (const machine of [b, a, a]) {
    await plan(machine, "unshare", AG);
    await add(machine, machine.name);
    await plan(machine, "share", AG);
  }
  c.uplink.mend();
  await pass(SETTLED_MS);
  expect([stored(a), stored(b), stored(c)].map(String)).toEqual(["AG@a", "AG@a", "AG@a"]);
  expect(await titles(c)).toEqual(["first", "b", "a", "a"]);
  expect(await plan(a, "history", { key: "AG-1" })).toMatchObject([{ type: "added" }]);
});

test("another project under a name that the relay has stays local, and says so", async () => {
  const world = await shared();
  const { a, b, cluster, pass, stored, titles } = world;
  const successor = cluster.addTwin(a);
  a.crash();
  await world.plan(successor, "project.add", AG);
  await world.add(successor, "mine");
  await cluster.finish(cluster.enrol(successor, true));
  expect(await world.answer(successor, null, "task.share", AG)).toMatchObject({
    error: { message: "AG stays local: the relay has another project that is called AG@a" },
  });
  await pass(1_000);
  expect(stored(successor)).toEqual(["AG", "AG@a"]);
  expect([await titles(successor), await titles(b)]).toEqual([["mine"], ["first"]]);
  expect(await world.plan(successor, "project.list")).toMatchObject([
    { key: "AG", shared: false },
    { key: "AG@a", shared: true },
  ]);
});
