import { hash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../packages/base/core/errors.ts";
import { proxyFor } from "../../packages/base/protocol/proxy.ts";
import type { Progress, Source } from "./cache.ts";
import { runProgram } from "./run-program.ts";

const TAG = "v2.15.1";
const DOWNLOADS = "https://github.com/nats-io/nats-server/releases/download";
const TIMEOUT_MS = 10 * 60_000;
const MEGABYTE = 1_000_000;
const LARGEST_DOWNLOAD_BYTES = 200 * MEGABYTE;

/** Where the release's name for an architecture differs from Node's. */
const ARCHITECTURES: Record<string, string> = {
  x64: "amd64",
  ia32: "386",
  arm: "arm7",
  ppc64: "ppc64le",
};

/** The NATS project's own build, checked against the checksums published beside it. */
export function officialRelease(downloads: string = DOWNLOADS): Source {
  const build = `nats-server-${TAG}-${process.platform}-${ARCHITECTURES[process.arch] ?? process.arch}`;
  const name = `${build}.tar.gz`;
  return {
    name: `the official ${TAG} release`,
    async fetch(scratch: string, progress: Progress): Promise<string> {
      const sums = (await download(`${downloads}/${TAG}/SHA256SUMS`, progress)).toString();
      const entries = sums.split("\n").map((line) => line.trim().split(/\s+\*?/));
      const expected = entries.find(([, file]) => file === name)?.[0];
      if (!expected) throw new Error(`SHA256SUMS does not list ${name}`);
      const archive = await download(`${downloads}/${TAG}/${name}`, progress);
      if (hash("sha256", archive) !== expected) {
        throw new Error(`${name} does not match its checksum`);
      }
      writeFileSync(join(scratch, name), archive);
      await runProgram("tar", ["-xzf", name, "--no-same-owner", `${build}/nats-server`], {
        cwd: scratch,
      });
      return join(scratch, build, "nats-server");
    },
  };
}

async function download(url: string, progress: Progress): Promise<Buffer> {
  const { fetch } = await import("undici");
  const { dispatcherFor } = await import("../../packages/base/protocol/dispatcher.ts");
  const dispatcher = dispatcherFor({ proxy: proxyFor(new URL(url), process.env) });
  try {
    const response = await fetch(url, { dispatcher, signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (!response.ok || !response.body) throw new Error(`HTTP ${response.status}`);
    const chunks: Uint8Array[] = [];
    let received = 0;
    let reported = 0;
    for await (const chunk of response.body) {
      chunks.push(chunk);
      received += chunk.length;
      if (received > LARGEST_DOWNLOAD_BYTES) throw new Error("too large to be a release");
      if (received - reported < 2 * MEGABYTE) continue;
      reported = received;
      progress(`downloaded ${Math.floor(received / MEGABYTE)} MB`);
    }
    return Buffer.concat(chunks);
  } catch (error) {
    // A network failure says only "fetch failed"; its cause says why.
    throw new Error(`${url}: ${messageOf((error instanceof Error && error.cause) || error)}`);
  } finally {
    await dispatcher.destroy();
  }
}
