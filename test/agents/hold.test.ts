import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { worldForFile } from "../support/lifetime.ts";
import { PATIENCE } from "../support/patience.ts";
import { isGone } from "../support/processes.ts";
import { startProxy } from "../support/proxy.ts";
import { BUS, finished, type Machine, succeed } from "../support/world.ts";

const world = worldForFile();
const machine = world.machine();
const [a, b] = [machine.as("a"), machine.as("b")];

const bus = `"${process.execPath}" "${BUS}"`;
const lease = async (resource: string, on = machine) =>
  (await on.bus("lease", resource)).json.claim;
/** The imported `expect.poll` does not work in concurrent tests. */
const until = (check: () => unknown) => vi.waitFor(check, PATIENCE.expect.poll);

/** Starts a hold of `script`, and gathers what it prints. */
function hold(flags: string, script: string, on: Machine = machine) {
  const child = world.spawn(
    ["hold", ...flags.split(" "), "--reason", "test", "--", "sh", "-c", script],
    on.env,
  );
  const run = { child, stdout: "", stderr: "", done: finished(child) };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].on("data", (text) => {
      run[name] += text;
    });
  }
  world.onClose(() => child.kill());
  const prints = (name: "stdout" | "stderr", text: string) =>
    until(() => expect(run[name]).toContain(text));
  return Object.assign(run, { prints });
}

// The grandchild keeps stdout open, so `done` shows that the whole group has gone.
const STUBBORN =
  "trap 'echo TERM' TERM; (trap '' TERM; echo up; sleep 600) & while :; do wait; done";

describe("check", () => {
  test("passes only for the holder, or its token, while it holds", async () => {
    const token = String((await a("claim", "lock:c", "--reason", "x", "--json")).json.claim.token);
    expect((await a("check", "lock:c")).stdout).toMatch(/^held lock:c until /);
    expect(await b("check", "lock:c")).toMatchObject({
      code: 75,
      stderr: expect.stringContaining("a holds lock:c"),
    });
    expect((await machine.bus("check", "lock:c", "--token", token)).code).toBe(0);
    expect((await machine.bus("check", "lock:c")).code).toBe(1);
    await a("release", "lock:c");
    await a("claim", "lock:c", "--reason", "again");
    expect((await a("check", "lock:c", "--token", token, "--json")).json).toMatchObject({
      held: false,
    });
  });

  test("passes for what a claim covers, and not for what it only overlaps", async () => {
    const file = world.file("src/a.ts");
    const codes = async (held: string, ...wanted: string[]) => {
      await succeed(a("claim", held, "--reason", "x"));
      return Promise.all(wanted.map(async (resource) => (await a("check", resource)).code));
    };
    const dir = `path:${world.dir}`;
    expect(await codes(`${dir}/src`, `path:${file}`, `${dir}/src2`, dir)).toEqual([0, 75, 75]);
    expect(await codes("pr:1", "pr:o/r#1")).toEqual([0]);
    expect(await codes("pr:o/r#2", "pr:2", "pr:O/R#02")).toEqual([75, 0]);
  });
});

