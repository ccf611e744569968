import type { Writable } from "node:stream";

const NEWLINE = 10;
const LINES_PER_WRITE = 16;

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
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      if (this.bytes + end - start > this.maxBytes) return false;
      const line =
        this.bytes === 0
          ? chunk.toString("utf8", start, end)
          : Buffer.concat([...this.parts.splice(0), chunk.subarray(start, end)]).toString();
      this.bytes = 0;
      start = end + 1;
      each(line);
    }
    if (start < chunk.length) this.parts.push(chunk.subarray(start));
    this.bytes += chunk.length - start;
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
    if (++this.lines === LINES_PER_WRITE) this.flush();
  }

  readonly flush = (): void => {
    if (this.unsent !== "" && this.stream.writable) this.stream.write(this.unsent);
    this.unsent = "";
    this.lines = 0;
  };
}
