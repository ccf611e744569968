import type { Writable } from "node:stream";

const NEWLINE = 10;
const FIRST_WRITE_CHARS = 512;
const LONGEST_WRITE_CHARS = 65_536;

/** Splits a stream into lines. `node:readline` sets no limit on a line, and is slow to load. */
export class LineReader {
  private parts: Buffer[] = [];
  private bytes = 0;
  private readonly maxBytes: number;

  constructor(maxBytes: number = Number.POSITIVE_INFINITY) {
    this.maxBytes = maxBytes;
  }

  /** Passes on each line that `chunk` completes. Returns false at a line that is too long. */
  take(chunk: Buffer, each: (line: string) => void): boolean {
    const end = chunk.lastIndexOf(NEWLINE) + 1;
    if (end > 0) {
      const head = chunk.subarray(0, end - 1);
      const whole = this.bytes === 0 ? head : Buffer.concat([...this.parts.splice(0), head]);
      this.bytes = 0;
      for (const line of whole.toString().split("\n")) {
        if (whole.length > this.maxBytes && Buffer.byteLength(line) > this.maxBytes) return false;
        each(line);
      }
    }
    if (end < chunk.length) this.parts.push(chunk.subarray(end));
    this.bytes += chunk.length - end;
    return this.bytes <= this.maxBytes;
  }
}

/**
 * Lines that are written together leave in a few writes, each twice as long as the one before. So
 * the reader starts early, and has enough to do until the next.
 */
export class LineWriter {
  private unsent = "";
  /** Zero between bursts. */
  private enoughChars = 0;

  constructor(private readonly stream: Writable) {}

  write(line: string): void {
    if (this.enoughChars === 0) {
      this.enoughChars = FIRST_WRITE_CHARS;
      process.nextTick(this.flush);
    }
    this.unsent += `${line}\n`;
    if (this.unsent.length < this.enoughChars) return;
    this.enoughChars = Math.min(2 * this.unsent.length, LONGEST_WRITE_CHARS);
    this.send();
  }

  readonly flush = (): void => {
    this.enoughChars = 0;
    this.send();
  };

  private send(): void {
    if (this.unsent !== "" && this.stream.writable) this.stream.write(this.unsent);
    this.unsent = "";
  }
}
