import {
  HomeSocket,
  HomeWatch,
  type HttpApi,
  LocalServer,
  openHomeDatabase,
  type SocketOptions,
  type Surroundings,
} from "../../../local-server/index.ts";
import type { Answered } from "../../base/protocol/index.ts";
import type { Lock } from "../../base/sqlite/index.ts";
import { HolderFiles, homeSocket, ignore, type Log, systemClock } from "../../base/system/index.ts";
import { runArgv } from "../cli/index.ts";
import { GateFiles } from "../gate/index.ts";

interface HomeOptions extends Surroundings, Pick<SocketOptions, "makeWay" | "stop"> {
  /** The home's lock. It is released when serving ends, or fails to start. */
  lock: Lock;
  log: Log;
  http?: HttpApi | undefined;
}

export interface ServedHome {
  server: LocalServer;
  run: SocketOptions["run"];
  /** Aborts, with a path, when the home has lost that file. Its owner should then close it. */
  lost: AbortSignal;
  /** Stops listening, and lets the calls of the socket and of HTTP end. `server` works until `close`. */
  drain(): Promise<unknown>;
  close(): Promise<void>;
}

/** A local server on its home's database and socket, as the daemon and bb both run it. */
export async function serveHome(options: HomeOptions): Promise<ServedHome> {
  const { lock, makeWay, stop, ...surroundings } = options;
  const { identity, log, http } = surroundings;
  const { home } = identity;
  const undo: (() => void)[] = [(): void => lock.release()];
  const shutDown = (): void => {
    try {
      undo.pop()?.();
    } finally {
      if (undo.length > 0) shutDown();
    }
  };
  try {
    const db = openHomeDatabase(home);
    undo.push(() => db.close());
    const holders = [new HolderFiles(home, "path"), new HolderFiles(home, "branch")];
    const isLost = (): boolean => watch.isLost();
    const forHooks = { holders, gate: new GateFiles(home) };
    const server = new LocalServer({
      ...surroundings,
      ...forHooks,
      db,
      clock: systemClock,
      isLost,
    });
    undo.push(() => server.close());
    const watch = new HomeWatch(home, lock);
    undo.push(() => watch.close());
    const { lost } = watch;
    lost.addEventListener("abort", () =>
      log.warn({ file: lost.reason }, "stopping: a file was deleted"),
    );
    const run: ServedHome["run"] = async ({ argv, key, width }, caller) => {
      const call = (name: string, input: Record<string, unknown>): Promise<Answered> =>
        server.call(name, { ...input, idempotency_key: input.idempotency_key ?? key }, caller);
      const { printed, answered } = await runArgv(argv, caller.program, call, width);
      return { printed, handover: answered?.handover };
    };
    const socket = new HomeSocket({ call: server.call.bind(server), run, isLost, makeWay, stop });
    // Last of all, so that a client who sees its connection close finds the home free.
    undo.unshift(() => socket.hangUp());
    await http?.start(server);
    const listen = async (): Promise<void> => socket.listen(homeSocket(home));
    await listen();
    watch.intact.on(() => void listen().catch(ignore));
    let drained: Promise<unknown> | undefined;
    const drain = (): Promise<unknown> => {
      drained ??= Promise.all([socket.drain(), http?.close()]);
      return drained;
    };
    return { server, run, lost, drain, close: (): Promise<void> => drain().then(shutDown) };
  } catch (error) {
    await http?.close();
    shutDown();
    throw error;
  }
}
