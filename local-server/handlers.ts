import type { OperationName } from "../packages/base/protocol/index.ts";
import { agentHandlers } from "./agents/index.ts";
import { apiHandlers } from "./api/index.ts";
import { listAttention } from "./attention/index.ts";
import type { Handler } from "./base/index.ts";
import { leaseHandlers, taskHandlers } from "./board/index.ts";
import { claimHandlers, endHold } from "./claim-verbs/index.ts";
import { eventHandlers } from "./events/index.ts";
import { history } from "./history/index.ts";
import { messageHandlers } from "./messages/index.ts";
import { metrics } from "./metrics.ts";
import { spaceHandlers } from "./peers/index.ts";
import { serverHandlers } from "./server-handlers.ts";
import type { Services } from "./services.ts";
import { snapshot } from "./snapshot.ts";
import { webhookHandlers } from "./webhooks/index.ts";

export const handlers: { [Name in OperationName]: Handler<Name, Services> } = {
  ...messageHandlers,
  ...claimHandlers,
  "hold.end": endHold,
  history,
  ...leaseHandlers,
  ...taskHandlers,
  ...agentHandlers,
  ...spaceHandlers,
  ...eventHandlers,
  snapshot,
  attention: listAttention,
  ...serverHandlers,
  metrics,
  ...apiHandlers,
  ...webhookHandlers,
};
