import { MINUTE } from "../../packages/base/core/duration.ts";

/** No notice is this long on its way, so a server's time shows how far its clock was out. */
const STEP_MS = 10 * MINUTE;

const preload = `
  const now = Date.now, offsets = [0, ${STEP_MS}, 0, -${STEP_MS}];
  let steps = 0;
  Date.now = () => now() + offsets[steps % offsets.length];
  process.on("SIGUSR2", () => steps++);`;

/** A command prefix. Each SIGUSR2 steps that program's wall clock: ahead, right, behind, right. */
export const STEPPING_CLOCK = [
  "env",
  `NODE_OPTIONS=--import=data:text/javascript,${encodeURIComponent(preload)}`,
];

/** A recent time by such a clock, as the true clock has it. */
export const trueTimeOf = (shown: number) =>
  shown - Math.round((shown - Date.now()) / STEP_MS) * STEP_MS;
