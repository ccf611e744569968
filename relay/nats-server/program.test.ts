import { expect, test } from "vitest";
import { isAtLeast } from "./program.ts";

test.each([
  ["2.15.0", "2.15.0", true],
  ["v2.15.1", "2.15", true],
  ["3.0.0", "2.15.0", true],
  ["2.15.0+build-1", "2.15.0", true],
  ["2.16.0-dev", "2.15.0", true],
  ["2.15.0-RC.1", "2.15.0", false],
  ["2.9.25", "2.10.23", false],
  ["2.10.9", "2.10.23", false],
  ["unknown", "2.15.0", false],
])("%s is at least %s: %s", (version, floor, expected) => {
  expect(isAtLeast(version, floor)).toBe(expected);
});
