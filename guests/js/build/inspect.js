// Finds an addon's tools and declarations among the exports of its module, without running it.
import ts from "typescript";
import { BuildError } from "./error.js";
import { placeOf } from "./program.js";
import { descriptionOf, SchemaWriter, Unsupported } from "./schema.js";

/** @import { Found } from "../src/exports.js" */
/** @import { Member } from "./schema.js" */

/**
 * @typedef {object} Shape
 * @property {Found[]} tools
 * @property {boolean} instructions
 * @property {string[] | undefined} connector The names of its members.
 */

/** @typedef {(node: ts.Node | undefined, problem: string) => BuildError} Blame */

const DECLARATIONS = ["capabilities", "settings", "secrets", "instructions", "connector"];
const CONNECTOR_FACTS = ["channel", "push", "media", "privateChats", "routes", "capabilities"];
const CONNECTOR_FUNCTIONS = ["serve", "run", "send", "sendStream", "health"];

/**
 * @param {import("./project.js").Project} project
 * @param {ts.Program} program
 * @returns {Shape}
 */
export function inspect({ dir, main }, program) {
  const checker = program.getTypeChecker();
  const file = program.getSourceFile(main);
  if (!file) throw new BuildError(`package.json: "main" must be a JavaScript or TypeScript file.`);
  /** @type {Blame} */
  const blame = (node = file, problem) =>
    new BuildError(`${placeOf(dir, node.getSourceFile(), node.getStart())}: ${problem}`);

  /** @type {Shape} */
  const shape = { tools: [], instructions: false, connector: undefined };
  const module = checker.getSymbolAtLocation(file);
  for (const exported of module ? checker.getExportsOfModule(module) : []) {
    const { name } = exported;
    const symbol = exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
    const node = symbol.valueDeclaration;
    if (!(symbol.flags & ts.SymbolFlags.Value) || symbol.flags & ts.SymbolFlags.Enum) continue;
    const type = checker.getTypeOfSymbol(symbol);
    if (name === "default") throw blame(node, "an addon has no default export. Export each tool by its name.");
    if (type.getCallSignatures().length > 0) {
      const found = toolOf(name, symbol, checker, blame);
      if (shape.tools.some(({ tool }) => tool.name === found.tool.name)) {
        throw blame(node, `two functions would be the tool ${found.tool.name}. Rename one.`);
      }
      shape.tools.push(found);
    } else if (name === "connector") {
      shape.connector = connectorOf(type, (problem) => blame(node, problem));
    } else if (name === "instructions") {
      if (!(type.flags & ts.TypeFlags.StringLike)) throw blame(node, "instructions must be a string.");
      shape.instructions = true;
    } else if (!DECLARATIONS.includes(name)) {
      throw blame(node, `the export ${name} is not a function, nor one of: ${DECLARATIONS.join(", ")}.`);
    }
  }
  if (shape.tools.length === 0 && !shape.instructions && !shape.connector) {
    throw blame(file, "it exports no function, instructions or connector, so the addon would do nothing.");
  }
  return shape;
}

/**
 * @param {ts.Type} type
 * @param {(problem: string) => BuildError} blame
 * @returns {string[]}
 */
function connectorOf(type, blame) {
  const known = [...CONNECTOR_FACTS, ...CONNECTOR_FUNCTIONS];
  for (const { name, flags } of type.getProperties()) {
    if (!known.includes(name)) throw blame(`a connector has no ${name}. It can have: ${known.join(", ")}.`);
    if (flags & ts.SymbolFlags.Optional && CONNECTOR_FUNCTIONS.includes(name)) {
      throw blame(`the connector's type does not say whether it has ${name}. Make it with defineConnector().`);
    }
  }
  const names = type.getProperties().map(({ name }) => name);
  if (!names.includes("send")) throw blame("a connector needs a function send.");
  if (names.includes("routes") !== names.includes("serve")) {
    throw blame("a connector needs both routes and serve, or neither.");
  }
  return names;
}

/**
 * @param {string} exported
 * @param {ts.Symbol} symbol
 * @param {ts.TypeChecker} checker
 * @param {Blame} blame
 * @returns {Found}
 */
