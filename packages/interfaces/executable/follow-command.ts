import { setTimeout as sleep } from "node:timers/promises";
import { BusError, messageOf } from "../../base/core/index.ts";
import { type EventPage, fellBehind, type InputOf } from "../../base/protocol/index.ts";
import { asJson, asNotes, asText, entryLine } from "../cli/index.ts";
import { type Client, connect, isTransient } from "../client/index.ts";
import type { Invocation } from "./command.ts";
import { show, warn } from "./show.ts";

const RETRY_MS = 250;

/** The next page, however long the server is away first. */
async function nextPage(client: Client, query: InputOf<"events">): Promise<EventPage> {
  for (let told = false; ; told = true) {
    try {
      return await client.call("events", { ...query, n: 1_000, wait: "1m" });
    } catch (error) {
      if (!isTransient(error)) throw error;
      if (!told) await warn(`${messageOf(error)}. Still following`);
      await sleep(RETRY_MS);
    }
  }
}

/** Returns whether anyone still reads. As JSON, the lines are the frames of `/ws`. */
function printPage({ entries, missed }: EventPage, json: boolean): Promise<boolean> {
  const frames = missed > 0 ? [{ missed }, ...entries] : entries;
  const stdout = json ? frames.map(asJson).join("") : asText(entries.map(entryLine));
  return show({ exitCode: 0, stdout, stderr: missed > 0 ? asNotes([fellBehind(missed)]) : "" });
}

export async function follow({ input, executable, json }: Invocation<"events">): Promise<void> {
  const { follow: _, ...query } = input;
  if (query.wait !== undefined) {
    throw new BusError("invalid", "--follow waits for ever, so leave out --wait");
  }
  const client = await connect({ restart: false, executable });
  try {
    let page = await client.call("events", { n: 10, ...query });
    while (await printPage(page, json)) {
      page = await nextPage(client, { ...query, after: page.next });
    }
  } finally {
    client.close();
  }
}
