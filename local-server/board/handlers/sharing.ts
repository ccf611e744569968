import { parseProjectName, settings } from "../../../packages/base/core/board/index.ts";
import { BusError, formatAddress } from "../../../packages/base/core/index.ts";
import type { InputOf } from "../../../packages/base/protocol/index.ts";
import { actorOf, type BoardCall } from "../calls.ts";
import { projectToRead } from "../copies/reading.ts";
import { takeAlone } from "../copies/taking.ts";
import type { StoredProject } from "../projects.ts";

// Both verbs only set a move going, and wait for it. The keeper carries it out.

export async function share(input: InputOf<"task.share">, call: BoardCall): Promise<StoredProject> {
  const { link, board, copies } = call.services;
  const name = parseProjectName(input.project);
  link.requireConfigured();
  const place = await copies.find(name, call.caller.program);
  const key = place.scope === "shared" ? place.key : formatAddress(place.project.key, link.server);
  if (place.scope === "local") {
    const { project } = place;
    copies.keeper.of(key).refusal = undefined;
    board.decide(project, (step) => settings.configure(step, { shared: true }), actorOf(call));
    try {
      await link.ready();
      await copies.keeper.until(key, () => !project.isListed);
    } catch (error) {
      if (!(error instanceof BusError) || error.code !== "unavailable") throw error;
      if (!project.isWritable) {
        throw new BusError(
          error.code,
          `${error.message}. ${key} finishes its move when it is back`,
        );
      }
      call.notes.push(`${error.message}. ${project.key} stays local, and moves when it is back`);
      return project;
    }
    if (project.isListed) throw notShared(project, copies.keeper.of(key).refusal);
  }
  call.notes.push(`other servers reach it as ${key}`);
  return (await projectToRead(call, parseProjectName(key))).project;
}

function notShared({ key }: StoredProject, refusal: BusError | undefined): BusError {
  const { code, message } = refusal ?? {
    code: "unsupported",
    message: "the relay does not support shared boards: upgrade the relay",
  };
  return new BusError(code, `${key} stays local: ${message}`);
}

export async function unshare(
  input: InputOf<"task.unshare">,
  call: BoardCall,
): Promise<StoredProject> {
  const { link, board, copies } = call.services;
  const name = parseProjectName(input.project);
  const known = copies.named(name);
  const isLocal = known?.scope === "local" && known.project.isWritable;
  if (link.config && !isLocal) await copies.heads.refresh(await link.ready());
  const place = copies.named(name);
  if (!place) throw copies.unknown(name, call.caller.program);
  const sent = place.scope === "local" ? place.project : undefined;
  if (sent?.isWritable) {
    board.keepLocal(sent, actorOf(call));
    return sent;
  }
  const key =
    place.scope === "shared"
      ? place.key
      : (place.project.standing.sentAs ?? formatAddress(place.project.key, link.server));
  let local: StoredProject | undefined;
  const stop = board.moved.on(({ from, to }) => {
    if (from === key) local = board.projects.get(to);
  });
  try {
    // Whatever is under way ends first.
    if (link.config) await copies.reachHead(key);
    if (copies.heads.get(key)?.dropped === false) await takeFromRelay(call, key);
    else if (sent?.isWritable) return await unshare(input, call);
    else if (!local) {
      await copies.keeper.between(key, takeAlone);
      call.notes.push(
        `no relay was told. If one still has ${key}, that goes on as another project`,
      );
    }
  } finally {
    stop();
  }
  if (!local) throw copies.unknown(name, call.caller.program);
  if (local.key !== name.project) {
    call.notes.push(`this server has another ${name.project}, so this one is now ${local.key}`);
  }
  return local;
}

async function takeFromRelay({ services }: BoardCall, key: string): Promise<void> {
  const { link, copies } = services;
  const connection = await link.ready();
  try {
    await connection.request({ op: "freeze", project: key }, (reply) => {
      if (reply) copies.heads.hear(reply.head);
    });
    await copies.keeper.until(key);
  } catch (error) {
    if (!(error instanceof BusError) || !connection.closeReason) throw error;
    const outcome = "If the relay has begun to hand it over, that ends when it is back";
    throw new BusError(error.code, `${error.message}. ${outcome}`);
  }
}
