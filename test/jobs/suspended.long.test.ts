import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { worldForTest } from "../support/lifetime.ts";
import { finished, succeed } from "../support/world.ts";
import { holding, inviteJobs, PR } from "./support.ts";

test("the command of a suspended job is gone before a new store gives its claim to a job that waited", async () => {
  const world = worldForTest();
  const relay = await world.relay();
  const env = await inviteJobs(relay);
  const [backup, beats] = [join(world.dir, "relay.backup"), world.file("beats")];
  await succeed(relay.admin("backup", backup));
  const beating = `trap '' TERM; while :; do echo >> "$0"; sleep 0.1; done`;
  const first = world.spawn(holding(PR, "--", "sh", "-c", beating, beats), env);
  world.onClose(() => first.kill("SIGKILL"));
  await expect.poll(() => statSync(beats).size).toBeGreaterThan(0);
  first.kill("SIGSTOP");
  await relay.stop();
  await succeed(relay.admin("restore", backup));
  await relay.start();

  const counting = `: > "$0"; sleep 1; wc -l < "$0"`;
  const second = await succeed(world.run(holding(PR, "--", "sh", "-c", counting, beats), env));
  expect(Number(second.stdout)).toBe(0);
  first.kill("SIGCONT");
  expect(await finished(first)).toMatchObject({ code: 75 });
}, 120_000);
