import type { OperationName } from "../packages/base/protocol/catalogue.ts";
import { agentHandlers } from "./agents/handlers.ts";
import { apiHandlers } from "./api/handlers.ts";
import type { Handler } from "./base/call.ts";
import { boardHandlers } from "./board/handlers/routes.ts";
import { checkHandlers } from "./claim-verbs/check.ts";
import { claimHandlers } from "./claim-verbs/handlers.ts";
import { watchHandlers } from "./claim-verbs/watch.ts";
import { eventHandlers } from "./events/handlers.ts";
import { messageHandlers } from "./messages/handlers.ts";
import { spaceHandlers } from "./peers/handlers.ts";
import { serverHandlers } from "./server-handlers.ts";
import type { Services } from "./services.ts";
import { snapshot } from "./snapshot.ts";

export const handlers: { [Name in OperationName]: Handler<Name, Services> } = {
  ...messageHandlers,
  ...claimHandlers,
  ...watchHandlers,
  ...checkHandlers,
  // These stand in front of the verbs of claims, for the claims that are tasks' leases.
  ...boardHandlers,
  ...agentHandlers,
  ...spaceHandlers,
  ...eventHandlers,
  snapshot,
  ...serverHandlers,
  ...apiHandlers,
};
