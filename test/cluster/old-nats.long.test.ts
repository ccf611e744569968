import { expect, test } from "vitest";
import { launchNats } from "../../relay/nats-server/launch.ts";
import { fromDebian } from "../bench/peers/install.ts";
import { worldForTest } from "../support/lifetime.ts";

test("the nats-server of Debian 12 is refused as too old", async () => {
  const world = worldForTest();
  const program = await fromDebian("nats-server", ["nats-server"], "bookworm");
  const flags = ["--addr", "127.0.0.1", "--port", "-1", "--jetstream", "--store_dir", "."];
  const server = await launchNats([...program, ...flags], world.dir);
  world.onClose(server.stop);
  const start = ["relay", "start", "--listen", "127.0.0.1:0", "--data", "data"];
  expect(await world.run([...start, "--nats", server.url])).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringMatching(/^bus: nats-server 2\.9\.10 is too old.*2\.10\.23 or later/),
  });
}, 300_000);
