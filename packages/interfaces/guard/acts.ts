import { BusError } from "../../base/core/errors.ts";
import { excerpt } from "../../base/core/text.ts";
import type { Need } from "../../base/protocol/operations/agents.ts";
import { readArguments, type Valued } from "./flags.ts";
import { programOf, type Word } from "./words.ts";

// Which commands need a claim, and on what.

/** A PR as `gh` would be told of it. What is left out, `gh` finds from the checkout. */
export interface PullRequest {
  selector: string | undefined;
  repo: string | undefined;
  /** `gh stack merge` and GitHub's `merge-async` also merge the PRs below it in a stack. */
  by: "pr" | "stack" | "async";
}

export type Act =
  | { act: "merge"; pullRequest: PullRequest }
  | { act: Exclude<Need["act"], "merge">; resource: string };

const GH_MERGE = {
  repo: "R",
  body: "b",
  "body-file": "F",
  subject: "t",
  "author-email": "A",
  "match-head-commit": null,
  "merge-method": null,
};
const GH_API = {
  method: "X",
  field: "F",
  "raw-field": "f",
  header: "H",
  jq: "q",
  template: "t",
  preview: "p",
  input: null,
  hostname: null,
  cache: null,
};
const CURL = { request: "X", header: "H", data: "d", user: "u", output: "o" };
const BB = {
  status: null,
  title: null,
  description: null,
  "description-file": null,
  priority: null,
  project: null,
  parent: null,
  due: null,
  "add-label": null,
  "remove-label": null,
  "blocked-by": null,
  reason: null,
};
const MERGE_ENDING = /\/merge(-async)?\/?(?:\?|$)/;
const MERGE_ENDPOINT = new RegExp(
  `(?:^|/)repos/([^/]+(?:/[^/]+)?)/pulls/([^/]+)${MERGE_ENDING.source}`,
);
const MERGE_MUTATION = /\b(?:mergePullRequest|enablePullRequestAutoMerge|enqueuePullRequest)\b/;

function known(word: Word | undefined, what: string): string | undefined {
  if (!word || word.literal) return word?.text;
  throw new BusError(
    "invalid",
    `${what} ${excerpt(word.text)} is known only when the command runs. Write it out`,
  );
}

/** The guarded thing that a command does, if any. Throws when it cannot be told to what. */
export function actOf(
  [name, ...args]: Word[],
  ghRepo: Word | undefined,
  stdin = "",
): Act | undefined {
  const program = programOf(name);
  if (program === "curl") {
    refuseGraphQlMerge(args, stdin);
    return restMerge(args, CURL, "request", ghRepo);
  }
  // A program in a variable is told by its arguments.
  const mayBe = (wanted: string): boolean => program === wanted || name?.literal === false;
  return (
    (mayBe("gh") ? ghAct(args, ghRepo, stdin) : undefined) ??
    (mayBe("bb") ? bbAct(args) : undefined)
  );
}

function ghAct(args: Word[], ghRepo: Word | undefined, stdin: string): Act | undefined {
  const { positionals, flags } = readArguments(args, GH_MERGE);
  const [group, verb, selector] = positionals;
  if (["help", "h", "disable-auto"].some((flag) => flags.get(flag)?.text === "")) return undefined;
  const by = group?.text;
  if ((by === "pr" || by === "stack") && verb?.text === "merge") {
    const repo = known(flags.get("repo") ?? ghRepo, "the repository");
    return { act: "merge", pullRequest: { selector: known(selector, "the PR"), repo, by } };
  }
  if (!args.some(({ text }) => text === "api")) return undefined;
  refuseGraphQlMerge(args, stdin);
  return restMerge(args, GH_API, "method", ghRepo);
}

function refuseGraphQlMerge(args: Word[], stdin: string): void {
  const texts = [...args.map(({ text }) => text), stdin];
  if (
    texts.some((text) => /(?:^|\/)graphql$/.test(text)) &&
    texts.some((text) => MERGE_MUTATION.test(text))
  ) {
    throw new BusError("invalid", "GraphQL does not name the PR by its number. Use: gh pr merge");
  }
}

function restMerge(
  args: Word[],
  valued: Valued,
  methodFlag: string,
  ghRepo: Word | undefined,
): Act | undefined {
  const { positionals, flags } = readArguments(args, valued);
  const method = flags.get(methodFlag);
  // A GET of the same address only asks whether the PR is merged.
  if (!method || (method.literal && method.text.toUpperCase() !== "PUT")) return undefined;
  const endpoint = [...positionals, flags.get("url") ?? []]
    .flat()
    .find(({ text, literal }) => (literal ? MERGE_ENDPOINT : MERGE_ENDING).test(text));
  const [, repo = "", selector, isAsync] =
    MERGE_ENDPOINT.exec(known(endpoint, "the address") ?? "") ?? [];
  if (selector === undefined) return undefined;
  const isPlaceholder = /[{:]/.test(repo);
  const pullRequest: PullRequest = {
    selector,
    repo: isPlaceholder ? known(ghRepo, "the repository") : repo,
    by: isAsync ? "async" : "pr",
  };
  return { act: "merge", pullRequest };
}

function bbAct(args: Word[]): Act | undefined {
  const { positionals, flags, has } = readArguments(args, BB);
  if (has("help", "h")) return undefined;
  const [group, verb, target] = positionals;
  const named = (what: string): string => {
    const name = known(target, what);
    if (name === undefined) throw new BusError("invalid", `${what} is not named. Write it out`);
    return name;
  };
  switch (`${group?.text} ${verb?.text}`) {
    case "thread delete":
      return { act: "delete", resource: `thread:${named("the thread")}` };
    case "memory forget":
      return { act: "forget", resource: "store:memory" };
    case "tasks update": {
      const cancels = /^cancell?ed$/i.test(known(flags.get("status"), "the status") ?? "");
      return cancels ? { act: "cancel", resource: `task:${named("the task")}` } : undefined;
    }
    default:
      return undefined;
  }
}
