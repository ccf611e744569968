import { expect, test } from "vitest";
import { Client } from "../../packages/interfaces/client/client.ts";
import { NOBODY } from "../../packages/interfaces/client/origin.ts";
import { clientOf } from "../api/support.ts";
import { worldForFile } from "../support/lifetime.ts";

const world = worldForFile();
const bus = await clientOf(world.machine(), "w");

let projects = 0;
async function newProject() {
  const project = `P${++projects}`;
  await bus.call("task.project.add", { project });
  return project;
}

const show = (key: string) => bus.call("task.show", { key });

test("adds of one tick keep their order, their caller and their input as it was", async () => {
  const [one, two] = [await newProject(), await newProject()];
  const other = bus.as("other");
  const input = { project: "", title: "", payload: { at: 0 } };
  const planned = Array.from({ length: 60 }, (_, at) => ({
    project: at % 25 === 24 ? two : one,
    by: at === 30 ? other : bus,
    at,
  }));
  const added = await Promise.all(
    planned.map(({ project, by, at }) => {
      Object.assign(input, { project, title: `t${at}` });
      input.payload.at = at;
      return by.call("task.add", input);
    }),
  );
  const counts = { [one]: 0, [two]: 0 };
  for (const { project, by, at } of planned) {
    expect(added[at].key).toBe(`${project}-${++counts[project]}`);
    expect(await show(added[at].key)).toMatchObject({
      title: `t${at}`,
      payload: { at },
      creator: by === bus ? "w" : "other",
    });
  }
});

test("a later call does not overtake an add", async () => {
  const project = await newProject();
  const [, { claimed }] = await Promise.all([
    bus.call("task.add", { project, title: "first" }),
    bus.as("worker").call("task.next", { project }),
  ]);
  expect(claimed?.title).toBe("first");
});

test("each add has the answer that it would have had alone", async () => {
  const inputs = [
    { title: "good", unique_key: "k" },
    { title: " " },
    { title: "again", unique_key: "k" },
    { title: 7 },
    { title: "late", delay: "soon" },
    { title: "named", name: "n" },
    { title: "orphan", parent: "nothing" },
    { title: "for nobody", assignee: "stranger" },
    { title: "huge", payload: "x".repeat(2_000_000) },
    null,
  ];
  // A call with a signal goes alone.
  const { signal } = new AbortController();
  const failure = ({ code, message }) => ({ code, message });
  for (const some of [inputs, [inputs[0], inputs[2]]]) {
    const [first, second] = [await newProject(), await newProject()];
    const alone = [];
    for (const input of some) {
      const call = bus.call("task.add", input && { project: first, ...input }, { signal });
      alone.push(await call.catch(failure));
    }
    const together = await Promise.all(
      some.map((input) =>
        bus.call("task.add", input && { project: second, ...input }).catch(failure),
      ),
    );
    expect(JSON.stringify(together)).toBe(JSON.stringify(alone).replaceAll(first, second));
  }
});

test("adds whose answer was lost are not sent again", async () => {
  const sent: string[] = [];
  const losing = new Client(
    { send: async (_origin, op) => void sent.push(op), close() {} },
    NOBODY,
  );
  const adds = ["a", "b"].map((title) => losing.call("task.add", { project: "AG", title }));
  const outcomes = await Promise.all(
    adds.map((add) => add.catch(({ details }) => details.outcome)),
  );
  expect([outcomes, sent]).toEqual([["unknown", "unknown"], ["task.add-many"]]);
});
