// One worker of the drain test: node drain-worker.mjs CLIENT PROJECT. It reports in lines of JSON.
import { writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const [client, project] = process.argv.slice(2);
const { connect } = await import(client);
const report = (what, { key, token, revision }) =>
  writeSync(1, `${JSON.stringify({ what, key, token, revision })}\n`);

async function handle(task) {
  const { token, revision, inputs, payload, attempt } = task;
  if (payload?.stall && attempt === 1) {
    // The whole process stands still, heartbeats too, and then submits as if nothing had happened.
    report("stalling", task);
    process.kill(process.pid, "SIGSTOP");
    report("stale", task);
  } else await sleep(Math.random() * 10);
  return { token, revision, saw: inputs.map(({ result }) => result?.token) };
}

const bus = await connect();
process.stdin.on("end", () => process.exit()).resume();
await bus.work(project, handle, { ttl: "3s", onDone: (task) => report("accepted", task) }).stopped;
