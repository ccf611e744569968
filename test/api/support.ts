import { connect } from "../../packages/interfaces/client/connect.ts";
import { freePort } from "../support/ports.ts";
import type { Machine } from "../support/world.ts";

export async function clientOf({ home, world }: Machine, thread: string | null = null) {
  const client = await connect({ home, thread, cwd: world.dir });
  world.onClose(() => client.close());
  return client;
}

/** Turns a machine's HTTP API on. */
export async function httpOf(machine: Machine) {
  const admin = await clientOf(machine);
  const { listen } = await admin.call("config.set", {
    key: "listen",
    value: `${await freePort()}`,
  });
  const url = `http://${listen}`;
  return {
    admin,
    url,
    key: async (input: object) => (await admin.call("key.create", input)).key,
    async post(key: string, command: unknown, headers = {}, signal?: AbortSignal) {
      const response = await fetch(`${url}/api/commands`, {
        method: "POST",
        headers: { authorization: `Bearer ${key}`, ...headers },
        body: typeof command === "string" ? command : JSON.stringify(command),
        signal,
      });
      return { status: response.status, headers: response.headers, ...(await response.json()) };
    },
  };
}
