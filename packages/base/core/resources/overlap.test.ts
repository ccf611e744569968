import fc from "fast-check";
import { expect, test } from "vitest";
import { covers, overlaps } from "./overlap.ts";
import type { Resource } from "./records.ts";
import { parseResource } from "./resource.ts";
import { ResourceIndex } from "./resource-index.ts";

// Brute force: list every short path that each claim covers, by regular expression, and intersect.
const NAMES = ["a", "b", "c", "aa", "ab", "ba", "bb", "aba", "bab"];
const deeper = (paths: string[]) => paths.flatMap((path) => NAMES.map((name) => `${path}/${name}`));
const UNIVERSE = [
  [""],
  deeper([""]),
  deeper(deeper([""])),
  deeper(deeper(deeper([""]))),
  deeper(deeper(deeper(deeper([""])))),
].flat();

const literal = fc
  .array(fc.constantFrom("a", "b", "ab"), { maxLength: 2 })
  .map((names) => names.map((name) => `/${name}`).join(""));
const SEGMENTS = {
  "*": "/[^/]+",
  "**": "(/[^/]+)*",
  "a*": "/a[^/]*",
  "*b": "/[^/]*b",
  "*a": "/[^/]*a",
  "?": "/[^/]",
  "b?": "/b[^/]",
  "{a,bb}": "/(a|bb)",
  "[ab]": "/[ab]",
};

interface Case {
  resource: Resource;
  covers: RegExp;
  base: string;
}

const plain = fc
  .tuple(literal, fc.constantFrom("file", "directory", "absent"))
  .map(([base, shape]): Case => {
    const resource = { key: `path:${base}`, spelled: base, extent: { shape } };
    return {
      resource,
      base,
      covers: new RegExp(`^${base}${shape === "directory" ? "(/.*)?" : ""}$`),
    };
  });
const glob = fc
  .tuple(
    literal,
    fc.array(fc.constantFrom(...Object.entries(SEGMENTS)), { minLength: 1, maxLength: 2 }),
  )
  .map(([base, segments]): Case => {
    const pattern = segments.map(([text]) => text).join("/");
    const resource = {
      key: `path:${base}/${pattern}`,
      spelled: pattern,
      extent: { shape: "glob", pattern },
    } as const;
    return {
      resource,
      base,
      covers: new RegExp(`^${base}${segments.map(([, source]) => source).join("")}$`),
    };
  });
const anyPath = fc.oneof(plain, glob);

