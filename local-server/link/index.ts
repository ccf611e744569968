export type { Checkpoint } from "./checkpoint.ts";
export { connect, environmentOf } from "./connect.ts";
export { Connection } from "./connection.ts";
export { type Dial, dialInBb } from "./dial.ts";
export { Link } from "./link.ts";
export type { Arrival, LinkFeature } from "./receiver.ts";
export {
  configOf,
  network,
  parseToken,
  RELAY_CONFIG,
  type RelayConfig,
  relayConfig,
  routeTo,
} from "./relay-config.ts";
export { HOME_ID, readSecrets } from "./secrets.ts";
