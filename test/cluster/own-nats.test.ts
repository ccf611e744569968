import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { claimShared, member } from "../operating/support.ts";
import { OWN_MOUNTS, takeAllSpace } from "../support/disk.ts";
import { worldForTest } from "../support/lifetime.ts";
import { succeed } from "../support/world.ts";

test("a relay whose disk fills gives rc 69, and carries on by itself once there is room", async () => {
  const world = worldForTest();
  const relay = await world.unstartedRelay();
  const disk = join(relay.data, "nats");
  mkdirSync(disk, { recursive: true });
  relay.prefix = [
    ...OWN_MOUNTS,
    "sh",
    "-c",
    'mount -t tmpfs -o size=8m tmpfs "$0" && exec "$@"',
    disk,
  ];
  await relay.start();
  const machine = await member(relay, "a");
  const { token } = (await succeed(claimShared(machine, "lock:before"))).json.claim;

  const filler = `/proc/${relay.child?.pid}/root${disk}/filler`;
  takeAllSpace(filler);
  let tries = 0;
  const claimAnother = async () => (await claimShared(machine, `lock:n${++tries}`)).code;
  await expect.poll(claimAnother).toBe(69);
  const refused = `lock:n${tries}`;

  rmSync(filler);
  await expect.poll(claimAnother).toBe(0);
  const lease = async (name) => (await machine.bus("lease", name, "--shared")).json;
  expect((await lease("lock:before")).claim.token).toBe(token);
  for (let n = 1; `lock:n${n}` !== refused; n++) {
    expect((await lease(`lock:n${n}`)).held).toBe(true);
  }
  expect((await lease(refused)).held).toBe(false);
});
