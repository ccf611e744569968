import type { Readable } from "node:stream";
import { BusError, LIMITS, requestTooLong } from "../core/index.ts";

const UTF8 = new TextDecoder("utf-8", { fatal: true });

/** A request as text. Past the limit it is refused at once, and the rest is left unread. */
export async function readRequest(stream: Readable): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  await new Promise((resolve, reject) => {
    stream.on("data", (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes <= LIMITS.frameBytes) return void chunks.push(chunk);
      stream.pause();
      reject(requestTooLong());
    });
    stream.on("end", resolve).on("error", reject);
  });
  try {
    return UTF8.decode(Buffer.concat(chunks));
  } catch {
    throw new BusError("invalid", "the request is not UTF-8 text");
  }
}
