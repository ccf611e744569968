import {
  keyAs,
  leaseKey,
  type TaskName,
  taskNamedBy,
  work,
} from "../../../packages/base/core/board/index.ts";
import { assert, BusError } from "../../../packages/base/core/index.ts";
import type { InputOf, ResultOf, ScopeFlags } from "../../../packages/base/protocol/index.ts";
import { ignore } from "../../../packages/base/system/index.ts";
import { check, claimHandlers, isOwn, ownersOf, watch } from "../../claim-verbs/index.ts";
import type { Target } from "../../claims/index.ts";
import type { BoardCall, BoardHandler } from "../calls.ts";
import { holderOf, namesakesOf, notePlainClaims, targetOf } from "../task-claims.ts";

// The verbs of claims, where the resource has the form of a task's key.

type Typed = ScopeFlags & { resource: string };
type OnClaim<Input, Result> = BoardHandler<Input, Result | Promise<Result>>;

/** A task, as a verb of claims named it. */
interface NamedTask {
  /** As the caller writes it. */
  key: string;
  lease: Target;
  plain: Target[];
  /** What the verb may mean, best first. A flag puts its scope first, and never rules out the lease. */
  meant: [Target, ...Target[]];
  /** Refuses unless the task exists. A local board also says why the caller does not hold it. */
  require(mustHold: boolean): Promise<void>;
}

async function find(name: TaskName, typed: Typed, call: BoardCall): Promise<NamedTask> {
  const { board, copies, scopeRule } = call.services;
  const { number } = name;
  const { key: typedKey } = await call.resource(typed.resource);
  const place = await copies.findLease(name, call.caller.program);
  const project = place.scope === "local" ? place.project.key : place.key;
  const actor = board.actorFor(project, call.caller);
  const lease = targetOf(leaseKey(project, number), place.scope === "shared");
  const plain = namesakesOf(lease, name, name.server === null ? typedKey : undefined);

  const flagged = typed.shared || typed.local ? scopeRule.isShared(lease.resource, typed) : null;
  const rivals = plain.filter(
    ({ shared }) => name.server === null && shared === (flagged ?? shared),
  );
  const [first = lease, ...rest] =
    flagged === !lease.shared ? [...rivals, lease] : [lease, ...rivals];
  const require = async (mustHold: boolean): Promise<void> => {
    if (place.scope === "local") {
      const step = board.look(place.project, actor);
      if (mustHold && call.thread()) work.held(step, number);
      else step.get(number);
    } else if (!holderOf(lease, call) && !copies.copyOf(project)?.project.task(number)) {
      board.look((await copies.catchUp(project)).project, actor).get(number);
    }
  };
  return { key: keyAs(actor, project, number), lease, plain, meant: [first, ...rest], require };
}

/** Runs a verb on exactly `target`, and notes who holds what else goes by its name. */
async function runOn<Input extends Typed, Result extends { resource: string }>(
  verb: OnClaim<Input, Result>,
  target: Target,
  { key, lease, plain }: NamedTask,
  input: Input,
  call: BoardCall,
): Promise<Result> {
  const result = await verb(aimedAt(target, input), call);
  const leased = target !== lease && holderOf(lease, call);
  if (leased) call.notes.push(`${leased.owner} has the lease of the task ${key}`);
  notePlainClaims(target === lease ? plain : [], call);
  return target === lease ? { ...result, resource: `task:${key}` } : result;
}

function aimedAt<Input extends Typed>({ resource, shared }: Target, input: Input): Input {
  return { ...input, resource: resource.key, shared, local: !shared };
}

function ownOrLease({ meant, lease }: NamedTask, call: BoardCall): Target {
  return meant.find((target) => isOwn(target, call)) ?? lease;
}

async function claim(
  task: NamedTask,
  input: InputOf<"claim">,
  call: BoardCall,
): Promise<ResultOf<"claim">> {
  const target = ownOrLease(task, call);
  if (target !== task.lease) return runOn(claimHandlers.claim, target, task, input, call);
  const [command, project] = [`${call.caller.program} task`, task.key.replace(/-\d+/, "")];
  throw new BusError(
    "invalid",
    `${task.key} is a task of a board, so it is leased and not claimed. Try: ${command} take ${task.key}, or: ${command} next ${project}`,
  );
}

async function heartbeat(
  task: NamedTask,
  input: InputOf<"heartbeat">,
  call: BoardCall,
): Promise<ResultOf<"heartbeat">> {
  const target = ownOrLease(task, call);
  if (target === task.lease) await task.require(true);
  return runOn(claimHandlers.heartbeat, target, task, input, call);
}

