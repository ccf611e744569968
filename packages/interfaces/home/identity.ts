import type { Identity } from "../../../local-server/index.ts";
import { timestamp } from "../../base/core/index.ts";
import { buildStamp } from "../../base/system/index.ts";

/** Of a server that runs this build, which is installed in `sourceDir`. */
export function identityOfBuild(home: string, sourceDir: string): Identity {
  const { version, rev, dirty } = buildStamp;
  const why = rev === null ? "it was built outside a git checkout" : null;
  return { home, version, build: { rev, dirty, sourceDir, loadedAt: timestamp(Date.now()), why } };
}
