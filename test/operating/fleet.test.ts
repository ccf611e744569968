import { once } from "node:events";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { findNatsServer } from "../../relay/nats-server/find.ts";
import { hasOwnNetworks, hostsOnOwnNetwork } from "../support/hosts.ts";
import { worldForFile } from "../support/lifetime.ts";
import { succeed } from "../support/world.ts";

const world = worldForFile();

test.runIf(hasOwnNetworks)("three hosts make a fleet by invite, over TLS", async () => {
  world.env.BUS_NATS_SERVER = await findNatsServer(console.error);
  const [hub, laptop, buildbox] = await hostsOnOwnNetwork(world, "hub", "laptop", "buildbox");
  async function startRelay(...flags: string[]) {
    const relay = hub.spawn(["relay", "start", "--listen", "0.0.0.0:7420", ...flags]);
    const exited = once(relay, "exit");
    const stop = () => relay.kill() && exited;
    world.onClose(stop);
    const log = text(relay.stderr);
    expect(String(await once(relay.stdout, "data"))).toBe(
      "relay listening on wss://0.0.0.0:7420\n",
    );
    return async () => (await stop()) && log;
  }
  const invite = async (...args: string[]) =>
    (await succeed(hub.bus("relay", "invite", ...args, "--json"))).json;
  const refusalOf = async (host: typeof hub, { invite }: { invite: string }) => {
    const { code, stderr } = await host.bus("connect", invite);
    return `${code} ${stderr}`;
  };

  const stop = await startRelay();
  const brief = await invite("brief", "--expires", "1s");
  const [forLaptop, forBuildbox] = [await invite("laptop"), await invite("buildbox")];
  expect(forLaptop.urls).toEqual(["wss://10.0.0.1:7420", "wss://hub:7420"]);
  const { stdout } = await succeed(laptop.bus("connect", forLaptop.invite));
  expect(stdout).toContain("connected to wss://10.0.0.1:7420 as laptop\n");
  expect(await refusalOf(buildbox, forLaptop)).toMatch(/^1 .*the invite has been used/);

  // Another relay at the same address is sent no hello, which it would have refused and logged.
  await stop();
  const stopOther = await startRelay("--data", "other");
  expect(await refusalOf(buildbox, forBuildbox)).toMatch(
    /^69 .*10\.0\.0\.1.* its certificate is not from the relay that made the invite/,
  );
  expect(await stopOther()).toMatch(/^(?!.*connection ended).*"stopped"/s);
  await startRelay();
  await expect.poll(() => Date.now()).toBeGreaterThan(Date.parse(brief.expires) + 1_000);
  expect(await refusalOf(buildbox, brief)).toMatch(/^1 .*the invite has expired/);
  await succeed(buildbox.bus("connect", forBuildbox.invite));

  // The relay has a new certificate since the laptop last saw it.
  const claim = ["claim", "pr:acme/api#27", "--reason", "merge"];
  await expect.poll(async () => (await laptop.bus(...claim)).code).toBe(0);
  expect(await buildbox.bus(...claim)).toMatchObject({
    code: 75,
    stdout: expect.stringContaining("t@laptop"),
  });
});
