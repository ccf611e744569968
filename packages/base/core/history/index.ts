export * from "./entry.ts";
export * from "./summary.ts";
