import {
  downFrame,
  type Item,
  REQUESTS_PER_FRAME,
  readItem,
} from "../../packages/base/protocol/link.ts";
import type { LinkRequest } from "../../packages/base/protocol/link-requests.ts";
import type { Session } from "../../relay/link/session.ts";
import type { Cluster } from "../simulator/world/cluster.ts";
import { tokenFor } from "../simulator/world/relay-host.ts";
import { hello, isAnswer } from "./frames.ts";

/** Speaks straight to the active relay of a simulated cluster, where counts are exact. */
export class DirectClient {
  readonly items: Item[] = [];
  /** The ids of the mail that it has been sent, and has not confirmed. */
  readonly mail: number[] = [];
  answers = 0;
  charsReceived = 0;
  reads = true;
  /** Whether it parses and keeps what it reads, or only counts it. */
  keeps = true;
  paused = false;
  readonly session: Session;
  private frames = 1;

  private constructor(private readonly cluster: Cluster) {
    this.session = (cluster.active ?? cluster.relays[0]).relay.accept({
      send: (text, flushed) => {
        this.charsReceived += text.length;
        this.answers += text.match(/\{"type":"(?:reply|refusal)"/g)?.length ?? 0;
        for (const [, id] of text.matchAll(/\{"type":"mail","id":(\d+)/g))
          this.mail.push(Number(id));
        if (this.keeps) this.items.push(...downFrame.parse(JSON.parse(text)).items.map(readItem));
        if (this.reads) flushed();
      },
      pause: () => {
        this.paused = true;
      },
      resume: () => {
        this.paused = false;
      },
      close() {},
    });
  }

  static async connect(cluster: Cluster, server: string, more = {}) {
    const client = new DirectClient(cluster);
    client.session.receive(JSON.stringify(hello(tokenFor(server), more)));
    await cluster.scheduler.runFor(20);
    return client;
  }

  send(requests: unknown[]) {
    for (let first = 0; first < requests.length; first += REQUESTS_PER_FRAME) {
      const some = requests.slice(first, first + REQUESTS_PER_FRAME);
      this.session.receive(JSON.stringify({ n: ++this.frames, requests: some }));
    }
  }

  /** Returns the answers, once they have all come. */
  async ask(requests: LinkRequest[]) {
    const [known, expected] = [this.items.length, this.answers + requests.length];
    this.send(requests);
    await this.cluster.scheduler.runUntil(() => this.answers === expected || this.session.closed);
    return this.items.slice(known).filter(isAnswer);
  }
}
