import { expect, inject, onTestFinished, vi } from "vitest";
import { InProcess } from "../events/in-process.ts";

const START = new Date("2027-03-01T12:00:00Z");

/** vitest.config.ts runs the tests of the board's rules twice, and this says which time it is. */
export const isShared = inject("scope") === "shared";

/** A name as the claims have it. Shared ones give every task and thread with its server. */
export const inClaims = (name: string) => (isShared ? `${name}@a` : name);

/** Where a board runs, on a clock that the test moves. */
export interface Stage extends Pick<InProcess, "bus" | "db"> {
  services(): InProcess["server"]["services"];
  pass(ms: number): Promise<void>;
  setClock(time: Date): void;
  /** Stops what keeps the board, lets `downMs` pass, and starts it again on what it had stored. */
  restart(downMs?: number): void;
  /** Loses the open transaction, as a full disk or a crash would. */
  failCommit?(): void;
}

function inOneServer(): Stage {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date", "performance"], now: START });
  const running = new InProcess();
  onTestFinished(() => {
    vi.useRealTimers();
    running.close();
  });
  return {
    bus: running.bus,
    db: running.db,
    services: () => running.server.services,
    setClock: (time) => void vi.setSystemTime(time),
    async pass(ms: number) {
      vi.advanceTimersByTime(ms);
      await running.server.services.store.durable();
    },
    failCommit() {
      const full = new Error("the disk is full");
      running.server.services.store.fail(full);
      expect(running.errors.splice(0)).toMatchObject([{ why: full.message }]);
    },
    restart(downMs = 0) {
      running.server.close();
      vi.advanceTimersByTime(downMs);
      running.restart();
      vi.advanceTimersByTime(0);
    },
  };
}

/** A local server in this process, with the project AG. */
export async function openBoard() {
  const stage = isShared
    ? await (await import("./at-the-relay.ts")).atTheRelay(START)
    : inOneServer();
  const as = (thread: string | null) => (thread === null ? stage.bus : stage.bus.as(thread));
  const exchange = (thread: string | null, op: string, input?: object) =>
    as(thread).exchange(op, input);
  // biome-ignore lint/suspicious/noExplicitAny: tests assert on the shape
  const call = (thread: string | null, op: any, input?: any): Promise<any> =>
    as(thread).call(op, input);
  const task = (thread: string | null, verb: string, input?: object) =>
    call(thread, `task.${verb}`, input);
  const plan = (verb: string, input?: object) => task(null, verb, input);
  const next = async (thread: string, input: object = {}) =>
    (await task(thread, "next", { project: "AG", ...input })).claimed;
  await plan("project.add", { project: "AG" });

  return {
    ...stage,
    exchange,
    call,
    task,
    plan,
    next,
    add: async (fields: object = {}): Promise<string> =>
      (await plan("add", { project: "AG", title: "work", ...fields })).key,
    show: (key: string) => plan("show", { key }),
    stateOf: async (key: string) => (await plan("show", { key })).state,
    async finish(key: string, result?: unknown) {
      await task("finisher", "take", { key });
      await task("finisher", "done", { key, result });
    },
    mail: async (thread: string): Promise<string[]> =>
      (await call(thread, "recv")).map(({ text }) => text),
  };
}

export function refused(call: Promise<unknown>, code: string, text: string) {
  return expect(call).rejects.toMatchObject({ code, message: expect.stringContaining(text) });
}
