import { attempt } from "../../packages/base/core/index.ts";
import {
  downFrame,
  LINK_PROTOCOL,
  parseJson,
  type Reached,
  readItem,
} from "../../packages/base/protocol/index.ts";
import type { Cancel, Clock } from "../../packages/base/system/index.ts";
import type { Dial } from "./dial.ts";
import type { Network } from "./relay-config.ts";

/** A relay keeps a scout for this long. No URL gets more than one in that time. */
const SCOUT_MS = 5_000;

export interface ScoutsOptions {
  clock: Clock;
  dial: Dial;
  network: Network;
  /** How far this server has followed the relay, if it has ever connected. */
  reached(): Reached | undefined;
  /** The relay at `url` has taken over. */
  found(url: string): void;
}

/**
 * A scout asks a standby to say when it has taken over. It disturbs no connection, so one can go out
 * at the first doubt: a server leaves a slow relay only on the word of its successor.
 */
export class Scouts {
  private readonly out = new Map<string, Cancel>();

  constructor(private readonly options: ScoutsOptions) {}

  send(urls: string[]): void {
    const successorOf = this.options.reached();
    for (const url of successorOf ? urls : []) {
      if (!this.out.has(url)) this.sendTo(url, { protocol: LINK_PROTOCOL, successorOf });
    }
  }

  recall(): void {
    for (const recall of this.out.values()) recall();
  }

  private sendTo(url: string, question: object): void {
    const { clock, dial, network, found } = this.options;
    const socket = dial(url, network, {
      opened: () => socket.send(JSON.stringify(question)),
      received: (text) => {
        if (this.out.get(url) === recall && attempt(() => saysTakenOver(text))) found(url);
      },
      closed: () => socket.close(),
    });
    const recall = (): void => {
      this.out.delete(url);
      cancel();
      socket.close();
    };
    const cancel = clock.after(SCOUT_MS, recall);
    this.out.set(url, recall);
  }
}

function saysTakenOver(text: string): boolean {
  const items = parseJson(downFrame, text, "the relay's frame").items.map(readItem);
  return items.some((item) => item.type === "farewell" && item.failover === "done");
}
