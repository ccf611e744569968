import { messageOf } from "../../../packages/base/core/errors.ts";
import type { Registry } from "../../../relay/auth/data-dir.ts";
import { Relay } from "../../../relay/relay.ts";
import type { Cluster } from "./cluster.ts";
import { SimulatedKeyring } from "./keyring.ts";
import type { Nats } from "./nats.ts";
import { Process, type Skew } from "./process.ts";

export { tokenFor } from "./keyring.ts";

export function registryOf(servers: string[] = []): Registry {
  const known = new Set(servers);
  return {
    path: "",
    knownServers: () => [...known],
    meet: (server) => void known.add(server),
    drop: (server) => void known.delete(server),
    forget: (server) => void known.delete(server),
    revocations: () => [],
    noteRetired() {},
  };
}

/** A computer that runs the real relay. */
export class RelayHost {
  readonly url: string;
  readonly skew: Skew = { offsetMs: 0, rate: 1 };
  keys = new SimulatedKeyring();
  process!: Process;
  relay!: Relay;

  constructor(
    private readonly cluster: Cluster,
    readonly name: string,
    private readonly registry: Registry,
    private readonly nats: Nats = cluster.nats,
  ) {
    this.url = `wss://${name}.invalid`;
  }

  start() {
    if (this.process?.alive) return;
    const { nats } = this;
    const { scheduler, history, shape } = this.cluster;
    const log = this.cluster.logFor(this.name, ({ why }) => /^the relay failed/.test(String(why)));
    const process = new Process(scheduler, this.skew);
    this.process = process;
    this.keys.clock = process.clock;
    this.relay = new Relay({
      clock: process.clock,
      log: {
        ...log,
        warn(facts, message) {
          if (message === "starting over") nats.renamed();
          log.warn(facts, message);
        },
      },
      registry: this.registry,
      connect: () => nats.connect(process),
      keys: this.keys,
      urls: () => [this.url],
      ready() {},
      batchBytes: shape.batchBytes,
    });
    this.relay
      .run()
      .catch((error) => history.surprises.push(`${this.name} stopped: ${messageOf(error)}`));
  }

  crash(how: "killed" | "vanished" = "killed") {
    this.process.kill(how);
  }

  freeze() {
    this.process.freeze();
  }

  thaw() {
    this.process.thaw();
  }
}
