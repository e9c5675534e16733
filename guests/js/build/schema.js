// Derives a JSON Schema from a type, in its shortest form, since the model reads it on every turn.
import ts from "typescript";

/** @import { Json } from "../src/documents.js" */
/** @typedef {{ [key: string]: Json }} Schema */

/**
 * A property of an object, or a parameter of a tool.
 * @typedef {object} Member
 * @property {string} name
 * @property {ts.Type} type
 * @property {boolean} optional
 * @property {string} description
 * @property {Json} [default]
 */

const { TypeFlags: Is } = ts;

/** A type that JSON cannot carry. */
export class Unsupported extends Error {
  /**
   * @param {string} path Such as `trip.stops[].when`.
   * @param {ts.Type} type
   */
  constructor(path, type) {
    super(path);
    this.path = path;
    this.type = type;
  }
}

/**
 * Joins the lines of each paragraph of a doc comment. List items keep their own lines.
 * @param {ts.Symbol} symbol
 * @param {ts.TypeChecker} checker
 * @returns {string}
 */
export function descriptionOf(symbol, checker) {
  const written = ts.displayPartsToString(symbol.getDocumentationComment(checker)) || inlineComment(symbol);
  const text = written.replaceAll("\r", "").trim();
  return text.replace(/[ \t]*\n\s*/g, (gap, index) =>
    /\n[^]*\n/.test(gap) || text.startsWith("- ", index + gap.length) ? "\n" : " ",
  );
}

/**
 * The compiler overlooks the doc comment of a property in a type that is written on one line.
 * @param {ts.Symbol} symbol
 * @returns {string}
 */
function inlineComment({ valueDeclaration: node }) {
  if (!node || !ts.isPropertySignature(node)) return "";
  const before = node.getSourceFile().text.slice(node.pos, node.getStart());
  return /^ *\/\*\*(.*)\*\/ *$/.exec(before)?.[1] ?? "";
}

/** Makes the schema of one tool's arguments. */
export class SchemaWriter {
  #checker;
  /** @type {Set<ts.Type>} The types that the one being written is inside of. */
  #open = new Set();
  /** @type {Map<ts.Type, string>} Only a recursive type gets a name. */
  #names = new Map();
  /** @type {Record<string, Schema>} */
  #definitions = {};

  /** @param {ts.TypeChecker} checker */
  constructor(checker) {
    this.#checker = checker;
  }

  /**
   * @param {Member[]} members
   * @returns {Schema}
   */
  arguments(members) {
    const schema = this.#object(members, "", false);
    return this.#names.size > 0 ? { ...schema, $defs: this.#definitions } : schema;
  }

