import type { Cluster } from "./world/cluster.ts";
import type { Machine } from "./world/machine.ts";
import { type Nats, TROUBLES } from "./world/nats.ts";
import { MISHAPS } from "./world/network.ts";
import { rehearse } from "./world/rehearsal.ts";
import type { RelayHost } from "./world/relay-host.ts";

const CLOCK_STEPS_MS = [-3_600_000, -8_000, -900, 900, 8_000, 3_600_000];

/** Breaks things at random, and mends them. Each run draws its own few kinds of fault. */
export class Faults {
  private readonly kinds: [string, (machine: Machine) => void][];
  private backup: Nats["data"] | undefined;
  private rehearsal: Promise<unknown> | undefined;
  private healed = false;

  constructor(private readonly cluster: Cluster) {
    const { random } = cluster.scheduler;
    const rare = Object.entries(this.rare).filter(() => random.chance(0.15));
    this.kinds = [...random.some(Object.entries(this.common)), ...rare];
    // With a rare fault, a server that misses the rotation may rightly need a new invite.
    if (rare.length === 0 && random.chance(0.3)) {
      this.kinds.push(["the key is rotated", () => void cluster.admin({ op: "rotateKey" })]);
    }
  }

  /** `machine` is about to make a call, so a fault on it lands in the middle of one. */
  strike(machine: Machine) {
    const [name, fault] = this.random.pick(this.kinds);
    this.cluster.scheduler.note("fault", `${name} (near ${machine.name})`);
    fault(machine);
  }

  /** Half-open connections stay as they are: noticing them is the servers' job. */
  heal() {
    const { nats, relays, machines } = this.cluster;
    this.healed = true;
    nats.down = false;
    nats.probesLost = false;
    nats.leaderless = undefined;
    nats.weather.odds = 0;
    for (const host of [...relays, ...machines]) {
      host.process.defuse();
      host.thaw();
      host.start();
    }
    for (const machine of machines) {
      const { uplink, disk, name, server } = machine;
      uplink.mend();
      disk.failures = 0;
      if (uplink.cable) uplink.cable.up.plan = uplink.cable.down.plan = [];
      if (name !== server) machine.crash();
      else void this.giveNameBack(machine);
    }
  }

  /** As its operator would. A machine that nothing displaced must come back by itself. */
  private async giveNameBack(machine: Machine) {
    const { history, scheduler } = this.cluster;
    await this.rehearsal;
    if (!history.wasDisplaced(machine)) return;
    // A hello of the other home may still be on its way.
    for (const pauseMs of [0, 8_000, 3_000, 3_000]) {
      await scheduler.sleep(pauseMs);
      await this.cluster.connect(machine, true);
    }
  }

