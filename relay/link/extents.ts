import { BusError, excerpt, pastLimit } from "../../packages/base/core/index.ts";
import { expandsPast, isSharedPath, type Keyed } from "../../packages/base/core/resources/index.ts";

/** To compare two globs takes the product of their lengths. */
const GLOB_CHARS = 256;

/** Refuses an extent that is not its key's, or a glob that would hold up the relay. */
export function checkExtent({ key, extent }: Keyed): void {
  const pattern = extent?.shape === "glob" ? extent.pattern : "";
  const fixed = key.slice(0, key.length - pattern.length);
  const fits = extent ? isSharedPath(fixed) : !isSharedPath(key);
  if (!fits || (extent?.shape === "glob" && !key.endsWith(`/${pattern}`))) {
    throw new BusError("invalid", `the extent does not fit ${excerpt(key)}`);
  }
  if (expandsPast(pattern, GLOB_CHARS)) {
    throw pastLimit("a shared glob, with its braces written out,", GLOB_CHARS, "characters");
  }
}
