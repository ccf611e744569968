import fc from "fast-check";
import { expect, test } from "vitest";
import { isTrusted } from "./codex-config.ts";
import { hookSettings } from "./hook-settings.ts";
import { readJsonc } from "./jsonc.ts";

const ours = { hooks: [{ type: "command", command: "exec bus hook claude" }] };
const addition = hookSettings("settings.json", { Stop: ours, SessionEnd: ours });
const read = (text: string) => readJsonc(text, "settings.json");

const gap = fc.constantFrom("", " ", "\n  ", "\r\n\t", " /* a, ] */ ", " // b }\n");
const THEIRS = '{ "hooks" : [ { "command" : "say" } ] }';
const LAYOUTS = [
  '{ "id" : 12345678901234567890 , "e" : "\\u00e9" , "f" : 1.50 }',
  `{ "hooks" : { "Stop" : [ ${THEIRS} ] } , "z" : [ 1 , 2 ] }`,
  `{ "hooks" : { "Stop" : [ ${THEIRS} , ] , "Other" : [ ] , } , }`,
  `{ "hooks" : 1 , "hooks" : { "Other" : [ ${THEIRS} ] } }`,
];
const settings = fc
  .tuple(fc.constantFrom("", "\uFEFF"), fc.constantFrom(...LAYOUTS), fc.infiniteStream(gap))
  .map(([bom, layout, gaps]) => bom + layout.replace(/ |$/g, () => gaps.next().value));

test("in any layout, our hooks go in once, and leave every other byte as it was", () => {
  const property = fc.property(settings, (original) => {
    const installed = addition.add(original);
    expect(read(installed).hooks).toMatchObject({
      Stop: [...(read(original).hooks?.Stop ?? []), ours],
      SessionEnd: [ours],
    });
    expect(addition.add(installed)).toBe(installed);
    expect(addition.remove(installed)).toBe(original);
  });
  fc.assert(property, { seed: 13, numRuns: 500 });
});

test("what is added is laid out like what is there", () => {
  const laidOut = (value: object) => `${JSON.stringify(value, null, 4)}\n`;
  const hooks = { Stop: [ours], SessionEnd: [ours] };
  expect(addition.add(laidOut({ model: "x" }))).toBe(laidOut({ model: "x", hooks }));
});

test("a hook that is taken out from under a comment leaves what follows it", () => {
  const text = `{"hooks":{"Stop":[ // first\n${JSON.stringify(ours)}, ${THEIRS}]}}`;
  expect(addition.remove(text)).toBe(`{"hooks":{"Stop":[ // first\n ${THEIRS}]}}`);
});

test.each(['{"hooks":{ // none yet\n}}', '{"hooks":{"Stop":[\n// {"hooks":[]}\n]}}'])(
  "a comment that is all there is stays in %j",
  (text) => expect(addition.remove(addition.add(text))).toBe(text),
);

test("Codex's trust ends when a hook changes, or is switched off", () => {
  const handler = { type: "command", command: "exec x", timeout: 60 };
  const hook = { event: "PreToolUse", group: 0, index: 0, matcher: "^Bash$", handler };
  // As Codex 0.177.4 gave it for this hook.
  const trusted_hash = "sha256:998385345af15fda6dcf2a0231d12129fc51d38645272ccbb6536393a7635c5b";
  const config = (enabled?: boolean) => ({
    hooks: { state: { "/hooks.json:pre_tool_use:0:0": { trusted_hash, enabled } } },
  });
  expect(isTrusted(config(), "/hooks.json", hook)).toBe(true);
  expect(isTrusted(config(false), "/hooks.json", hook)).toBe(false);
  expect(isTrusted(config(), "/hooks.json", { ...hook, matcher: "^Write$" })).toBe(false);
});
