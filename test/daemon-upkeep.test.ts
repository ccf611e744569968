import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { shellWord } from "../packages/base/core/text.ts";
import { openDatabase } from "../packages/base/sqlite/sqlite.ts";
import { clientOf } from "./api/support.ts";
import { OWN_MOUNTS } from "./support/disk.ts";
import { worldForFile } from "./support/lifetime.ts";
import { isGone } from "./support/processes.ts";
import { BUS, finished, succeed } from "./support/world.ts";

const world = worldForFile();

test("a server that is started on demand keeps none of its caller's descriptors", async () => {
  const machine = world.machine();
  // Node itself closes only the low ones in its children.
  const stdio = [...Array(200).fill("ignore"), "pipe"];
  const env = { ...world.env, ...machine.env };
  const caller = spawn(process.execPath, [BUS, "status"], { env, stdio });
  const closed = once(caller.stdio[200].resume(), "close");
  expect((await finished(caller)).code).toBe(0);
  await closed;
  expect(await machine.stop()).toBe(true);
});

test("a server whose socket is deleted listens again, and can be stopped at once", async () => {
  const machine = world.machine();
  const pid = await machine.pid();
  rmSync(join(machine.home, "bus.sock"));
  expect(await machine.pid()).toBe(pid);
  rmSync(join(machine.home, "bus.sock"));
  expect((await machine.bus("server", "stop")).stdout).toBe("stopped the local server\n");
  await expect.poll(() => isGone(pid)).toBe(true);
});

test("nothing is answered from a deleted database", async () => {
  const machine = world.machine();
  const client = await clientOf(machine, "a");
  await client.call("claim", { resource: "lock:old", reason: "x" });
  rmSync(join(machine.home, "bus.db"));
  await client.call("claim", { resource: "lock:new", reason: "x" });
  await machine.crash();
  expect(await client.call("claims")).toMatchObject([{ resource: "lock:new" }]);
});

test("a server whose WAL is deleted saves what was in it, and stops as a failure", async () => {
  const machine = world.machine();
  const server = world.spawn(["server", "run"], machine.env);
  const ended = finished(server);
  await once(server.stdout, "data");
  await succeed(machine.as("a")("claim", "lock:kept", "--reason", "x"));
  rmSync(join(machine.home, "bus.db-wal"));
  expect(await ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("bus.db-wal was deleted"),
  });
  expect((await machine.bus("claims")).stdout).toContain("lock:kept");
});

const [unshare = "", ...ownMounts] = OWN_MOUNTS;
const hasNamespaces = spawnSync(unshare, [...ownMounts, "true"]).status === 0;

describe.runIf(hasNamespaces)("in a namespace of its own", () => {
  /** Runs a script, in which `try` prints a verb with its exit code. */
  async function inNamespace(script: string) {
    const { home } = world.machine();
    const start = `set -e; mkdir "$BUS_HOME"; mount -t tmpfs -o size=8m tmpfs "$BUS_HOME"
      bus() { ${shellWord(process.execPath)} ${shellWord(BUS)} "$@"; }
      try() { bus "$@" >&2 && echo "$1 0" || echo "$1 $?"; }
      fill() { cat /dev/zero >> "$BUS_HOME/filler" 2>/dev/null || true; }
      trap 'bus server stop >&2' EXIT`;
    const env = { ...world.env, BUS_HOME: home, BUS_THREAD: "a" };
    const args = [...ownMounts, "sh", "-c", `${start}\n${script}`];
    const { stdout, stderr } = await succeed(finished(spawn(unshare, args, { env })));
    return { codes: stdout.trim().split("\n"), said: stderr };
  }

  test("a server stops when told, without inotify watches", async () => {
    const { codes } = await inNamespace(`echo 0 > /proc/sys/user/max_inotify_watches
      try status; try server stop; try claims`);
    expect(codes).toEqual(["status 0", "server 0", "claims 0"]);
  });

  test("a full disk stops no read of a new thread, or after an expiry, but vouches for no unstored grant", async () => {
    const { codes, said } = await inNamespace(`bus claim lock:a --reason x --ttl 4h >&2
      bus claim lock:short --reason x --ttl 5s >&2
      BUS_THREAD=b bus claim lock:short --reason x --wait >&2 || true
      fill; try claim lock:b --reason x
      export BUS_THREAD=new; try claims; sleep 5; try log; try config get
      export BUS_THREAD=b; try check lock:short
      rm "$BUS_HOME/filler"; try check lock:short`);
    expect(codes).toEqual(["claim 1", "claims 0", "log 0", "config 0", "check 1", "check 0"]);
    expect(said).toMatch(/lock:a +a +held.*shown but not stored/s);
  });

  /** Sends mail until the disk is full, but for a file of `spare` bytes. Only the first `read` hundreds are read. */
  function fillWithMail(spare: number, read: number) {
    const script = `const { connect } = await import(${JSON.stringify(join(BUS, "../index.js"))});
      const bus = await connect();
      const note = () => bus.call("note", { to: "a", body: "é".repeat(600) });
      try {
        for (let hundreds = 0; ; hundreds++) {
          await Promise.all(Array.from({ length: 100 }, note));
          if (hundreds < ${read}) await bus.call("log", { unread: true, n: 100 });
        }
      } catch {
        bus.close();
      }`;
    return `mount -o remount,size=${spare + 12e6} "$BUS_HOME"
      head -c ${spare} /dev/zero > "$BUS_HOME/spare"
      ${shellWord(process.execPath)} ${shellWord(world.file("fill.mjs", script))}
      sleep 1; now=$(date -u +%FT%TZ)`;
  }

  test("a home that has filled its own disk is pruned once there is room for what it has stored", async () => {
    const { codes, said } = await inNamespace(`${fillWithMail(5e6, Number.POSITIVE_INFINITY)}
      stored=$(bus server prune --older-than $now --dry-run --json | grep -o 'bytes_before[": ]*[0-9]*' | tr -dc 0-9)
      truncate -s -$((stored - $(stat -c %s "$BUS_HOME/bus.db") + 8192)) "$BUS_HOME/spare"
      try server prune --older-than $now; try claim lock:a --reason x`);
    expect(codes).toEqual(["server 0", "claim 0"]);
    expect(said).toMatch(/deleted [1-9]\d* message/);
  });

  test("pruning a file from 0.1.0 that there is no room to write anew does not fill the disk", async () => {
    const old = join(world.dir, "old.db");
    const db = openDatabase(old);
    db.pragma("journal_mode = WAL");
    db.close();
    const { codes, said } = await inNamespace(`cp ${shellWord(old)} "$BUS_HOME/bus.db"
      ${fillWithMail(3e6, 10)}; rm "$BUS_HOME/spare"; try server prune --older-than $now
      head -c 3000000 /dev/zero > "$BUS_HOME/other"; try claim lock:a --reason x`);
    expect(codes).toEqual(["server 1", "claim 0"]);
    expect(said).toMatch(/what was old is deleted.*takes \d+ MB of room/);
  });

  test("a server starts on a full disk, and can be backed up once there is room", async () => {
    const { codes } = await inNamespace(`bus claim lock:a --reason x >&2; bus server stop >&2
      fill; try check lock:a; try claim lock:b --reason x
      rm "$BUS_HOME/filler"; try claim lock:b --reason x
      try server backup "$BUS_HOME/copy"`);
    expect(codes).toEqual(["check 0", "claim 1", "claim 0", "server 0"]);
  });
});
