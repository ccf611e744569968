import { promisify } from "node:util";
import { BusError, messageOf } from "../../base/core/index.ts";
import { resourceAt } from "./tools.ts";

// What a merge leaves out is asked of `gh`, which knows that a fork's PRs are its parent's.

const GH_TIMEOUT_MS = 15_000;

/** A PR as `gh` would be told of it. What is left out, `gh` finds from the checkout. */
export interface PullRequest {
  selector: string | undefined;
  repo: string | undefined;
  /** `gh stack merge` and GitHub's `merge-async` also merge the PRs below it in a stack. */
  by: "pr" | "stack" | "async";
}

interface Merge extends PullRequest {
  /** Null if that is known only when the command runs. */
  cwd: string | null;
  /** Whether an earlier command may have changed which PR the checkout has. */
  prMayDiffer: boolean;
}

/** What we use of GitHub's answer. Its PRs run from the bottom up. */
interface Stack {
  url: string;
  pull_requests: { number: number; state: string }[];
}

const unclear = (why: string): BusError =>
  new BusError("invalid", `${why}. Name the PR in full: gh pr merge NUMBER -R OWNER/REPO`);

async function gh(args: string[], repo: string | undefined, cwd: string): Promise<string> {
  const options = { cwd, env: { ...process.env, GH_REPO: repo }, timeout: GH_TIMEOUT_MS };
  const { execFile } = process.getBuiltinModule("node:child_process");
  return (await promisify(execFile)("gh", args, options)).stdout;
}

function directoryOf({ cwd }: Merge): string {
  if (cwd !== null) return cwd;
  throw unclear("its directory is known only when the command runs");
}

async function resourceOf(merge: Merge): Promise<string> {
  const { selector, repo, prMayDiffer } = merge;
  const number = /^#?(\d+)$/.exec(selector ?? "")?.[1];
  const ownerAndName = /(?:^|[/:])([^/:]+\/[^/:]+?)(?:\.git)?\/?$/.exec(repo ?? "")?.[1];
  const named =
    resourceAt(selector ?? "") ?? (number && ownerAndName && `pr:${ownerAndName}#${number}`);
  if (named) return named;

  const cwd = directoryOf(merge);
  if (selector === undefined && prMayDiffer) throw unclear("an earlier command may change its PR");
  const view = ["pr", "view", "--json", "url", "--jq", ".url"];
  const url = await gh([...view, ...(selector ? ["--", selector] : [])], repo, cwd).catch(() => "");
  const found = resourceAt(url) ?? (number && `pr:${number}`);
  if (found) return found;
  throw unclear("`gh pr view` could not say which PR this merges");
}

/** The open PRs of the stack that GitHub answers with. Undefined if there is no such stack. */
async function stackAt(endpoint: string, merge: Merge): Promise<string[] | undefined> {
  const cwd = merge.repo ? "/" : directoryOf(merge);
  try {
    const json = await gh(["api", `repos/{owner}/{repo}/${endpoint}`], merge.repo, cwd);
    const stacks: Stack[] = [JSON.parse(json)].flat();
    return stacks.flatMap(({ url, pull_requests }) => {
      const name = url.replace(/.*\/repos\/|\/stacks\/\d+$/g, "");
      const open = pull_requests.filter(({ state }) => state !== "closed");
      return open.map(({ number }) => `pr:${name}#${number}`);
    });
  } catch (error) {
    // This is also the answer of a repository without stacks.
    if (messageOf(error).includes("(HTTP 404)")) return undefined;
    throw new BusError(
      "invalid",
      "`gh api` could not list the stack that this would merge. Try again or, for a PR in no stack, use: gh pr merge",
    );
  }
}

/** Every PR that a merge lands. */
export async function mergedBy(merge: Merge): Promise<string[]> {
  const { selector, by } = merge;
  if (by === "pr") return [await resourceOf(merge)];
  // To `gh stack merge`, a number is a stack's before it is a PR's.
  const mayNameStack = by === "stack" && /^\d+$/.test(selector ?? "");
  const named = mayNameStack && (await stackAt(`stacks/${selector}`, merge));
  if (named) return named;

  const resource = await resourceOf(merge);
  const number = resource.replace(/.*\D/, "");
  const stack = await stackAt(`stacks?pull_request=${number}`, merge);
  const top = stack?.findIndex((one) => one.endsWith(`#${number}`)) ?? -1;
  if (!stack || top < 0) return [resource];
  return selector === undefined ? stack : stack.slice(0, top + 1);
}
