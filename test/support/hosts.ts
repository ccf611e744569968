import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { finished, type World } from "./world.ts";

export const hasOwnNetworks =
  spawnSync("unshare", ["--map-root-user", "--net", "true"]).status === 0;

/** A network namespace and a host name. It lasts for as long as the `cat` that holds it. */
class NetworkHost {
  readonly prefix: string[];

  private constructor(
    private readonly world: World,
    readonly pid: number,
    readonly name: string,
  ) {
    this.prefix = ["nsenter", `-t${pid}`, "--user", "--preserve-credentials", "--net", "--uts"];
  }

  static async make(world: World, name: string, within?: NetworkHost) {
    const unshare = within ? [...within.prefix, "unshare"] : ["unshare", "--map-root-user"];
    const script = `hostname ${name} && ip link set lo up && echo && exec cat`;
    const [command, ...args] = [...unshare, "--net", "--uts", "sh", "-ec", script];
    const holder = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
    world.onClose(() => holder.kill());
    await Promise.race([once(holder.stdout, "data"), once(holder, "exit")]);
    if (!holder.pid || holder.exitCode !== null) throw new Error("no network namespace");
    return new NetworkHost(world, holder.pid, name);
  }

  ip(...commands: string[]) {
    const [command, ...args] = [...this.prefix, "ip", "-batch", "-"];
    execFileSync(command, args, { input: commands.join("\n") });
  }

  spawn(args: string[]) {
    const { world, name, prefix } = this;
    const env = { XDG_STATE_HOME: `${world.dir}/${name}`, BUS_THREAD: "t" };
    return world.spawn(args, env, undefined, prefix);
  }

  bus(...args: string[]) {
    return finished(this.spawn(args));
  }
}

/**
 * Hosts at 10.0.0.1, 10.0.0.2 and so on, on a switch that leads nowhere else. So they may listen on
 * every address. It needs Linux, but not root.
 */
export async function hostsOnOwnNetwork(world: World, ...names: string[]) {
  const hub = await NetworkHost.make(world, "switch");
  hub.ip("link add switch type bridge", "link set switch up");
  const hosts: NetworkHost[] = [];
  for (const name of names) {
    const host = await NetworkHost.make(world, name, hub);
    hub.ip(`link add ${name} type veth peer eth0 netns ${host.pid}`);
    hub.ip(`link set ${name} master switch up`);
    host.ip(`address add 10.0.0.${hosts.push(host)}/24 dev eth0`, "link set eth0 up");
    world.machine(`${name}/bus`);
  }
  return hosts;
}
