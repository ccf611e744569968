import { cpSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { type Machine, type RelayProcess, succeed } from "../support/world.ts";

/** A machine that is connected, with one thread, `t`, in the shared space. */
export async function member(relay: RelayProcess, name: string, url = relay.url) {
  const machine = await relay.world.machine(name).connect(relay, url);
  await succeed(machine.as("t")("join", "--description", `works on ${name}`));
  return machine;
}

export function claimShared(machine: Machine, resource: string, ...flags: string[]) {
  return machine.as("t")("claim", resource, "--shared", "--reason", "r", "--json", ...flags);
}

export function ask(machine: Machine, to: string, question: string) {
  return machine.as("t")("question", "--to", to, "--ref", "pr:1", "--ask", question);
}

/** All that was ever sent to `thread`, as text. */
export async function mailOf(machine: Machine, thread = "t") {
  return (await succeed(machine.bus("log", "--to", thread, "-n", "100"))).stdout;
}

export async function untilState(machine: Machine, state: string) {
  await expect.poll(() => machine.relayState()).toBe(state);
}

/** A second relay on the same NATS, with nothing of the first but its signing key. */
export async function standbyFor(relay: RelayProcess) {
  const standby = await relay.world.unstartedRelay(...relay.flags);
  mkdirSync(standby.data, { mode: 0o700 });
  cpSync(join(relay.data, "signing-key.pem"), join(standby.data, "signing-key.pem"));
  await standby.start();
  return standby;
}

/** On a connection of its own, since the relay may be about to close an idle one. */
export function get(relay: RelayProcess, path: string) {
  return fetch(`http://127.0.0.1:${relay.port}${path}`, { headers: { connection: "close" } });
}
