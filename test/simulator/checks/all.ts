import type { Cluster } from "../world/cluster.ts";
import { listedAsks } from "./asks.ts";
import { Beliefs } from "./beliefs.ts";
import * as board from "./board.ts";
import * as calls from "./calls.ts";
import * as claims from "./claims.ts";
import { noFalseCollision, noMissedCollision } from "./collisions.ts";
import { oneHome } from "./homes.ts";
import { noJobIsLeft } from "./jobs.ts";
import { leasesAsClaims, withoutLeases } from "./leases.ts";
import * as messages from "./messages.ts";
import { oneHistory } from "./one-history.ts";
import { oneOfRole, passedOnOrTold } from "./roles.ts";
import { changedKeys } from "./seals.ts";

export interface Violation {
  guarantee: string;
  detail: string;
}

/** The first breach of each guarantee. */
export function check(cluster: Cluster): Violation[] {
  const { history } = cluster;
  const beliefs = new Beliefs(withoutLeases(history));
  const leases = new Beliefs(leasesAsClaims(history));
  const post = new messages.Post(cluster);
  const breaches: Record<string, Iterable<string>> = {
    "One holder": claims.oneHolder(beliefs),
    "In turn": claims.inTurn(beliefs),
    Fenced: claims.fenced(beliefs),
    Durable: [...claims.durable(beliefs), ...claims.durable(leases), ...messages.durable(post)],
    "Refused means nothing held": [beliefs, leases].flatMap((one) => [
      ...claims.refusedMeansNothingHeld(one),
    ]),
    "Once, in order": messages.onceInOrder(post),
    "One of a role": [...oneOfRole(post), ...passedOnOrTold(post)],
    Told: [...claims.told(beliefs), ...claims.told(leases)],
    "Fresh or blind": claims.freshOrBlind(beliefs),
    "Local carries on": calls.localCarriesOn(history),
    "No impostor": messages.noImpostor(post),
    "One name, one home": oneHome(history),
    Sealed: [...history.leaks, ...changedKeys(cluster)],
    "One worker": board.oneWorker(leases, history),
    "One result": board.oneResult(history),
    "No task lost": board.noTaskLost(history),
    Collisions: [...noFalseCollision(cluster), ...noMissedCollision(cluster)],
    "One history": oneHistory(beliefs),
    "Jobs leave nothing": noJobIsLeft(cluster),
    "Open asks are listed": listedAsks(cluster),
    Progress: calls.progress(history),
    "No exception": history.surprises,
  };
  return Object.entries(breaches).flatMap(([guarantee, [detail]]) =>
    detail === undefined ? [] : [{ guarantee, detail }],
  );
}
