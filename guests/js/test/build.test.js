import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { checkInstalled, readProject, TOOLCHAIN } from "../build/project.js";
import { witOf } from "../build/world.js";
import { describeCrash } from "../src/stack.js";
import { prepared, project, SDK } from "./support.js";

const GREET = "/** Greets. */\nexport function greet() { return 1; }\n";
const object = (properties, required) => ({
  type: "object",
  properties,
  ...(required && { required }),
  additionalProperties: false,
});

test("a schema comes from TypeScript's types and doc comments", async () => {
  const source = `
    enum Size { Small = "s", Large = "l" }
    interface Tree { /** Its branches. */ children?: Tree[] }
    /**
     * Makes tea,
     * slowly.
     *
     * - one
     * - two
     * @param leaf - Which
     *   leaf.
     * @readOnly
     * @offeredWith key, url
     */
    export async function brewHTTPTea(
      leaf: "green" | "black", size: Size, milk: boolean | null, pair: [string, number?],
      scores: Record<string, number>, tree: Tree, extra: unknown, note?: string, cups = 2,
    ) { return [leaf, size, milk, pair, scores, tree, extra, note, cups]; }
    /** Pours. */
    export const pour = ({ cup, hot = true }: { /** Whose. */ cup: string } & { hot?: boolean }) => [cup, hot];`;
  const [brew, pour] = (await prepared({ "index.ts": "\uFEFF" + source.replaceAll("\n", "\r\n") })).shape.tools;
  const tree = { $ref: "#/$defs/Tree" };
  const properties = {
    leaf: { type: "string", enum: ["green", "black"], description: "Which leaf." },
    size: { type: "string", enum: ["s", "l"] },
    milk: { anyOf: [{ type: "null" }, { type: "boolean" }] },
    pair: { type: "array", prefixItems: [{ type: "string" }, { type: "number" }], minItems: 1, maxItems: 2 },
    scores: { type: "object", properties: {}, additionalProperties: { type: "number" } },
    tree,
    extra: {},
    note: { type: "string" },
    cups: { type: "number", default: 2 },
  };
  assert.deepEqual(brew.tool, {
    name: "brew_http_tea",
    description: "Makes tea, slowly.\n- one\n- two",
    readOnly: true,
    offeredWith: ["key", "url"],
    inputSchema: {
      ...object(properties, ["leaf", "size", "milk", "pair", "scores", "tree", "extra"]),
      $defs: { Tree: object({ children: { type: "array", items: tree, description: "Its branches." } }) },
    },
  });
  const schema = object({ cup: { type: "string", description: "Whose." }, hot: { type: "boolean", default: true } }, ["cup"]);
  assert.deepEqual(pour, {
    tool: { name: "pour", description: "Pours.", readOnly: false, inputSchema: schema },
    exported: "pour",
    parameters: [null],
  });
});

test("a schema comes from JSDoc, also through a re-export", async () => {
  const { shape } = await prepared({
    "index.js": 'export { brew } from "./tea.js";',
    "tea.js": `/**
      * Brews.
      * @param {string[]} leaves Which leaves.
      * @param {import("#alice").Integer} [cups] How many.
      * @param {object} [pot]
      * @param {number} pot.litres Its size.
      */
      export function brew(leaves, cups = 1, pot) { return [leaves, cups, pot]; }`,
  });
  const properties = {
    leaves: { type: "array", items: { type: "string" }, description: "Which leaves." },
    cups: { type: "integer", description: "How many.", default: 1 },
    pot: object({ litres: { type: "number", description: "Its size." } }, ["litres"]),
  };
  assert.deepEqual(shape.tools[0].tool.inputSchema, object(properties, ["leaves"]));
});

