import { JobServer } from "../../../local-server/job.ts";
import type { ServerOptions } from "../../../local-server/server.ts";
import type { Credential } from "../../../packages/base/protocol/token.ts";
import { jobNameOf } from "../../../relay/link/job.ts";
import { type Input, resultOf } from "../history.ts";
import type { Cluster } from "./cluster.ts";
import { Machine } from "./machine.ts";
import { tokenFor } from "./relay-host.ts";

export const JOB_INVITE = "ci.jobs";
export const HOLD = "hold-000000000001";

/** One run of a CI job: the real job's server, which is never started again. */
export class Job extends Machine {
  override readonly isJob = true;

  constructor(
    cluster: Cluster,
    private readonly terms: Partial<Credential> = {},
  ) {
    super(cluster, `job${cluster.jobs.length + 1}`);
    cluster.jobs.push(this);
    this.start();
    this.name = jobNameOf(JOB_INVITE, this.program.services.link.secrets.home);
    this.server = this.name;
  }

  /** Claims as `bus hold` does: it waits for a grant, and confirms that. Resolves with whether it holds. */
  async take(resource: string, more: Input = {}) {
    const target = { resource, shared: true };
    for (;;) {
      const claim = { ...target, reason: "merge", ttl: "30m", ...more };
      const outcome = resultOf(await this.call(HOLD, "claim", claim))?.result;
      if (outcome !== "waiting") return outcome === "held";
      let state = outcome;
      while (state === "waiting") {
        state = resultOf(await this.call(HOLD, "watch", { ...target, wait: "5s" }))?.state;
      }
    }
  }

  /** Releases, and exits. */
  async finish(resource: string) {
    await this.call(HOLD, "release", { resource, shared: true });
    this.crash();
  }

  protected override serve(options: ServerOptions) {
    const { history, scheduler, relays } = this.cluster;
    const warn = (facts: Record<string, unknown>, message: string) => {
      if (facts.resource) history.givenUp.push({ machine: this, at: scheduler.instant() });
      options.log.warn(facts, message);
    };
    const relay = {
      urls: relays.map(({ url }) => url),
      token: tokenFor(JOB_INVITE, this.terms),
      ca: null,
    };
    return new JobServer({ ...options, log: { ...options.log, warn } }, relay);
  }
}
