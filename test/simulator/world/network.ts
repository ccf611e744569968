import type { Dial, SocketEvents } from "../../../local-server/link/dial.ts";
import type { Session } from "../../../relay/link/session.ts";
import type { Process } from "./process.ts";
import type { RelayHost } from "./relay-host.ts";
import type { Scheduler } from "./scheduler.ts";
import { edited, type OtherVersion } from "./versions.ts";

export type Mishap = "lost" | "repeated" | "overtaken" | "late" | "silenced";
export const MISHAPS: Mishap[] = ["lost", "repeated", "overtaken", "late", "silenced"];

/** One direction of a connection. It keeps frames in order, unless a mishap is planned. */
export class Pipe {
  /** Swallows everything, the close included: a half-open connection. */
  silent = false;
  /** What happens to each of the next frames. */
  plan: (Mishap | undefined)[] = [];
  private busyUntil = 0;

  constructor(
    private readonly scheduler: Scheduler,
    private readonly reader: Process,
  ) {}

  /** Holds back whatever is sent in the next `ms`. */
  stall(ms: number) {
    this.busyUntil = Math.max(this.busyUntil, this.scheduler.now + ms);
  }

  frame(deliver: () => void) {
    const { random } = this.scheduler;
    const mishap = this.plan.shift();
    if (mishap === "silenced") this.silent = true;
    if (mishap === "late") this.stall(random.between(100, 7_000));
    if (mishap === "lost" || this.silent) return;
    if (mishap !== "overtaken") this.signal(deliver);
    if (mishap === "overtaken" || mishap === "repeated") {
      this.reader.after(random.between(3, 1_000), deliver);
    }
  }

  signal(deliver: () => void) {
    if (this.silent) return;
    const { now, random } = this.scheduler;
    this.busyUntil = Math.max(this.busyUntil, now + random.between(0.1, 2)) + 0.001;
    this.reader.after(this.busyUntil - now, deliver);
  }
}

/** A WebSocket from a local server to a relay. */
export class Cable {
  readonly up: Pipe;
  readonly down: Pipe;
  private session: Session | undefined;
  private unread: string[] | undefined;

  constructor(
    scheduler: Scheduler,
    client: Process,
    relay: RelayHost,
    private readonly events: SocketEvents,
  ) {
    const { process, relay: program } = relay;
    this.up = new Pipe(scheduler, process);
    this.down = new Pipe(scheduler, client);
    client.exited.on((how) => how === "killed" && this.closeUp());
    process.exited.on((how) => how === "killed" && this.closeDown());
    if (!process.alive) this.closeDown();
    this.up.signal(() => {
      this.session = program.accept({
        send: (text, flushed) => {
          this.down.frame(() => events.received(text));
          if (!this.down.silent) flushed();
        },
        pause: () => {
          this.unread ??= [];
        },
        resume: () => {
          const unread = this.unread ?? [];
          this.unread = undefined;
          for (const text of unread) process.after(0, () => this.read(text));
        },
        close: () => this.closeDown(),
      });
      this.down.signal(events.opened);
    });
  }

  send(text: string) {
    this.up.frame(() => this.read(text));
  }

  closeUp() {
    this.up.signal(() => this.session?.close());
  }

  /** Both ends hear of it, after whatever is already on its way. */
  cut() {
    this.closeUp();
    this.closeDown();
    this.silence();
  }

  silence() {
    this.up.silent = true;
    this.down.silent = true;
  }

  private closeDown() {
    this.down.signal(() => this.events.closed("the connection was lost"));
  }

  private read(text: string) {
    if (this.unread) this.unread.push(text);
    else this.session?.receive(text);
  }
}

/** One computer's way to the relays. */
export class Uplink {
  /** The newest connection, unless that is a scout. */
  cable: Cable | undefined;
  /** The relays that new connections cannot reach. */
  readonly unreachable = new Set<RelayHost>();
  /** Changes each frame that comes from a relay. */
  tamper = (text: string) => text;
  /** Sees each frame that goes to a relay. */
  overhear = (_text: string) => {};
  /** What makes one end of the next connections newer or older. */
  version: OtherVersion | undefined;

  constructor(
    private readonly scheduler: Scheduler,
    private readonly relays: RelayHost[],
  ) {}

  dialFor(client: Process): Dial {
    return (url, _ca, events) => {
      const relay = this.relays.find((host) => host.url === url);
      if (!relay || this.unreachable.has(relay)) return { send() {}, close() {} };
      const { up, down } = this.version ?? {};
      const received = (text: string) => events.received(this.tamper(edited(text, down)));
      const cable = new Cable(this.scheduler, client, relay, { ...events, received });
      const last = this.cable;
      this.cable = cable;
      const send = (text: string) => {
        if (text.includes('"successorOf"') && this.cable === cable) this.cable = last;
        this.overhear(text);
        cable.send(edited(text, up));
      };
      return { send, close: () => cable.closeUp() };
    };
  }

  /** Silences the connection, and reaches none of `relays` until `mend`. */
  partition(relays = this.relays) {
    for (const relay of relays) this.unreachable.add(relay);
    this.cable?.silence();
  }

  mend() {
    this.unreachable.clear();
  }
}
