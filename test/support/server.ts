import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import type { Answer } from "../../packages/base/protocol/answer.ts";
import { SOCKET_PROTOCOL } from "../../packages/base/protocol/versions.ts";
import { HomeConnection } from "../../packages/interfaces/client/home-connection.ts";
import type { Machine } from "./world.ts";

/** A machine's local server as a child process, called over its socket with no `bus` between. */
export class ServerProcess {
  prefix: string[] = [];
  child: ChildProcess | undefined;
  onLog: (text: Buffer) => void = () => undefined;
  private connection: HomeConnection | undefined;

  constructor(readonly machine: Machine) {
    machine.world.onClose(() => this.kill());
  }

  async start() {
    const { world, env, home } = this.machine;
    const child = world.spawn(["server", "run"], env, undefined, this.prefix);
    this.child = child;
    child.stderr.on("data", (text) => this.onLog(text));
    await Promise.race([once(child.stdout, "data"), once(child, "close")]);
    this.connection = await HomeConnection.open(home);
    if (!this.connection) throw new Error(`the server of ${home} did not start`);
    return this;
  }

  async kill() {
    if (this.child?.kill("SIGKILL")) await once(this.child, "exit");
  }

  /** The result of a call about a shared claim, or the failure's code. */
  async shared(thread: string | null, op: string, resource: string, more: object = {}) {
    const reason = op === "claim" ? { reason: "test" } : {};
    const answer = await this.call(thread, op, { resource, shared: true, ...reason, ...more });
    return answer?.ok ? answer.result : { result: answer?.error.code };
  }

  /** Undefined when no answer came. `confirm` says that handed-over messages were written out. */
  async call(thread: string | null, op: string, input: object = {}) {
    const { connection } = this;
    if (!connection) return undefined;
    const id = connection.nextId();
    const origin = { id, protocol: SOCKET_PROTOCOL, thread, cwd: null, userHome: null };
    const reply = await connection.request({ type: "call", ...origin, op, input });
    if (reply.type !== "answer") return undefined;
    const confirm = async () => (await connection.request({ type: "written", id })).type === "done";
    // biome-ignore lint/suspicious/noExplicitAny: tests assert on the shape
    return { ...(reply.answer as Answer<any>), confirm };
  }
}
