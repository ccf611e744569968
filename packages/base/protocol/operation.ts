import * as z from "zod";

/** What the command line, help and every API need to know of a verb. */
export interface Verb<Input extends z.ZodObject = z.ZodObject> {
  summary: string;
  input: Input;
  /** The fields that the command line takes without a flag, in order. A list takes the rest. */
  positionals?: readonly string[];
  /** The field that takes everything after `--`. */
  trailing?: string;
  /** Arguments, as typed after the verb. */
  example?: string;
  /** Left out of the overview. The help of its group lists it. */
  minor?: boolean;
}

/**
 * What a narrow key gets of an operation.
 * - `own`: it shows and changes only what is the caller's. Where it could name another's mail or
 *   entries, its handler keeps to `call.confinedTo`.
 * - `open`: it shows what all threads must see to take turns, or adds to that. It shows no mail.
 * - `wide`: it changes what is another's or everybody's, and is refused.
 */
export type Reach = "own" | "open" | "wide";

/** `admin` changes the server itself, and is for those who can reach its socket. */
export type Rights =
  { access: "admin"; reach?: never } | { access: "read" | "write"; reach: Reach };

export type Operation<Input extends z.ZodObject = z.ZodObject, Result = unknown> = Rights &
  Behaviour<Input, Result>;

interface Behaviour<Input extends z.ZodObject, Result> extends Verb<Input> {
  /** Names the part of an input, if any, that makes this call `wide`. */
  widePart?(input: z.output<Input>): string | false | undefined;
  /**
   * For an operation that is not a `read`. `none`: it changes nothing either. `repeatable`: running
   * twice does no harm. Like a read, both are sent again without an idempotency key.
   */
  effect?: "none" | "repeatable";
  /** Whether a call marks as read what has been delivered to the caller. */
  marksRead?: boolean;
  /** Carries the type of the result. It has no value. */
  result?: Result;
}

/** `operation<Result>()({…})`: the result's type is given, and the input's inferred. */
export function operation<Result>(): <Input extends z.ZodObject>(
  definition: Operation<Input, Result>,
) => Operation<Input, Result> {
  return (definition) => definition;
}

/** How a field appears on the command line, where that is not `--its-name VALUE`. */
export interface FlagStyle {
  /** Stands for the value in help. */
  value?: string;
  /** Another name. One letter makes a short flag. */
  flag?: string;
  /** The field is for programs only, and this says why a flag is refused. */
  refusal?: string;
}

export const flagStyles = z.registry<FlagStyle>();

/** Describes a field for help, JSON Schema and the reference alike. */
export function field<Schema extends z.ZodType>(
  schema: Schema,
  description: string,
  style: FlagStyle = {},
): Schema {
  const described = schema.describe(description);
  flagStyles.add(described, style);
  return described;
}

export function toggle(description: string): z.ZodOptional<z.ZodBoolean> {
  return field(z.boolean().optional(), description);
}

export function text(value: string, description: string): z.ZodString {
  return field(z.string(), description, { value });
}

export function optional<Schema extends z.ZodType>(
  value: string,
  schema: Schema,
  description: string,
): z.ZodOptional<Schema> {
  return field(schema.optional(), description, { value });
}

export function optionalText(value: string, description: string): z.ZodOptional<z.ZodString> {
  return optional(value, z.string(), description);
}

/** The input of a list that has no filter, and is seldom longer than one answer. */
export const pageInput = z.strictObject({
  offset: optional("N", z.int().min(0), "Skip this many. One answer lists 10,000"),
});
