import { z } from "zod";
import { field, operation, optionalText, pageInput, text, toggle } from "../operation.ts";
import type { Activity } from "../records.ts";

export interface PeerRow {
  thread: string;
  server: string;
  description: string;
  joined: string;
  online: boolean;
  activity: Activity;
  capabilities: string[];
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
  join: operation<{ address: string; description: string }>()({
    summary: "Enter the shared space, where threads of other servers can reach you",
    example: "--description 'reviews API changes'",
    access: "write",
    reach: "own",
    input: z.strictObject({
      description: text("TEXT", "One line of up to 200 characters, which every server sees"),
    }),
  }),
  leave: operation<{ left: boolean; released: number }>()({
    summary: "Leave the shared space, and release your shared claims",
    access: "write",
    reach: "own",
    input: z.strictObject({}),
  }),
  peers: operation<PeerRow[]>()({
    summary: "List the threads in the shared space",
    access: "read",
    reach: "open",
    input: pageInput,
  }),
  servers: operation<FleetRow[]>()({
    summary: "List every server of the relay, and which are online",
    access: "read",
    reach: "open",
    minor: true,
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
