import type { Farewell, Item } from "../packages/protocol/link.ts";
import type { Clock } from "../packages/system/clock.ts";

/** One server's connection, as the relay sees it. */
export interface Socket {
  /** Calls `flushed` once the text has left this process. */
  send(text: string, flushed: () => void): void;
  pause(): void;
  resume(): void;
  close(): void;
}

const FRAME_CHARS = 256 * 1024;
const UNFLUSHED_CHARS = 1024 * 1024;
/** A reader this far behind is dropped. It resumes from the state when it reconnects. */
const QUEUED_CHARS = 32 * 1024 * 1024;

export interface Stamp {
  now: number;
  batch: number;
}

/** Sends one server's items in order, many to a frame, no faster than it reads them. */
export class Outbox {
  /** The state at connect time. It is sent first, and turned into text only as it goes. */
  private backlog: Iterator<Item> | undefined;
  private queue: string[] = [];
  private queuedChars = 0;
  private unflushedChars = 0;
  private frames = 0;
  private scheduled = false;
  private closed = false;
  private readonly socket: Socket;
  private readonly clock: Clock;
  private readonly stamp: () => Stamp;
  private readonly overflowed: () => void;

  constructor(socket: Socket, clock: Clock, stamp: () => Stamp, overflowed: () => void) {
    this.socket = socket;
    this.clock = clock;
    this.stamp = stamp;
    this.overflowed = overflowed;
  }

  begin(backlog: Iterator<Item>): void {
    this.backlog = backlog;
    this.schedule();
  }

  push(item: Item): void {
    this.pushJson(JSON.stringify(item));
  }

  /** `json` is one item, or several with commas between. */
  pushJson(json: string): void {
    if (this.closed) return;
    this.queue.push(json);
    this.queuedChars += json.length;
    if (this.queuedChars > QUEUED_CHARS) this.overflowed();
    else this.schedule();
  }

  /** Sends what the reader has room for, then the reason, and closes. */
  close(farewell: Farewell | undefined): void {
    if (this.closed) return;
    if (farewell) {
      if (!this.backlog) this.pump();
      this.sendFrame([JSON.stringify(farewell)]);
    }
    this.closed = true;
    this.queue = [];
    this.backlog = undefined;
    this.socket.close();
  }

  private schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    this.clock.soon(() => {
      this.scheduled = false;
      this.pump();
    });
  }

  private pump(): void {
    while (!this.closed && this.unflushedChars < UNFLUSHED_CHARS) {
      const items = this.backlog ? this.takeBacklog(this.backlog) : this.takeQueued();
      if (items.length > 0) this.sendFrame(items);
      else if (this.queue.length === 0) return;
    }
  }

  private takeBacklog(backlog: Iterator<Item>): string[] {
    const items: string[] = [];
    for (let chars = 0; chars < FRAME_CHARS; ) {
      const next = backlog.next();
      if (next.done) {
        this.backlog = undefined;
        break;
      }
      const json = JSON.stringify(next.value);
      items.push(json);
      chars += json.length;
    }
    return items;
  }

  private takeQueued(): string[] {
    let count = 0;
    let chars = 0;
    while (count < this.queue.length && chars < FRAME_CHARS)
      chars += this.queue[count++]?.length ?? 0;
    this.queuedChars -= chars;
    return this.queue.splice(0, count);
  }

  private sendFrame(items: string[]): void {
    const { now, batch } = this.stamp();
    const text = `{"n":${++this.frames},"now":${now},"batch":${batch},"items":[${items.join(",")}]}`;
    this.unflushedChars += text.length;
    this.socket.send(text, () => {
      this.unflushedChars -= text.length;
      if (this.backlog || this.queue.length > 0) this.schedule();
    });
  }
}
