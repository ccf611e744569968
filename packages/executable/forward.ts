import { connectOrStart } from "../client/daemon.ts";
import { processOrigin } from "../client/origin.ts";
import { REPEATS, unknownOutcome } from "../client/transport.ts";
import { BusError } from "../core/errors.ts";
import { SOCKET_PROTOCOL } from "../protocol/versions.ts";
import { busHome } from "../system/paths.ts";
import { buildStamp } from "./build-stamp.ts";
import { show } from "./show.ts";

/** Has the local server run a command line, prints its answer, and ends the process. */
export async function forward(argv: string[], executable: string): Promise<never> {
  const request = {
    ...processOrigin(),
    protocol: SOCKET_PROTOCOL,
    builtAt: buildStamp.builtAt,
    argv,
  };
  let keyedRepeats = argv.some((word) => /^--idempotency-key(?:=|$)/.test(word)) ? REPEATS : 0;
  for (;;) {
    const connection = await connectOrStart(busHome(), executable);
    const id = connection.nextId();
    const reply = await connection.request({ type: "argv", id, ...request });
    if (reply.type === "refused") {
      connection.close();
      throw new BusError("invalid", reply.message);
    }
    if (reply.type === "printed") {
      // Messages count as handed over only once they are written out.
      if ((await show(reply)) && reply.confirm) await connection.request({ type: "written", id });
      process.exit();
    }
    // `recv` changes nothing until it is confirmed, so it is always safe to ask again.
    if (reply.type === "lost" && argv[0] !== "recv" && keyedRepeats-- <= 0) {
      throw unknownOutcome();
    }
    await connection.closed;
  }
}
