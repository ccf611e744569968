import { generateKeyPairSync } from "node:crypto";
import { deflateSync } from "node:zlib";
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { configOf, parseToken } from "../../local-server/link/relay-config.ts";
import { formatDuration, parseDuration, parseMoment } from "../../packages/base/core/duration.ts";
import { attempt, BusError } from "../../packages/base/core/errors.ts";
import { parseMessageNumber } from "../../packages/base/core/messages/content.ts";
import { parseAddress } from "../../packages/base/core/names.ts";
import { compileGlob, patternsMeet } from "../../packages/base/core/resources/glob.ts";
import { parseRepo, parseResource } from "../../packages/base/core/resources/resource.ts";
import { oneLine, timestamp } from "../../packages/base/core/text.ts";
import { encodeInvite, parseInvite } from "../../packages/base/protocol/invite.ts";
import { readRequest } from "../../packages/base/protocol/link-requests.ts";
import { parseListen, parseRelayUrls } from "../../packages/base/protocol/transport.ts";
import { runArgv } from "../../packages/interfaces/cli/run.ts";
import { VERBS } from "../../packages/interfaces/cli/verbs.ts";
import { authorityOf } from "../../relay/auth/certificates.ts";
import { Cluster } from "../simulator/world/cluster.ts";
import { tokenFor } from "../simulator/world/keyring.ts";
import { claim } from "./frames.ts";

const runs = { seed: 1, numRuns: 125 * Number(process.env.BUS_FUZZ_SEEDS ?? 8) };

const ODD = [
  "",
  " ",
  "\n",
  "\0",
  "\ufeff",
  "\ud800",
  "\u001b[2J",
  "\u202e",
  "\u0344",
  "\ufb2c",
  "é",
  "😀",
];
const NUMBERS = ["0", "1", "7", "007", "30", "-1", "1.5", "1e3", "9".repeat(25), "9".repeat(400)];

/** Text made of a parser's own words, odd characters and long runs, which gets past its first check. */
const textOf = (...words: string[]) => {
  const piece = fc.oneof(
    { weight: 12, arbitrary: fc.constantFrom(...words) },
    { weight: 4, arbitrary: fc.constantFrom(...NUMBERS) },
    { weight: 2, arbitrary: fc.constantFrom(...ODD) },
    { weight: 1, arbitrary: fc.string({ unit: "binary", maxLength: 3 }) },
    { weight: 1, arbitrary: fc.constantFrom(...words, ...ODD).map((word) => word.repeat(1_000)) },
  );
  return fc.array(piece, { minLength: 1, maxLength: 5 }).map((pieces) => pieces.join(""));
};

const resources = fc
  .tuple(
    fc.constantFrom("pr:", "PR:", "task:", "branch:", "lock:", "thread:", "store:", "path:", ""),
    textOf("o/r", "#", "https://github.com/o/r/pull/", "/files", "bus", "a", ":", "/"),
  )
  .map((parts) => parts.join(""));
const durations = textOf("s", "m", "h", "d", "M", "30m", "1h", " ");

const ca = await authorityOf(generateKeyPairSync("ed25519").privateKey);
const invited = { urls: ["wss://relay.invalid:7420"], ca, token: tokenFor("a", { use: "once" }) };
const INVITE = encodeInvite(invited);
const packed = (text: string) => `bus1_${deflateSync(text).toString("base64url")}`;
/** Sound on the outside, so that what is inside gets read. */
const invites = fc.oneof(
  textOf("bus1_", INVITE, '"', "eJw"),
  fc.json().map(packed),
  fc.constant(packed(" ".repeat(1e7))),
  fc
    .tuple(fc.constantFrom("urls", "ca", "token"), textOf(ca, invited.token, "wss://a", "ws://a"))
    .map(([field, text]) =>
      encodeInvite({ ...invited, [field]: field === "urls" ? [text] : text }),
    ),
);

const PARSERS: [string, fc.Arbitrary<string>, (text: string) => unknown][] = [
  ["resource", resources, (text) => parseResource(text, null)],
  ["repository", textOf("o", "/", "o/r", ".git", "git@", "github.com:"), parseRepo],
  ["duration", durations, (text) => parseDuration("--ttl", text)],
  [
    "moment",
    textOf("2027-01-31", "0000-1-1", "T", "09:30", "24:00", "Z", "+02:00", "+99:99", "d", "2h"),
    (text) => timestamp(parseMoment("--since", text, 2e12)),
  ],
  ["address", textOf("t", "@", "laptop", "-", "bus"), (text) => parseAddress(text, "laptop")],
  ["message number", textOf("x", "#", "X"), parseMessageNumber],
  ["listen address", textOf("127.0.0.1", ":", "[::1]", "7420"), parseListen],
  [
    "relay URL",
    textOf("ws://127.0.0.1", "wss://", "http://", "relay.invalid", ":", ",", "@", "?", "/"),
    (text) => parseRelayUrls(text, false),
  ],
  ["token", textOf("a.", "a.b.c", "."), (text) => parseToken(text, "the file")],
  ["invite", invites, (text) => configOf(parseInvite(text, "the file"), false)],
];

