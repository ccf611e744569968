import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import * as z from "zod";
import type { ReportProgress, Source } from "./cache.ts";
import { runProgram } from "./program.ts";

/** The first suite whose nats-server is recent enough. */
const SUITE = "forky";
const KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg";
const OS_RELEASE = "/etc/os-release";
const SUITE_ALIASES = ["oldoldstable", "oldstable", "stable", "testing", "unstable", "sid"];

/** The system's proxies and credentials still apply; its hooks and extra indexes do not. */
const APT_SETTINGS = `
#clear APT::Update;
#clear APT::Default-Release;
#clear APT::Architectures;
APT::Update::Error-Mode "any";
APT::Get::AllowUnauthenticated "false";
Acquire::AllowInsecureRepositories "false";
Dir::Etc::sourceparts "-";
Dir::Etc::preferences "/dev/null";
Dir::Etc::preferencesparts "/dev/null";
Dir::State::status "/dev/null";
`;

const debian = z.object({ ID: z.literal("debian"), VERSION_CODENAME: z.string().default("sid") });

/** This machine's Debian release, such as "bookworm". Undefined on any other system. */
export function debianCodename(): string | undefined {
  if (!existsSync(OS_RELEASE)) return undefined;
  return debian.safeParse(parseEnv(readFileSync(OS_RELEASE, "utf8"))).data?.VERSION_CODENAME;
}

export function debianPackage(codename: string): Source {
  return {
    name: `Debian ${SUITE}`,
    async fetch(scratch: string, progress: ReportProgress): Promise<string> {
      const root = join(scratch, "root");
      const packages = ["nats-server"];
      await unpackDebian({ packages, suite: SUITE, codename, scratch, root, progress });
      return programIn(root, "nats-server");
    },
  };
}

export interface Unpacking {
  packages: string[];
  suite: string;
  /** This machine's release, whose mirror is used. */
  codename: string;
  /** A directory for apt's lists and downloads. */
  scratch: string;
  /** Stands in for `/`. */
  root: string;
  progress: ReportProgress;
}

/** Unpacks Debian's packages, verified by apt, without installing them. */
export async function unpackDebian(unpacking: Unpacking): Promise<void> {
  // Without release information apt reads only its sources, so its lists may be empty.
  const format = ["--no-release-info", "--format", "$(REPO_URI) $(RELEASE) $(COMPONENT)"];
  const targets = await runProgram("apt-get", ["indextargets", ...format]);
  let failure: unknown = new Error("apt's sources name no Debian mirror");
  for (const mirror of mirrorsIn(targets, unpacking.codename)) {
    try {
      return await unpackFrom(mirror, unpacking);
    } catch (error) {
      failure = error;
    }
  }
  throw failure;
}

export function programIn(root: string, name: string): string {
  const program = ["sbin", "bin"].map((folder) => join(root, "usr", folder, name)).find(existsSync);
  if (!program) throw new Error(`the package holds no ${name}`);
  return program;
}

/** The repositories that may be Debian's, likeliest first. Only the signature settles it. */
export function mirrorsIn(targets: string, codename: string): string[] {
  const mirrors = new Set<string>();
  for (const line of targets.split("\n")) {
    const [uri = "", release = "", component] = line.split(" ");
    if (component === "main" && [codename, ...SUITE_ALIASES].includes(release)) mirrors.add(uri);
  }
  const likelihood = (uri: string): number => Number(/\/debian(\.list)?\/?$/.test(uri));
  return [...mirrors].sort((a, b) => likelihood(b) - likelihood(a));
}

/** Points apt at the lists in `scratch`, and away from the system's. */
export function aptOptions(scratch: string): string[] {
  return [
    `--config-file=${join(scratch, "apt.conf")}`,
    `--option=Dir::Etc::sourcelist=${join(scratch, "sources.list")}`,
    `--option=Dir::State::lists=${join(scratch, "lists")}`,
    `--option=Dir::Cache=${join(scratch, "cache")}`,
  ];
}

async function unpackFrom(
  mirror: string,
  { packages, suite, scratch, root, progress }: Unpacking,
): Promise<void> {
  const at = (name: string): string => join(scratch, name);
  for (const folder of ["lists/partial", "cache/archives/partial"]) {
    mkdirSync(at(folder), { recursive: true });
  }
  writeFileSync(at("apt.conf"), APT_SETTINGS);
  writeFileSync(
    at("sources.list"),
    `deb [signed-by=${KEYRING} target=Packages] ${mirror} ${suite} main\n`,
  );
  const options = aptOptions(scratch);
  progress("reading the package list");
  await runProgram("apt-get", [...options, "update"], { cwd: scratch });
  progress("downloading the package");
  await runProgram("apt-get", [...options, "download", ...packages], { cwd: scratch });
  for (const archive of readdirSync(scratch).filter((name) => name.endsWith(".deb"))) {
    await runProgram("dpkg-deb", ["--extract", at(archive), root]);
  }
}
