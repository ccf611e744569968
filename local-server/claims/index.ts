export { cycleAcrossScopes } from "./cycles.ts";
export { type EndedRow, endedClaims, recordEnd } from "./history.ts";
export { evictionOf, LAST_TOKEN, LocalClaims } from "./local-claims.ts";
export { inOtherScope, ScopeRule, type Target } from "./scope-rule.ts";
export * from "./scopes.ts";
