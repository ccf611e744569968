import { expect, test } from "vitest";
import { formatDuration, parseDuration, parseMoment } from "./duration.ts";

test.each([
  ["90s", 90_000, "1m30s"],
  ["30M", 1_800_000, "30m"],
  [" 1h 30m ", 5_400_000, "1h30m"],
  ["4h", 14_400_000, "4h"],
])("%s is a duration", (text, ms, formatted) => {
  expect(parseDuration("--ttl", text)).toBe(ms);
  expect(formatDuration(ms)).toBe(formatted);
});

test.each(["", "30", "m", "1.5h", "-5m", "30m1h", "500ms", "0s", "4h1s"])(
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
  ["2d", "2027-05-30T00:00:00.000Z"],
])("%s is a moment", (text, iso) => {
  expect(new Date(parseMoment("--since", text, Date.parse("2027-06-01"))).toISOString()).toBe(iso);
});

test.each(["01/02/2027", "2027-02-30", "2027-13-01", "yesterday", "5"])("%s is not", (text) => {
  expect(() => parseMoment("--since", text, 0)).toThrow("with the year first");
});
