import { z } from "zod";
import { field } from "../operation.ts";

/** The input of a list that has no filter, and is seldom longer than one answer. */
export const pageInput = z.strictObject({
  offset: field(z.int().min(0).optional(), "Skip this many. One answer lists 10,000", {
    value: "N",
  }),
});
