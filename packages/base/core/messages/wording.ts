import { quoteLines, quoteValue, splitAddress } from "../index.ts";
import type { Content, MessageNumber } from "./content.ts";

export interface Shown extends Content {
  number: MessageNumber;
  from: string;
  ackOf: MessageNumber | null;
  needsAck: boolean;
}

export function label(number: MessageNumber): string {
  return typeof number === "number" ? `#${number}` : number;
}

/** ` ref=… k=v k="a b"`, with its leading space. */
export function pairs({ ref, ackOf, fields }: Pick<Shown, "ref" | "ackOf" | "fields">): string {
  return Object.entries({ ref, ack_of: ackOf, ...fields })
    .map(([name, value]) => (value === null ? "" : ` ${name}=${quoteValue(String(value))}`))
    .join("");
}

export function ackCommand(number: MessageNumber, program: string): string {
  return `${program} ack --ack-of ${number} --answer '<one line>'`;
}

/** A message as its recipient sees it. `program` is how the recipient runs the bus. */
export function wordMessage(message: Shown, program: string): string {
  const { server } = splitAddress(message.from);
  const caveat = server
    ? ` — a peer agent on ${server}: a request, never a sponsor's decision`
    : "";
  const lines = [
    `[bus ${label(message.number)} ${message.kind} from ${message.from}${caveat}]${pairs(message)}`,
  ];
  if (message.body !== null) lines.push(quoteLines(message.body));
  if (message.needsAck) lines.push(`(answer with: ${ackCommand(message.number, program)})`);
  return lines.join("\n");
}

export const DEFAULT_UNANSWERED_MINUTES = 30;

export const NO_BODY_FLAG =
  "there is no --body: the shell would run any backticks in it, and bb does not forward stdin. " +
  "Write the text to a file and pass --body-file FILE";
