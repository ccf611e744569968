import { once } from "node:events";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { z } from "zod";
import { LOCK_FILE, lockHome } from "../../../local-server/store/home.ts";
import { BusError } from "../../base/core/errors.ts";
import { timestamp } from "../../base/core/text.ts";
import { buildStamp } from "../../base/system/build-stamp.ts";
import { busHome } from "../../base/system/paths.ts";
import type { Lock } from "../../base/system/sqlite.ts";
import { serverCommands } from "../cli/commands.ts";
import { AUTO_STARTED } from "../client/daemon.ts";
import { HomeConnection, stopServer } from "../client/home-connection.ts";
import { HttpService } from "../http/service.ts";
import type { ListenOptions } from "../http/site.ts";
import { type CommandContext, type CommandRunner, command, untilInterrupted } from "./command.ts";
import { warn } from "./show.ts";

const LOCK_TIMEOUT_MS = 30_000;

/** Undefined when another serves the home. One that is only starting or stopping is waited for. */
async function acquire(home: string): Promise<Lock | undefined> {
  for (
    const giveUpAt = Date.now() + LOCK_TIMEOUT_MS;
    Date.now() < giveUpAt;
    await sleep(20 + 30 * Math.random())
  ) {
    const lock = lockHome(home);
    if (lock) return lock;
    const other = await HomeConnection.open(home);
    other?.close();
    if (other) return undefined;
  }
  throw new BusError("conflict", `another process has locked ${home}, and does not answer`);
}

type RunInput = z.output<(typeof serverCommands)["server.run"]["input"]>;

function listenFlags({ listen, ...rest }: RunInput): ListenOptions | undefined {
  const { tls_cert: tlsCert, tls_key: tlsKey, allow_plaintext: allowPlaintext = false } = rest;
  if (listen !== undefined) return { listen, tlsCert, tlsKey, allowPlaintext };
  if (Object.keys(rest).length === 0) return undefined;
  throw new BusError("invalid", "--tls-cert, --tls-key and --allow-plaintext go with --listen");
}

async function runServer(input: RunInput, { executable, print }: CommandContext): Promise<void> {
  const http = new HttpService(listenFlags(input));
  const home = busHome();
  const autoStarted = process.env[AUTO_STARTED] === "1";
  const lock = await acquire(home);
  if (!lock && autoStarted) return;
  if (!lock) {
    throw new BusError(
      "conflict",
      `a local server is already running on ${home}. Stop it with: bus server stop`,
    );
  }

  // Loaded after the lock is won, so that those who lose the race to start are cheap.
  const [{ serveHome }, { dial }, { jsonLog }] = await Promise.all([
    import("../home/serve-home.ts"),
    import("../../../local-server/link/dial.ts"),
    import("./json-log.ts"),
  ]);
  const stopping = untilInterrupted();
  const stopped = once(stopping.signal, "abort");
  const { version, rev, dirty, builtAt } = buildStamp;
  const why = rev === null ? "it was built outside a git checkout" : null;
  const build = {
    rev,
    dirty,
    sourceDir: dirname(dirname(executable)),
    loadedAt: timestamp(Date.now()),
    why,
  };
  const served = await serveHome({
    lock,
    log: jsonLog("server"),
    identity: { home, version, build },
    dial,
    http,
    makeWay(clientBuiltAt: number): boolean {
      if (autoStarted && clientBuiltAt > builtAt) stopping.abort();
      return stopping.signal.aborted;
    },
    stop: (): undefined => void stopping.abort(),
  });

  served.lost.addEventListener("abort", () => stopping.abort());
  if (!autoStarted) {
    const listening = http.url === null ? [] : [`listening on ${http.url}`];
    await print({ home, pid: process.pid, url: http.url }, [
      `local server running on ${home}`,
      ...listening,
    ]);
  }
  await stopped;
  await served.close();
  if (served.lost.aborted && !autoStarted) {
    // As a failure, so that a service manager starts it again.
    await warn(`the local server stopped, because ${served.lost.reason} was deleted`);
    process.exitCode = 1;
  }
  process.exit();
}

/** For a server that holds the lock, and has yet to listen: it is starting, or its socket was deleted. */
async function stopOnceListening(home: string): Promise<boolean> {
  if (!existsSync(join(home, LOCK_FILE))) return false;
  const lock = await acquire(home);
  lock?.release();
  return !lock && stopServer(home);
}

async function stop(_input: unknown, { print }: CommandContext): Promise<void> {
  const home = busHome();
  const stopped = (await stopServer(home)) || (await stopOnceListening(home));
  await print({ stopped }, [stopped ? "stopped the local server" : "no local server was running"]);
}

export const commands: Record<keyof typeof serverCommands, CommandRunner> = {
  "server.run": command(serverCommands["server.run"], runServer),
  "server.stop": command(serverCommands["server.stop"], stop),
  // Loaded late, so that those who lose the race to start stay cheap.
  "server.backup": command(serverCommands["server.backup"], async (input, context) =>
    (await import("./server-backup.ts")).backup(input, context),
  ),
  "server.restore": command(serverCommands["server.restore"], async (input, context) =>
    (await import("./server-backup.ts")).restore(input, context),
  ),
};
