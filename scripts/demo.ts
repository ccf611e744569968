// Two local servers and a relay in a temporary directory: a question, a contested pull request, and
// an outage. The first argument names another `bus` than the one built here.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { shellWord } from "../packages/base/core/text.ts";
import { BUILT_BUS, type Place, runBus, type Service, startBus } from "./bus-process.ts";

const cwd = mkdtempSync(join(tmpdir(), "bus-demo-"));
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(BB_|BUS_(?!NATS_SERVER))/.test(name)),
);
const here: Place = { bus: process.argv[2] ?? BUILT_BUS, cwd, env };
const places = {
  a: { ...here, env: { ...env, BUS_HOME: join(cwd, "laptop"), BUS_THREAD: "thr_a" } },
  b: { ...here, env: { ...env, BUS_HOME: join(cwd, "buildbox"), BUS_THREAD: "thr_b" } },
};
const prompts = { a: "thr_a@laptop", b: "thr_b@buildbox" };

async function play(who: "a" | "b", args: string[], expected: number = 0): Promise<void> {
  const { exitCode, stdout, stderr } = await runBus(places[who], args);
  const status = exitCode === 0 ? "" : `(exit ${exitCode})\n`;
  process.stdout.write(
    `${prompts[who]}$ bus ${args.map(shellWord).join(" ")}\n${stdout}${stderr}${status}`,
  );
  if (exitCode !== expected) throw new Error(`that should have exited ${expected}`);
}

async function story(relay: Service): Promise<void> {
  for (const server of ["laptop", "buildbox"]) {
    console.log(`$ bus relay invite ${server} --data relay > ${server}.invite`);
    writeFileSync(
      join(cwd, `${server}.invite`),
      (await runBus(here, ["relay", "invite", server, "--data", "relay"])).stdout,
    );
  }
  await play("a", ["connect", "--invite-file", "laptop.invite"]);
  await play("b", ["connect", "--invite-file", "buildbox.invite"]);
  await play("a", ["join", "--description", "reviews"]);
  await play("b", ["join", "--description", "builds"]);
  await play("a", ["peers"]);

  console.log("\n# A question crosses, and its answer comes back.");
  await play("a", [
    "question",
    "--to",
    prompts.b,
    "--ref",
    "task:MX-838",
    "--ask",
    "which account?",
  ]);
  await play("b", ["recv", "--wait", "5s"]);
  await play("b", ["ack", "--ack-of", "x1", "--answer", "the work one"]);
  await play("a", ["recv", "--wait", "5s"]);

  console.log("\n# Both want one pull request. The second waits its turn.");
  await play("a", ["claim", "pr:acme/api#27", "--reason", "merge"]);
  await play("b", ["claim", "pr:Acme/API#27", "--reason", "rebase", "--wait"], 75);
  await play("a", ["release", "pr:acme/api#27"]);
  await play("b", ["recv", "--wait", "5s"]);

  console.log("\n# The relay stops. Shared work fails loudly, and local work carries on.");
  await relay.stop();
  await play("a", ["claim", "pr:acme/api#28", "--reason", "merge"], 69);
  await play("a", ["claim", "branch:main", "--reason", "deploy"]);
}

// The story takes seconds, so Ctrl-C lets it fail and clean up after itself.
process.on("SIGINT", () => undefined);
let relay: Service | undefined;
try {
  console.log("$ bus relay start --listen 127.0.0.1:0 --data relay &");
  relay = await startBus(here, ["relay", "start", "--listen", "127.0.0.1:0", "--data", "relay"]);
  console.log(relay.greeting);
  await story(relay);
} finally {
  await Promise.all([
    relay?.stop(),
    ...Object.values(places).map((place) => runBus(place, ["server", "stop"])),
  ]);
  rmSync(cwd, { recursive: true, force: true });
}
