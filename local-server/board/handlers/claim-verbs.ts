import { leaseKey, type TaskName, taskNamedBy } from "../../../packages/base/core/board/keys.ts";
import { held } from "../../../packages/base/core/board/work.ts";
import { BusError } from "../../../packages/base/core/errors.ts";
import { formatAddress } from "../../../packages/base/core/names.ts";
import type { InputOf } from "../../../packages/base/protocol/catalogue.ts";
import type {
  checkOperations,
  claimOperations,
} from "../../../packages/base/protocol/operations/claims.ts";
import type { Call, Handler, HandlersFor } from "../../base/call.ts";
import { checkHandlers } from "../../claim-verbs/check.ts";
import { claimHandlers } from "../../claim-verbs/handlers.ts";
import { atTask, Visit } from "../calls.ts";

// The verbs of claims, where the resource is a task of a board. Any other passes through.

/** The task that a resource names, if that is on a board: this server's, or another's. */
function boardTask(resource: string, { services }: Call): TaskName | undefined {
  const name = taskNamedBy(resource);
  return name && (name.server !== null || services.work.board.projects.get(name.project))
    ? name
    : undefined;
}

/** Runs a verb on a task's lease, in the one spelling that the lease has. */
function onLease<Input extends { resource: string }, Result extends { resource: string }>(
  verb: (input: Input, call: Call) => Result | Promise<Result>,
  mustHold: (input: Input) => boolean,
): (input: Input, call: Call) => Result | Promise<Result> {
  return (input: Input, call: Call): Result | Promise<Result> => {
    if (!(call instanceof Visit) && !boardTask(input.resource, call)) return verb(input, call);
    const { board, project, actor, number } = atTask(call, input.resource);
    const step = board.look(project, actor);
    if (mustHold(input) && call.thread()) held(step, number, "current");
    const resource = leaseKey(project.key, number);
    const result = verb({ ...input, resource, shared: false, local: true }, call);
    return Promise.resolve(result).then((done) => ({
      ...done,
      resource: `task:${step.key(number)}`,
    }));
  };
}

export const claimVerbHandlers: Omit<
  HandlersFor<typeof claimOperations & typeof checkOperations>,
  "claims"
> = {
  claim(input: InputOf<"claim">, call: Call): ReturnType<Handler<"claim">> {
    const name = boardTask(input.resource, call);
    if (!name) return claimHandlers.claim(input, call);
    const { project, number, server } = name;
    const [task, key] = [
      `${call.caller.program} task`,
      formatAddress(`${project}-${number}`, server),
    ];
    throw new BusError(
      "invalid",
      `${key} is a task of a board, so it is leased and not claimed. Try: ${task} take ${key}, or: ${task} next ${formatAddress(project, server)}`,
    );
  },
  heartbeat: onLease(claimHandlers.heartbeat, () => true),
  release: onLease(claimHandlers.release, ({ force }) => !force),
  check: onLease(checkHandlers.check, () => false),
  lease: onLease(claimHandlers.lease, () => false),
};
