import { expect, test } from "vitest";
import { MINUTE, SECOND } from "../../packages/base/core/duration.ts";
import { Attention, WAKES_IN_A_ROW } from "./attention.ts";

const from = (sender: string, newest: number) => [{ sender, count: 1, newest, newestImm: 0 }];

function wokenBy(sender: string, times: number) {
  const attention = new Attention();
  const notices = Array.from({ length: times }, (_, n) => {
    const prompting = attention.wake(from(sender, n + 1), n * SECOND);
    prompting?.told();
    return prompting?.notice;
  });
  return { attention, notices };
}

test("a peer that keeps waking a thread is slowed to once a minute, and the thread is told", () => {
  const { attention, notices } = wokenBy("b", WAKES_IN_A_ROW + 1);
  expect(notices.map((notice) => notice?.includes("at most once a minute"))).toEqual([
    ...Array(WAKES_IN_A_ROW - 1).fill(false),
    true,
    undefined,
  ]);
  expect(attention.wakeInMs(from("b", 9), 10 * SECOND)).toBe(50 * SECOND);
  attention.wake(from("b", 9), MINUTE)?.told();
  expect(attention.wakeInMs(from("b", 10), MINUTE)).toBe(MINUTE);
  expect(attention.wake(from("b", 10), 10 * MINUTE)?.notice).not.toContain("once a minute");
});

test("other peers, and the bus itself, still wake it at once", () => {
  const { attention } = wokenBy("b", WAKES_IN_A_ROW + 1);
  expect(attention.wake([...from("b", 8), ...from("c", 9)], 9 * SECOND)?.notice).toContain(
    "2 messages",
  );
  expect(wokenBy("bus", 20).notices).not.toContain(undefined);
});

test("a wake that never reached the agent is made again, and one that did is not", () => {
  const attention = new Attention();
  attention.wake(from("b", 1), 0);
  attention.wake(from("b", 1), 0)?.told();
  expect(attention.wake(from("b", 1), 0)).toBeUndefined();
  expect(attention.wakeInMs(from("b", 1), 0)).toBe(Number.POSITIVE_INFINITY);
  expect(attention.wake(from("b", 2), 0)).toBeDefined();
});
