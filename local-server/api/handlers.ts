import {
  BusError,
  DAY,
  parseDuration,
  parseThread,
  timestamp,
} from "../../packages/base/core/index.ts";
import {
  type apiOperations,
  catalogue,
  commandSchema,
  type InputOf,
  type KeyRow,
  OPERATION_NAMES,
  type OperationSchema,
  parseOperationName,
  type ResultOf,
} from "../../packages/base/protocol/index.ts";
import type { Call, HandlersFor, HttpListener } from "../base/index.ts";
import { countWaiting } from "../messages/index.ts";
import type { Store } from "../store/index.ts";
import type { ApiKey, Keys } from "./keys.ts";

interface ApiNeeds {
  store: Store;
  keys: Keys;
  http: HttpListener | undefined;
}

const DEFAULT_KEY_LIFE = "90d";
const LONGEST_KEY_MS = 3650 * DAY;

function schema({ name }: InputOf<"schema">): OperationSchema[] {
  return (name === undefined ? OPERATION_NAMES : [parseOperationName(name)]).map((op) => {
    const { summary, access, reach = null } = catalogue[op];
    return { op, summary, access, reach, schema: commandSchema(op) };
  });
}

function unread(_input: InputOf<"unread">, call: Call<ApiNeeds>): ResultOf<"unread"> {
  return { waiting: countWaiting(call.services.store, call.thread()) };
}

function keyRow({ id, thread, readOnly, wide, createdAt, expiresAt }: ApiKey): KeyRow {
  const expires = expiresAt === null ? null : timestamp(expiresAt);
  return { id, thread, read_only: readOnly, wide, created: timestamp(createdAt), expires };
}

function createKey(input: InputOf<"key.create">, call: Call<ApiNeeds>): ResultOf<"key.create"> {
  const { keys, threads, http } = call.services;
  const { read_only: readOnly = false, wide = false, expires = DEFAULT_KEY_LIFE } = input;
  const thread = input.thread === undefined ? null : parseThread(input.thread);
  if (thread === null && !readOnly) {
    throw new BusError("invalid", "a key acts as one thread: pass --thread NAME, or --read-only");
  }
  const lastsMs = /^\s*never\s*$/i.test(expires)
    ? null
    : parseDuration("--expires", expires, LONGEST_KEY_MS);
  if (thread !== null) threads.checkCaller(thread);
  if (thread !== null && !readOnly) threads.update(thread, {});
  const created = keys.create({ thread, readOnly, wide }, lastsMs);
  if (input.expires === undefined) {
    call.notes.push(`it expires in ${DEFAULT_KEY_LIFE}, at ${keyRow(created).expires}`);
  }
  if (!http?.url) {
    call.notes.push(`HTTP is off. To turn it on: ${call.caller.program} config set listen 7421`);
  }
  call.replayAs = { ...keyRow(created), key: null };
  return { ...keyRow(created), key: created.secret };
}

function revokeKey({ id }: InputOf<"key.revoke">, { services, caller }: Call<ApiNeeds>): KeyRow {
  const key = services.keys.list().find((known) => known.id === id.trim().toLowerCase());
  // What was typed is not repeated: it may be the key itself.
  if (!key) throw new BusError("not_found", `no key has that id. See: ${caller.program} key list`);
  services.keys.revoke(key);
  return keyRow(key);
}

export const apiHandlers: HandlersFor<typeof apiOperations, ApiNeeds> = {
  unread,
  schema,
  "key.create": createKey,
  "key.list": (input: InputOf<"key.list">, call: Call<ApiNeeds>): KeyRow[] =>
    call.page(call.services.keys.list(), input).map(keyRow),
  "key.revoke": revokeKey,
};
