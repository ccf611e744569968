import { expect, test } from "vitest";
import { claim } from "../../packages/base/core/claims/index.ts";
import { SharedState, startOver, Transaction } from "../../relay/state/index.ts";

test("a store that was put back keeps a machine's claim, and none of a job", () => {
  const txn = new Transaction(new SharedState(), 1_000, null);
  const owners = { "lock:a": "t@laptop", "lock:b": "hold-1@ci.7423b8b5b61da6cd" };
  for (const [key, owner] of Object.entries(owners)) {
    const request = { key, spelled: key, owner, reason: "r", ttlMs: 60_000, maxWaitMs: null };
    expect(txn.decide((step) => claim(step, request)).result).toBe("held");
  }
  startOver(txn, "another", ["laptop"]);
  expect([...txn.state.claims.holdings.keys()]).toEqual(["lock:a"]);
});
