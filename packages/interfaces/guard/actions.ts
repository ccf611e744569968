import { BusError, excerpt } from "../../base/core/index.ts";
import type { GuardedAction } from "../../base/protocol/index.ts";
import type { PullRequest } from "./pull-requests.ts";
import type { Shell } from "./shell.ts";
import { type Arguments, programOf, readArguments, type Word } from "./words.ts";

// Which calls of gh, curl and bb need a claim, and on what.

/** A verb, and the resource or the pull request that it is done to. */
export type Action = [verb: GuardedAction["verb"], target: string | PullRequest];

const GH_MERGE =
  "R/repo b/body F/body-file t/subject A/author-email match-head-commit merge-method";
const GH_API =
  "X/method F/field f/raw-field H/header q/jq t/template p/preview input hostname cache";
const CURL = "X/request H/header d/data u/user o/output";
const BB =
  "status title description description-file priority project parent due add-label remove-label blocked-by reason";
const MERGE_ENDING = /\/merge(-async)?\/?(?:\?|$)/;
const MERGE_ENDPOINT = new RegExp(
  `(?:^|/)repos/([^/]+(?:/[^/]+)?)/pulls/([^/]+)${MERGE_ENDING.source}`,
);
const GRAPHQL_MERGE = [
  /(?:^|\/)graphql$/,
  /\b(?:mergePullRequest|enablePullRequestAutoMerge|enqueuePullRequest)\b/,
];

function known(word: Word | undefined, what: string): string | undefined {
  if (!word || word.literal) return word?.text;
  throw new BusError(
    "invalid",
    `${what} ${excerpt(word.text)} is known only when the command runs. Write it out`,
  );
}

/** The guarded thing that a command does, if any. Throws when it cannot be told to what. */
export function actionOf([name, ...args]: Word[], shell: Shell): Action | undefined {
  const program = programOf(name);
  if (program === "curl") return apiMerge(args, CURL, shell);
  // A program in a variable is told by its arguments.
  const mayBe = (wanted: string): boolean => program === wanted || name?.literal === false;
  const byGh = mayBe("gh") ? ghMerge(args, shell) : undefined;
  return byGh ?? (mayBe("bb") ? bbAction(readArguments(args, BB)) : undefined);
}

function ghMerge(args: Word[], shell: Shell): Action | undefined {
  const { operands, flags } = readArguments(args, GH_MERGE);
  if (["help", "h", "disable-auto"].some((flag) => flags.get(flag)?.text === "")) return undefined;
  const [by, verb] = operands.map(({ text }) => text);
  if ((by === "pr" || by === "stack") && verb === "merge") {
    const repo = known(flags.get("repo") ?? shell.ghRepo, "the repository");
    return ["merge", { selector: known(operands[2], "the PR"), repo, by }];
  }
  return args.some(({ text }) => text === "api") ? apiMerge(args, GH_API, shell) : undefined;
}

function apiMerge(args: Word[], valued: string, { stdin, ghRepo }: Shell): Action | undefined {
  const texts = [...args, stdin].map((word) => word?.text ?? "");
  if (GRAPHQL_MERGE.every((sign) => texts.some((text) => sign.test(text)))) {
    throw new BusError("invalid", "GraphQL does not name the PR by its number. Use: gh pr merge");
  }
  const { operands, flags } = readArguments(args, valued);
  const method = flags.get("method") ?? flags.get("request");
  // A GET of the same address only asks whether the PR is merged.
  if (!method || (method.literal && method.text.toUpperCase() !== "PUT")) return undefined;
  const endpoint = [...operands, flags.get("url")].find(
    (word) => word && (word.literal ? MERGE_ENDPOINT : MERGE_ENDING).test(word.text),
  );
  const [, written = "", selector, isAsync] =
    MERGE_ENDPOINT.exec(known(endpoint, "the address") ?? "") ?? [];
  if (selector === undefined) return undefined;
  // gh fills in a placeholder such as `{owner}` or `:owner`.
  const repo = /[{:]/.test(written) ? known(ghRepo, "the repository") : written;
  return ["merge", { selector, repo, by: isAsync ? "async" : "pr" }];
}

function bbAction({ operands: [group, verb, target], flags, has }: Arguments): Action | undefined {
  const command = has("help", "h") ? "" : `${group?.text} ${verb?.text}`;
  const named = (kind: string): string => {
    if (target) return `${kind}:${known(target, `the ${kind}`)}`;
    throw new BusError("invalid", `the ${kind} is not named. Write it out`);
  };
  if (command === "thread delete") return ["delete", named("thread")];
  if (command === "memory forget") return ["forget", "store:memory"];
  const status = command === "tasks update" ? known(flags.get("status"), "the status") : "";
  return /^cancell?ed$/i.test(status ?? "") ? ["cancel", named("task")] : undefined;
}
