export * from "./content.ts";
export { type Delivery, flagFor, KIND_NAMES, KINDS, type Kind } from "./kinds.ts";
export * from "./wording.ts";
