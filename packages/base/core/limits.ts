import { BusError } from "./errors.ts";

export const LIMITS = {
  bodyChars: 600,
  fieldChars: 4_000,
  reasonChars: 1_000,
  resourceChars: 1_024,
  descriptionChars: 200,
  recipients: 100,
  roles: 8,
  waitersPerResource: 1_000,
  /** In the answer to a claim or a heartbeat, so that a list of n does not cost n². */
  waitersShown: 20,
  frameBytes: 1024 * 1024,
  undeliveredPerServer: 10_000,
  openAsksPerServer: 10_000,
  listRows: 10_000,
  jsonLevels: 64,
} as const;

/** Whether `text` has at most `limit` code points. */
export function fits(text: string, limit: number): boolean {
  return text.length <= limit || (text.length <= 2 * limit && [...text].length <= limit);
}

export function pastLimit(what: string, limit: number, unit: string): BusError {
  const figure = limit.toLocaleString("en-US");
  return new BusError("limit", `${what} is past the limit of ${figure} ${unit}`);
}

/** Trims a required text, and refuses one that is empty or too long. */
export function boundedText(what: string, text: string, limit: number): string {
  const trimmed = text.trim().toWellFormed();
  if (trimmed === "") throw new BusError("invalid", `${what} is empty`);
  if (!fits(trimmed, limit)) throw pastLimit(what, limit, "characters");
  return trimmed;
}

export function requestTooLong(): BusError {
  return pastLimit("the request", LIMITS.frameBytes, "bytes (1 MiB)");
}

export function parseReason(text: string): string {
  return boundedText("--reason", text, LIMITS.reasonChars);
}
