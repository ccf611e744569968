import { connect } from "../../packages/interfaces/client/connect.ts";
import { freePort } from "../support/ports.ts";
import { startProxy } from "../support/proxy.ts";
import type { Machine, World } from "../support/world.ts";

export async function clientOf({ home, world }: Machine, thread: string | null = null) {
  const client = await connect({ home, thread, cwd: world.dir });
  world.onClose(() => client.close());
  return client;
}

/** Two servers on one relay, with the threads `a` and `b`. The first one's link has a `proxy`. */
export async function twoServers(world: World, near: string, far: string) {
  const relay = await world.relay();
  const proxy = await startProxy(relay.port);
  world.onClose(() => proxy.close());
  const [here, there] = await Promise.all([
    world.machine(near).connect(relay, proxy.url),
    world.machine(far).connect(relay),
  ]);
  const [a, b] = await Promise.all([clientOf(here, "a"), clientOf(there, "b")]);
  return { proxy, here, a, b };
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
