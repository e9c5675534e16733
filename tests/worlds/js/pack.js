// The `pack` world: every export at once.
export { instructions, tools } from "./skill.js";
export { health, manifest, receiver, sender, streamer } from "./streaming-connector.js";
