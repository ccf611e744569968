import { once } from "node:events";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { type Client, connect } from "../../packages/interfaces/client/public.ts";
import { worldForFile } from "../support/lifetime.ts";
import { freeze, kill } from "../support/processes.ts";
import { runTyped } from "../support/typed.ts";
import { ROOT } from "../support/world.ts";
import { clientOf } from "./support.ts";

const world = worldForFile();
const machine = world.machine();
let a: Client;
let b: Client;
beforeAll(async () => {
  a = await clientOf(machine, "a");
  b = a.as("b");
});

const lossOf = async ({ signal }) => {
  if (!signal.aborted) await once(signal, "abort");
  return signal.reason.code;
};
const holderOf = async (resource: string) => (await a.call("lease", { resource })).claim;

test("a project imports it by name, with types that know each operation", async () => {
  mkdirSync(join(world.dir, "app/node_modules"), { recursive: true });
  symlinkSync(ROOT, join(world.dir, "app/node_modules/bb-plugin-bus"));
  const program = world.file(
    "app/main.mts",
    `import { BusError, connect } from "bb-plugin-bus";
    const bus = await connect({ thread: "app" });
    const { claim } = await bus.call("claim", { resource: "lock:app", reason: "r" });
    const token: number | undefined = claim?.token;
    // @ts-expect-error: the reason is missing
    const refusal = await bus.call("claim", { resource: "lock:app" }).catch((error) => error);
    // @ts-expect-error: there is no such operation
    await bus.request("clam");
    // @ts-expect-error: a list has no token
    (await bus.call("claims")).token;
    console.log(typeof token, refusal instanceof BusError);
    bus.close();`,
  );
  expect(await runTyped(program, { ...world.env, ...world.machine().env })).toBe("number true\n");
});

test("calls overlap on one connection, past thousands that wait and one that is too long", async () => {
  const waiting = new AbortController();
  process.getBuiltinModule("node:events").setMaxListeners(0, waiting.signal);
  const waits = Array.from({ length: 5_000 }, () =>
    a
      .as("idle")
      .call("recv", { wait: "1h" }, waiting)
      .catch(({ name }) => name),
  );
  const tooLong = a.call("note", { to: "a", body: "x".repeat(2 ** 20) });
  await expect(tooLong).rejects.toMatchObject({ code: "limit" });
  const names = Array.from({ length: 500 }, (_, i) => `lock:n${i}`);
  const claims = await Promise.all(
    names.map((resource) => a.call("claim", { resource, reason: "r" })),
  );
  expect(claims.map(({ resource }) => resource)).toEqual(names);
  waiting.abort();
  expect(new Set(await Promise.all(waits))).toEqual(new Set(["AbortError"]));
});

test("the iterator loses nothing to a loop that ends early, or to a restart", async () => {
  const reader = a.as("reader");
  await reader.call("claims");
  for (const body of ["1", "2", "3"]) await a.call("note", { to: "reader", body });
  const seen = [];
  for await (const { body } of reader.messages()) if (seen.push(body)) break;
  const stop = new AbortController();
  const reading = (async () => {
    for await (const { body } of reader.messages(stop)) seen.push(body);
  })();
  await expect.poll(() => reader.call("unread")).toEqual({ waiting: 0 });
  await machine.crash();
  await a.call("note", { to: "reader", body: "4", idempotency_key: "4" });
  await expect.poll(() => seen).toEqual(["1", "2", "3", "4"]);
  stop.abort();
  await reading;
});

test("a change that is cut off without a key is not repeated, and says so", async () => {
  const { pid } = await a.call("status");
  await freeze(pid);
  const [change, read] = [a.call("note", { to: "a", body: "x" }), a.call("status")];
  setImmediate(() => process.kill(pid, "SIGKILL"));
  await expect(change).rejects.toMatchObject({ details: { outcome: "unknown" } });
  expect((await read).pid).not.toBe(pid);
});

test("a change that a dying server never read goes to the next, and happens once", async () => {
  const { pid } = await a.call("status");
  await freeze(pid);
  const change = a.call("note", { to: "a", ref: "unread", body: "x" });
  await nextTurn();
  await kill(pid);
  await change;
  expect(await a.call("log", { ref: "unread" })).toHaveLength(1);
});

test("a closed client refuses calls, and plaintext stays on loopback", async () => {
  const closed = await connect({ home: machine.home, thread: "a" });
  const waiting = closed.as("idle").call("recv", { wait: "1h" });
  closed.close();
  await expect(waiting).rejects.toThrow("closed");
  await expect(closed.call("claims")).rejects.toThrow("closed");
  await expect(connect({ url: "http://bus.invalid", key: "k" })).rejects.toThrow("beyond loopback");
});

