import { expect, test, vi } from "vitest";
import { SOCKET_PROTOCOL } from "../packages/base/protocol/versions.ts";
import { deferred } from "../packages/base/system/deferred.ts";
import { homeSocket } from "../packages/base/system/paths.ts";
import { HomeConnection } from "../packages/interfaces/client/home-connection.ts";
import { worldForTest } from "../test/support/lifetime.ts";
import { HomeSocket } from "./socket.ts";

async function connected(call) {
  const { dir } = worldForTest();
  const socket = new HomeSocket({ call, isLost: () => false, stop: () => "never" });
  await socket.listen(homeSocket(dir));
  const connection = await HomeConnection.open(dir);
  // Once this is answered, the server has accepted the connection.
  await connection.request({ type: "stop", id: connection.nextId() });
  const origin = { protocol: SOCKET_PROTOCOL, thread: null, cwd: null, userHome: null };
  const send = () =>
    connection.request({ type: "call", id: connection.nextId(), ...origin, op: "x", input: {} });
  return { socket, send };
}

test("calls that cross with the end of a server are sent to its successor", async () => {
  const call = vi.fn();
  const { socket, send } = await connected(call);
  await socket.drain();
  const replies = [send(), send()];
  socket.hangUp();
  expect(await Promise.all(replies)).toMatchObject([{ type: "retry" }, { type: "retry" }]);
  expect(call).not.toHaveBeenCalled();
});

test("a call that is still under way at the end of a server is lost, and not repeated", async () => {
  const call = vi.fn(() => deferred().promise);
  const { socket, send } = await connected(call);
  const reply = send();
  await expect.poll(() => call).toHaveBeenCalled();
  void socket.drain();
  socket.hangUp();
  expect(await reply).toEqual({ type: "lost" });
});
