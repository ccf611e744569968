import { findNatsServer } from "../../relay/nats-server/find.ts";
import { findStrace } from "../bench/peers/install.ts";

// Fills the cache, so that no test spends its time limit on a download.
await findNatsServer(console.error);
await findStrace();
