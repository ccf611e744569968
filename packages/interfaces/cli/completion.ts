import { BusError, excerpt } from "../../base/core/index.ts";
import { shownFlags } from "./help.ts";
import { spell, VERBS } from "./verbs.ts";

// The scripts hold every verb and flag, so that pressing Tab starts no process. Each finds the
// longest run of words that is a known path, such as `bus thread add`, and offers what follows it.

/** What may be typed next, and what it means. */
type Offers = Map<string, string>;

/** By path. A path that ends in a flag offers that flag's values, and files where it knows none. */
function offersByPath(): Map<string, Offers> {
  const paths = new Map<string, Offers>();
  const offer = (path: string, word: string, meaning: string): void =>
    void paths.set(path, (paths.get(path) ?? new Map()).set(word, meaning));
  for (const [name, verb] of VERBS) {
    const words = name.split(".");
    for (const [depth, word] of words.entries()) {
      const meaning = depth === words.length - 1 ? verb.summary : `The ${word} verbs`;
      offer(["bus", ...words.slice(0, depth)].join(" "), word, meaning);
    }
    const path = `bus ${spell(name)}`;
    for (const flag of shownFlags(verb)) {
      const unflagged = verb.positionals?.includes(flag.field) || flag.field === verb.trailing;
      if (!unflagged) offer(path, flag.name, flag.description);
      if (!unflagged && flag.type !== "toggle") paths.set(`${path} ${flag.name}`, new Map());
      for (const choice of flag.choices ?? []) {
        offer(unflagged ? path : `${path} ${flag.name}`, choice, flag.description);
      }
    }
    offer(path, "--json", "Answer in JSON");
    offer(path, "--help", "Explain this verb");
  }
  return paths;
}

function quote(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** The arms of a `case`. Paths that offer the same share one. */
function arms(write: (paths: string[], offers: [string, string][]) => string): string {
  const alike = new Map<string, { paths: string[]; offers: Offers }>();
  for (const [path, offers] of offersByPath()) {
    const key = JSON.stringify([...offers]);
    alike.set(key, { paths: [...(alike.get(key)?.paths ?? []), quote(path)], offers });
  }
  return [...alike.values()]
    .map(({ paths, offers }) => `    ${write(paths, [...offers])}`)
    .join("\n");
}

function bourneOffers(item: (word: string, meaning: string) => string): string {
  const arm = (paths: string[], offers: [string, string][]): string =>
    `${paths.join("|")}) offers=(${offers.map((offer) => quote(item(...offer))).join(" ")}) ;;`;
  return `_bus_offers() {
  case $1 in
${arms(arm)}
    *) return 1 ;;
  esac
}

# Its arguments are the words between \`bus\` and the cursor.
_bus_follow() {
  local at=bus word last
  for word in "$@"; do
    [[ $word != -* ]] && _bus_offers "$at $word" && at="$at $word"
    last=$word
  done
  [[ $last == -* ]] && _bus_offers "$at $last" || _bus_offers "$at"
}`;
}

function bash(): string {
  return `${bourneOffers((word) => word)}

_bus() {
  local offers
  _bus_follow "\${COMP_WORDS[@]:1:COMP_CWORD-1}"
  COMPREPLY=($(compgen -W "\${offers[*]}" -- "\${COMP_WORDS[COMP_CWORD]}"))
}
complete -o default -F _bus bus`;
}

function zsh(): string {
  return `#compdef bus
${bourneOffers((word, meaning) => `${word}:${meaning}`)}

_bus() {
  local -a offers
  _bus_follow "\${(@)words[2,CURRENT-1]}"
  _describe bus offers || _files
}
if [[ $funcstack[1] == _bus ]]; then _bus "$@"; else compdef _bus bus; fi`;
}

function fish(): string {
  const arm = (paths: string[], offers: [string, string][]): string => {
    const listed = `printf '%s\\t%s\\n' ${offers.flat().map(quote).join(" ")}`;
    return `case ${paths.join(" ")}; ${offers.length === 0 ? "__fish_complete_path (commandline -ct); true" : listed}`;
  };
  return `function __bus_offers
  switch $argv[1]
${arms(arm)}
    case '*'; return 1
  end
end

function __bus_follow
  set -l at bus
  set -l words (commandline -opc)
  for word in $words[2..]
    not string match -q -- '-*' $word; and __bus_offers "$at $word" >/dev/null; and set at "$at $word"
  end
  string match -q -- '-*' $words[-1]; and __bus_offers "$at $words[-1]"; or __bus_offers $at
end
complete -c bus -f -a '(__bus_follow)'`;
}

export function completionFor(shell: string): string {
  const write = new Map(Object.entries({ bash, zsh, fish })).get(shell);
  if (write) return write();
  throw new BusError("invalid", `${excerpt(shell)} is not one of bash, zsh and fish`);
}