for (const [file, source, message] of [
  ["a.ts", "/** A. */\nexport function plan(\n  when: Date) {}", /^a.ts:3: the parameter when of plan has the type Date/],
  ["a.ts", "/** A. */ export function f(trip: { stops: { at: bigint }[] }) {}", /trip.stops\[\].at of f has the type bigint/],
  ["a.ts", "/** A. */ export function f(done: () => void) {}", /done of f has the type \(\) => void/],
  ["a.ts", "/** A. */ export function f({ m }: { m: Map<string, string> }) {}", /m of f has the type Map/],
  ["a.ts", "type T<X> = { a: T<X[]> };\n/** A. */ export function f(t: T<1>) {}", /^a.ts:2: the parameter t of f/],
  ["a.js", "/** A. */ export function f(name) {}", /^a.js:1: the parameter name of f has no known type/],
  ["a.ts", "/** A. */ export function f(...all: string[]) {}", /all of f must be an array/],
  ["a.ts", "export function helper() {}", /helper is exported.*doc comment/],
  ["a.ts", "/** A. */ export function aB() {}\n/** A. */ export function a_b() {}", /two functions would be the tool a_b/],
  ["a.ts", `${GREET}export const capabilites = {};`, /^a.ts:3: the export capabilites .* capabilities/],
  ["a.ts", "/** A. */ export default function () {}", /no default export/],
  ["a.js", "", /would do nothing/],
  ["a.js", "export const connector = { send() {}, serv() {} };", /a connector has no serv\./],
  ["a.js", "export const connector = { send() {}, serve() {} };", /both routes and serve/],
  ["a.ts", `${GREET}const cups: number = "two";`, /^a.ts:3: Type 'string' is not assignable/],
  ["a.ts", `${GREET}process.exit();`, /^a.ts:3: process is part of Node/],
  ["a.js", `${GREET}const = ;`, /^a.js:3: /],
  ["a.js", `import "node:fs";\n${GREET}`, /^a.js:1: node:fs is one of Node's own modules.*#alice/],
  ["a.js", `import "absent";\n${GREET}`, /absent was not found.*npm install/],
  ["a.js", `import "cross-spawn";\n${GREET}`, /child_process is one of Node's own.*The package cross-spawn needs it/],
]) {
  test(`the build refuses with ${message}`, () => assert.rejects(prepared({ [file]: source }), { message }));
}

test("only a connector with routes exports the HTTP handler", async () => {
  const exportsOf = async (source) => witOf((await prepared({ "a.js": source })).shape).match(/(?<=export .*\/).*(?=@)/g);
  assert.deepEqual(await exportsOf(GREET), ["manifest", "tools"]);
  assert.deepEqual(await exportsOf('export const instructions = "Boil.";'), ["manifest", "instructions"]);
  assert.deepEqual(
    await exportsOf("export const connector = { routes: [], serve() {}, send() {}, sendStream() {} };"),
    ["manifest", "sender", "health", "streamer", "incoming-handler"],
  );
});

test("a stack names the author's files and lines, and not the SDK's", async () => {
  const { code, lines } = await prepared({
    "a.ts": `import { boil } from "./b";\n\n/** A. */\nexport function tea() {\n  boil();\n}`,
    "b.ts": `type Gone = 1;\n\n// Gone too.\nexport function boil() {\n  throw new Error("empty");\n}`,
  });
  const frame = (name, text) => `${name}@bundle.js:${code.split("\n").findIndex((line) => line.includes(text)) + 1}:3`;
  const stack = [frame("boil", '"empty"'), frame("tea", "  boil();"), frame("async*call", "await tool(")].join("\n");
  const said = describeCrash(Object.assign(new Error("empty"), { stack }), lines);
  assert.equal(said, "Error: empty\n    at boil (b.ts:5)\n    at tea (a.ts:5)");
});

test("the addon is named by package.json", () => {
  const read = (manifest) => readProject(project({ "a.js": "" }, manifest));
  assert.deepEqual(read({}).identity, { name: "kettle", version: "1.2.3", description: "Boils." });
  assert.throws(() => read({ description: "" }), /needs a "description"/);
  assert.throws(() => read({ name: "a.b" }), /a.b cannot name an addon/);
  assert.throws(() => read({ main: "gone.js" }), /no such file/);
  assert.throws(() => readProject(project({ "package.json": "{,}" })), /package.json cannot be read/);
});

test("missing packages come with the command that installs them", () => {
  const bare = { dir: "/no-such-folder", dependencies: [], devDependencies: Object.keys(TOOLCHAIN) };
  assert.throws(() => checkInstalled(bare), /In \/no-such-folder, run: npm install$/);
  const unlisted = { ...bare, devDependencies: bare.devDependencies.filter((name) => name !== "esbuild") };
  assert.throws(() => checkInstalled(unlisted), /run: npm install --save-dev --save-exact esbuild@[\d.]+$/);
  const newer = project({ "a.js": "", "node_modules/typescript/package.json": '{"version": "7.0.2"}' });
  assert.throws(() => checkInstalled(readProject(newer)), /7.0.2 is installed.*typescript@6/);
});

test("the templates ask for the versions that the tests install", () => {
  const pins = (dir) => JSON.parse(readFileSync(join(SDK, dir, "package.json"))).devDependencies;
  for (const template of ["js/tool", "ts/tool", "ts/skill", "ts/connector"]) {
    const wanted = pins(`../templates/${template}`);
    assert.deepEqual({ ...pins("."), ...wanted }, pins("."), template);
    assert.deepEqual({ ...wanted, ...TOOLCHAIN }, wanted, template);
  }
});
