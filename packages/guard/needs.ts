import { promisify } from "node:util";
import { BusError } from "../core/errors.ts";
import type { Need } from "../protocol/operations/agents.ts";
import type { PullRequest } from "./acts.ts";
import { type Finding, Walk } from "./walk.ts";

const GH_TIMEOUT_MS = 15_000;
const PULL_REQUEST_URL = /^https?:\/\/[^/]+\/([^/]+\/[^/]+)\/pull\/(\d+)/i;

/** The claims that a shell command line needs. Throws when that cannot be told. */
export function needsOf(command: string, cwd: string): Promise<Need[]> {
  const { GH_REPO } = process.env;
  const walk = new Walk();
  const ghRepo = GH_REPO ? { text: GH_REPO, literal: true } : undefined;
  walk.script(command, { cwd, ghRepo, otherBus: false, suspects: new Map() }, []);
  return Promise.all(
    walk.findings.map(async (finding) => {
      const { act, claimed, released } = finding;
      const resource =
        act.act === "merge" ? await resourceOf(act.pullRequest, finding) : act.resource;
      return { resource, act: act.act, claimed, released };
    }),
  );
}

function fromUrl(text: string): string | undefined {
  const [, repo, number] = PULL_REQUEST_URL.exec(text) ?? [];
  return repo && `pr:${repo}#${number}`;
}

/** What the command leaves out is asked of `gh`, which knows that a fork's PRs are its parent's. */
async function resourceOf(
  { selector, repo }: PullRequest,
  { cwd, branchMoved }: Finding,
): Promise<string> {
  const number = /^#?(\d+)$/.exec(selector ?? "")?.[1];
  const ownerAndName = /(?:^|[/:])([^/:]+\/[^/:]+?)(?:\.git)?\/?$/.exec(repo ?? "")?.[1];
  const named =
    fromUrl(selector ?? "") ?? (number && ownerAndName && `pr:${ownerAndName}#${number}`);
  if (named) return named;

  const unclear = (why: string): BusError =>
    new BusError("invalid", `${why}. Name the PR in full: gh pr merge NUMBER -R OWNER/REPO`);
  if (cwd === null) throw unclear("its directory is known only when the command runs");
  if (selector === undefined && branchMoved) throw unclear("an earlier command may change its PR");
  const args = [
    "pr",
    "view",
    "--json",
    "url",
    "--jq",
    ".url",
    ...(selector ? ["--", selector] : []),
  ];
  const options = { cwd, env: { ...process.env, GH_REPO: repo }, timeout: GH_TIMEOUT_MS };
  const { execFile } = process.getBuiltinModule("node:child_process");
  const url = await promisify(execFile)("gh", args, options).then(
    ({ stdout }) => stdout,
    () => "",
  );
  const found = fromUrl(url) ?? (number && `pr:${number}`);
  if (found) return found;
  throw unclear("`gh pr view` could not say which PR this merges");
}
