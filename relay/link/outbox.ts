import type { Farewell, Item } from "../../packages/base/protocol/link.ts";
import type { Clock } from "../../packages/base/system/clock.ts";
import type { Parcel } from "./parcel.ts";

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

interface Queued {
  /** Text is one item, or several with commas between. */
  content: Parcel | string;
  chars: number;
}

export interface Stamp {
  now: number;
  batch: number;
}

export interface OutboxOwner {
  stamp(): Stamp;
  overflowed(): void;
  /** Some of the queue has been sent. */
  progressed(): void;
}

/** Sends one server's items in order, many to a frame, no faster than it reads them. */
export class Outbox {
  /** The state at connect time. It is sent first, and turned into text only as it goes. */
  private backlog: Iterator<Item> | undefined;
  private queue: Queued[] = [];
  private queuedChars = 0;
  private unflushedChars = 0;
  private frames = 0;
  private scheduled = false;
  private closed = false;

  constructor(
    private readonly socket: Socket,
    private readonly clock: Clock,
    private readonly owner: OutboxOwner,
  ) {}

  begin(backlog: Iterator<Item>): void {
    this.backlog = backlog;
    this.schedule();
  }

  push(parcel: Parcel): void {
    if (parcel.item.type !== "forwarded") this.enqueue(parcel, parcel.chars);
    // A packet may be lost. Another server's flood of them must not cost this one its connection.
    else if (this.queuedChars < QUEUED_CHARS / 2) this.pushJson(parcel.pack());
  }

  pushJson(json: string): void {
    this.enqueue(json, json.length);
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

  private enqueue(content: Queued["content"], chars: number): void {
    if (this.closed) return;
    this.queue.push({ content, chars });
    this.queuedChars += chars;
    if (this.queuedChars > QUEUED_CHARS) this.owner.overflowed();
    else this.schedule();
  }

  private schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    this.clock.soon(() => {
      this.scheduled = false;
      const { frames } = this;
      this.pump();
      if (this.frames > frames) this.owner.progressed();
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
    const items: string[] = [];
    let chars = 0;
    for (const queued of this.queue) {
      const { content } = queued;
      const json = typeof content === "string" ? content : content.pack();
      if (typeof content !== "string") content.sent?.();
      this.queuedChars -= queued.chars;
      items.push(json);
      chars += json.length;
      if (chars >= FRAME_CHARS) break;
    }
    this.queue.splice(0, items.length);
    return items;
  }

  private sendFrame(items: string[]): void {
    const { now, batch } = this.owner.stamp();
    const text = `{"n":${++this.frames},"now":${now},"batch":${batch},"items":[${items.join(",")}]}`;
    this.unflushedChars += text.length;
    this.socket.send(text, () => {
      this.unflushedChars -= text.length;
      if (this.backlog || this.queue.length > 0) this.schedule();
    });
  }
}
