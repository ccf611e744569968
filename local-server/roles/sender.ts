import { BusError, isJob, isRemote, serverOf } from "../../packages/base/core/index.ts";
import type { Call, Threads } from "../base/index.ts";
import type { CrossedSender } from "../crossed-mail/index.ts";
import type { Link } from "../link/index.ts";
import type { Composed, Mailbox, Message } from "../messages/index.ts";
import type { PeerList } from "../peers/index.ts";
import type { Roster } from "./roster.ts";

interface RoleSenderParts {
  threads: Threads;
  mailbox: Mailbox;
  link: Link;
  peers: PeerList;
  roster: Roster;
  crossedSender: CrossedSender;
}

interface Offer {
  message: Composed & { role: string };
  /** The thread that an earlier try may have reached. No other is chosen unless that one is refused. */
  first: string | undefined;
  notTo: string[];
  /** Sends it to a thread of another server, and returns this server's copy. */
  cross(recipient: string): Promise<Message[]>;
}

/**
 * Sends a message to one thread of a role. Mail is sealed for its recipient's server, so the choice
 * is made here, from a copy that may be behind. The relay refuses a thread that has gone since.
 */
export class RoleSender {
  constructor(private readonly parts: RoleSenderParts) {}

  async send(message: Offer["message"], call: Call<unknown>): Promise<Message> {
    const { crossedSender, link, threads } = this.parts;
    const { role, sender } = message;
    if (isJob(link.server ?? "")) {
      throw new BusError("forbidden", "a job cannot send to a role: name a THREAD@SERVER");
    }
    const sent = await this.offer({
      message,
      first: crossedSender.unsureRecipient(message, call),
      notTo: [],
      cross: (recipient) => crossedSender.send(message, [recipient], call),
    });
    if (sent) return sent;
    const { program } = call.caller;
    const staysHere = link.config !== null && !threads.isJoined(sender);
    const hint = staysHere
      ? `To reach other servers, first: ${program} join --description '<what you do>'`
      : `See: ${program} peers --role ${role}`;
    throw new BusError(
      "unknown_address",
      `no other live thread${staysHere ? " of this server" : ""} has the role ${role}, so nothing was sent. ${hint}`,
    );
  }

  /** Tries one thread after another, until one has the message. Undefined if none is left. */
  async offer(offer: Offer): Promise<Message | undefined> {
    const { threads, link, peers, roster } = this.parts;
    const { role, sender } = offer.message;
    const mayCross = link.config !== null && threads.isJoined(sender);
    const passedOver = new Set([sender, ...offer.notTo]);
    let offline: Set<string> | undefined;
    // Without a link, a thread of this server is chosen at once.
    const isInReach = (address: string): boolean =>
      offline ? !offline.has(serverOf(address)) : mayCross && link.up !== undefined;
    const choose = (): string | undefined =>
      roster.choose(role, (one) => !passedOver.has(one) && (!isRemote(one) || isInReach(one)));

    for (let recipient = offer.first ?? choose(); ; recipient = choose()) {
      if (recipient !== undefined) {
        const sent = await this.sendTo(recipient, offer);
        if (sent) return sent;
        passedOver.add(recipient);
      }
      // The copy may be behind, and does not say which servers are offline.
      const needsRelay = recipient === undefined || isRemote(recipient);
      if (needsRelay && mayCross && !offline) offline = await peers.refresh();
      else if (recipient === undefined) return undefined;
    }
  }

  /** Undefined if that thread turns out to have gone. */
  private async sendTo(recipient: string, { message, cross }: Offer): Promise<Message | undefined> {
    const { threads, roster, mailbox } = this.parts;
    if (isRemote(recipient)) return cross(recipient).then(ownCopy, unlessGone);
    await threads.refreshRecipients([recipient]);
    return roster.has(recipient, message.role) ? mailbox.add({ ...message, recipient }) : undefined;
  }
}

/** Without its copy the message has still gone out, so no other thread may be tried. */
function ownCopy([copy]: Message[]): Message {
  if (copy) return copy;
  throw new BusError("internal", "the relay took the message, and sent no copy of it");
}

function unlessGone(error: unknown): undefined {
  if (error instanceof BusError && error.code === "unknown_address") return undefined;
  throw error;
}
