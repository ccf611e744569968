import { once } from "node:events";
import { dirname } from "node:path";
import type { z } from "zod";
import { BusError } from "../../base/core/errors.ts";
import { timestamp } from "../../base/core/text.ts";
import { buildStamp } from "../../base/system/build-stamp.ts";
import { busHome } from "../../base/system/paths.ts";
import { serverCommands } from "../cli/commands.ts";
import { AUTO_STARTED } from "../client/daemon.ts";
import { lockUnlessServed, stopAnyServer } from "../home/take-over.ts";
import { HttpService } from "../http/service.ts";
import type { ListenOptions } from "../http/site.ts";
import { type CommandContext, type CommandRunner, command, untilInterrupted } from "./command.ts";
import { warn } from "./show.ts";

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
  const lock = await lockUnlessServed(home);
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
  const sourceDir = dirname(dirname(executable));
  const build = { rev, dirty, sourceDir, loadedAt: timestamp(Date.now()), why };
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

async function stop(_input: unknown, { print }: CommandContext): Promise<void> {
  const stopped = await stopAnyServer(busHome());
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
