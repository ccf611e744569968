import type { Cluster } from "../world/cluster.ts";
import type { Machine } from "../world/machine.ts";

interface Known {
  thread: string;
  other: string;
}

/** On a machine's disk: which of its threads has been, or will be, told of which other. */
function knownOn({ disk }: Machine) {
  const sql = "SELECT thread, value ->> 'other' AS other FROM collisions, json_each(collisions)";
  return disk.db.prepare<[], Known>(sql).all();
}

function editsOn({ disk }: Machine) {
  const sql = `SELECT thread, digest, at, description IS NOT NULL AS joined
    FROM recent_edits JOIN threads ON name = thread`;
  return disk.db
    .prepare<[], { thread: string; digest: string; at: number; joined: 0 | 1 }>(sql)
    .all();
}

/** Nobody hears of a thread with which it shares no file, or of one that never joined. */
export function* noFalseCollision({ machines, history }: Cluster) {
  for (const machine of machines) {
    for (const { thread, other } of knownOn(machine)) {
      const [name, server = machine.server] = other.split("@");
      const filesOf = (who: string, where: string) =>
        history.edits.flatMap((edit) =>
          edit.thread === who && edit.machine.server === where ? edit.file : [],
        );
      const theirs = filesOf(name, server);
      const isShared = filesOf(thread, machine.server).some((file) => theirs.includes(file));
      const joins = history.calls.filter(({ op }) => op === "join").map((call) => call.thread);
      const mayMeet = name === other || (joins.includes(name) && joins.includes(thread));
      if (!isShared || !mayMeet) yield `${thread}@${machine.name} is told of ${other}`;
    }
  }
}

/** Once all is calm, any two threads whose edits of one file are on disk know of each other. */
export function* noMissedCollision({ machines, history }: Cluster) {
  if (history.settledAt === Infinity) return;
  const isSteady = (machine: Machine) =>
    machine.name === machine.server &&
    !history.wasDisplaced(machine) &&
    !history.edits.some(
      (edit) => edit.machine === machine && edit.offsetMs !== machine.skew.offsetMs,
    );
  const edits = machines
    .filter(isSteady)
    .flatMap((machine) => editsOn(machine).map((edit) => ({ ...edit, machine })));
  for (const { thread, machine, digest, joined } of edits) {
    for (const theirs of edits.filter((edit) => edit.digest === digest)) {
      const isNear = theirs.machine === machine;
      if (isNear ? theirs.thread === thread : !joined || !theirs.joined) continue;
      const other = isNear ? theirs.thread : `${theirs.thread}@${theirs.machine.server}`;
      if (knownOn(machine).some((one) => one.thread === thread && one.other === other)) continue;
      yield `${thread}@${machine.name} is never told that ${other} edited ${digest}`;
    }
  }
}
