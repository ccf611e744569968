import { BusError } from "./errors.ts";
import { excerpt, timestamp } from "./text.ts";

export const SECOND = 1_000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** The longest ttl or wait. */
export const LONGEST_CLAIM_MS = 4 * HOUR;

/** Each unit's letter, its other spellings, and its length. */
const UNITS = [
  ["w", "ks?|eeks?", 7 * DAY],
  ["d", "ays?", DAY],
  ["h", "rs?|ours?", HOUR],
  ["m", "ins?|inutes?", MINUTE],
  ["s", "ecs?|econds?", SECOND],
] as const;
const DURATION = new RegExp(
  `^(?=\\d)${UNITS.map(([letter, rest]) => `(?:(\\d+(?:\\.\\d+)?) ?${letter}(?:${rest})? ?)?`).join("")}$`,
  "i",
);

/** The milliseconds in `90s`, `30min`, `1.5h` or `1h30m`; undefined for any other text. */
export function readDuration(text: string): number | undefined {
  const match = DURATION.exec(text.trim());
  if (!match) return undefined;
  const ms = UNITS.reduce((sum, [, , unit], i) => sum + unit * Number(match[i + 1] ?? 0), 0);
  return Math.round(ms / SECOND) * SECOND;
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
  // Weeks are read, but written as days.
  for (const [letter, , unit] of UNITS.slice(1)) {
    if (rest >= unit) text += `${Math.floor(rest / unit)}${letter}`;
    rest %= unit;
  }
  return text || "0s";
}

const DATE =
  /^(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?)(?:[T ](\d\d?)(:\d\d(?::\d\d(?:\.\d+)?)?)? ?(.*))?)?$/;
const OFFSET = /^(?:Z|UTC|GMT)?(?:([+-])(\d\d?):?(\d\d)?)?$/;

/** A year-first date, or a duration before `now`. Without a zone a date is in UTC. */
export function parseMoment(what: string, text: string, now: number): number {
  const ago = /^\s*now\s*$/i.test(text) ? 0 : readSpan(what, text.replace(/^\s*-|\sago\s*$/i, ""));
  return ago === undefined ? parseDate(what, text) : Math.max(0, now - ago);
}

/** The end of a range of time. A day or a month without a time is in the range as a whole. */
export function parseLastMoment(what: string, text: string, now: number): number {
  const start = new Date(parseMoment(what, text, now));
  const [isDate, , , day, hour] = dateParts(text);
  if (!isDate || hour) return start.getTime();
  return (day ? start.getTime() + DAY : start.setUTCMonth(start.getUTCMonth() + 1)) - 1;
}

const LONGEST_DELAY_MS = 366 * DAY;
/** A start that a script took from its clock has passed by the time that it arrives. */
const JUST_NOW_MS = 5 * MINUTE;

/** A year-first date, or a duration after `now`. Undefined for now or today. */
export function parseStart(what: string, text: string, now: number): number | undefined {
  if (readSpan(what, text) !== undefined) return now + parseDuration(what, text, LONGEST_DELAY_MS);
  const at = parseDate(what, text);
  if (at > now) return at;
  const isWholeDay = at % DAY === 0;
  if (now - at < (isWholeDay ? DAY : JUST_NOW_MS)) return undefined;
  throw new BusError(
    "invalid",
    `${what} ${excerpt(text)} has passed: it is ${timestamp(at)}, and now is ${timestamp(now)}. To start at once, leave it out`,
  );
}

/** A duration where months would make sense too. */
function readSpan(what: string, text: string): number | undefined {
  if (!/^\s*[\d.]+ ?M\s*$/.test(text)) return readDuration(text);
  throw new BusError("invalid", `${what} ${excerpt(text)} may be minutes or months: use m or d`);
}

const MONTHS =
  "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER".split(
    " ",
  );

/** `1 MAR 2027` and `MARCH 1, 2027` can be read in one way only. */
function yearFirst(text: string): string {
  const [, dayBefore, name = "", dayAfter, year, time] =
    /^(?:(\d\d?) )?([A-Z]{3,9}) (?:(\d\d?),? )?(\d{4})(.*)$/.exec(text) ?? [];
  const month = MONTHS.findIndex((full) => full.startsWith(name)) + 1;
  const hasOneDay = (dayBefore === undefined) !== (dayAfter === undefined);
  return hasOneDay ? `${year}-${month}-${dayBefore ?? dayAfter}${time}` : text;
}

function dateParts(text: string): (string | undefined)[] {
  return DATE.exec(yearFirst(text.trim().toUpperCase())) ?? [];
}

function parseDate(what: string, text: string): number {
  if (/^\s*(?:yesterday|today|tomorrow)\b/i.test(text)) {
    const remedy = "write a date, which is in UTC, or a duration such as 1d";
    throw new BusError("invalid", `${what} ${excerpt(text)} depends on a time zone: ${remedy}`);
  }
  const [, year, month = "", day = "1", hour = "0", rest = ":00", zone = ""] = dateParts(text);
  const [offset, sign = "+", hours = "0", minutes = "00"] = OFFSET.exec(zone) ?? [];
  if (offset === undefined) {
    throw new BusError(
      "invalid",
      `${what} ${excerpt(text)} ends in ${excerpt(zone)}: write the hour from 0 to 23, and the zone as Z or an offset such as +01:00`,
    );
  }
  const two = (digits: string): string => digits.padStart(2, "0");
  const date = `${year}-${two(month)}-${two(day)}`;
  const ms = Date.parse(`${date}T${two(hour)}${rest}${sign}${two(hours)}:${minutes}`);
  // Date.parse rolls 30 February over into March.
  if (year !== undefined && !Number.isNaN(ms) && new Date(date).getUTCDate() === Number(day)) {
    return ms;
  }
  const forms = "a date with the year first (2027-01-31, 2027-01-31T09:30Z) or a duration (2h)";
  throw new BusError("invalid", `${what} ${excerpt(text)} is not ${forms}`);
}

const DEFAULT_MAX_WAIT_MS = 2 * HOUR;

/** How long to stay on a wait list, or null for a caller who will not wait. */
export function parseWait(
  { wait, max_wait }: { wait?: boolean | undefined; max_wait?: string | undefined },
  longestMs: number,
): number | null {
  if (max_wait === undefined) return wait ? DEFAULT_MAX_WAIT_MS : null;
  if (!wait) throw new BusError("invalid", "--max-wait goes with --wait");
  return parseDuration("--max-wait", max_wait, longestMs);
}
