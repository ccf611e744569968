import type { Farewell, Item } from "../../packages/base/protocol/index.ts";
import type { Clock } from "../../packages/base/system/index.ts";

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
/** What a queued item counts as. It only points into the state until it is sent. */
const ITEM_CHARS = 256;

interface Queued {
  item: Item | string;
  chars: number;
  sent: (() => void) | undefined;
}

interface OutboxOwner {
  /** The relay's clock and its last acknowledged batch, which each frame carries. */
  stamp(): { now: number; batch: number };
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

  /** A string is the JSON of one item, or of several with commas between. */
  push(item: Item | string, sent?: () => void): void {
    if (this.closed) return;
    const chars = typeof item === "string" ? item.length : ITEM_CHARS;
    this.queue.push({ item, chars, sent });
    this.queuedChars += chars;
    if (this.queuedChars > QUEUED_CHARS) this.owner.overflowed();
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
      const { frames } = this;
      this.pump();
      if (this.frames > frames) this.owner.progressed();
    });
  }

  private pump(): void {
    while (!this.closed && this.unflushedChars < UNFLUSHED_CHARS) {
      const items = this.takeFrame();
      if (items.length === 0) return;
      this.sendFrame(items);
    }
  }

  /** Items are turned into text one by one, which is how a frame is kept to its size. */
  private takeFrame(): string[] {
    const texts: string[] = [];
    let taken = 0;
    for (let chars = 0; chars < FRAME_CHARS; ) {
      const item = this.nextOfBacklog() ?? this.queue[taken++]?.item;
      if (item === undefined) break;
      const text = typeof item === "string" ? item : JSON.stringify(item);
      texts.push(text);
      chars += text.length;
    }
    for (const { chars, sent } of this.queue.splice(0, taken)) {
      this.queuedChars -= chars;
      sent?.();
    }
    return texts;
  }

  private nextOfBacklog(): Item | undefined {
    const next = this.backlog?.next();
    if (next?.done) this.backlog = undefined;
    return next?.value;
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
