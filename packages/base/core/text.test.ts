import fc from "fast-check";
import { expect, test } from "vitest";
import { quoteValue } from "./text.ts";

test("a quoted value is one printable line, and reads back as it was", () => {
  const holds = (text: string) => {
    const quoted = quoteValue(text);
    expect(quoted).not.toMatch(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/u);
    expect(quoted.startsWith('"') ? JSON.parse(quoted) : quoted).toBe(text);
  };
  const awkward = fc.constantFrom(
    "a",
    " ",
    '"',
    "\\",
    "\n",
    "\u001b",
    "\u0085",
    "\u2028",
    "\u202e",
    "\u{E0041}",
    "🙂",
  );
  fc.assert(fc.property(fc.string({ unit: awkward }), holds), { seed: 7420, numRuns: 2000 });
});
