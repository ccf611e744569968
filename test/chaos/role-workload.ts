import { setTimeout as sleep } from "node:timers/promises";
import { Random } from "../simulator/world/random.ts";
import type { ServerProcess } from "../support/server.ts";
import { PAUSE_AFTER_FAILURE_MS, type Recorder } from "./client.ts";

const ROLE = "fickle";
/** Longer than the relay takes to tell other servers of a change. */
const SPREAD_MS = 1_200;

/**
 * On each server one thread asks a role, and another takes that role, answers nothing and gives it
 * up. So each ask must pass from thread to thread, and end with word to its sender.
 */
export class RoleWorkload {
  /** The asks that were accepted or passed on, and those of them that have ended, as `server number`. */
  private readonly begun = new Set<string>();
  private readonly ended = new Set<string>();
  private hasPassedOn = false;
  private readonly random: Random;
  private acting: Promise<unknown> = Promise.resolve();
  private listening: Promise<unknown> = Promise.resolve();
  private phase: "acting" | "draining" | "over" = "acting";

  constructor(
    private readonly servers: ServerProcess[],
    private readonly recorder: Recorder,
    seed: number,
  ) {
    this.random = new Random(seed);
  }

  start() {
    const { servers } = this;
    this.acting = Promise.all(servers.flatMap((server) => [this.ask(server), this.serve(server)]));
    this.listening = Promise.all(servers.map((server) => this.listen(server)));
  }

  async finish(patienceMs: number) {
    const patience = AbortSignal.timeout(patienceMs);
    while (!patience.aborted && !this.hasPassedOn) await sleep(100);
    if (!this.hasPassedOn) this.stall("no ask to a role was accepted and then passed on");
    this.phase = "draining";
    const awaited = () => [...this.begun].filter((ask) => !this.ended.has(ask));
    await this.acting;
    // A loss that a server missed while it was cut off would otherwise wait for two roll calls.
    while (!patience.aborted && awaited().length > 0) {
      await Promise.all(this.servers.map((server) => this.haveRole(server, SPREAD_MS)));
    }
    for (const ask of awaited())
      this.stall(`ask ${ask} did not pass on, and its sender was not told`);
    this.phase = "over";
    await this.listening;
  }

  private async ask(server: ServerProcess) {
    for (let count = 1; this.phase === "acting"; count++) {
      await server.call("asker", "join", { description: "chaos" });
      const input = { to: `role:${ROLE}`, ref: "lock:ask", ask: `why ${count}?` };
      const answer = await server.call("asker", "question", input);
      if (answer?.ok) this.begun.add(`${server.machine.name} ${answer.result[0].seq}`);
      await sleep(this.random.below(1_000));
    }
  }

  private async serve(server: ServerProcess) {
    while (this.phase === "acting") await this.haveRole(server, this.random.below(3_000));
  }

  private async haveRole(server: ServerProcess, ms: number) {
    for (const role of [[ROLE], []]) {
      await server.call("fickle", "join", { description: "chaos", role });
      await sleep(role.length > 0 ? ms : ms / 2);
    }
  }

  private async listen(server: ServerProcess) {
    while (this.phase !== "over") {
      const answer = await server.call("asker", "recv", { wait: "1s" });
      if (!answer?.ok) await sleep(PAUSE_AFTER_FAILURE_MS);
      else if (answer.result.length > 0) {
        for (const { body } of answer.result) this.hear(server.machine.name, body ?? "");
        await answer.confirm();
      }
    }
  }

  private hear(server: string, notice: string) {
    const [, last] = /^(?:PASSED ON|UNANSWERED): .*? your question #?(\w+) /.exec(notice) ?? [];
    const [, next] = /It is now #?(\w+),/.exec(notice) ?? [];
    if (last) this.ended.add(`${server} ${last}`);
    if (!next) return;
    this.begun.add(`${server} ${next}`);
    this.hasPassedOn = true;
  }

  private stall(what: string) {
    this.recorder.history.push({ type: "stall", guarantee: "One of a role", what });
  }
}
