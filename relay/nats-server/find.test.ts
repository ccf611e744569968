import { execFileSync } from "node:child_process";
import { hash } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { cachedOrFetched } from "./cache.ts";
import { mirrorsIn } from "./debian.ts";
import { findNatsServer } from "./find.ts";
import { officialRelease } from "./release.ts";

const MACHINE = `${process.platform}-${process.arch}`;
const BUILD = `nats-server-v2.15.1-${MACHINE.replace("x64", "amd64")}`;
const quiet = () => {};

let root: string;
let cached: string;
beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), "bus find é-"));
  cached = join(root, "bus", MACHINE, "nats-server");
  vi.stubEnv("XDG_CACHE_HOME", root);
  for (const name of ["http_proxy", "https_proxy", "all_proxy", "no_proxy", "bus_nats_server"]) {
    vi.stubEnv(name, undefined);
    vi.stubEnv(name.toUpperCase(), undefined);
  }
});
afterEach(() => {
  vi.unstubAllEnvs();
  rmSync(root, { recursive: true });
});

/** A program that only tells its version. */
function claiming(version, file = join(root, version, "nats-server")) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, `#!/bin/sh\necho "nats-server: v${version}"\n`, { mode: 0o755 });
  return file;
}

async function serve(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

/** A release page that, like the real one, redirects each download. */
async function releasePage({ version = "2.15.1", ...replaced } = {}) {
  claiming(version, join(root, BUILD, "nats-server"));
  const archive = execFileSync("tar", ["-czf", "-", BUILD], { cwd: root });
  const sums = `${"0".repeat(64)}  ${BUILD}.zip\n${hash("sha256", archive)}  ${BUILD}.tar.gz\n`;
  const files = { archive, sums, ...replaced };
  const assets = { "/v2.15.1/SHA256SUMS": "sums", [`/v2.15.1/${BUILD}.tar.gz`]: "archive" };
  const served = [];
  const url = await serve(
    createServer(({ url }, response) => {
      if (assets[url]) return response.writeHead(302, { location: `/${assets[url]}` }).end();
      served.push(url);
      const file = files[url.slice(1)];
      response.writeHead(file ? 200 : 404).end(file);
    }),
  );
  return { url, served, source: officialRelease(url) };
}

describe("choosing", () => {
  beforeEach(() => void claiming("2.15.9", cached));

  test("prefers BUS_NATS_SERVER, then a recent server on PATH, then the cache", async () => {
    const [old, recent, chosen] = ["2.9.10", "2.15.0", "2.16.0"].map((version) =>
      claiming(version),
    );
    vi.stubEnv("PATH", dirname(old));
    expect(await findNatsServer(quiet)).toBe(cached);
    vi.stubEnv("PATH", `${dirname(old)}:${dirname(recent)}`);
    expect(await findNatsServer(quiet)).toBe(recent);
    vi.stubEnv("BUS_NATS_SERVER", chosen);
    expect(await findNatsServer(quiet)).toBe(chosen);
  });

  test.each([
    ["is version 2.14.5", () => claiming("2.14.5")],
    ["was not found", () => join(root, "missing")],
    ["is not a nats-server", () => process.execPath],
    ["EACCES", () => root],
  ])("refuses a BUS_NATS_SERVER: %s", async (cause, program) => {
    vi.stubEnv("BUS_NATS_SERVER", program());
    const message = expect.stringMatching(`BUS_NATS_SERVER.*${cause}.*unset it`);
    await expect(findNatsServer(quiet)).rejects.toMatchObject({ code: "invalid", message });
  });
});

describe("fetching", () => {
  const fetchFrom = (...sources) => cachedOrFetched(join(root, "bus"), sources, quiet);

  test("downloads once for callers that come together, and replaces an old copy", async () => {
    claiming("2.10.27", cached);
    const { source, served } = await releasePage();
    expect(await Promise.all([1, 2, 3].map(() => fetchFrom(source)))).toEqual([
      cached,
      cached,
      cached,
    ]);
    expect(readFileSync(cached, "utf8")).toContain("v2.15.1");
    expect(served).toEqual(["/sums", "/archive"]);
  });

  test.each([
    ["does not match its checksum", { archive: "damaged" }],
    ["does not list", { sums: "<html>" }],
    ["HTTP 404", { archive: undefined }],
    ["is version 2.10.0", { version: "2.10.0" }],
  ])("keeps nothing of a bad release: %s", async (cause, fault) => {
    const { source } = await releasePage(fault);
    await expect(fetchFrom(source)).rejects.toThrow(new RegExp(`${cause}.*BUS_NATS_SERVER`));
    expect(readdirSync(dirname(cached))).toEqual(["fetch.lock"]);
  });

  test("goes on to the next source", async () => {
    const [broken, working] = [await releasePage({ sums: undefined }), await releasePage()];
    expect(await fetchFrom(broken.source, working.source)).toBe(cached);
  });

  test("goes through the proxy in the environment", async () => {
    const { port } = new URL((await releasePage()).url);
    // This spelling of 127.0.0.1 counts as beyond loopback.
    const host = `[::ffff:7f00:1]:${port}`;
    const source = officialRelease(`http://${host}`);
    const tunnels = new Set();
    const proxy = createServer().on("connect", (request, client) => {
      tunnels.add(request.url);
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      const upstream = connect(Number(port), "127.0.0.1").on("error", quiet);
      client.on("error", quiet).pipe(upstream).pipe(client);
    });
    vi.stubEnv("http_proxy", await serve(proxy));
    expect(await fetchFrom(source)).toBe(cached);
    expect([...tunnels]).toEqual([host]);
  });

  test("picks Debian's mirror out of apt's sources", () => {
    const targets = `http://vendor.example/apt/ stable main
http://vendor.example/debian/ bookworm stable
http://mirror.example/debian-security/ bookworm-security main
http://mirror.example/debian/ bookworm main
http://mirror.example/debian/ bookworm main
`;
    expect(mirrorsIn(targets, "bookworm")).toEqual([
      "http://mirror.example/debian/",
      "http://vendor.example/apt/",
    ]);
  });
});
