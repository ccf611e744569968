import { expect, test } from "vitest";
import {
  formatDuration,
  parseDuration,
  parseLastMoment,
  parseMoment,
  parseStart,
} from "./duration.ts";

test.each([
  ["90s", 90_000, "1m30s"],
  ["30M", 1_800_000, "30m"],
  [" 1h 30m ", 5_400_000, "1h30m"],
  ["30min", 1_800_000, "30m"],
  ["1.5h", 5_400_000, "1h30m"],
  ["1 hour 5 mins", 3_900_000, "1h5m"],
  ["45 Seconds", 45_000, "45s"],
  ["4h", 14_400_000, "4h"],
])("%s is a duration", (text, ms, formatted) => {
  expect(parseDuration("--ttl", text)).toBe(ms);
  expect(formatDuration(ms)).toBe(formatted);
});

test.each(["", "30", "m", "1,5h", "1h30", "1mo", "-5m", "30m1h", "500ms", "0s", "4h1s"])(
  "%j is refused",
  (text) => {
    expect(() => parseDuration("--ttl", text)).toThrow(/^--ttl /);
  },
);

test.each([
  ["2027-01-31", "2027-01-31T00:00:00.000Z"],
  ["2027/1/5 9:30", "2027-01-05T09:30:00.000Z"],
  ["2027-01-31t09:30:15.5z", "2027-01-31T09:30:15.500Z"],
  ["2027-01-31T09:30+0200", "2027-01-31T07:30:00.000Z"],
  ["2027-01-31 09:30 GMT-5", "2027-01-31T14:30:00.000Z"],
  ["2027-01-31 09:30:00+05:30", "2027-01-31T04:00:00.000Z"],
  ["2026-09", "2026-09-01T00:00:00.000Z"],
  ["2026-09-05T10", "2026-09-05T10:00:00.000Z"],
  ["5 Mar 2027", "2027-03-05T00:00:00.000Z"],
  ["March 5, 2027 9:30", "2027-03-05T09:30:00.000Z"],
  ["1 week", "2027-05-25T00:00:00.000Z"],
  ["2d", "2027-05-30T00:00:00.000Z"],
  ["2 days ago", "2027-05-30T00:00:00.000Z"],
  ["-2d", "2027-05-30T00:00:00.000Z"],
  ["now", "2027-06-01T00:00:00.000Z"],
])("%s is a moment", (text, iso) => {
  expect(new Date(parseMoment("--since", text, Date.parse("2027-06-01"))).toISOString()).toBe(iso);
});

test.each([
  ["2027-01-31", "2027-01-31T23:59:59.999Z"],
  ["31 Jan 2027", "2027-01-31T23:59:59.999Z"],
  ["2026-12", "2026-12-31T23:59:59.999Z"],
  ["2027-01-31 0:00", "2027-01-31T00:00:00.000Z"],
  ["2d", "2027-05-30T00:00:00.000Z"],
])("a range until %s ends at %s", (text, iso) => {
  expect(parseLastMoment("--until", text, Date.parse("2027-06-01"))).toBe(Date.parse(iso));
});

test.each(["01/02/2027", "2027-02-30", "2027-13-01", "5 Mai 2027", "5"])("%s is not", (text) => {
  expect(() => parseMoment("--since", text, 0)).toThrow("with the year first");
});

test.each([
  ["2027-01-31 09:30 BST", "ends in 'BST'"],
  ["2027-01-31 9:30 pm", "ends in 'PM'"],
  ["Yesterday", "time zone"],
  ["3M", "minutes or months"],
  ["1.5M", "minutes or months"],
])("%s could be misread, and is refused", (text, cause) => {
  expect(() => parseMoment("--since", text, 0)).toThrow(cause);
});

test("a start is now, today or later", () => {
  const now = Date.parse("2027-06-01T12:00Z");
  const start = (text) => parseStart("--delay", text, now);
  expect(start("2 days")).toBe(Date.parse("2027-06-03T12:00Z"));
  expect(start("2027-06-02")).toBe(Date.parse("2027-06-02"));
  expect(start("2027-06-01")).toBeUndefined();
  expect(start("2027-06-01T11:59:58Z")).toBeUndefined();
  expect(() => start("2027-06-01 09:00")).toThrow("has passed");
  expect(() => start("2027-06-01 9")).toThrow("has passed");
  expect(() => start("2026-07-01")).toThrow("has passed");
});
