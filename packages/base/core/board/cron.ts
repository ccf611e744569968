import { Cron } from "croner";
import { attempt, BusError, excerpt, messageOf } from "../index.ts";
import type { Schedule } from "./records.ts";

type Timing = Pick<Schedule, "cron" | "timezone">;

export function occurrenceAfter({ cron, timezone }: Timing, now: number): number | null {
  return new Cron(cron, { timezone }).nextRun(new Date(now))?.getTime() ?? null;
}

/** The first occurrence of a timing as it was typed. */
export function firstOccurrence(timing: Timing, now: number): number {
  let why = flawInZone(timing.timezone) ?? otherDialect(timing.cron);
  try {
    const first = why === undefined ? occurrenceAfter(timing, now) : null;
    if (first !== null) return first;
  } catch (error) {
    why = messageOf(error).slice(0, 200);
  }
  const typed = `--cron ${excerpt(timing.cron)} in ${excerpt(timing.timezone)}`;
  throw new BusError(
    "invalid",
    `${typed} is not a schedule, such as '0 3 * * *' in UTC: ${why ?? "it never comes"}`,
  );
}

/** Node takes some abbreviations, and not as people mean them: BST is Bangladesh, and EST has no summer. */
function flawInZone(timeZone: string): string | undefined {
  if (/^Etc\/GMT[+-][1-9]/i.test(timeZone)) {
    return "name the zone by a place, such as Europe/London. The sign of an Etc/GMT zone is reversed: Etc/GMT+2 is behind UTC";
  }
  const isAbbreviation = /^(?!UTC|GMT)[a-z]{3}$/i.test(timeZone);
  if (!isAbbreviation && attempt(() => new Intl.DateTimeFormat("en", { timeZone }))) return;
  return "name the zone by a place, such as Europe/London. An abbreviation may mean several, or leave out summer time";
}

/** Why an expression that croner would run means something else where it comes from, if it does. */
function otherDialect(cron: string): string | undefined {
  const fields = cron.replace(/^cron\((.*)\)$/, "$1").split(/\s+/);
  if (fields.length === 6 && (fields[2] === "?" || fields[4] === "?")) {
    return "it reads as EventBridge's, which ends in a year, and here a sixth field is the seconds, in front. Drop the year, and write weekdays by name";
  }
  const [day = "", , weekday = ""] = fields.slice(fields.length === 5 ? 2 : 3);
  const isQuartz = fields.length === 7 || day === "?";
  if (isQuartz && /(?:^|[,-])\d/.test(weekday)) {
    return "it reads as Quartz's, where day 1 is Sunday, and here it is Monday. Write weekdays by name, such as MON-FRI";
  }
  const days = [day, weekday];
  if (days.some((field) => field.startsWith("*/")) && !days.some((field) => /^[*?]$/.test(field))) {
    return "with a */ among its two day fields, some crons need both to match and others either. Restrict only one";
  }
  return undefined;
}
