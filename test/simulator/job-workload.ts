import type { Cluster } from "./world/cluster.ts";
import { Job } from "./world/job.ts";
import { MISHAPS } from "./world/network.ts";

/** The relay has forgotten a job this long after it has noticed that the job is gone. */
export const JOBS_GONE_MS = 31_000;

/** Starts a job that holds one of `resources` for a while. It may meet a fault of its own. */
export function startJob(cluster: Cluster, resources: string[]) {
  const { scheduler, machines, shape } = cluster;
  const { random } = scheduler;
  const job = new Job(cluster);
  const resource = random.pick(resources);
  const faults = [
    () => job.crash(random.pick(["killed", "vanished"] as const)),
    () => job.uplink.cable?.cut(),
    () => job.uplink.cable?.down.plan.push(random.pick(MISHAPS)),
    () => {
      job.uplink.partition();
      scheduler.after(random.between(0, 40_000), () => job.uplink.mend());
    },
  ];
  if (random.chance(0.5))
    scheduler.after(random.pick([5, 20, 3_000]) * random.next(), random.pick(faults));
  const to = [`${random.pick(shape.threads)}@${random.pick(machines).server}`];
  const evidence = `m${1_000 + cluster.jobs.length}`;
  const ttl = random.pick(["2s", "20s", "30m"]);
  void job.take(resource, { ttl, wait: random.chance(0.7) }).then(async (holds) => {
    if (!holds) return job.crash();
    await scheduler.sleep(random.pick([0, 500, 40_000]) * random.next());
    await job.call("job", "done", { to, ref: "lock:m", evidence });
    await job.finish(resource);
  });
}
