export * from "./content.ts";
export { type Delivery, flagFor, KIND_NAMES, KINDS, type Kind } from "./kinds.ts";
export { ackCommand, DEFAULT_UNANSWERED_MINUTES, label, NO_BODY_FLAG, pairs } from "./wording.ts";