  /**
   * @param {ts.Type} type
   * @returns {Member[]}
   */
  membersOf(type) {
    return type.getProperties().map((symbol) => ({
      name: symbol.name,
      type: this.#checker.getTypeOfSymbol(symbol),
      optional: Boolean(symbol.flags & ts.SymbolFlags.Optional),
      description: descriptionOf(symbol, this.#checker),
    }));
  }

  /**
   * Whether it is data alone, unlike a `Date`, a `Map`, a function or an instance of a class.
   * @param {ts.Type} type
   * @returns {boolean}
   */
  isPlainObject(type) {
    if (type.isIntersection()) return type.types.every((part) => this.isPlainObject(part));
    const hasBehaviour =
      type.getCallSignatures().length + type.getConstructSignatures().length > 0 ||
      Boolean((type.symbol?.flags ?? 0) & ts.SymbolFlags.Class) ||
      type.getProperties().some((property) => property.flags & ts.SymbolFlags.Method);
    return Boolean(type.flags & (Is.Object | Is.NonPrimitive)) && !hasBehaviour;
  }

  /**
   * @param {Member[]} members
   * @param {string} prefix
   * @param {Schema | false} others The schema of any other property.
   * @returns {Schema}
   */
  #object(members, prefix, others) {
    const properties = members.map(({ name, type, description, default: value }) => {
      const schema = { ...this.#schema(type, prefix + name) };
      if (description) schema.description = description;
      if (value !== undefined) schema.default = value;
      return [name, schema];
    });
    const required = members
      .filter(({ type, optional }) => !optional && !choicesOf(type).some(({ flags }) => flags & Is.Undefined))
      .map(({ name }) => name);
    return {
      type: "object",
      properties: Object.fromEntries(properties),
      ...(required.length > 0 && { required }),
      additionalProperties: others,
    };
  }

  /**
   * @param {ts.Type} type
   * @param {string} path
   * @returns {Schema}
   */
  #schema(type, path) {
    // A generic type can grow with every level, and so never repeat.
    if (this.#open.size > 64) throw new Unsupported(path.replace(/[.[].*/, ""), type);
    if (this.#open.has(type) && !this.#names.has(type)) {
      const name = (type.aliasSymbol ?? type.symbol)?.name.replace(/\W/g, "") || "Type";
      this.#names.set(type, [...this.#names.values()].includes(name) ? `${name}_${this.#names.size}` : name);
    }
    if (!this.#names.has(type)) {
      this.#open.add(type);
      const schema = this.#union(type, path);
      this.#open.delete(type);
      const name = this.#names.get(type);
      if (!name) return schema;
      this.#definitions[name] = schema;
    }
    return { $ref: `#/$defs/${this.#names.get(type)}` };
  }

  /**
   * @param {ts.Type} type
   * @param {string} path
   * @returns {Schema}
   */
  #union(type, path) {
    if (!type.isUnion()) return this.#single(type, path);
    const choices = type.types.filter(({ flags }) => !(flags & Is.Undefined));
    let values = choices.map((choice) => this.#literal(choice)).filter((value) => value !== undefined);
    const schemas = choices
      .filter((choice) => this.#literal(choice) === undefined)
      .map((choice) => this.#schema(choice, path));
    if (values.includes(true) && values.includes(false)) {
      values = values.filter((value) => typeof value !== "boolean");
      schemas.push({ type: "boolean" });
    }
    if (values.length > 0) schemas.push(enumOf(values));
    return schemas.length === 1 && schemas[0] ? schemas[0] : { anyOf: schemas };
  }

  /**
   * @param {ts.Type} type
   * @param {string} path
   * @returns {Schema}
   */
  #single(type, path) {
    const checker = this.#checker;
    const value = this.#literal(type);
    if (value !== undefined) return enumOf([value]);
    if (type.flags & Is.Unknown) return {};
    if (type.flags & Is.Null) return { type: "null" };
    if (type.flags & Is.StringLike) return { type: "string" };
    if (type.flags & Is.Number) return { type: "number" };
    if (type.getProperty("__integer")) return { type: "integer" };
    // A branded string or number.
    const primitive = type.isIntersection() && type.types.find(({ flags }) => flags & (Is.String | Is.Number));
    if (primitive) return this.#single(primitive, path);

    if (checker.isArrayType(type) || checker.isTupleType(type)) return this.#array(type, path);
    if (!this.isPlainObject(type)) throw new Unsupported(path, type);
    const members = this.membersOf(type);
    const indexed = type.getStringIndexType() ?? type.getNumberIndexType();
    if (!indexed && members.length === 0) return { type: "object" };
    return this.#object(members, `${path}.`, indexed ? this.#schema(indexed, `${path}[]`) : false);
  }

  /**
   * @param {ts.Type} type
   * @param {string} path
   * @returns {Schema}
   */
  #array(type, path) {
    const reference = /** @type {ts.TupleTypeReference} */ (type);
    const items = this.#checker.getTypeArguments(reference).map((item) => this.#schema(item, `${path}[]`));
    if (this.#checker.isArrayType(type)) return { type: "array", items: items[0] ?? {} };
    const { minLength, fixedLength } = reference.target;
    const rest = items.slice(fixedLength);
    if (rest.length > 1) throw new Unsupported(path, type);
    const tuple = { type: "array", prefixItems: items.slice(0, fixedLength), minItems: minLength };
    return rest[0] ? { ...tuple, items: rest[0] } : { ...tuple, maxItems: fixedLength };
  }

  /**
   * @param {ts.Type} type
   * @returns {string | number | boolean | undefined}
   */
  #literal(type) {
    if (type.isStringLiteral() || type.isNumberLiteral()) return type.value;
    return type.flags & Is.BooleanLiteral ? this.#checker.typeToString(type) === "true" : undefined;
  }
}

/**
 * @param {ts.Type} type
 * @returns {ts.Type[]}
 */
function choicesOf(type) {
  return type.isUnion() ? type.types : [type];
}

/**
 * @param {(string | number | boolean)[]} values
 * @returns {Schema}
 */
function enumOf(values) {
  const type = typeof values[0];
  return values.every((value) => typeof value === type) ? { type, enum: values } : { enum: values };
}
