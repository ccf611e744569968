import { BusError } from "./errors.ts";
import { excerpt } from "./text.ts";

export const SECOND = 1_000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** The longest ttl or wait. */
export const LONGEST_CLAIM_MS = 4 * HOUR;

const UNITS = [
  ["d", DAY],
  ["h", HOUR],
  ["m", MINUTE],
  ["s", SECOND],
] as const;
const DURATION = /^(?=\d)(?:(\d+)d ?)?(?:(\d+)h ?)?(?:(\d+)m ?)?(?:(\d+)s)?$/i;

/** The milliseconds in `90s`, `30m` or `1h30m`; undefined for any other text. */
export function readDuration(text: string): number | undefined {
  const match = DURATION.exec(text.trim());
  return match
    ? UNITS.reduce((ms, [, unit], i) => ms + unit * Number(match[i + 1] ?? 0), 0)
    : undefined;
}

export function parseDuration(
  what: string,
  text: string,
  maxMs: number = LONGEST_CLAIM_MS,
): number {
  const ms = readDuration(text);
  if (ms === undefined) {
    const examples = "write it like 90s, 30m, 2h or 1h30m";
    throw new BusError("invalid", `${what} ${excerpt(text)} is not a duration: ${examples}`);
  }
  if (ms < SECOND || ms > maxMs) {
    const range = `from 1s to ${formatDuration(maxMs)}`;
    throw new BusError("invalid", `${what} ${excerpt(text)} is out of range: it runs ${range}`);
  }
  return ms;
}

export function formatDuration(ms: number): string {
  let rest = Math.round(ms / SECOND) * SECOND;
  let text = "";
  for (const [letter, unit] of UNITS) {
    if (rest >= unit) text += `${Math.floor(rest / unit)}${letter}`;
    rest %= unit;
  }
  return text || "0s";
}

const DATE =
  /^(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[T ](\d\d?)(:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|UTC|[+-]\d\d:?\d\d)?)?$/;

/** A moment in the past: a duration ago, or a year-first date. Without a zone it is in UTC. */
export function parseMoment(what: string, text: string, now: number): number {
  const ago = readDuration(text);
  if (ago !== undefined) return Math.max(0, now - ago);
  const [, year, month = "", day = "", hour = "0", rest = ":00", zone = "Z"] =
    DATE.exec(text.trim().toUpperCase()) ?? [];
  const date = `${year}-${month.padStart(2, "0")}-${day.padStart(2, "0")}`;
  const ms = Date.parse(`${date}T${hour.padStart(2, "0")}${rest}${zone.replace("UTC", "Z")}`);
  // Date.parse rolls 30 February over into March.
  if (year !== undefined && !Number.isNaN(ms) && new Date(date).getUTCDate() === Number(day)) {
    return ms;
  }
  const forms = "a date with the year first (2027-01-31, 2027-01-31T09:30Z) or a duration (2h)";
  throw new BusError("invalid", `${what} ${excerpt(text)} is not ${forms}`);
}
