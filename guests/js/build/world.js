// What the component imports and exports: as a WIT world, and as the module that implements it.
import { fileURLToPath } from "node:url";

/** @import { Shape } from "./inspect.js" */

/** The engine serves exactly this version of `wasi:http/incoming-handler`, so wit/deps has it too. */
const WASI = "0.2.10";

/** Stands for the table of lines, which exists only once the bundle does. */
export const LINES = "__ALICE_LINES__";

/** @param {string} name */
const ours = (name) => `alice:addon/${name}@1.1.0`;

/**
 * @param {Shape} shape
 * @returns {{ imports: Record<string, string>, exports: string[], serves: boolean }}
 */
export function worldOf({ tools, instructions, connector }) {
  const hasTools = tools.length > 0;
  const services = [
    ...["config", "store", "websocket"],
    ...(hasTools ? ["memory", "schedule", "notify", "skills", "catalog", "programs", "metadata", "repository"] : []),
    ...(connector ? ["runtime"] : []),
  ];
  const exported = {
    manifest: true,
    tools: hasTools,
    instructions,
    sender: connector,
    health: connector,
    receiver: connector?.includes("run"),
    streamer: connector?.includes("sendStream"),
  };
  return {
    imports: {
      ...Object.fromEntries(services.map((name) => [name, ours(name)])),
      ...(hasTools && { fs: `wasi:filesystem/preopens@${WASI}` }),
    },
    exports: Object.entries(exported).flatMap(([name, is]) => (is ? [name] : [])),
    serves: Boolean(connector?.includes("serve")),
  };
}

/**
 * @param {Shape} shape
 * @returns {string}
 */
export function witOf(shape) {
  const { imports, exports, serves } = worldOf(shape);
  const items = [
    ...[...Object.values(imports), `wasi:cli/exit@${WASI}`].map((name) => `import ${name}`),
    ...exports.map((name) => `export ${ours(name)}`),
    ...(serves ? [`export wasi:http/incoming-handler@${WASI}`] : []),
  ];
  return `package local:addon;\n\nworld addon {\n${items.map((item) => `    ${item};\n`).join("")}}\n`;
}

/**
 * @param {import("./project.js").Project} project
 * @param {Shape} shape
 * @returns {string}
 */
export function entryOf({ main, identity }, shape) {
  const { imports, exports, serves } = worldOf(shape);
  const json = JSON.stringify;
  /** @param {string} name */
  const sdk = (name) => json(fileURLToPath(new URL(`../src/${name}.js`, import.meta.url)));
  return [
    `import ${sdk("engine")};`,
    `import { bind } from ${sdk("bindings")};`,
    `import { exportsOf } from ${sdk("exports")};`,
    `import * as addon from ${json(main)};`,
    `import { exit } from "wasi:cli/exit@${WASI}";`,
    ...Object.entries(imports).map(([name, id]) => `import * as $${name} from ${json(id)};`),
    `bind({ ${Object.keys(imports).map((name) => `${name}: $${name}`)} });`,
    `const built = JSON.parse(${json(json({ identity, tools: shape.tools }))});`,
    `const $all = exportsOf(addon, { ...built, lines: ${LINES}, abort: () => exit({ tag: "err" }) });`,
    ...exports.map((name) => `const $${name} = $all.${name}; export { $${name} as ${name} };`),
    serves ? `addEventListener("fetch", (event) => event.respondWith($all.serve(event.request)));` : "",
  ].join("\n");
}