// A claim is renewed a third into its usable time. The rest is what a stalled process may lose.
describe.concurrent("a held claim", () => {
  test("outlives its ttl with one token, until it is released", async () => {
    const held = await a.hold("lock:long", { reason: "r", ttl: "9s" });
    const first = await holderOf("lock:long");
    await sleep(Date.parse(first.expires) - Date.now() + 100);
    expect([held.signal.aborted, (await holderOf("lock:long")).token]).toEqual([false, held.token]);
    await held.release();
    expect([held.signal.aborted, await holderOf("lock:long")]).toEqual([false, null]);
  });

  test("keeps out the same thread's other holds, which take turns", async () => {
    const hold = (terms = {}) => a.hold("lock:jobs", { reason: "r", ...terms });
    const first = await hold();
    await expect(hold()).rejects.toMatchObject({ code: "busy" });
    await expect(hold({ wait: true, max_wait: "1s" })).rejects.toMatchObject({ code: "busy" });
    const impatient = new AbortController();
    const [givenUp, ...waiting] = [impatient.signal, undefined, undefined].map((signal) =>
      hold({ wait: true, signal }),
    );
    impatient.abort();
    await expect(givenUp).rejects.toThrow("aborted");
    let held = first;
    for (const next of waiting) {
      await held.release();
      expect((await next).token).toBeGreaterThan(held.token);
      held = await next;
    }
    await first.release();
    expect((await holderOf("lock:jobs")).token).toBe(held.token);
    await held.release();
    await (await hold()).release();
  });

  test("aborts when it is forced, long before a renewal", async () => {
    const held = await a.hold("lock:forced", { reason: "r", ttl: "4h" });
    await expect(b.hold("lock:forced", { reason: "r" })).rejects.toMatchObject({ code: "busy" });
    await b.call("release", { resource: "lock:forced", force: true, reason: "stuck" });
    expect(await lossOf(held)).toBe("not_held");
    await held.release();
  });

  test("warns when others wait, and aborts while it is still held", async () => {
    const warnings = [];
    const onWarning = ({ code }) => warnings.push(code);
    const held = await a.hold("lock:turn", { reason: "r", ttl: "1m", marginMs: 52_000, onWarning });
    const next = b.hold("lock:turn", { reason: "r", wait: true, ttl: "1h" });
    expect([await lossOf(held), warnings]).toEqual(["busy", ["busy"]]);
    expect((await holderOf("lock:turn")).holder_thread).toBe("a");
    await held.release();
    const granted = await next;
    expect(await holderOf("lock:turn")).toMatchObject({ token: granted.token, pickup: false });
    await granted.release();
  });

  test.for([
    { waitedWith: "10m", pickup: true },
    { waitedWith: "1m", pickup: false },
  ])("confirms a quick grant only if that is too short: $waitedWith", async (grant) => {
    const [resource, terms] = [`lock:quick-${grant.waitedWith}`, { reason: "r", wait: true }];
    const first = await a.hold(resource, terms);
    await b.call("claim", { resource, ...terms, ttl: grant.waitedWith });
    const next = b.hold(resource, { ...terms, ttl: "10m" });
    await nextTurn();
    await first.release();
    const granted = await next;
    const { token, pickup, expires } = await holderOf(resource);
    expect({ token, pickup }).toEqual({ token: granted.token, pickup: grant.pickup });
    const countedOn = Date.now() + granted.leftMs();
    expect(Date.parse(expires) + 1000).toBeGreaterThan(countedOn);
    await granted.release();
  });

  test("leaves the wait list when its wait is aborted or runs out", async () => {
    await a.call("claim", { resource: "lock:never", reason: "r" });
    const wait = (terms) => b.hold("lock:never", { reason: "r", wait: true, ...terms });
    await expect(wait({ signal: AbortSignal.timeout(200) })).rejects.toThrow("timeout");
    expect((await holderOf("lock:never")).waiters).toEqual([]);
    await expect(wait({ max_wait: "1s" })).rejects.toThrow("ended before it was granted");
  });

  test("survives a crash of its server, and aborts in time when that stays silent", async ({
    expect,
  }) => {
    const own = world.machine();
    const bus = await clientOf(own, "a");
    const held = await bus.hold("lock:x", { reason: "r", ttl: "1m", marginMs: 51_000 });
    const { expires } = (await bus.call("lease", { resource: "lock:x" })).claim;
    await own.crash();
    const expiry = async () => (await bus.call("lease", { resource: "lock:x" })).claim.expires;
    await expect.poll(expiry).not.toBe(expires);
    const { pid } = await bus.call("status");
    await freeze(pid);
    const loss = await lossOf(held);
    process.kill(pid, "SIGCONT");
    expect(loss).toBe("unavailable");
  });
});