describe("hold", () => {
  test("runs the command with its tokens, passes on its exit code, and leaves nothing", async () => {
    const script = `${bus} check lock:z --token $BUS_TOKEN && ${bus} check lock:y && echo $BUS_TOKENS; exit 3`;
    const { code, stdout } = await hold("lock:z lock:y", script).done;
    expect([code, stdout]).toEqual([
      3,
      expect.stringMatching(/^held lock:z .*\nheld lock:y .*\n\d+ \d+\n$/),
    ]);
    expect([await lease("lock:z"), await lease("lock:y")]).toEqual([null, null]);
    expect((await machine.bus("thread", "list")).stdout).not.toContain("hold-");
    expect((await a("hold", "lock:z", "--reason", "x", "--", "no-such-program")).code).toBe(127);
  });

  test("gives the command its arguments and variables as they are", async () => {
    const args = ["hold", "lock:env", "--reason", "x", "--", "printenv", "INPUT_API-KEY"];
    const { stdout } = await world.run(args, { ...machine.env, "INPUT_API-KEY": "a $b" });
    expect(stdout).toBe("a $b\n");
  });

  test("leaves the command's output blocking, so that a slow reader loses nothing", async () => {
    const script = "sleep 0.5; head -c 999999 /dev/zero";
    const slowly = ["sh", "-c", '"$@" 2>&1 | { sleep 2; wc -c; }', "sh"];
    const args = ["hold", "lock:out", "--reason", "x", "--", "sh", "-c", script];
    const { stdout } = await finished(world.spawn(args, machine.env, world.dir, slowly));
    expect(Number(stdout)).toBe(999_999);
  });

  test("takes all or none, and holds nothing while it waits", async () => {
    await b("claim", "lock:second", "--reason", "x");
    expect(await hold("lock:first lock:second", "echo ran").done).toMatchObject({
      code: 75,
      stdout: "",
    });
    expect((await hold("lock:second --wait --max-wait 1s", "true").done).code).toBe(75);
    const waiting = hold("lock:first lock:second --wait", "echo ran");
    await expect.poll(async () => (await lease("lock:second")).waiters).toHaveLength(1);
    expect(await lease("lock:first")).toBeNull();
    await b("release", "lock:second");
    expect(await waiting.done).toMatchObject({ code: 0, stdout: "ran\n" });
  });

  test("does not wait behind the caller's own claim on a part", async () => {
    const whole = `path:${world.dir}/whole`;
    await succeed(a("claim", `${whole}/part`, "--reason", "x"));
    expect(await a("hold", whole, "--reason", "x", "--wait", "--", "true")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("whole/part already"),
    });
  });

  test("is not starved by two resources that are never free together", async () => {
    const waitsFor = (resource: string) =>
      expect.poll(async () => (await lease(resource)).waiters).toHaveLength(1);
    await b("claim", "lock:m", "--reason", "x");
    const waiting = hold("lock:m lock:n --wait", "echo ran");
    for (const [busy, next] of [
      ["lock:m", "lock:n"],
      ["lock:n", "lock:m"],
      ["lock:m", "lock:n"],
    ]) {
      await waitsFor(busy);
      await succeed(b("claim", next, "--reason", "overtake"));
      await b("release", busy);
    }
    await waitsFor("lock:n");
    expect((await b("claim", "lock:m", "--reason", "overtake")).code).toBe(75);
    await b("release", "lock:n");
    expect(await waiting.done).toMatchObject({ code: 0, stdout: "ran\n" });
  });

  test("holds of one thread, naming two things in either order, run one at a time", async () => {
    const script = "mkdir inside && sleep 0.1 && rmdir inside";
    const orders = [
      ["lock:p", "lock:q"],
      ["lock:q", "lock:p"],
      ["lock:p", "lock:q"],
    ];
    const runs = orders.map((order) =>
      a("hold", ...order, "--reason", "x", "--wait", "--", "sh", "-c", script),
    );
    expect((await Promise.all(runs)).map(({ code }) => code)).toEqual([0, 0, 0]);
  });

  test("refuses to wait behind its own caller", async () => {
    await a("claim", "lock:own", "--reason", "x");
    const { code, stderr } = await a("hold", "lock:own", "--reason", "x", "--wait", "--", "true");
    expect([code, stderr]).toEqual([1, expect.stringContaining("you hold lock:own already")]);
  });

  test("passes a signal on, and leaves the wait list at one", async () => {
    const running = hold("lock:s", "trap 'exit 9' INT; echo up; while :; do sleep 1; done");
    await running.prints("stdout", "up");
    const waiting = hold("lock:s --wait", "true");
    await expect.poll(async () => (await lease("lock:s")).waiters).toHaveLength(1);
    waiting.child.kill("SIGTERM");
    expect((await waiting.done).code).toBe(143);
    running.child.kill("SIGINT");
    expect((await running.done).code).toBe(9);
    expect(await lease("lock:s")).toBeNull();
  });

  test.runIf(process.platform === "linux")(
    "also stops what has made a process group of its own",
    async () => {
      const running = hold(
        "lock:g",
        `timeout 600 sh -c "trap '' TERM; echo up; sleep 600"; echo never`,
      );
      await running.prints("stdout", "up");
      await b("release", "lock:g", "--force", "--reason", "mine");
      expect(await running.done).toMatchObject({ code: 75, stdout: "up\n" });
    },
  );

  test("stops at once when its claim is forced", async () => {
    const running = hold("lock:f --grace 10m", STUBBORN);
    await running.prints("stdout", "up");
    await b("release", "lock:f", "--force", "--reason", "mine");
    expect((await running.done).code).toBe(75);
  });
});

