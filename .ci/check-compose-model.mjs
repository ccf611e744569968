// Reads the output of `docker compose config --format json` and checks what Compose does not.
import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { json } from "node:stream/consumers";

const { services } = await json(process.stdin);
const problems = [];

for (const [name, service] of Object.entries(services)) {
  for (const file of filesNeededBy(service)) {
    if (!existsSync(file)) problems.push(`${name} needs ${file}, which does not exist`);
  }
  if (service.network_mode === "host") problems.push(`${name} shares the host's network`);
  if (service.restart && !service.healthcheck) problems.push(`${name} has no health check`);
  for (const port of service.ports ?? []) {
    if (name !== "relay") problems.push(`${name} publishes port ${port.target}`);
    else if (port.host_ip !== "127.0.0.1" && !service.command.some(isTlsFlag)) {
      problems.push("relay publishes plaintext beyond the host's loopback");
    }
  }
}

for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;

function isTlsFlag(word) {
  return word === "--tls-cert" || word === "--own-cert";
}

function* filesNeededBy({ build, volumes = [], entrypoint }) {
  for (const { source, target } of volumes.filter(({ type }) => type === "bind")) {
    yield source;
    const scripts = (entrypoint ?? []).filter((word) => word.startsWith(`${target}/`));
    yield* scripts.map((script) => join(source, script.slice(target.length)));
  }
  if (!build) return;
  const dockerfile = resolve(build.context, build.dockerfile);
  yield dockerfile;
  if (!existsSync(dockerfile)) return;
  for (const [, sources] of readFileSync(dockerfile, "utf8").matchAll(
    /^COPY (?!--from)(.+) \S+$/gm,
  )) {
    yield* sources.split(" ").map((source) => join(build.context, source));
  }
}
