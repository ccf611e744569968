import { BbMachine } from "../../bb/bb-machine.ts";
import { at, earlierFile } from "../../bb/earlier-plugin.ts";
import { succeed, World } from "../../support/world.ts";
import { type Bench, progress } from "../frame/bench.ts";
import { type Side, suite } from "../frame/suite.ts";
import { quantile } from "../measure/statistics.ts";
import { budget, forMs, inLanes } from "../measure/timing.ts";

const THREADS = Array.from({ length: 100 }, (_, i) => `thr_${i}`);
const CALLERS = 8;

function* oldMessages({ inputs }: Bench, count: number) {
  for (let seq = 1; seq <= count; seq++) {
    const time = at((seq - count) / 10 - 1);
    yield {
      ...{ seq, kind: "done", from_thread: THREADS[seq % 97], to_addr: THREADS[seq % 100] },
      ...{ ref: inputs.key(), fields: JSON.stringify({ evidence: inputs.text() }) },
      ...{ ack_required: 0, created_ts: time, delivered_ts: time, read_ts: time },
    };
  }
}

/** Each turn of bb's event loop while `work` runs, in ms. The stand-in's own share is included. */
async function loopTurnsDuring(machine: BbMachine, what: string, work: () => Promise<unknown>) {
  await machine.bb.watchLoop();
  await work();
  const turns = await machine.bb.loopTurns();
  const [p99, longest] = [0.99, 1].map((fraction) => quantile(turns, fraction).toFixed(1));
  progress(`${what}: ${turns.length} turns of bb's loop, p99 ${p99} ms, longest ${longest} ms`);
  return turns;
}

/** Several threads at once ask, answer, claim, wait and list. */
function everydayWork(machine: BbMachine, { inputs }: Bench): Side {
  const round = async (lane: number) => {
    const [me, peer] = [THREADS[lane], THREADS[lane + CALLERS]];
    const a = (...args: string[]) => succeed(machine.as(me)(...args));
    const b = machine.as(peer);
    const key = inputs.key();
    const [{ seq }] = (
      await a("question", "--to", peer, "--ref", key, "--ask", inputs.text(), "--json")
    ).json;
    await succeed(b("ack", "--ack-of", String(seq), "--answer", "yes"));
    await a("claim", key, "--reason", "merge");
    await b("claim", key, "--reason", "merge", "--wait");
    await a("release", key);
    await succeed(b("release", key));
    for (const listing of [["log"], ["log", "--ref", key], ["log", "--to", me, "--kind", "done"]]) {
      await a(...listing);
    }
    for (const listing of [["log", "--unread"], ["unanswered"], ["claims", "--mine"], ["status"]]) {
      await a(...listing);
    }
  };
  return {
    name: "p99 of a turn",
    async measure(ms) {
      const turns = await loopTurnsDuring(machine, "verbs", () =>
        inLanes(CALLERS, forMs(ms), round),
      );
      return { value: quantile(turns, 0.99) };
    },
  };
}

export default suite({
  limitMs: 600_000,
  async start(bench) {
    const world = new World();
    bench.defer(() => world.close());
    const machine = new BbMachine(world);
    for (const id of THREADS) await machine.bb.add(id);
    earlierFile(machine, "data.db", {
      messages: oldMessages(bench, bench.quick ? 50_000 : 1_000_000),
    });
    await machine.load();
    await loopTurnsDuring(machine, "the import", () => succeed(machine.bus("status")));
    return machine;
  },
  rows: [
    {
      name: "bb's event loop held by the plugin, with 1,000,000 messages",
      unit: "ms",
      atMost: 1,
      sides: (machine, bench) => ({ ours: everydayWork(machine, bench), baselines: [budget(20)] }),
    },
  ],
});
