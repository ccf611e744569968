import { parseListen, refusePlaintext } from "../../../base/protocol/index.ts";
import { readTls } from "../../../base/system/index.ts";
import type { CommandInput } from "../../cli/index.ts";
import { type CommandContext, untilInterrupted } from "../command.ts";
import { dataPath } from "./input.ts";
import { readNatsFlags } from "./nats-flags.ts";

export async function start(
  input: CommandInput<"relay.start">,
  { print }: CommandContext,
): Promise<void> {
  const address = parseListen(input.listen ?? "127.0.0.1:7420");
  const tls = readTls(input.tls_cert, input.tls_key);
  if (!tls) {
    refusePlaintext(address.host, input.allow_plaintext ?? false, "Pass --tls-cert and --tls-key");
  }
  const nats = readNatsFlags(input);
  const [{ runRelay }, { jsonLog }] = await Promise.all([
    import("../../../../relay/start.ts"),
    import("../json-log.ts"),
  ]);
  await runRelay(
    {
      dataDir: dataPath(input.data),
      address,
      tls,
      nats,
      log: jsonLog("relay"),
      ready: (url) => void print({ url }, [`relay listening on ${url}`]),
    },
    untilInterrupted().signal,
  );
  process.exit();
}
