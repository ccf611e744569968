import { namesOneRepository, overlaps } from "./overlap.ts";
import { literalPart, type Resource } from "./resource.ts";

/** Whether holding `held` keeps everyone else from all of `wanted`. Where unsure, it does not. */
export function covers(held: Resource, wanted: Resource): boolean {
  if (held.key === wanted.key) return true;
  if (held.extent?.shape === "directory") {
    return `${literalPart(wanted)}/`.startsWith(`${held.key}/`);
  }
  if (held.extent) {
    return (
      held.extent.shape === "glob" && wanted.extent?.shape === "file" && overlaps(held, wanted)
    );
  }
  // A bare `pr:7` covers PR 7 of each repository, but not the other way round.
  return overlaps(held, wanted) && !namesOneRepository(held);
}
