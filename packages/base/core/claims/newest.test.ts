import fc from "fast-check";
import { expect, test } from "vitest";
import { byAge } from "./newest.ts";
import { holdingChange } from "./records.ts";
import { ClaimTable } from "./table.ts";

const step = fc.record({
  key: fc.nat(5),
  // Few values, so that holdings are renewed, come back, and arrive out of order.
  age: fc.nat(3),
  does: fc.constantFrom("hold", "hold", "lapse", "end", "read"),
});

test("the newest holdings are those that sorting them all would give", () => {
  const property = fc.property(fc.array(step, { size: "large" }), (steps) => {
    const table = new ClaimTable();
    for (const { key: n, age, does } of steps) {
      const key = `lock:${n}`;
      if (does === "read") {
        const live = [...table.holdings.values()].filter(({ lapsed }) => !lapsed);
        expect(table.newest.list(n)).toEqual(live.sort(byAge).reverse().slice(0, n));
        continue;
      }
      const times = { claimedAt: age >> 1, token: 10 * age + n, expiresAt: steps.length };
      const holding = { key, owner: "a", lapsed: does === "lapse", ...times };
      table.apply(holdingChange(key, does === "end" ? null : holding));
    }
  });
  fc.assert(property, { seed: 1 });
});
