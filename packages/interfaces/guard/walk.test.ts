import { chmodSync, realpathSync } from "node:fs";
import { dirname } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { worldForFile } from "../../../test/support/lifetime.ts";
import { FILE_RULES } from "./file-changes.ts";
import { mayChangeFiles, mayNeedClaim } from "./hints.ts";
import { readLine } from "./walk.ts";

// A `gh` that knows one PR for each directory that has a file `repo`.
const world = worldForFile();
const gh = world.file(
  "bin/gh",
  `#!/bin/sh
repo=\${GH_REPO:-$(cat repo)} || exit 1
case $8 in '' | topic) n=42 ;; *) n=$8 ;; esac
echo "https://github.com/$repo/pull/$n"`,
);
chmodSync(gh, 0o755);
world.file("repo", "up/stream");
world.file("other/repo", "other/place");
const nowhere = dirname(world.file("nowhere/file"));
vi.stubEnv("PATH", `${dirname(gh)}:${process.env.PATH}`);
vi.stubEnv("GH_REPO", undefined);

const actions = async (command: string, cwd = world.dir) =>
  mayNeedClaim(command) ? (await readLine(command, cwd, false)).actions : [];
const resources = async (command: string, cwd?: string) =>
  (await actions(command, cwd)).map(({ resource }) => resource);
const MERGE = "gh pr merge 7 -R o/r";

test.each([
  MERGE,
  "gh -R o/r pr merge 7",
  "gh pr --repo=o/r merge --squash -d 7",
  "gh pr merge -dRo/r '#7' --auto",
  "gh pr merge -R=github.com/o/r -b 8 --subject --help 7",
  "gh pr merge https://github.com/o/r/pull/7/files",
  "gh api -X PUT repos/o/r/pulls/7/merge",
  "gh api /repos/o/r/pulls/7/merge --method=put -f merge_method=squash",
  "gh api -H 'Accept: x' -XPUT https://api.github.com/repos/o/r/pulls/7/merge",
  "curl -sX PUT https://api.github.com/repos/o/r/pulls/7/merge",
  "GH_REPO=o/r gh pr merge 7",
  "export GH_REPO=o/r; gh pr merge 7",
  "env -i GH_REPO=o/r gh pr merge 7",
  `npm test && ${MERGE} | tail -1`,
  `false || (cd /tmp; { ${MERGE}; }) &`,
  `echo "it said $(${MERGE})"`,
  `out=\`${MERGE}\``,
  `cat <(${MERGE})`,
  `cat <<END\n$(${MERGE})\nEND`,
  `if true; then :; else ${MERGE}; fi`,
  `while ! ${MERGE}; do sleep 1; done`,
  `go() { ${MERGE}; }; go`,
  `bash -c '${MERGE}'`,
  `/bin/zsh -lc "sh -euo pipefail -c '${MERGE}'"`,
  `bash <<'END'\n${MERGE}\nEND`,
  `sh <<< '${MERGE}'`,
  `echo '${MERGE}' | sh`,
  `eval "${MERGE}"`,
  `env -S '${MERGE}'`,
  'eval "GH_REPO=o/r gh pr merge 7"',
  "eval GH_REPO=o/r gh pr merge 7",
  `env -S 'A=1 ${MERGE}'`,
  `flock lock -c 'A=1 ${MERGE}'`,
  `ssh -tp 22 host 'A=1 ${MERGE}'`,
  `time sudo -u me timeout 60 nice -n 5 /usr/bin/${MERGE}`,
  `sudo -u git ${MERGE}`,
  `ssh host '${MERGE}'`,
  `bus hold lock:x --reason "$why" -- ${MERGE}`,
  `g"h" p\\r 'mer'ge 7 \\\n -R o/r`,
  '"$GH" pr merge 7 -R o/r',
  `$SUDO ${MERGE}`,
  `retry 3 ${MERGE}`,
  `op run --env-file=.env -- ${MERGE}`,
  `docker exec box sh -c '${MERGE}'`,
  `ssh host <<'END'\n${MERGE}\nEND`,
  `fish -c '${MERGE}'`,
  `cmd="${MERGE}"; echo "$cmd"; $cmd`,
  `cmd="${MERGE}"; eval "\${cmd}"`,
  `${MERGE}\necho "never closed`,
  'PR=7 REPO=o/r; echo "PR $PR"; gh pr merge $PR -R "$REPO"',
  'url=repos/o/r/pulls/7/merge; gh api -X PUT "$url"',
  "for pr in 7; do gh api -X PUT repos/o/r/pulls/$pr/merge; done",
])("a merge is seen in: %s", async (command) => {
  expect(await resources(command)).toEqual(["pr:o/r#7"]);
});