test.each(PARSERS)(
  "any %s is read, or refused in one short printable line",
  (_what, texts, parse) => {
    const outcomes = new Set<string>();
    const property = fc.property(texts, (text) => {
      try {
        parse(text);
        outcomes.add("read");
      } catch (error) {
        if (!(error instanceof BusError)) throw error;
        expect(error.message).toBe(oneLine(error.message).slice(0, 1_000));
        outcomes.add("refused");
      }
    });
    fc.assert(property, runs);
    expect(outcomes.size).toBe(2);
  },
);

test("an invite that was damaged reads as it was made, or is refused without being repeated", () => {
  const place = fc.nat(INVITE.length);
  const property = fc.property(
    place,
    fc.nat(3),
    textOf("A", "-", "\r\n", "> "),
    (at, cut, added) => {
      const text = INVITE.slice(0, at) + added + INVITE.slice(at + cut);
      try {
        expect(parseInvite(text, "it")).toEqual(invited);
      } catch (error) {
        if (!(error instanceof BusError)) throw error;
        expect(error.message).toMatch(/^it is (?:not an invite|cut short).{0,100}$/);
      }
    },
  );
  fc.assert(property, runs);
});

test("a resource's key is its own key, and one that the relay takes", () => {
  const property = fc.property(resources, (text) => {
    const resource = attempt(() => parseResource(text, "o/r"));
    if (!resource || !("key" in resource)) return;
    const { key, spelled } = resource;
    expect(() => readRequest(claim("t", key, { spelled }))).not.toThrow();
    expect(parseResource(key, "o/r")).toMatchObject({ key });
  });
  fc.assert(property, { ...runs, examples: [[`lock:${"\ufb2c".repeat(1_000)}`]] });
});

test("a duration reads back as it is printed", () => {
  const property = fc.property(durations, (text) => {
    const ms = attempt(() => parseDuration("--ttl", text));
    if (ms !== undefined) expect(parseDuration("--ttl", formatDuration(ms))).toBe(ms);
  });
  fc.assert(property, runs);
});

test("any two globs can be compared, with one answer both ways round", () => {
  const globs = textOf(..."* ** ? / [ ] ! - { } , .. ( ) @ \\ a z".split(" ")).map((glob) =>
    compileGlob(glob.slice(0, 1_024)),
  );
  const property = fc.property(globs, globs, (left, right) => {
    for (const a of left.slice(0, 3)) {
      for (const b of right.slice(0, 3)) expect(patternsMeet(a, b)).toBe(patternsMeet(b, a));
    }
  });
  fc.assert(property, { ...runs, numRuns: runs.numRuns / 4 });
});

let cluster: Cluster;
beforeAll(async () => {
  cluster = await Cluster.scripted();
});
afterAll(() => cluster.close());

test("any command line gets a clear answer, and never restarts the server", async () => {
  const words = ["t", "u", "t@b", "lock:a", "pr:7", "5s", "note", "working", "x1", "ask=a", "{}"];
  const values = fc.oneof(
    { weight: 5, arbitrary: fc.constantFrom(...words, "__proto__", "constructor=1", "--", "-") },
    { weight: 2, arbitrary: textOf(...words) },
  );
  // These two would take the simulated server off its relay.
  const verbs = [...VERBS].filter(([name]) => !/^(?:dis)?connect$/.test(name));
  const lines = fc.oneof(
    ...verbs.map(([name, verb]) => {
      const parts = verb.flags.map(({ field, name: flag, type, required }) => {
        const typed = values.map((value) =>
          verb.positionals?.includes(field) ? [value] : type === "toggle" ? [flag] : [flag, value],
        );
        return fc.oneof(
          { weight: required ? 30 : 1, arbitrary: typed },
          { weight: 2, arbitrary: fc.constant([]) },
        );
      });
      const stray = fc.oneof(
        fc.constant([]),
        fc.constant(["--json"]),
        fc.constant([]),
        fc.tuple(values),
      );
      return fc.tuple(...parts, stray).map((all) => [...name.split("."), ...all.flat()]);
    }),
  );
  const [machine] = cluster.machines;
  const codes = new Set<number>();
  const property = fc.asyncProperty(lines, async (argv) => {
    await cluster.ask(machine, null, "thread.add", { thread: "t" });
    const running = runArgv(argv, "bus", (op, input) => machine.call("t", op, input));
    const { printed, answered } = await cluster.finish(running);
    // Or the next line with this idempotency key would wait for it.
    answered?.handover?.abandoned();
    const { exitCode, stdout, stderr } = printed;
    codes.add(exitCode);
    expect(cluster.history.surprises.splice(0)).toEqual([]);
    expect(`${stdout}${stderr}`.split("\n").filter((line) => line !== oneLine(line))).toEqual([]);
    if (exitCode !== 0) expect(`${stdout}${stderr}`).not.toBe("");
    expect(`${stdout}${stderr}`).not.toMatch(
      /"internal"|TypeError|Cannot read|Invalid time|is not a function/,
    );
  });
  await fc.assert(property, runs);
  expect([...codes]).toEqual(expect.arrayContaining([0, 1]));
});
