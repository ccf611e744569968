import { BusError, parseThread, timestamp } from "../packages/base/core/index.ts";
import {
  type Build,
  type InputOf,
  isLapsing,
  readToken,
  type Status,
  type serverOperations,
  type ThreadRow,
  type ThreadState,
} from "../packages/base/protocol/index.ts";
import {
  type Call,
  type HandlersFor,
  isListenSetting,
  parseSetting,
  parseSettingKey,
  SETTING_KEYS,
  type Thread,
} from "./base/index.ts";
import type { Link } from "./link/index.ts";
import { countMessages } from "./messages/index.ts";
import { prune } from "./prune/index.ts";
import type { Services } from "./services.ts";

export function relayStatus({ url, state, trouble }: Link): Status["relay"] {
  return { url, state, why: trouble?.message ?? null, cause: trouble?.cause ?? null };
}

function tokenStatus({ link, clock }: Services): Status["token"] {
  const token = link.config && readToken(link.config.token);
  if (!token) return null;
  const lapses = isLapsing(token, clock.wall());
  return { expires: timestamp(token.expiresAt), renews: token.lifeMs !== undefined, lapses };
}

export function countsOf({ threads, claims, shared, store }: Services): Status["counts"] {
  const active = threads.list().filter(({ state }) => state === "active");
  const local = claims.catchUp();
  return {
    threads: active.length,
    joined: active.filter(({ description }) => description !== null).length,
    claims: local.liveCount(),
    waiters: local.waiters.size,
    shared_claims: shared.own.catchUp().holdings.size,
    ...countMessages(store),
  };
}

function status(_input: InputOf<"status">, { services, caller }: Call<Services>): Status {
  const { link, identity, http } = services;
  return {
    you: caller.thread,
    server: link.server,
    pid: process.pid,
    version: identity.version,
    home: identity.home,
    relay: relayStatus(link),
    token: tokenStatus(services),
    sealing: services.sealer.status(link.server),
    http: { url: http?.url ?? null, why: http?.trouble ?? null },
    attention: services.attention.tally(),
    counts: countsOf(services),
  };
}

function threadRow({
  name,
  state,
  description,
  activity,
  capabilities,
  addedAt,
}: Thread): ThreadRow {
  const joined = description !== null;
  return { thread: name, state, joined, activity, capabilities, added: timestamp(addedAt) };
}

function setThread(
  state: ThreadState,
): (input: { thread: string }, call: Call<Services>) => ThreadRow {
  return ({ thread: typed }, { services: { threads, host }, caller }) => {
    const name = parseThread(typed);
    const known = threads.get(name);
    if (!known && state !== "active") {
      throw new BusError(
        "unknown_address",
        `${name} is not a thread this server knows. See: ${caller.program} thread list`,
      );
    }
    if (known?.hosted && host && known.state !== state) {
      throw new BusError(
        "forbidden",
        `${name} is run by its host, so archive, delete or restore it there`,
      );
    }
    return threadRow(threads.update(name, { state }));
  };
}

/** Active threads first, so that one answer has them however many have ended. */
function listThreads(input: InputOf<"thread.list">, call: Call<Services>): ThreadRow[] {
  const rank = ({ state }: Thread): number => Number(state !== "active");
  const threads = call.services.threads.list().sort((a, b) => rank(a) - rank(b));
  return call.page(threads, input).map(threadRow);
}

type Values = Record<string, string | null>;

function readSettings({ key }: InputOf<"config.get">, { services }: Call<Services>): Values {
  const keys = key === undefined ? SETTING_KEYS : [parseSettingKey(key)];
  return Object.fromEntries(keys.map((name) => [name, services.settings.get(name)]));
}

async function writeSetting(input: InputOf<"config.set">, call: Call<Services>): Promise<Values> {
  const { key, value = "" } = input;
  const { settings, http } = call.services;
  const name = parseSettingKey(key);
  if (http && isListenSetting(name)) {
    settings.set(name, (await http.change(name, parseSetting(name, value))) ?? "");
    if (http.url !== null) call.notes.push(`the HTTP API listens on ${http.url}`);
  } else settings.set(name, value);
  return readSettings({ key }, call);
}

export const serverHandlers: HandlersFor<Omit<typeof serverOperations, "metrics">, Services> = {
  status,
  build: (_input: InputOf<"build">, { services }: Call<Services>): Build => services.identity.build,
  "thread.add": setThread("active"),
  "thread.archive": setThread("archived"),
  "thread.delete": setThread("deleted"),
  "thread.list": listThreads,
  "server.prune": prune,
  "config.get": readSettings,
  "config.set": writeSetting,
};
