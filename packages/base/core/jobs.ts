import { SECOND } from "./duration.ts";

// A job is one run of `bus` under an invite that can be used again. To the relay it is a server that
// comes and goes. The invite is `ci.jobs`, and each run `ci.ID`. No machine's name has a dot.

/** A job gives up its claims when the relay has not answered for this long. */
export const JOB_SILENCE_MS = 25 * SECOND;

/** Whether a server's name is that of a job, or of an invite for jobs. */
export function isJob(server: string): boolean {
  return server.includes(".");
}

/** `ci`, of `ci.jobs` or `ci.ID`. */
export function jobStemOf(server: string): string {
  return server.replace(/\..*/, "");
}

/** The name in the invite of the jobs that `name` is one of, or the stem of. */
export function jobInviteOf(name: string): string {
  return `${jobStemOf(name)}.jobs`;
}
