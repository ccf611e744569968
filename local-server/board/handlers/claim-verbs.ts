import { parseTaskName, work } from "../../../packages/base/core/board/index.ts";
import { BusError, formatAddress } from "../../../packages/base/core/index.ts";
import type { InputOf } from "../../../packages/base/protocol/index.ts";
import { check, claimHandlers } from "../../claim-verbs/index.ts";
import { type BoardCall, type BoardHandler, onTask } from "../calls.ts";

// The verbs of claims, where the resource is a task of a board.

/** Runs a verb on a task's lease, in the one spelling that the lease has. */
function onLease<Input extends { resource: string }, Result extends { resource: string }>(
  verb: BoardHandler<Input, Result | Promise<Result>>,
  mustHold: (input: Input) => boolean,
): BoardHandler<Input, Promise<Result>> {
  return async (input: Input, call: BoardCall): Promise<Result> => {
    const { step, number } = onTask(call, input.resource, (step, number) => {
      if (mustHold(input) && call.thread()) work.held(step, number);
    });
    const resource = step.resourceOf(number);
    const result = await verb({ ...input, resource, shared: false, local: true }, call);
    return { ...result, resource: `task:${step.key(number)}` };
  };
}

export function refuseClaim({ resource }: InputOf<"claim">, { caller }: BoardCall): never {
  const { project, number, server } = parseTaskName(resource);
  const [task, key] = [`${caller.program} task`, formatAddress(`${project}-${number}`, server)];
  throw new BusError(
    "invalid",
    `${key} is a task of a board, so it is leased and not claimed. Try: ${task} take ${key}, or: ${task} next ${formatAddress(project, server)}`,
  );
}

export const leaseVerbs = {
  heartbeat: onLease(claimHandlers.heartbeat, () => true),
  release: onLease(claimHandlers.release, ({ force }) => !force),
  check: onLease(check, () => false),
  lease: onLease(claimHandlers.lease, () => false),
};