test.each([
  'echo "gh pr merge 7"',
  "echo gh pr merge 7 # ; gh pr merge 7",
  "git commit -m 'after gh pr merge 7; gh pr merge 8'",
  "env A=1 git commit -m 'gh pr merge 7'",
  "timeout 5 rg 'gh pr merge 7' docs",
  "timeout 5 echo gh pr merge 7",
  "find . -name 'gh pr merge'",
  `cat > notes <<'END'\n${MERGE}\n$(${MERGE})\nEND`,
  "gh pr view 7 --json mergeable",
  "gh pr comment 7 --body 'pr merge 7'",
  "gh pr merge --help",
  "gh pr merge -h",
  "man gh pr merge",
  "python3 notes.py 'gh pr merge 7'",
  `body="then ${MERGE}"; gh pr comment 7 --body "$body"`,
  "gh pr merge 7 --disable-auto",
  "gh api repos/o/r/pulls/7/merge",
  "git merge pr",
  "bb tasks update MX-1 --status done",
  "bb thread list | grep delete",
])("no claim is needed for: %s", async (command) => {
  expect(await resources(command)).toEqual([]);
});

test.each([
  ["bb thread delete --yes thr_x", "thread:thr_x"],
  ["$BB thread delete thr_x", "thread:thr_x"],
  ["bb memory forget m1 --expected-version 2 --reason old", "store:memory"],
  ["bb tasks update --status=canceled MX-1", "task:MX-1"],
  ["bb --json tasks update --title x MX-1 --status Cancelled", "task:MX-1"],
  ["gh pr merge", "pr:up/stream#42"],
  ["gh pr merge topic -R o/r", "pr:o/r#42"],
  ["gh pr merge 7", "pr:up/stream#7"],
  ["gh api -X PUT 'repos/{owner}/{repo}/pulls/7/merge'", "pr:up/stream#7"],
  ["gh api -X PUT repos/{owner}/{repo}/pulls/7/merge", "pr:up/stream#7"],
  ["cd other && gh pr merge 7", "pr:other/place#7"],
  ["env -iC other gh pr merge 7", "pr:other/place#7"],
  ["(cd other); echo $(cd other); gh pr merge 7", "pr:up/stream#7"],
  ["cd nowhere; gh pr merge 7", "pr:7"],
])("%s needs %s", async (command, resource) => {
  expect(await resources(command)).toEqual([resource]);
});

test.each([
  ["for n in $(seq 2); do gh pr merge $n -R o/r; done", "the PR '$n' is known only"],
  ["n=1; test -f x && n=2; gh pr merge $n -R o/r", "the PR '$n' is known only"],
  ["n=1; while gh pr merge $n -R o/r; do ((n++)); done", "the PR '$n' is known only"],
  ["n=1; while gh pr merge $n -R o/r; do read -r n; done", "the PR '$n' is known only"],
  ["gh pr merge $HOME -R o/r", "the PR '$HOME' is known only"],
  ['bash -c "gh pr merge $n -R o/r"', "the PR '$n' is known only"],
  ['gh pr merge 7 -R "$repo"', "the repository '$repo' is known only"],
  ["gh pr list -q .n | xargs -n1 gh pr merge", "is known only"],
  ["echo 7 | xargs -I N gh pr merge N -R o/r", "is known only"],
  ["gh api -X PUT repos/o/r/pulls/$n/merge", "is known only"],
  ["gh api graphql -f query='mutation { mergePullRequest(input: {}) }'", "GraphQL"],
  ["gh api graphql -F query=@- <<END\nmutation { mergePullRequest }\nEND", "GraphQL"],
  [`q='mutation { mergePullRequest }'; gh api graphql -f query="$q"`, "GraphQL"],
  ["curl https://api.github.com/graphql -d 'mutation { mergePullRequest }'", "GraphQL"],
  ['url=repos/o/r/pulls/$n/merge; gh api -X PUT "$url"', "is known only"],
  ['curl -X PUT "$api/pulls/7/merge"', "is known only"],
  ["git switch topic && gh pr merge", "an earlier command may change its PR"],
  ['env -C "$dir" gh pr merge 7', "its directory is known only"],
  ['cd "$dir" && gh pr merge 7', "its directory is known only"],
  [`cd ${nowhere} && gh pr merge`, "could not say which PR"],
  ["bb thread delete $id", "the thread '$id' is known only"],
  [`${"eval ".repeat(40)}${MERGE}`, "too deeply"],
  [`${"echo $(".repeat(400)}${MERGE}${")".repeat(400)}`, "too deeply"],
])("it says why it cannot tell: %.60s", async (command, why) => {
  await expect(actions(command)).rejects.toThrow(why);
});