/** Each way that a claim starts, with a leading brace spelled out. */
function starts({ base, resource: { key } }: Case) {
  return [
    base,
    ...["a", "bb"].flatMap((x) =>
      ["a", "bb"].map((y) => key.slice(5).replace("{a,bb}", x).replace("{a,bb}", y)),
    ),
  ];
}
const startsBelow = (inner: Case, outer: Case) =>
  (outer.resource.extent?.shape === "absent" || /^[^*?{]*\[[^*?{]*$/.test(outer.resource.key)) &&
  starts(inner).some((start) => `${start}/`.startsWith(`${outer.resource.key.slice(5)}/`));

test("paths overlap exactly when brute force finds a path that both cover", () => {
  const agrees = (a: Case, b: Case) => {
    const common = UNIVERSE.some((path) => a.covers.test(path) && b.covers.test(path));
    expect(overlaps(a.resource, b.resource)).toBe(common || startsBelow(a, b) || startsBelow(b, a));
  };
  fc.assert(fc.property(anyPath, anyPath, agrees), { seed: 7420, numRuns: 3000 });
});

test.each([
  ["acme/api:main", "acme/web:main", false, false],
  ["acme/api:main", "acme/api:Main", false, false],
  ["acme/api:main", "main", true, false],
  ["main", "acme/api:main", true, true],
  ["dev", "acme/api:main", false, false],
  // As 0.1.0 stored them.
  ["Acme/API:main", "acme/api:main", true, true],
  ["origin/main", "acme/api:main", true, true],
])("branch %s against %s: conflicts %s, covers %s", (one, other, conflicts, isCovered) => {
  const [held, wanted] = [one, other].map((name) => ({ key: `branch:${name}`, spelled: name }));
  const index = new ResourceIndex();
  index.add(held);
  expect(index.overlapping(wanted).length === 1).toBe(conflicts);
  expect(covers(held, wanted)).toBe(isCovered);
});

test("the index finds what a scan finds", () => {
  const others = fc
    .constantFrom("pr:1", "pr:2", "pr:a/b#1", "pr:a/c#1", "task:A-1", "task:a-1", "lock:a")
    .map((key) => ({ key, spelled: key }));
  const resource = fc.oneof(
    anyPath.map((path) => path.resource),
    others,
  );
  const agrees = (kept: Resource[], removed: Resource[], sought: Resource) => {
    const index = new ResourceIndex();
    for (const item of [...removed, ...kept]) index.add(item);
    for (const item of removed) index.delete(item);
    expect(new Set(index.overlapping(sought))).toEqual(
      new Set(kept.filter((item) => overlaps(item, sought))),
    );
  };
  fc.assert(fc.property(fc.array(resource), fc.array(resource), resource, agrees), {
    seed: 7420,
    numRuns: 1000,
  });
});

test.each([
  ["!(a).ts", "b.md"],
  ["[[:alpha:]]", "?"],
  ["[slug]", "[slug]/*.tsx"],
  ["{1..5000}", "x/*"],
])("%s is not shown disjoint from %s, so they conflict", (...patterns) => {
  const [a, b] = patterns.map(
    (pattern) =>
      ({ key: `path:/${pattern}`, spelled: pattern, extent: { shape: "glob", pattern } }) as const,
  );
  expect(overlaps(a, b)).toBe(true);
});

test.each([
  ["pr:007", null, "pr:7"],
  [" PR:#7 ", "acme/api", "pr:acme/api#7"],
  ["pr:Acme/API#7", "other/repo", "pr:acme/api#7"],
  ["pr:https://www.GitHub.com/Acme/API/pull/7/files?w=1#diff", null, "pr:acme/api#7"],
  ["pr:acme/api.git#7", null, "pr:acme/api#7"],
  ["https://github.com/Acme/API/pull/7/files", null, "pr:acme/api#7"],
  ["<https://github.com/acme/api/pull/7>", null, "pr:acme/api#7"],
  ["acme/api#9", "other/repo", "pr:acme/api#9"],
  ["branch:refs/heads/main", null, "branch:main"],
  ["branch:origin/main", null, "branch:main"],
  ["branch:refs/remotes/upstream/fix/a", null, "branch:fix/a"],
  ["branch:main", "a/b", "branch:main"],
  ["branch:Acme/API.git:refs/heads/Fix/a", null, "branch:acme/api:Fix/a"],
  ["branch:origin/api:origin/main", null, "branch:origin/api:main"],
  ["branch:git@github.com:Acme/api.git:main", null, "branch:acme/api:main"],
  ["branch:ssh://git@example.com:2222/group/acme/api/:main", null, "branch:acme/api:main"],
  ["branch:https://user:secret@github.com/acme/api:main", null, "branch:acme/api:main"],
  ["branch:https://dev.azure.com/org/My%20Team/_git/api:main", null, "branch:my-team/api:main"],
  ["branch:git@ssh.dev.azure.com:v3/org/My%20Team/api:main", null, "branch:my-team/api:main"],
  ["branch:git@git.sr.ht:~acme/api:main", null, "branch:acme/api:main"],
  ["branch:group/acme/api:main", null, "branch:acme/api:main"],
  ["branch:组/团队/后端:main", null, "branch:团队/后端:main"],
  ["path:Équipe/API.git:/src/{a,b}.ts", null, "path:équipe/api:/src/{a,b}.ts"],
  ['branch:"main"', null, "branch:main"],
  ["task:`AG-1`", null, "task:AG-1"],
  ["Store:Memory", null, "store:memory"],
  ["branch:cafe\u0301", null, "branch:café"],
])("%s has one key", (spelled, defaultRepo, key) => {
  expect(parseResource(spelled, defaultRepo)).toMatchObject({ key });
});

test.each([
  "branch:https://user:secret@github.com/acme/api:main",
  "branch:https://github.com/acme/api.git?token=secret:main",
  "branch:secret@github.com:acme/api:main",
])("nothing is kept of the URL in %s", (typed) => {
  const key = "branch:acme/api:main";
  expect(parseResource(typed, null)).toEqual({ key, spelled: key });
});

test.each([
  "branch:https://user:secret@box/api:main",
  "branch:https://user:secret@github.com/acme/api",
  "pr:0",
  "pr:x",
  "pr:a/b",
  "pr:https://example.com/a/b/pull/7",
  "lock:",
  "lock:a b",
  "path:",
  "thread:a@b",
  "7",
  ":x",
  "#7",
  "src/a.ts",
  "https://github.com/acme/api/issues/7",
  "task:AG-1,AG-2",
  "branch:main;branch:dev",
  "branch:acme/api:",
  "branch:api:main",
  'lock:"db',
  'branch:main"',
])("%s is refused", (spelled) => {
  expect(() => parseResource(spelled, null)).toThrow("is not a resource");
});
