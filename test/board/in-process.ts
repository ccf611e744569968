import { expect, onTestFinished, vi } from "vitest";
import { InProcess } from "../events/in-process.ts";

/** A local server in this process, with the project AG, on a clock that the test moves. */
export async function openBoard() {
  vi.useFakeTimers({
    toFake: ["setTimeout", "clearTimeout", "Date", "performance"],
    now: new Date("2027-03-01T12:00:00Z"),
  });
  const running = new InProcess();
  onTestFinished(() => {
    vi.useRealTimers();
    running.close();
  });

  const as = (thread: string | null) => (thread === null ? running.bus : running.bus.as(thread));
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
    exchange,
    db: running.db,
    services: () => running.server.services,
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
    async pass(ms: number) {
      vi.advanceTimersByTime(ms);
      await running.server.services.store.durable();
    },
    /** Loses the open transaction, as a full disk or a crash would. */
    failCommit() {
      const full = new Error("the disk is full");
      running.server.services.store.fail(full);
      expect(running.errors.splice(0)).toMatchObject([{ why: full.message }]);
    },
    /** Stops the server, lets `downMs` pass, and starts another on the same database. */
    restart(downMs = 0) {
      running.server.close();
      vi.advanceTimersByTime(downMs);
      running.restart();
      vi.advanceTimersByTime(0);
    },
  };
}

export function refused(call: Promise<unknown>, code: string, text: string) {
  return expect(call).rejects.toMatchObject({ code, message: expect.stringContaining(text) });
}