test("an assignment is not split at its spaces", async () => {
  const cwd = dirname(world.file("two words/file"));
  const { edits } = await readLine('here=$(pwd); cd /; echo x > "$here/file"', cwd, true);
  expect(edits.flatMap(({ paths }) => paths)).toEqual([`${realpathSync(cwd)}/file`]);
});

test("the quick look knows every program that changes files", () => {
  expect(Object.keys(FILE_RULES).filter((program) => !mayChangeFiles(program))).toEqual([]);
  expect(mayChangeFiles("npm test >/dev/null 2>&1")).toBe(false);
});

describe("a claim on the same line", () => {
  const CLAIM = "bus claim pr:7 --reason merge";
  const claimed = async (command: string) => (await actions(command))[0].claimed;

  test.each([
    `${CLAIM} && ${MERGE}`,
    `bb ${CLAIM} >/dev/null && npm test && (${MERGE}; bus release pr:7)`,
    `bash -c '${CLAIM}' && ${MERGE}`,
    `if ${CLAIM}; then ${MERGE}; fi`,
    `bus check pr:7 && ${MERGE}`,
    `bus hold --reason x pr:7 --wait -- sh -c 'true; ${MERGE}'`,
  ])("counts in: %s", async (command) => {
    expect(await claimed(command)).toEqual([expect.objectContaining({ resource: "pr:7" })]);
  });

  test.each([
    `${CLAIM}; ${MERGE}`,
    `${CLAIM} || ${MERGE}`,
    `${CLAIM} | cat && ${MERGE}`,
    `! ${CLAIM} && ${MERGE}`,
    `true || ${CLAIM} && ${MERGE}`,
    `${CLAIM} || true && ${MERGE}`,
    `${CLAIM} && true || ${MERGE}`,
    `(${CLAIM} &) && ${MERGE}`,
    `echo $(${CLAIM}) && ${MERGE}`,
    `${CLAIM} --help && ${MERGE}`,
    `${CLAIM} && bus release pr:7 && ${MERGE}`,
    `if ${CLAIM}; then :; else ${MERGE}; fi`,
    `BUS_HOME=/tmp/else ${CLAIM} && ${MERGE}`,
    `bus check pr:7 --token 5 && ${MERGE}`,
    `bus hold pr:7 --reason x -- true && ${MERGE}`,
    `${MERGE} && ${CLAIM}`,
  ])("does not count in: %s", async (command) => {
    expect(await claimed(command)).toEqual([]);
  });
});

test.each([
  ["words", `${MERGE} ${"-d ".repeat(300_000)}`, "10,000 words"],
  ["merges", `${MERGE}; `.repeat(40_000), "over 200"],
  ["claims", `${"bus claim pr:1 --reason x && ".repeat(30_000)}${MERGE}`, "over 200"],
  ["variables", `${"v=merge; ".repeat(100_000)}${MERGE}`, "over 200"],
  ["wrappers", `${"env ".repeat(100_000)}${MERGE}`, "nest too deeply"],
])("a line with too many %s is refused", async (_what, command, why) => {
  await expect(actions(command)).rejects.toThrow(why);
});

// Any of these would outlast the test if its time grew with the square of its length.
test.each([
  ["letters", `${MERGE} -${"d".repeat(1e6)}`],
  ["shell flags", `bash -${"c".repeat(1e6)}1; ${MERGE}`],
  ["addresses", `gh api -X PUT ${"repos/a/pulls/".repeat(1e5)}; ${MERGE}`],
  ["hosts", `gh pr merge 7 -R ${"h".repeat(1e6)}/o/r`],
])("a merge is found among a megabyte of %s", async (_what, command) => {
  expect(await resources(command)).toEqual(["pr:o/r#7"]);
});