  private readonly common: Record<string, (machine: Machine) => void> = {
    "a frame goes astray": ({ uplink: { cable } }) => {
      const pipe = this.random.chance(0.3) ? cable?.up : cable?.down;
      if (pipe) pipe.plan[this.random.below(3)] = this.random.pick(MISHAPS);
    },
    "a link is cut": (machine) => this.soon(machine, () => machine.uplink.cable?.cut()),
    "a partition": (machine) =>
      this.soon(machine, () => {
        machine.uplink.partition(this.random.some(this.cluster.relays));
        this.later(() => machine.uplink.mend());
      }),
    "a server crashes": (machine) => this.crash(machine),
    "a server crashes as it answers": (machine) => {
      machine.afterAnswer = () => {
        if (this.healed) return;
        machine.crash();
        if (this.random.chance(0.5)) machine.uplink.partition(this.cluster.relays);
        this.later(() => machine.start());
        this.later(() => machine.uplink.mend());
      };
    },
    "a server freezes": (machine) => this.freeze(machine),
    "a disk is full": ({ disk }) => {
      disk.failures = 1 + this.random.below(2);
    },
    "a relay crashes": () => this.crash(this.relay()),
    "a relay freezes": () => this.freeze(this.relay()),
    "NATS misbehaves": () => {
      const { weather } = this.cluster.nats;
      weather.troubles = this.random.some(TROUBLES);
      weather.odds = this.random.pick([0.05, 0.3, 0.6]);
      this.later(() => {
        weather.odds = 0;
      });
    },
    "NATS holds an election": () =>
      this.soon(this.relay(), () => {
        const { nats, scheduler } = this.cluster;
        nats.leaderless = this.random.pick(["killed", "frozen"] as const);
        scheduler.after(this.random.between(3_000, this.random.pick([9_000, 15_000])), () => {
          nats.leaderless = undefined;
        });
      }),
    "relays cannot see each other": () => {
      const { nats } = this.cluster;
      nats.probesLost = true;
      this.later(() => {
        nats.probesLost = false;
      });
    },
    "NATS restarts": () =>
      this.soon(this.relay(), () => {
        const { nats } = this.cluster;
        nats.down = true;
        nats.dropConnections();
        this.later(() => {
          nats.down = false;
        });
      }),
    "a server's clock steps": (machine) => machine.stepClock(this.random.pick(CLOCK_STEPS_MS)),
    "a relay's clock steps": () => {
      this.relay().skew.offsetMs += this.random.pick(CLOCK_STEPS_MS);
      this.cluster.history.hasWrongClock = true;
    },
  };

  private readonly rare: Record<string, (machine: Machine) => void> = {
    "the store is wiped": () => this.soon(this.relay(), () => this.cluster.loseStore()),
    "the store is backed up, or restored": () => {
      const { backup } = this;
      this.backup = backup ? undefined : this.cluster.nats.backUp();
      if (backup) this.soon(this.relay(), () => this.cluster.loseStore(backup));
    },
    "a second home asks for the name": (machine) => {
      const { machines, shape } = this.cluster;
      machine.uplink.cable?.cut();
      const twin = machines[shape.servers] ?? this.cluster.addTwin(machine);
      void this.cluster.enrol(twin, this.random.chance(0.6));
    },
    "a home is cloned": (machine) => {
      const { machines, shape } = this.cluster;
      if (machines.length > shape.servers || machine.isAway || machine.disk.db.inTransaction)
        return;
      const copy = this.cluster.addCopy(machine);
      // So that faults find a process to strike. It is killed before it has done anything.
      copy.start();
      copy.crash();
      this.later(() => copy.start());
    },
    "a restore is rehearsed": (machine) => {
      const { cluster, random } = this;
      if (this.rehearsal) return;
      const files = random.chance(0.5) ? cluster.nats.backUp() : undefined;
      this.rehearsal = rehearse(cluster, machine, files).then(async () => {
        const { answer } = await cluster.connect(machine);
        if (!answer?.ok && random.chance(0.7)) await cluster.connect(machine, true);
      });
    },
  };

  private get random() {
    return this.cluster.scheduler.random;
  }

  private relay() {
    const { active, relays } = this.cluster;
    return active && this.random.chance(0.8) ? active : this.random.pick(relays);
  }

  private crash(host: Machine | RelayHost) {
    this.soon(host, () => {
      host.crash(this.random.chance(0.7) ? "killed" : "vanished");
      this.later(() => host.start());
    });
  }

  private freeze(host: Machine | RelayHost) {
    this.soon(host, () => {
      host.freeze();
      this.later(() => host.thaw());
    });
  }

  /** Within the next few steps of `host`: between any two of a commit, a snapshot or a start. */
  private soon(host: Machine | RelayHost, fault: () => void) {
    host.process.afterSteps(this.random.below(10), () => {
      this.cluster.scheduler.note("fault", `strikes ${host.name} now`);
      fault();
    });
  }

  private later(mend: () => void) {
    const ms = this.random.between(0, this.random.pick([20, 1_000, 5_000, 12_000]));
    this.cluster.scheduler.after(ms, () => this.healed || mend());
  }
}
