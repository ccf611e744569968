import fc from "fast-check";
import { expect, test } from "vitest";
import { claim, heartbeat, release } from "../../packages/base/core/claims/index.ts";
import { ignore, systemClock } from "../../packages/base/system/index.ts";
import { SharedState, Transaction } from "../state/index.ts";
import { Fanout, firstItems } from "./fanout.ts";

const TTL_MS = 60_000;
const WELCOME = { type: "welcome", capabilities: [], space: "s", store: "s", term: "t" };

/** A relay's state and fanout, which flushes only when it is told to. */
function relay() {
  const state = new SharedState();
  const fanout = new Fanout({ ...systemClock, after: () => ignore });
  const readers = [];
  let now = 1_000;
  return {
    state,
    readers,
    flush: () => fanout.flush(),
    expire: () => {
      now += TTL_MS;
    },
    act(verb: string, owner: string, key: string) {
      const request = { key, spelled: key, owner, reason: "r", ttlMs: TTL_MS, maxWaitMs: 1e6 };
      const txn = new Transaction(state, now, "busy");
      txn.decide((step) => {
        if (verb === "claim") claim(step, request);
        else if (verb === "heartbeat") heartbeat(step, owner, key);
        else release(step, owner, key, verb === "force" ? "why" : null);
      });
      fanout.publish(txn);
    },
    connect() {
      const reader = { copy: new Map(), heard: 0 };
      const server = `idle-${readers.push(reader)}`;
      const take = ({ type, change }) => {
        if (type !== "change") return;
        reader.heard++;
        if (change.value) reader.copy.set(change.id, change.value);
        else reader.copy.delete(change.id);
      };
      for (const item of firstItems(state, [], { ...WELCOME, server })) take(item);
      fanout.add(server, { push: (text) => JSON.parse(`[${text}]`).forEach(take) });
    },
  };
}

test("after a flush every copy has the live claims, whenever its server connected", () => {
  const step = fc.oneof(
    fc.constantFrom("flush", "flush", "connect", "expire"),
    ...Array(3).fill(
      fc.tuple(
        fc.constantFrom("claim", "claim", "release", "release", "heartbeat", "force"),
        fc.constantFrom("t@busy", "u@busy"),
        fc.constantFrom("lock:a", "lock:b"),
      ),
    ),
  );
  fc.assert(
    fc.property(fc.array(step, { maxLength: 40, size: "max" }), (steps) => {
      const world = relay();
      for (const one of ["connect", ...steps, "flush"]) {
        if (Array.isArray(one)) world.act(...one);
        else world[one]();
        if (one !== "flush") continue;
        const { holdings, waiters } = world.state.claims;
        const live = new Map([...holdings, ...waiters].filter(([, { lapsed }]) => !lapsed));
        for (const { copy } of world.readers) expect(copy).toEqual(live);
      }
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("a claim or a wait that comes and goes between two flushes is sent to nobody", () => {
  const { connect, flush, act, readers } = relay();
  connect();
  flush();
  for (const verb of ["claim", "release"]) {
    for (const owner of ["t@busy", "u@busy"]) act(verb, owner, "lock:a");
  }
  act("claim", "t@busy", "lock:b");
  flush();
  expect(readers).toMatchObject([{ heard: 1 }]);
  expect([...readers[0].copy.keys()]).toEqual(["lock:b"]);
});
