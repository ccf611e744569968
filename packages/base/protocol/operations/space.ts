import * as z from "zod";
import { field, operation, optional, optionalText, pageInput, toggle } from "../operation.ts";
import type { Activity } from "../records.ts";

export interface PeerRow {
  /** What `--to` takes. */
  address: string;
  thread: string;
  /** Empty on a server that has no relay. */
  server: string;
  description: string;
  joined: string;
  online: boolean;
  activity: Activity;
  capabilities: string[];
  roles: string[];
  /** The keys of its first 20 holdings. Another server's local ones are not known here. */
  holds: string[];
  holds_count: number;
  you: boolean;
}

export interface FleetRow {
  server: string;
  /** Null while the relay cannot say. */
  online: boolean | null;
  /** How many of its threads have joined. */
  peers: number;
  you: boolean;
}

/** With the settings that say what is shared. */
export interface Connected {
  server: string;
  url: string;
  local_repos: string | null;
  auto_join: boolean;
}

export const spaceOperations = {
  join: operation<{ address: string; description: string; roles: string[] }>()({
    summary: "Enter the shared space, where threads of other servers can reach you",
    example: "--role reviewer --description 'reviews API changes'",
    access: "write",
    reach: "own",
    input: z.strictObject({
      description: optionalText(
        "TEXT",
        "One line of up to 200 characters, which every server sees. With a role it is optional",
      ),
      role: optional(
        "NAME",
        z.union([z.string().transform((one) => [one]), z.array(z.string())]),
        "Take what is sent to role:NAME, also without a relay. These replace your roles, and '' ends them",
      ),
    }),
  }),
  leave: operation<{ left: boolean; released: number }>()({
    summary: "Leave the shared space, and release your shared claims",
    access: "write",
    reach: "own",
    input: z.strictObject({}),
  }),
  peers: operation<PeerRow[]>()({
    summary: "List the shared space's threads, their roles and claims",
    access: "read",
    reach: "open",
    input: pageInput.extend({ role: optionalText("NAME", "Only those with this role") }),
  }),
  servers: operation<FleetRow[]>()({
    summary: "List every server of the relay, and which are online",
    access: "read",
    reach: "open",
    input: z.strictObject({}),
  }),
  connect: operation<Connected>()({
    summary: "Connect this server to a relay",
    example: "bus1_eJx…",
    access: "admin",
    positionals: ["url"],
    input: z.strictObject({
      url: optionalText(
        "INVITE|URL",
        "An invite from `bus relay invite`, or the relay's URLs, with commas between. Without it, the stored ones",
      ),
      invite_file: optionalText("FILE", "A file with the invite, or - for stdin"),
      token: field(z.string().optional(), "The token itself", {
        refusal:
          "there is no --token: other users could read it in the list of processes. Pass --token-file FILE",
      }),
      token_file: optionalText("FILE", "A file with the token from `bus relay token`"),
      ca_file: optionalText("FILE", "The certificate authority to trust, in PEM"),
      allow_plaintext: toggle("Allow ws:// beyond loopback, on a private network"),
      auto_join: toggle(
        "Have agents join as they start, with their program, repository and branch",
      ),
      take_over: toggle("Take the name, and its waiting mail, from the home that has it"),
    }),
  }),
  disconnect: operation<{ disconnected: boolean }>()({
    summary: "Take every thread out of the shared space, and forget the relay",
    access: "admin",
    input: z.strictObject({}),
  }),
};
