import { BusError } from "./errors.ts";
import { LIMITS, pastLimit } from "./limits.ts";
import { excerpt } from "./text.ts";

export const ROLE_PATTERN = /^[a-z0-9][a-z0-9_-]{0,31}$/;
const PREFIX = /^role:/i;

export function isRoleAddress(text: string): boolean {
  return PREFIX.test(text.trim());
}

/** Reads `reviewer` or `role:reviewer`, in any letter case. */
export function parseRole(text: string): string {
  const role = text.trim().replace(PREFIX, "").trim().toLowerCase();
  if (ROLE_PATTERN.test(role)) return role;
  const rule = "up to 32 letters, digits, '_' and '-', starting with a letter or digit";
  throw new BusError("invalid", `${excerpt(text)} is not a role: use ${rule}`);
}

/** Each of `texts` may list several, with commas between, or none. */
export function parseRoles(texts: string[]): string[] {
  const listed = texts.flatMap((text) => text.split(",")).filter((text) => text.trim() !== "");
  const roles = [...new Set(listed.map(parseRole))];
  if (roles.length > LIMITS.roles) throw pastLimit("--role", LIMITS.roles, "roles");
  return roles.sort();
}
