import { quoteValue } from "../index.ts";
import type { Content, MessageNumber } from "./content.ts";
import { BLANK_ANSWER } from "./kinds.ts";

export function label(number: MessageNumber): string {
  return typeof number === "number" ? `#${number}` : number;
}

type Values = Pick<Content, "ref" | "fields"> & { ackOf: MessageNumber | null };

/** ` ref=… k=v k="a b"`, with its leading space. */
export function pairs({ ref, ackOf, fields }: Values): string {
  return Object.entries({ ref, ack_of: ackOf, ...fields })
    .map(([name, value]) => (value === null ? "" : ` ${name}=${quoteValue(String(value))}`))
    .join("");
}

export function ackCommand(number: MessageNumber | string, program: string): string {
  return `${program} ack --ack-of ${number} --answer '${BLANK_ANSWER}'`;
}

export const DEFAULT_UNANSWERED_MINUTES = 30;

export const NO_BODY_FLAG =
  "there is no --body: the shell would run any backticks in it, and bb does not forward stdin. " +
  "Write the text to a file and pass --body-file FILE";
