import { BusError } from "../../base/core/errors.ts";
import { newOwnKey } from "../../base/protocol/own-key.ts";
import { SOCKET_PROTOCOL } from "../../base/protocol/versions.ts";
import { busHome } from "../../base/system/paths.ts";
import { connectOrStart } from "../client/daemon.ts";
import { processOrigin } from "../client/origin.ts";
import { REPEATS, unknownOutcome } from "../client/transport.ts";
import { buildStamp } from "./build-stamp.ts";
import { readPipes } from "./pipes.ts";
import { show } from "./show.ts";

/** Has the local server run a command line, prints its answer, and ends the process. */
export async function forward(argv: string[], executable: string): Promise<never> {
  const request = {
    ...processOrigin(),
    protocol: SOCKET_PROTOCOL,
    builtAt: buildStamp.builtAt,
    argv,
    piped: await readPipes(argv),
    key: newOwnKey(),
  };
  // The caller's own key comes first at the server, and needs no mention.
  const key = argv.some((word) => /idempotency[-_]key/.test(word)) ? undefined : request.key;
  for (let lost = 0; ; ) {
    const connection = await connectOrStart(busHome(), executable).catch((error: unknown) => {
      throw lost > 0 ? unknownOutcome(key, error) : error;
    });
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
    if (reply.type === "lost" && ++lost > REPEATS) throw unknownOutcome(key);
    await connection.closed;
  }
}
