import { z } from "zod";
import {
  type ClaimChange,
  holdingChange,
  momentOf,
} from "../../packages/base/core/claims/records.ts";
import { claimChange } from "../../packages/base/protocol/records.ts";

// Nearly every stored change is a holding that has just begun. That one is stored as a short list.

export function packChange(change: ClaimChange): unknown {
  if (change.table !== "holding" || !change.value) return change;
  const { key, spelled, extent, owner, reason, ttlMs, token, ticket, lapsed, pickup } =
    change.value;
  const { claimedAt, renewedAt, expiresAt } = change.value;
  const isNew = renewedAt === claimedAt && expiresAt === claimedAt + ttlMs && !lapsed;
  if (!isNew || extent || ticket || pickup) return change;
  return [
    key,
    spelled === key ? null : spelled,
    owner,
    reason,
    ttlMs,
    token,
    claimedAt - momentOf(token),
  ];
}

const [text, number] = [z.string(), z.number()];

/** Reads a change in either form. */
export const packedChange: z.ZodType<ClaimChange> = z.union([
  z
    .tuple([text, text.nullable(), text, text, number, number, number])
    .transform(([key, spelled, owner, reason, ttlMs, token, offsetMs]) => {
      const claimedAt = momentOf(token) + offsetMs;
      return holdingChange(key, {
        key,
        spelled: spelled ?? key,
        extent: undefined,
        owner,
        reason,
        ttlMs,
        token,
        ticket: 0,
        claimedAt,
        renewedAt: claimedAt,
        expiresAt: claimedAt + ttlMs,
        pickup: false,
        lapsed: false,
      });
    }),
  claimChange,
]);
