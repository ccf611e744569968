import { once } from "node:events";
import { dirname } from "node:path";
import { BusError } from "../../base/core/index.ts";
import { buildStamp, busHome } from "../../base/system/index.ts";
import { AUTO_STARTED } from "../client/index.ts";
import { identityOfBuild, lockUnlessServed, stopAnyServer } from "../home/index.ts";
import { HttpService } from "../http/index.ts";
import { type Invocation, untilInterrupted } from "./command.ts";
import { warn } from "./show.ts";

export async function runServer({
  input,
  executable,
  print,
}: Invocation<"server.run">): Promise<void> {
  const { listen } = input;
  if (listen === undefined && Object.keys(input).length > 0) {
    throw new BusError("invalid", "--tls-cert, --tls-key and --allow-plaintext go with --listen");
  }
  const http = new HttpService(listen === undefined ? undefined : { ...input, listen });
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
  const served = await serveHome({
    lock,
    log: jsonLog("server"),
    identity: identityOfBuild(home, dirname(dirname(executable))),
    dial,
    http,
    makeWay(clientBuiltAt: number): boolean {
      if (autoStarted && clientBuiltAt > buildStamp.builtAt) stopping.abort();
      return stopping.signal.aborted;
    },
    stop: (): undefined => void stopping.abort(),
  });

  served.lost.addEventListener("abort", () => stopping.abort());
  if (!autoStarted) {
    const lines = [`local server running on ${home}`];
    if (http.url !== null) lines.push(`listening on ${http.url}`);
    await print({ home, pid: process.pid, url: http.url }, lines);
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

export async function stop({ print }: Invocation<"server.stop">): Promise<void> {
  const stopped = await stopAnyServer(busHome());
  await print({ stopped }, [stopped ? "stopped the local server" : "no local server was running"]);
}
