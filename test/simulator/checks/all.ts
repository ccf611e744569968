import type { Cluster } from "../world/cluster.ts";
import { Beliefs } from "./beliefs.ts";
import * as calls from "./calls.ts";
import * as claims from "./claims.ts";
import { oneHome } from "./homes.ts";
import { noJobIsLeft } from "./jobs.ts";
import * as messages from "./messages.ts";
import { changedKeys } from "./seals.ts";

export interface Violation {
  guarantee: string;
  detail: string;
}

/** The first breach of each guarantee. */
export function check(cluster: Cluster): Violation[] {
  const { history } = cluster;
  const beliefs = new Beliefs(history);
  const post = new messages.Post(cluster);
  const breaches: Record<string, Iterable<string>> = {
    "One holder": claims.oneHolder(beliefs),
    "In turn": claims.inTurn(beliefs),
    Fenced: claims.fenced(beliefs),
    Durable: [...claims.durable(beliefs), ...messages.durable(post)],
    "Refused means nothing held": claims.refusedMeansNothingHeld(beliefs),
    "Once, in order": messages.onceInOrder(post),
    Told: claims.told(beliefs),
    "Fresh or blind": claims.freshOrBlind(beliefs),
    "Local carries on": calls.localCarriesOn(history),
    "No impostor": messages.noImpostor(post),
    "One name, one home": oneHome(history),
    Sealed: [...history.leaks, ...changedKeys(cluster)],
    "Jobs leave nothing": noJobIsLeft(cluster),
    Progress: calls.progress(history),
    "No exception": history.surprises,
  };
  return Object.entries(breaches).flatMap(([guarantee, [detail]]) =>
    detail === undefined ? [] : [{ guarantee, detail }],
  );
}
