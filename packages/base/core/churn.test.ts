import fc from "fast-check";
import { expect, test } from "vitest";
import { ChurningMap } from "./churn.ts";
import { Multimap } from "./multimap.ts";

test("collections that copy themselves keep their entries, in order", () => {
  const [map, multimap, expected] = [new ChurningMap(), new Multimap(), new Map()];
  const moves = fc.sample(fc.tuple(fc.boolean(), fc.nat(40)), { seed: 3, numRuns: 8_000 });
  for (const [at, [adds, key]] of moves.entries()) {
    if (adds) {
      map.set(key, at);
      multimap.add("all", key);
      expected.set(key, at);
    } else {
      multimap.delete("all", key);
      expect(map.delete(key)).toBe(expected.delete(key));
    }
    expect(`${[...map]} ${[...multimap.get("all")]}`).toBe(
      `${[...expected]} ${[...expected.keys()]}`,
    );
  }
});
