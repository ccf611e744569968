import { attempt, BusError } from "../../base/core/index.ts";
import { HomeConnection } from "./home-connection.ts";

export const LOG_FILE = "server.log";
/** Tells `server run` that it was started on demand, so that it may make way for newer code. */
export const AUTO_STARTED = "BUS_AUTO_STARTED";

const START_TIMEOUT_MS = 60_000;
const POLL_MS = 10;
const LOG_BYTES = 8 * 1024 * 1024;

/** Connects to the server of `home`. If none runs, starts one with `executable`. */
export async function connectOrStart(home: string, executable: string): Promise<HomeConnection> {
  const running = await HomeConnection.open(home);
  if (running) return running;

  let daemon = startDaemon(home, executable);
  for (const giveUpAt = Date.now() + START_TIMEOUT_MS; Date.now() < giveUpAt; ) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    const { failure, exited } = daemon;
    const connection = await HomeConnection.open(home);
    if (connection) return connection;
    if (failure !== undefined) {
      throw new BusError("internal", `the local server could not start: ${failure}`);
    }
    // Ours lost the race to another daemon, which has stopped since.
    if (exited) daemon = startDaemon(home, executable);
  }
  throw new BusError("internal", `the local server did not start. See ${home}/${LOG_FILE}`);
}

/** Several may start at once. The home's lock picks one, and the rest exit. */
function startDaemon(home: string, executable: string): { exited: boolean; failure?: string } {
  const fs = process.getBuiltinModule("node:fs");
  const logPath = `${home}/${LOG_FILE}`;
  fs.mkdirSync(home, { recursive: true, mode: 0o700 });
  if ((fs.statSync(logPath, { throwIfNoEntry: false })?.size ?? 0) > LOG_BYTES) {
    fs.truncateSync(logPath);
  }
  const log = fs.openSync(logPath, "a", 0o600);
  // The daemon must not inherit our caller's open files, such as a script's flock, so each is replaced.
  const nothing = fs.openSync("/dev/null", "r");
  const stdio: (number | undefined)[] = [];
  for (const open of attempt(() => fs.readdirSync("/dev/fd")) ?? []) stdio[Number(open)] = nothing;
  const env = { ...process.env, BUS_HOME: home, BUS_INVITE: undefined, [AUTO_STARTED]: "1" };
  const child = process
    .getBuiltinModule("node:child_process")
    .spawn(process.execPath, [executable, "server", "run"], {
      cwd: "/",
      env,
      detached: true,
      stdio: ["ignore", log, log, ...Array.from(stdio.slice(3), (open) => open ?? "ignore")],
    });
  fs.closeSync(log);
  fs.closeSync(nothing);
  child.unref();

  const daemon: ReturnType<typeof startDaemon> = { exited: false };
  child.on("error", (error) => {
    daemon.failure = error.message;
  });
  child.on("exit", (code) => {
    daemon.exited = true;
    if (!code) return;
    const logged = attempt(() => fs.readFileSync(logPath, "utf8")) ?? "";
    const lastLine = logged.trimEnd().split("\n").at(-1) ?? "";
    daemon.failure = lastLine.startsWith("bus: ") ? lastLine.slice(5) : `see ${logPath}`;
  });
  return daemon;
}
