import type { Socket } from "./outbox.ts";

/** How many small requests of one server may be between arriving and having their answer sent. */
const WINDOW = 256;
const SMALL_REQUEST_CHARS = 2_048;

/** While a promise that it returns is pending, no later request is let in. */
type Serve = (request: unknown, answered: () => void) => Promise<void> | undefined;

/**
 * Lets one server's requests in no faster than their answers leave. So a server that floods adds
 * only a window to each batch, and one that never reads is no longer read.
 */
export class SessionInbox {
  private readonly frames: { requests: unknown[]; next: number; cost: number }[] = [];
  private room = WINDOW;
  private paused = false;
  private blocked = false;

  constructor(
    private readonly socket: Socket,
    private readonly serve: Serve,
  ) {}

  add(requests: unknown[], frameChars: number): void {
    const cost = Math.ceil(frameChars / requests.length / SMALL_REQUEST_CHARS);
    this.frames.push({ requests, next: 0, cost });
    this.admit();
  }

  /** Call it when answers have left. */
  admit(): void {
    while (this.frames[0] && this.room > 0 && !this.blocked) {
      const [frame] = this.frames;
      const { requests, cost } = frame;
      const request = requests[frame.next++];
      if (frame.next === requests.length) this.frames.shift();
      this.room -= cost;
      const answered = (): void => {
        this.room += cost;
      };
      const serving = this.serve(request, answered);
      if (serving) void this.blockUntil(serving);
    }
    const backedUp = this.frames.length > 0;
    if (backedUp === this.paused) return;
    this.paused = backedUp;
    if (backedUp) this.socket.pause();
    else this.socket.resume();
  }

  private async blockUntil(served: Promise<void>): Promise<void> {
    this.blocked = true;
    await served;
    this.blocked = false;
    this.admit();
  }
}
