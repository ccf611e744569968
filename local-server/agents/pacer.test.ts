import { expect, test } from "vitest";
import { MINUTE, SECOND } from "../../packages/base/core/duration.ts";
import { Pacer, WAKES_IN_A_ROW } from "./pacer.ts";

const from = (sender: string, newest: number) => [{ sender, count: 1, newest, newestImm: 0 }];

function wokenBy(sender: string, times: number) {
  const pacer = new Pacer();
  const notices = Array.from({ length: times }, (_, n) => {
    const pending = pacer.wake(from(sender, n + 1), n * SECOND);
    pending?.told();
    return pending?.notice;
  });
  return { pacer, notices };
}

test("a peer that keeps waking a thread is slowed to once a minute, and the thread is told", () => {
  const { pacer, notices } = wokenBy("b", WAKES_IN_A_ROW + 1);
  expect(notices.map((notice) => notice?.includes("at most once a minute"))).toEqual([
    ...Array(WAKES_IN_A_ROW - 1).fill(false),
    true,
    undefined,
  ]);
  expect(pacer.wakeInMs(from("b", 9), 10 * SECOND)).toBe(50 * SECOND);
  pacer.wake(from("b", 9), MINUTE)?.told();
  expect(pacer.wakeInMs(from("b", 10), MINUTE)).toBe(MINUTE);
  expect(pacer.wake(from("b", 10), 10 * MINUTE)?.notice).not.toContain("once a minute");
});

test("other peers, and the bus itself, still wake it at once", () => {
  const { pacer } = wokenBy("b", WAKES_IN_A_ROW + 1);
  expect(pacer.wake([...from("b", 8), ...from("c", 9)], 9 * SECOND)?.notice).toContain(
    "2 messages",
  );
  expect(wokenBy("bus", 20).notices).not.toContain(undefined);
});

test("a wake that never reached the agent is made again, and one that did is not", () => {
  const pacer = new Pacer();
  pacer.wake(from("b", 1), 0);
  pacer.wake(from("b", 1), 0)?.told();
  expect(pacer.wake(from("b", 1), 0)).toBeUndefined();
  expect(pacer.wakeInMs(from("b", 1), 0)).toBe(Number.POSITIVE_INFINITY);
  expect(pacer.wake(from("b", 2), 0)).toBeDefined();
});
