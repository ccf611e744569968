import type { OperationName } from "../packages/base/protocol/index.ts";
import { agentHandlers } from "./agents/index.ts";
import { apiHandlers } from "./api/index.ts";
import type { Call, Handler } from "./base/index.ts";
import { leaseHandlers, taskHandlers } from "./board/index.ts";
import { check, claimHandlers, endHold, watch } from "./claim-verbs/index.ts";
import { eventHandlers } from "./events/index.ts";
import { messageHandlers } from "./messages/index.ts";
import { spaceHandlers } from "./peers/index.ts";
import { serverHandlers } from "./server-handlers.ts";
import type { Services } from "./services.ts";
import { snapshot } from "./snapshot.ts";

type ClaimVerb<Input, Result> = (input: Input, call: Call<Services>) => Result;

/** A verb of claims goes to the board only when its resource is a task there. */
function claimOrLease<Input extends { resource: string }, Result>(
  onClaim: ClaimVerb<Input, Result>,
  onLease: ClaimVerb<Input, Result>,
): ClaimVerb<Input, Result> {
  return (input: Input, call: Call<Services>): Result =>
    (call.services.board.projects.hasTask(input.resource) ? onLease : onClaim)(input, call);
}

export const handlers: { [Name in OperationName]: Handler<Name, Services> } = {
  ...messageHandlers,
  ...claimHandlers,
  watch,
  "hold.end": endHold,
  claim: claimOrLease(claimHandlers.claim, leaseHandlers.claim),
  heartbeat: claimOrLease(claimHandlers.heartbeat, leaseHandlers.heartbeat),
  release: claimOrLease(claimHandlers.release, leaseHandlers.release),
  lease: claimOrLease(claimHandlers.lease, leaseHandlers.lease),
  check: claimOrLease(check, leaseHandlers.check),
  ...taskHandlers,
  ...agentHandlers,
  ...spaceHandlers,
  ...eventHandlers,
  snapshot,
  ...serverHandlers,
  ...apiHandlers,
};
