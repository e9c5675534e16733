// The `skill` world: a tool with instructions.
export { manifest, tools } from "./tool.js";

/** @type {typeof import("alice:addon/instructions@1.0.0")} */
export const instructions = { body: () => "Call `count` to count." };