// These wait for real time to pass, and leave several seconds for a process that stalls.
describe.concurrent("a hold", () => {
  test("renews, through a crash of the server, until another waits; then stops its command in time", async () => {
    const own = world.machine();
    const script = "trap 'echo TERM; wait; exit' TERM; sleep 600 & echo up; wait";
    const running = hold("lock:r --ttl 15s --grace 4s", script, own);
    await running.prints("stdout", "up");
    await own.crash();
    const { expires, holder_thread: holder } = await lease("lock:r", own);
    await until(async () => expect((await lease("lock:r", own)).expires).not.toBe(expires));
    await own.as("b")("claim", "lock:r", "--reason", "next", "--wait");
    await running.prints("stderr", "not renewed: b is waiting");
    expect(await running.done).toMatchObject({ code: 75, stdout: "up\nTERM\n" });
    const { entries } = (await own.bus("events", "--type", "bus.claim.ended", "--json")).json;
    expect(entries).toMatchObject([{ envelope: { payload: { holder, cause: "exited" } } }]);
  });

  test.each(["SIGSTOP", "SIGTSTP"])(
    "that gets %s has lost its command before its claim",
    async (signal) => {
      const resource = `lock:${signal.toLowerCase()}`;
      const running = hold(`${resource} --ttl 10s --grace 2s`, `echo $$ >&2; ${STUBBORN}`);
      await running.prints("stdout", "up");
      const { expires } = await lease(resource);
      await until(async () => expect((await lease(resource)).expires).not.toBe(expires));
      process.kill(running.child.pid, signal);
      await b("claim", resource, "--reason", "next", "--wait");
      await succeed(b("watch", resource));
      expect(isGone(Number.parseInt(running.stderr, 10))).toBe(true);
      running.child.kill("SIGCONT");
      expect(await running.done).toMatchObject({ code: 75, stdout: "up\nTERM\n" });
    },
  );

  test("whose stderr is full still stops its command, and lets go", async () => {
    const script = "head -c 9999999 /dev/zero >&2 & echo $$; exec sleep 600";
    const flags = ["lock:full", "--ttl", "8s", "--reason", "x"];
    const unread = ["sh", "-c", 'mkfifo unread && exec "$@" 2<>unread', "sh"];
    const args = ["hold", ...flags, "--", "sh", "-c", script];
    const child = world.spawn(args, machine.env, world.dir, unread);
    world.onClose(() => child.kill("SIGKILL"));
    const [pid] = await once(child.stdout, "data");
    const { holder_thread: holder } = await lease("lock:full");
    await b("claim", "lock:full", "--reason", "next", "--wait");
    await succeed(b("watch", "lock:full"));
    expect(isGone(Number(pid))).toBe(true);
    const { entries } = (await machine.bus("events", "--type", "bus.claim.ended", "--json")).json;
    expect(entries.map(({ envelope }) => envelope.payload)).toContainEqual(
      expect.objectContaining({ holder, cause: "exited" }),
    );
    const [warnings, ended] = [readFile(join(world.dir, "unread"), "utf8"), finished(child)];
    expect(await warnings).toContain("Stopping the command");
    expect((await ended).code).toBe(75);
  });

  test("takes its command along when it is killed, however early", async () => {
    const script = "trap '' TERM; kill -KILL $PPID; echo up; sleep 600";
    expect(await hold("lock:k --grace 2s", script).done).toMatchObject({
      code: null,
      stdout: "up\n",
    });
  });

  test("that is interrupted releases only once all that its command ran has ended", async () => {
    const inner = `trap "" TERM; echo up; sleep 1; ${bus} check lock:i`;
    const running = hold("lock:i --grace 1m", `sh -c '${inner}'; echo never`);
    await running.prints("stdout", "up");
    running.child.kill("SIGTERM");
    expect(await running.done).toMatchObject({
      code: 143,
      stdout: expect.stringContaining("held lock:i"),
    });
  });

  test("that is shared needs no join, and when it is cut off warns, stops and exits 69", async () => {
    const relay = await world.relay();
    const proxy = await startProxy(relay.port);
    world.onClose(proxy.close);
    const far = await world.machine().connect(relay, proxy.url);
    expect((await hold("lock:d --shared", `${bus} check lock:d --shared`, far).done).code).toBe(0);
    await until(async () => expect((await far.bus("peers", "--json")).json).toEqual([]));

    const script = `echo $BUS_TOKEN > token; ${STUBBORN}`;
    const running = hold("lock:d --shared --ttl 11s --grace 1s", script, far);
    await running.prints("stdout", "up");
    const token = readFileSync(join(world.dir, "token"), "utf8").trim();
    proxy.set("cut");
    expect((await far.bus("check", "lock:d", "--shared", "--token", token)).code).toBe(69);
    const { code, stderr } = await running.done;
    expect([code, stderr]).toEqual([69, expect.stringContaining("the relay is away. Unless that")]);
    expect((await hold("lock:e --shared", "touch ran", far).done).code).toBe(69);
    expect(existsSync(join(world.dir, "ran"))).toBe(false);
  });
});
