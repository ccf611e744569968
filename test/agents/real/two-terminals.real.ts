import { expect, onTestFinished, test } from "vitest";
import { succeed } from "../../support/world.ts";
import { openDesk } from "./desk.ts";

test("one conversation of claude in two terminals is two threads, and each is woken", async () => {
  const { world, machine, model, repo, terminal } = await openDesk("claude");
  onTestFinished(() => world.close());
  const peer = machine.as("peer", repo);
  const holder = async (resource: string) =>
    (await peer("lease", resource)).json.claim?.holder_thread;
  const activities = async () =>
    (await peer("thread", "list", "--json")).json.flatMap(({ activity }) => activity ?? []);

  const first = await terminal("claude --permission-mode acceptEdits");
  await first.type("RUN <bus claim lock:first --reason test>");
  await expect.poll(() => holder("lock:first")).toBeDefined();
  await expect.poll(activities).toEqual(["idle"]);
  const second = await terminal("claude --permission-mode acceptEdits --continue");
  await second.type("RUN <bus claim lock:second --reason test>");
  await expect.poll(() => holder("lock:second")).toBeDefined();
  const one = await holder("lock:first");
  expect(await holder("lock:second")).toBe(`${one}-2`);
  expect(model.from("authority")).toContain("open in another terminal too");

  for (const to of [one, `${one}-2`]) {
    await expect.poll(activities).toEqual(["idle", "idle"]);
    await succeed(peer("question", "--to", to, "--ref", "pr:1", "--ask", "there?"));
    const { json } = await peer("recv", "--wait", "1m", "--json");
    expect(json).toMatchObject([{ kind: "ack", from_thread: to }]);
  }

  await expect.poll(activities).toEqual(["idle", "idle"]);
  await second.type("/exit");
  await expect.poll(activities).toEqual(["idle", "gone"]);
  expect([await holder("lock:first"), await holder("lock:second")]).toEqual([one, undefined]);
});
