import { expect, test } from "vitest";
import { BOARD_LIMITS } from "../../packages/base/core/board/task.ts";
import { SHARED_BOARD_LIMITS } from "../../relay/boards/limits.ts";
import { claim, times } from "../guards/frames.ts";
import { projectRecord, Stage, taskOf } from "./stage.ts";

const CHUNK = 5_000;

async function open() {
  const stage = await Stage.open();
  return { stage, ann: await stage.connect("ann") };
}

const chunksOf = (count: number, size: number, more = {}) => [
  { records: [projectRecord(count)] },
  ...times(count / size, (chunk) => ({
    tasks: times(size, (i) => taskOf(chunk * size + i + 1, more)),
  })),
];

test("a project at its limit of open tasks takes no more, is worked on, and outlasts a restart", async () => {
  const { stage, ann } = await open();
  const { openTasks } = SHARED_BOARD_LIMITS;
  await ann.upload(chunksOf(openTasks, CHUNK));
  await stage.restart(ann);
  await expect(ann.run("t", "add", { title: "one more" })).rejects.toThrow("200,000 open tasks");
  const { claimed } = await ann.run("t", "next");
  await ann.run("t", "done", { key: claimed.key });
  expect(await ann.run("t", "add", { title: "one more" })).toMatchObject({ key: "AG-200001@ann" });
});

test("full boards refuse what would grow them, and work and claims go on", async () => {
  const { stage, ann } = await open();
  await ann.share([taskOf(1), taskOf(2)]);
  stage.board.memory.chars += SHARED_BOARD_LIMITS.chars;
  const long = { key: "AG-2", description: "x".repeat(5_000), expected_revision: 1 };
  for (const [verb, input] of Object.entries({
    add: { title: "x" },
    edit: long,
    "sprint.add": { name: "s" },
  })) {
    await expect(ann.run("t", verb, input)).rejects.toMatchObject({ code: "limit" });
  }
  await ann.run("t", "next");
  await ann.run("t", "done", { key: "AG-1", result: "x".repeat(5_000) });
  await ann.run("t", "move", { key: "AG-2", state: "cancelled", reason: "no room" });
  expect(await ann.ask(claim("t", "pr:1"))).toMatchObject({ result: "held" });
});

test("a log that cannot be archived stops the verbs, and not the claims", async () => {
  const { stage, ann } = await open();
  await ann.share([taskOf(1)]);
  stage.term.boards.archive.stop();
  stage.board.tailChars += SHARED_BOARD_LIMITS.tailChars;
  await expect(ann.run("t", "next")).rejects.toMatchObject({ code: "unavailable" });
  expect(await ann.ask(claim("t", "pr:1"))).toMatchObject({ result: "held" });
});

test("the exit of a thread with very many tasks is logged in pieces", async () => {
  const { ann } = await open();
  await ann.upload(chunksOf(2 * CHUNK, CHUNK, { assignee: "t@ann" }));
  await ann.ask({ op: "leave", thread: "t", cause: "exited" });
  expect([...(await ann.pull()).values()].filter(({ assignee }) => assignee)).toEqual([]);
  const largest = Math.max(...ann.entries.map(({ patches }) => patches.length));
  expect(largest).toBe(BOARD_LIMITS.tasksPerCall);
});

test("the answers that a server never says it has stored are bounded", async () => {
  const { stage, ann } = await open();
  await ann.share();
  const { state } = stage.term;
  const add = (key) =>
    ann.run("t", "add", { title: "x" }, { idempotency: { key, fingerprint: "" } });
  await add("old");
  const [[id, answer]] = state.table("answer");
  state.apply({ table: "answer", id, value: { ...answer, reply: "x".repeat(2 ** 24) } });
  await add("new");
  expect([...state.table("answer").keys()]).toEqual(["ann new"]);
});
