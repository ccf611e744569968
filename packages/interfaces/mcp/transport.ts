import { deserializeMessage, serializeMessage } from "@modelcontextprotocol/sdk/shared/stdio.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { ErrorCode, type JSONRPCMessage, type RequestId } from "@modelcontextprotocol/sdk/types.js";
import { attempt, LIMITS, requestTooLong } from "../../base/core/index.ts";
import type { Handover } from "../../base/protocol/index.ts";
import { ignore } from "../../base/system/index.ts";

const NEWLINE = 10;
/** A client may write each character as an escape, which is up to six times as long. */
const LINE_BYTES = 6 * LIMITS.frameBytes;
/** So much of each end of a longer line is kept. Clients put the id before or after `params`. */
const END_BYTES = 1_024;
const ID = String.raw`"id"\s*:\s*(-?\d+|"(?:[^"\\]|\\.)*")`;
const [ID_FIRST, ID_LAST] = [RegExp(`^[^{]*\\{[^{]*?${ID}`), RegExp(`${ID}[^{}]*\\}\\s*$`)];

/** The id of a request that cannot be read whole, so that its client is not left waiting. */
function idIn(line: Buffer): RequestId | undefined {
  const found =
    ID_FIRST.exec(line.subarray(0, END_BYTES).toString()) ??
    ID_LAST.exec(line.subarray(-END_BYTES).toString());
  return attempt(() => JSON.parse(found?.[1] ?? ""));
}

/**
 * MCP on stdin and stdout. Unlike the SDK's, it answers a line that it cannot take and reads on,
 * and it confirms the messages in a result once stdout has taken it.
 */
export class StdioTransport implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;
  onclose?: () => void;
  readonly handovers = new Map<RequestId, Handover>();
  /** Resolves when the latest confirmation is stored. */
  confirmed: Promise<void> = Promise.resolve();
  private parts: Buffer[] = [];
  private bytes = 0;

  async start(): Promise<void> {
    process.stdin.on("data", this.read);
  }

  async close(): Promise<void> {
    process.stdin.off("data", this.read).pause();
    this.onclose?.();
  }

  async send(message: JSONRPCMessage): Promise<void> {
    const id = "result" in message ? message.id : "";
    const handover = this.handovers.get(id);
    this.handovers.delete(id);
    const written = new Promise((resolve) =>
      process.stdout.write(serializeMessage(message), resolve),
    );
    if (handover) {
      this.confirmed = written.then((failure) =>
        failure ? handover.abandoned() : handover.written().catch(ignore),
      );
    }
    await written;
  }

  private readonly read = (chunk: Buffer): void => {
    let rest = chunk;
    for (let end = rest.indexOf(NEWLINE); end >= 0; end = rest.indexOf(NEWLINE)) {
      this.keep(rest.subarray(0, end));
      this.receive();
      rest = rest.subarray(end + 1);
    }
    this.keep(rest);
  };

  private keep(part: Buffer): void {
    this.parts.push(part);
    this.bytes += part.length;
    if (this.bytes <= LINE_BYTES) return;
    const line = Buffer.concat(this.parts);
    this.parts = [line.subarray(0, END_BYTES), line.subarray(-END_BYTES)];
  }

  private receive(): void {
    const [line, isTooLong] = [Buffer.concat(this.parts), this.bytes > LINE_BYTES];
    [this.parts, this.bytes] = [[], 0];
    const text = line.toString().trim();
    if (text === "") return;
    const message = isTooLong ? undefined : attempt(() => deserializeMessage(text));
    if (message) return void this.onmessage?.(message);
    const error = isTooLong
      ? { code: ErrorCode.InvalidRequest, message: requestTooLong().message }
      : { code: ErrorCode.ParseError, message: "this line is not a JSON-RPC message" };
    void this.send({ jsonrpc: "2.0", id: idIn(line), error });
  }
}
