import { expect, test } from "vitest";
import { systemClock } from "../../packages/base/system/clock.ts";
import { SharedState } from "../state/state.ts";
import { encodeBatch } from "./format.ts";
import { recover } from "./recover.ts";

const clock = { ...systemClock, after: (_ms, run) => systemClock.after(0, run) };
const payload = Buffer.from(JSON.stringify(new SharedState().whole(0)));

/** Has batches 1 to 3, but hides one of them from each load, as `hiddenFrom` says. */
function storeWithGaps(hiddenFrom: (load: number) => number) {
  let loads = 0;
  return {
    slots: 8,
    base: 0,
    newestSnapshot: async () => void ++loads,
    async read(batch: number) {
      if (batch < 1 || batch > 3 || batch === hiddenFrom(loads)) return null;
      return { bytes: encodeBatch({ batch, id: "", part: 0, parts: 1 }, payload), revision: batch };
    },
  };
}

test("gaps that come and go are waited out, however often each is seen", async () => {
  const store = storeWithGaps((load) => (load < 100 ? 1 + (load % 2) : 0));
  expect((await recover(store, clock)).lastBatch).toBe(3);
});

test("a gap that stays stops the relay", async () => {
  const store = storeWithGaps(() => 2);
  await expect(recover(store, clock)).rejects.toThrow("batch 2 is missing");
});