async function release(
  task: NamedTask,
  input: InputOf<"release">,
  call: BoardCall,
): Promise<ResultOf<"release">> {
  // As with any claim, force reaches a plain one only in the scope that was named.
  const mayForce = (target: Target): boolean =>
    (target === task.lease || target.shared === Boolean(input.shared)) && !!holderOf(target, call);
  const target = input.force ? (task.meant.find(mayForce) ?? task.lease) : ownOrLease(task, call);
  if (target === task.lease) await task.require(!input.force);
  return runOn(claimHandlers.release, target, task, input, call);
}

async function checkTask(
  task: NamedTask,
  input: InputOf<"check">,
  call: BoardCall,
): Promise<ResultOf<"check">> {
  const isCallers = (target: Target): boolean => {
    const holding = holderOf(target, call);
    if (input.token !== undefined) return holding?.token === input.token;
    return !!holding && ownersOf(call, target.shared).includes(holding.owner);
  };
  const target = task.meant.find(isCallers) ?? task.lease;
  if (target === task.lease) await task.require(false);
  return runOn(check, target, task, input, call);
}

/** The name is held if any of its meanings is. The relay is asked unless the question is a local one. */
async function leaseOf(
  task: NamedTask,
  input: InputOf<"lease">,
  call: BoardCall,
): Promise<ResultOf<"lease">> {
  const { lease, meant } = task;
  const mayAskRelay = input.shared || lease.shared;
  const { length: earlierNotes } = call.notes;
  let free: ResultOf<"lease"> | undefined;
  for (const target of meant) {
    if (target.shared && !mayAskRelay && !holderOf(target, call)) continue;
    call.notes.length = earlierNotes;
    const answer = await runOn(claimHandlers.lease, target, task, input, call);
    if (answer.held) return answer;
    if (target === lease) free = answer;
  }
  await task.require(false);
  assert(free, "the lease is among the meanings of its name");
  return free;
}

/** A lease keeps its token when its project is shared or taken back, and the watch goes with it. */
async function watchTask(
  task: NamedTask,
  input: InputOf<"watch">,
  call: BoardCall,
  name: TaskName,
): Promise<ResultOf<"watch">> {
  const target = ownOrLease(task, call);
  const seen = await watch(aimedAt(target, input), call);
  if (seen.state !== "none" || target !== task.lease) return seen;
  const now = await find(name, input, call).catch(ignore);
  return now && now.lease.shared !== target.shared ? watchTask(now, input, call, name) : seen;
}

/** A verb goes to the board only when its resource is a task there. */
function claimOrLease<Input extends Typed, Result>(
  onClaim: OnClaim<Input, Result>,
  onTask: (task: NamedTask, input: Input, call: BoardCall, name: TaskName) => Promise<Result>,
): OnClaim<Input, Result> {
  const route = (input: Input, call: BoardCall, name: TaskName): Result | Promise<Result> =>
    isOfProject(name, input, call)
      ? find(name, input, call).then((task) => onTask(task, input, call, name))
      : onClaim(input, call);
  return (input: Input, call: BoardCall): Result | Promise<Result> => {
    const { link } = call.services;
    const name = taskNamedBy(input.resource);
    if (!name) return onClaim(input, call);
    if (link.up || !input.shared || name.server !== null) return route(input, call, name);
    // Only a server that has connected knows which projects are shared.
    const routed = (): Result | Promise<Result> => route(input, call, name);
    return link.ready().then(routed, routed);
  };
}

function isOfProject(name: TaskName, { resource }: Typed, call: BoardCall): boolean {
  try {
    return name.server !== null || call.services.copies.named(name) !== undefined;
  } catch (severalProjects) {
    // A plain claim that is older than they are can still be renewed and released.
    const isOwnPlain = (shared: boolean): boolean => isOwn(targetOf(resource.trim(), shared), call);
    if (call.caller.thread !== null && [false, true].some(isOwnPlain)) return false;
    throw severalProjects;
  }
}

const leaseOrClaim = claimOrLease(claimHandlers.lease, leaseOf);

/** It may take the relay just to find the project. */
async function lease(input: InputOf<"lease">, call: BoardCall): Promise<ResultOf<"lease">> {
  try {
    return await leaseOrClaim(input, call);
  } catch (error) {
    if (!(error instanceof BusError) || error.code !== "unavailable") throw error;
    throw new BusError("blind", `lease is blind: ${error.message}`);
  }
}

export const leaseHandlers = {
  claim: claimOrLease(claimHandlers.claim, claim),
  heartbeat: claimOrLease(claimHandlers.heartbeat, heartbeat),
  release: claimOrLease(claimHandlers.release, release),
  lease,
  check: claimOrLease(check, checkTask),
  watch: claimOrLease(watch, watchTask),
};
