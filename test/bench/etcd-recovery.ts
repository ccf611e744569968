import { Bench } from "./frame/bench.ts";
import { timeEtcdOutage } from "./peers/etcd.ts";

// Times etcd under the faults that `npm run chaos` times for NATS. Each trial has a new cluster.

const TRIALS = 5;
const FAULTS = { "is killed": "SIGKILL", freezes: "SIGSTOP" } as const;

for (const [fault, signal] of Object.entries(FAULTS)) {
  const seconds: string[] = [];
  while (seconds.length < TRIALS) {
    const bench = new Bench(1, false);
    const ms = await timeEtcdOutage(bench, signal).finally(() => bench.stop());
    seconds.push((ms / 1000).toFixed(2));
  }
  console.log(`the etcd leader ${fault}: back after ${seconds.join(", ")} s`);
}
