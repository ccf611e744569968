// What `import … from "bb-plugin-bus/embedded"` gives.

export { type EmbeddedClient, type EmbedOptions, embed } from "./embed.ts";