function toolOf(exported, symbol, checker, blame) {
  const node = symbol.valueDeclaration;
  const [signature, overload] = checker.getTypeOfSymbol(symbol).getCallSignatures();
  if (!signature || overload) throw blame(node, `${exported} has overloads, and a tool has one signature.`);
  const name = exported.replace(/([a-z\d])([A-Z])|([A-Z])([A-Z][a-z])/g, "$1$3_$2$4").toLowerCase();
  if (!/^\w{1,64}$/.test(name)) throw blame(node, `${name} cannot name a tool. Use up to 64 letters, digits and _.`);
  const description = descriptionOf(symbol, checker);
  if (!description) {
    throw blame(
      node,
      `${exported} is exported, so it is a tool, and needs a /** doc comment */ for the model to read. ` +
        "If it is no tool, move it to another file.",
    );
  }

  const writer = new SchemaWriter(checker);
  const declared = signature.parameters.map((parameter) => {
    const declaration = parameter.valueDeclaration;
    if (!declaration || !ts.isParameter(declaration) || declaration.dotDotDotToken) {
      throw blame(declaration ?? node, `the parameter ${parameter.name} of ${exported} must be an array, not a rest.`);
    }
    const type = checker.getTypeOfSymbol(parameter);
    if (ts.isIdentifier(declaration.name)) {
      const optional = checker.isOptionalParameter(declaration) || Boolean(declaration.initializer);
      // JSDoc allows a hyphen between a parameter's name and its description.
      const description = descriptionOf(parameter, checker).replace(/^- /, "");
      const member = { name: parameter.name, type, optional, description, default: defaultOf(declaration) };
      return { declaration, key: parameter.name, members: [member] };
    }
    const object = checker.getNonNullableType(type);
    if (!ts.isObjectBindingPattern(declaration.name) || !writer.isPlainObject(object)) {
      const problem = `must be one object type, but it is ${checker.typeToString(type)}`;
      throw blame(declaration, `the destructured parameter of ${exported} ${problem}.`);
    }
    return { declaration, key: null, members: withDefaults(writer.membersOf(object), declaration.name) };
  });

  const members = declared.flatMap(({ members }) => members);
  const twice = members.find((member, index) => members.findIndex(({ name }) => name === member.name) < index);
  if (twice) throw blame(node, `${exported} has two parameters named ${twice.name}.`);
  try {
    const tool = { name, description, inputSchema: writer.arguments(members), ...labelsOf(symbol, checker) };
    return { tool, exported, parameters: declared.map(({ key }) => key) };
  } catch (error) {
    if (!(error instanceof Unsupported)) throw error;
    const [root] = error.path.split(/[.[]/);
    const parameter = declared.find(({ members }) => members.some(({ name }) => name === root));
    throw blame(parameter?.declaration, `the parameter ${error.path} of ${exported} ${explain(error.type, checker)}`);
  }
}

/**
 * @param {ts.Type} type
 * @param {ts.TypeChecker} checker
 * @returns {string}
 */
function explain(type, checker) {
  if (type.flags & ts.TypeFlags.Any) {
    return "has no known type. Give it one (in JavaScript: @param {string} name), or unknown for any JSON.";
  }
  return (
    `has the type ${checker.typeToString(type)}, which JSON cannot carry. ` +
    "Use strings, numbers, booleans, null, and arrays, plain objects and unions of those."
  );
}

/**
 * @param {ts.Symbol} symbol
 * @param {ts.TypeChecker} checker
 * @returns {{ readOnly: boolean, offeredWith?: string[] }}
 */
function labelsOf(symbol, checker) {
  const tags = symbol.getJsDocTags(checker);
  /** @param {string} wanted */
  const named = (wanted) => tags.filter(({ name }) => name.toLowerCase().replace(/[-_]/g, "") === wanted);
  const offeredWith = named("offeredwith").flatMap(({ text }) => ts.displayPartsToString(text).match(/[^\s,]+/g) ?? []);
  return { readOnly: named("readonly").length > 0, ...(offeredWith.length > 0 && { offeredWith }) };
}

/**
 * @param {Member[]} members
 * @param {ts.ObjectBindingPattern} pattern
 * @returns {Member[]}
 */
function withDefaults(members, pattern) {
  return members.map((member) => {
    const element = pattern.elements.find((one) => (one.propertyName ?? one.name).getText() === member.name);
    return element?.initializer ? { ...member, optional: true, default: defaultOf(element) } : member;
  });
}

/**
 * The default, if it is written out as JSON or as a string.
 * @param {ts.ParameterDeclaration | ts.BindingElement} declaration
 * @returns {import("../src/documents.js").Json | undefined}
 */
function defaultOf({ initializer }) {
  if (!initializer) return undefined;
  if (ts.isStringLiteralLike(initializer)) return initializer.text;
  try {
    return JSON.parse(initializer.getText());
  } catch {
    return undefined;
  }
}
