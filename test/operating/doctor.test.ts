import { chmodSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parseArgv } from "../../packages/interfaces/cli/argv.ts";
import { serverPrinters } from "../../packages/interfaces/cli/print/server.ts";
import { worldForFile } from "../support/lifetime.ts";
import { freePort } from "../support/ports.ts";
import { ROOT, succeed } from "../support/world.ts";
import { untilState } from "./support.ts";

const world = worldForFile();
const machine = world.machine("a");
const bin = join(world.dir, "bin");
mkdirSync(bin);
symlinkSync(world.executable, join(bin, "bus"));

/** The exit code, and each finding that is not ok as `level name: detail => fix`. */
async function doctor(env: NodeJS.ProcessEnv = {}) {
  const setUp = { ...machine.env, PATH: bin, BUS_THREAD: "t", ...env };
  const { code, json } = await world.run(["doctor", "--json"], setUp);
  expect(json.ok).toBe(code === 0);
  // How full the disk is, is no doing of the test's.
  const faults = json.checks.filter(
    ({ level, detail }) => level !== "ok" && !/MiB free/.test(detail),
  );
  return [code, ...faults.map((f) => `${f.level} ${f.name}: ${f.detail} => ${f.fix}`)];
}

const like = (pattern: RegExp) => expect.stringMatching(pattern);

test("doctor passes a sound machine, and names the fix for each fault of one", async () => {
  expect(await doctor()).toEqual([0]);
  expect(await doctor({ PATH: "", BUS_THREAD: "" })).toEqual([
    0,
    like(/^warn path: .* => ln -s /),
    like(/^warn thread: .* => export BUS_THREAD=/),
  ]);
  const nobodyThere = { BUS_URL: `http://127.0.0.1:${await freePort()}`, BUS_API_KEY: "k" };
  expect(await doctor(nobodyThere)).toEqual([1, like(/^fail server: .* => check BUS_URL/)]);
  chmodSync(machine.home, 0o755);
  expect(await doctor({ BUS_THREAD: "no good" })).toEqual([
    1,
    like(/^fail thread: 'no good'/),
    like(/^fail home: .* open to other users => chmod 700 /),
  ]);
  chmodSync(machine.home, 0o700);
});

test("doctor tells a token that is running out, a revoked one and an outage apart", async () => {
  const relay = await world.relay();
  const brief = await relay.tokenFile("a", "--expires", "1d");
  await succeed(machine.bus("connect", relay.url, "--token-file", brief));
  expect(await doctor()).toEqual([0, like(/^warn token: it expires at .* bus relay invite a;/)]);
  await machine.connect(relay);
  expect(await doctor()).toEqual([0]);

  await succeed(relay.admin("revoke", "a"));
  await untilState(machine, "refused");
  expect(await doctor()).toEqual([1, like(/^fail relay: .*was revoked => .*bus relay invite a;/)]);
  await relay.stop();
  await expect
    .poll(doctor)
    .toEqual([1, like(/^fail relay: .* is down.* => .*curl http.*\/health/)]);
});

test("status calls a link down only once a try has failed, and until then connecting", async () => {
  const { json } = await succeed(machine.bus("status", "--json"));
  const linesWith = (why: string | null) => {
    const relay = { ...json.relay, state: "down", url: "ws://relay", why };
    return serverPrinters.status({ ...json, relay }, { program: "bus", input: {} });
  };
  expect(linesWith(null)).toContain("relay    connecting  ws://relay");
  expect(linesWith("timed out")).toContain("relay    down  ws://relay  (timed out)");
});

test("the example units run commands that exist", () => {
  const commands = ["systemd", "launchd"].flatMap((folder) =>
    readdirSync(join(ROOT, "deploy", folder)).flatMap((file) => {
      const text = readFileSync(join(ROOT, "deploy", folder, file), "utf8");
      return [...text.matchAll(/(?:bin\/|exec |<string>)bus (.*?)(?=;| 2>>|$)/gm)];
    }),
  );
  const verbs = commands.map(([, line]) => parseArgv(line.split(" "), "bus").name);
  const expected = ["relay.start", "server.stop", "server.run"];
  expect(verbs).toEqual([...expected, ...expected]);
});
