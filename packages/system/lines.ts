import type { Writable } from "node:stream";

const NEWLINE = 10;
const LINES_PER_WRITE = 16;
const CHARS_PER_WRITE = 512;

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

/** Lines that are written together leave in a few writes, so the reader starts before the last. */
export class LineWriter {
  private unsent = "";
  private lines = 0;

  constructor(private readonly stream: Writable) {}

  write(line: string): void {
    if (this.unsent === "") process.nextTick(this.flush);
    this.unsent += `${line}\n`;
    if (++this.lines === LINES_PER_WRITE || this.unsent.length >= CHARS_PER_WRITE) this.flush();
  }

  readonly flush = (): void => {
    if (this.unsent !== "" && this.stream.writable) this.stream.write(this.unsent);
    this.unsent = "";
    this.lines = 0;
  };
}
