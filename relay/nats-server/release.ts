import { hash } from "node:crypto";
import { writeFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { join } from "node:path";
import { messageOf } from "../../packages/base/core/index.ts";
import { proxyAgentFor, proxyFor } from "../../packages/base/protocol/index.ts";
import type { ReportProgress, Source } from "./cache.ts";
import { runProgram } from "./program.ts";

const TAG = "v2.15.1";
const DOWNLOADS = "https://github.com/nats-io/nats-server/releases/download";
const TIMEOUT_MS = 10 * 60_000;
const MOST_REDIRECTS = 5;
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
    async fetch(scratch: string, progress: ReportProgress): Promise<string> {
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

async function download(url: string, progress: ReportProgress): Promise<Buffer> {
  try {
    const chunks: Buffer[] = [];
    let received = 0;
    let reported = 0;
    for await (const chunk of await open(new URL(url), MOST_REDIRECTS)) {
      chunks.push(chunk);
      received += chunk.length;
      if (received > LARGEST_DOWNLOAD_BYTES) throw new Error("too large to be a release");
      if (received - reported < 2 * MEGABYTE) continue;
      reported = received;
      progress(`downloaded ${Math.floor(received / MEGABYTE)} MB`);
    }
    return Buffer.concat(chunks);
  } catch (error) {
    throw new Error(`${url}: ${messageOf(error)}`);
  }
}

async function open(url: URL, redirects: number): Promise<http.IncomingMessage> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const proxy = proxyFor(url, process.env);
  const agent = proxy && (await proxyAgentFor(proxy, undefined, signal));
  const request = (url.protocol === "http:" ? http : https).get(url, {
    agent,
    signal,
    headers: { connection: "close" },
  });
  const response = await new Promise<http.IncomingMessage>((resolve, reject) =>
    request.on("response", resolve).on("error", reject),
  );
  if (response.statusCode === 200) return response;
  response.destroy();
  const { location } = response.headers;
  if (!location || redirects === 0) throw new Error(`HTTP ${response.statusCode}`);
  return open(new URL(location, url), redirects - 1);
}
