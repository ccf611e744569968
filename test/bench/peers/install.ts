import { hash } from "node:crypto";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { messageOf } from "../../../packages/base/core/errors.ts";
import {
  aptOptions,
  debianCodename,
  programIn,
  unpackDebian,
} from "../../../relay/nats-server/debian.ts";
import { isAtLeast, runProgram } from "../../../relay/nats-server/program.ts";
import { CACHE, progress } from "../frame/bench.ts";

export const NPM_PEERS = {
  bullmq: "6.9.0",
  bun: "1.5.0",
  bunqueue: "2.9.5",
  ioredis: "6.2.0",
};

export interface Program {
  command: string[];
  version: string;
}

/** A folder of the cache. It appears whole or not at all, so runs can race to fill it. */
async function cached(name: string, fill: (draft: string) => Promise<unknown>): Promise<string> {
  const folder = join(CACHE, `${name}-${process.platform}-${process.arch}`);
  if (existsSync(folder)) return folder;
  progress(`installing ${folder}`);
  mkdirSync(CACHE, { recursive: true });
  const scratch = mkdtempSync(`${folder}.partial-`);
  const discard = () => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
  process.once("exit", discard);
  try {
    await fill(join(scratch, "draft"));
    renameSync(join(scratch, "draft"), folder);
  } catch (error) {
    if (!existsSync(folder)) throw error;
  } finally {
    process.off("exit", discard);
    discard();
  }
  return folder;
}

export function installNpmPeers(): Promise<string> {
  const manifest = JSON.stringify({ private: true, dependencies: NPM_PEERS });
  return cached(`npm-${hash("sha256", manifest).slice(0, 8)}`, (draft) => {
    mkdirSync(draft);
    writeFileSync(join(draft, "package.json"), manifest);
    const flags = ["--ignore-scripts", "--no-audit", "--no-fund"];
    return runProgram("npm", ["install", "--prefix", draft, ...flags], { cwd: draft });
  });
}

/** A `require` that finds the peers' packages. */
export async function npmPeers(): Promise<NodeJS.Require> {
  return createRequire(join(await installNpmPeers(), "package.json"));
}

async function fromCondaForge(program: string, spec = program): Promise<string[]> {
  const folder = await cached(`conda-${spec.replace("=", "-")}`, (draft) =>
    runProgram("micromamba", [
      ...["create", "--yes", "--quiet", "--prefix", draft],
      ...["--override-channels", "--channel", "conda-forge", spec],
    ]),
  );
  return [join(folder, "bin", program)];
}

/** This Node if it has that major version, and else conda-forge's. */
export async function findNode(major: number): Promise<string> {
  if (process.versions.node.startsWith(`${major}.`)) return process.execPath;
  return String(await fromCondaForge("node", `nodejs=${major}`));
}

export async function findNpm(major: number): Promise<string> {
  const folder = await cached(`npm@${major}`, (draft) =>
    runProgram("npm", ["install", "--prefix", draft, "--no-audit", "--no-fund", `npm@${major}`]),
  );
  return join(folder, "node_modules/npm/bin/npm-cli.js");
}

function unpack(packages: string[], root: string, suite?: string): Promise<void> {
  const codename = debianCodename();
  if (!codename) throw new Error("this is not Debian");
  const scratch = `${root}-apt`;
  return unpackDebian({ packages, suite: suite ?? codename, codename, root, scratch, progress });
}

/** Packages verified by apt and unpacked, not installed. The suite defaults to this machine's. */
export async function fromDebian(
  program: string,
  packages: string[],
  suite?: string,
): Promise<string[]> {
  const folder = await cached(`${suite ?? debianCodename()}-${program}`, (root) =>
    unpack(packages, root, suite),
  );
  const lib = join(folder, "usr", "lib");
  const libraries = existsSync(lib) ? readdirSync(lib).map((name) => join(lib, name)) : [];
  return ["env", `LD_LIBRARY_PATH=${libraries.join(":")}`, programIn(folder, program)];
}

async function withVersion(command: string[]): Promise<Program> {
  const [program = "", ...args] = command;
  const version = /\d+\.\d+\.\d+/.exec(await runProgram(program, [...args, "--version"]))?.[0];
  if (!version) throw new Error(`${command.join(" ")} states no version`);
  return { command, version };
}

/** The newest that runs here, of the one on PATH, conda-forge's and Debian's. */
async function newest(program: string, debian: Promise<string[]>): Promise<Program> {
  const sources = [Promise.resolve([program]), fromCondaForge(program), debian];
  const failures: string[] = [];
  const found = await Promise.all(
    sources.map((source) =>
      source.then(withVersion).catch((e) => void failures.push(messageOf(e))),
    ),
  );
  const programs = found.filter((candidate) => candidate !== undefined);
  const best = programs.find((a) => programs.every((b) => isAtLeast(a.version, b.version)));
  if (!best) throw new Error(`cannot get ${program} (${failures.join("; ")}). Put one on PATH`);
  return best;
}

export function findEtcd(): Promise<Program> {
  return newest("etcd", fromDebian("etcd", ["etcd-server"], "forky"));
}

/** Go, and the source of the client that was released with that etcd. */
function findGo(): Promise<string> {
  const wanted = ["golang-go", "golang-etcd-server-dev"];
  return cached("forky-go", async (root) => {
    await unpack(wanted, root, "forky");
    const query = ["depends", "--recurse", "--important", ...wanted];
    const needed = await runProgram("apt-cache", [...aptOptions(`${root}-apt`), ...query]);
    await unpack(needed.match(/^golang\S+/gm) ?? [], root, "forky");
  });
}

export async function buildEtcdClient(): Promise<string> {
  const source = fileURLToPath(new URL("etcd-client.go", import.meta.url));
  const name = `etcd-client-${hash("sha256", readFileSync(source)).slice(0, 8)}`;
  const folder = await cached(name, async (draft) => {
    const root = await findGo();
    const go = realpathSync(join(root, "usr/bin/go"));
    const env = {
      GOROOT: dirname(dirname(go)),
      GOPATH: join(root, "usr/share/gocode"),
      GOCACHE: `${draft}-cache`,
      GO111MODULE: "off",
      CGO_ENABLED: "0",
    };
    await runProgram(go, ["build", "-o", join(draft, "client"), source], { env });
  });
  return join(folder, "client");
}

/** A newer suite's Redis would need that suite's C library. */
export function findRedis(): Promise<Program> {
  const packages = ["redis-server", "redis-tools", "libatomic1", "libjemalloc2", "liblzf1"];
  return newest("redis-server", fromDebian("redis-server", packages));
}

export function findStrace(): Promise<string[]> {
  return runProgram("strace", ["--version"]).then(
    () => ["strace"],
    () => fromDebian("strace", ["strace", "libunwind8"]),
  );
}
