export { hostOf, type NatsAccess, natsAccess } from "./access.ts";
export { NatsBackend, newStoreId } from "./backend.ts";
export { NatsSource } from "./source.ts";
