import fc from "fast-check";
import { expect, test } from "vitest";
import { PRIORITIES } from "../../packages/base/core/board/task.ts";
import { isShared, openBoard } from "./in-process.ts";

test("next gives the best task as it is now, whatever changed or restarted", async () => {
  const { add, next, plan, task, show, restart } = await openBoard();
  const tasks = [];
  const inState = (wanted) => tasks.filter(({ state }) => state === wanted);
  const among = (state, n) => inState(state)[n % inState(state).length];
  const moves = {
    async add(n) {
      const priority = n % 8 < 4 ? PRIORITIES[n % 4] : "medium";
      const labels = n % 5 === 0 ? ["other-queue"] : undefined;
      tasks.push({ key: await add({ priority, labels }), priority, title: "work", state: "ready" });
    },
    async next() {
      const rank = ({ priority }) => PRIORITIES.indexOf(priority);
      const [best] = inState("ready").sort((a, b) => rank(a) - rank(b));
      const claimed = await next("worker");
      expect([claimed?.key, claimed?.title]).toEqual([best?.key, best?.title]);
      if (best) best.state = "in_progress";
    },
    async edit(n) {
      const edited = among("ready", n % 6);
      if (!edited) return;
      const fields = n % 2 ? { title: `edit ${n}` } : { priority: PRIORITIES[(n >> 1) % 4] };
      const { key, revision } = await show(Object.assign(edited, fields).key);
      await plan("edit", { key, expected_revision: revision, ...fields });
    },
    take: (n) => change("take", among("ready", n % 6), "in_progress"),
    release: (n) => change("release", among("in_progress", n), "ready"),
    done: (n) => change("done", among("in_progress", n), "done"),
    async list() {
      const listed = await plan("list", { project: "AG", states: ["in_progress"], n: 200 });
      expect(listed.tasks.map(({ key }) => key)).toEqual(
        inState("in_progress").map(({ key }) => key),
      );
    },
    restart: () => restart(),
  };
  async function change(verb, changed, state) {
    if (changed) await task("worker", verb, { key: Object.assign(changed, { state }).key });
  }
  const weights = {
    add: 20,
    next: 16,
    edit: 3,
    take: 1,
    release: 2,
    done: 15,
    list: 1,
    restart: 1,
  };
  const move = fc.oneof(
    ...Object.entries(weights).map(([name, weight]) => ({ arbitrary: fc.constant(name), weight })),
  );
  const script = fc.sample(fc.noBias(fc.tuple(move, fc.nat(999))), { seed: 7, numRuns: 2_000 });
  for (const [name, n] of script) await moves[name](n);
});

// The time without a relay is not counted against a shared claim.
test.skipIf(isShared)(
  "a lease is the same after a restart, and runs out all the same",
  async () => {
    const { add, next, show, restart, pass } = await openBoard();
    const key = await add();
    await pass(1_000);
    await next("worker", { ttl: "1m" });
    const leased = await show(key);
    restart(1_000);
    expect(await show(key)).toEqual(leased);
    restart(60_000);
    expect(await show(key)).toMatchObject({ state: "ready", failures: 0, lease: null });
  },
);

test("a lease keeps its holder and token over a restart, and then runs out at no cost", async () => {
  const { add, next, show, restart, pass } = await openBoard();
  const key = await add();
  const { token } = await next("worker", { ttl: "1m" });
  restart(1_000);
  await pass(58_000);
  expect((await show(key)).lease).toMatchObject({ holder: "worker", token });
  await pass(2_000);
  expect(await show(key)).toMatchObject({ state: "ready", failures: 0, lease: null });
});
