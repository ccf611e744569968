import { expect, test } from "vitest";
import { busHome } from "./paths.ts";

test.each([
  [{}, "/home/u/.local/state/bus"],
  [{ XDG_STATE_HOME: "~/state" }, "/home/u/state/bus"],
  [{ BUS_HOME: "~/team/" }, "/home/u/team"],
  [{ BUS_HOME: "/srv/~/team" }, "/srv/~/team"],
])("%o names one home, whatever the working directory", (env, home) => {
  expect(busHome({ HOME: "/home/u", ...env })).toBe(home);
});
