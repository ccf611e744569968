import fc from "fast-check";
import { expect, test } from "vitest";
import { holdingChange } from "../../packages/base/core/claims/records.ts";
import { packHolding, unpack } from "../events/packing.ts";
import { packChange, packedChange } from "./packing.ts";

const NOW = 1_800_000_000_000;
const often = (usual, other) => fc.oneof({ arbitrary: fc.constant(usual), weight: 5 }, other);
const moment = fc.integer({ min: NOW - 1e9, max: NOW + 1e9 });
const holdings = fc.record({
  key: fc.constant("lock:x"),
  spelled: often("lock:x", fc.string()),
  extent: often(undefined, fc.constant({ shape: "file" })),
  owner: fc.string(),
  reason: fc.string(),
  ttlMs: often(1_000, fc.nat()),
  token: fc.integer({ min: 1, max: 2 * NOW * 1000 }),
  ticket: often(0, fc.nat()),
  claimedAt: often(NOW, moment),
  renewedAt: often(NOW, moment),
  expiresAt: often(NOW + 1_000, moment),
  pickup: often(false, fc.boolean()),
  lapsed: often(false, fc.boolean()),
});
const stored = (value) => JSON.parse(JSON.stringify(value));

test("a holding comes back from the disk as it was, in its record and in its events", () => {
  const property = fc.property(holdings, (holding) => {
    const change = holdingChange(holding.key, { ...holding });
    expect(packedChange.parse(stored(packChange(change)))).toEqual(change);
    const { owner, token, reason, claimedAt, expiresAt } = holding;
    expect(unpack("bus.claim.ended", stored(packHolding(holding, true, "expired")))).toEqual({
      holder: owner,
      token,
      reason,
      claimed_ms: claimedAt,
      expires_ms: expiresAt,
      shared: true,
      cause: "expired",
    });
  });
  fc.assert(property, { seed: 5, numRuns: 300 });
});
