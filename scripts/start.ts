// `npm start`: a relay, and this machine's local server connected to it, until Ctrl-C.
// Its arguments go to `bus relay start`.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { hostname, tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { z } from "zod";
import { messageOf } from "../packages/base/core/errors.ts";
import { shellWord } from "../packages/base/core/text.ts";
import { isLoopback } from "../packages/base/protocol/transport.ts";
import { BUILT_BUS, type Place, runBus, type Service, startBus } from "./bus-process.ts";

const here: Place = {
  bus: BUILT_BUS,
  cwd: process.cwd(),
  env: { ...process.env, BUS_THREAD: "", BB_THREAD_ID: "" },
};
const relayFlags = process.argv.slice(2);
const { data } = parseArgs({
  args: relayFlags,
  options: { data: { type: "string" } },
  strict: false,
}).values;
const dataFlag = typeof data === "string" ? ["--data", data] : [];
const status = z.object({
  server: z.string().nullable(),
  relay: z.object({ url: z.string().nullable() }),
});

async function must(...args: string[]): Promise<string> {
  const { exitCode, stdout, stderr } = await runBus(here, args);
  if (exitCode !== 0) throw new Error(stderr.replace(/^bus: /, "").trim());
  return stdout;
}

/** Connects the local server to `url`, and returns its name. */
async function connect(url: URL): Promise<string> {
  const { server, relay } = status.parse(JSON.parse(await must("status", "--json")));
  if (relay.url !== null && new URL(relay.url).host !== url.host) {
    throw new Error(
      `this machine already uses the relay at ${relay.url}. Run bus disconnect, or set BUS_HOME to another home`,
    );
  }
  const name = server ?? /[a-z0-9][a-z0-9-]{0,31}/.exec(hostname().toLowerCase())?.[0] ?? "local";
  const folder = mkdtempSync(join(tmpdir(), "bus-"));
  try {
    const file = join(folder, "invite");
    writeFileSync(file, await must("relay", "invite", name, "--url", url.origin, ...dataFlag));
    // The relay is on this machine, so nothing crosses a network.
    await must("connect", "--invite-file", file, "--allow-plaintext");
  } finally {
    rmSync(folder, { recursive: true });
  }
  return name;
}

function nextSteps(listening: URL, name: string): string {
  const { port } = listening;
  const home = process.env.BUS_HOME ? ` BUS_HOME=${shellWord(process.env.BUS_HOME)}` : "";
  const connectLines = isLoopback(listening.hostname)
    ? `ssh -fN -L ${port}:127.0.0.1:${port} ${userInfo().username}@${hostname()}    # or: npm start -- --listen 0.0.0.0:${port}\n` +
      "  bus connect INVITE"
    : `bus connect INVITE${listening.protocol === "ws:" ? " --allow-plaintext" : ""}`;
  return `
This machine is connected as ${name}. Ctrl-C stops the relay and the local server.

In another terminal:
  alias bus=${shellWord(BUILT_BUS)}; export BUS_THREAD=thr_a${home}
  bus join --description 'reviews'
  bus claim 'pr:acme/api#27' --reason merge

For a second machine, make an invite here:
  bus relay invite ${["second", ...dataFlag.map(shellWord)].join(" ")}
There, with bus installed:
  ${connectLines}
  export BUS_THREAD=thr_b
  bus join --description 'builds'
  bus question --to thr_a@${name} --ref 'pr:acme/api#27' --ask 'may I rebase?'
`;
}

const interrupted = new AbortController();
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => interrupted.abort());
const running: Service[] = [];
try {
  const relay = await startBus(here, ["relay", "start", ...relayFlags], interrupted.signal);
  running.push(relay);
  console.log(relay.greeting);
  // When bb serves this home it refuses to stop, and is used as it is.
  if ((await runBus(here, ["server", "stop"])).exitCode === 0) {
    running.push(await startBus(here, ["server", "run"], interrupted.signal));
  }
  const listening = new URL(relay.greeting.split(" ").at(-1) ?? "");
  const local = new URL(listening.href.replace(/\/\/(?:0\.0\.0\.0|\[::\]):/, "//127.0.0.1:"));
  console.log(nextSteps(listening, await connect(local)));
  await Promise.race(running.map(({ exited }) => exited));
} catch (error) {
  if (!interrupted.signal.aborted) {
    console.error(`bus: ${messageOf(error)}`);
    process.exitCode = 1;
  }
} finally {
  await Promise.all(running.map(({ stop }) => stop()));
}
