import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import ts from "typescript";
import { SDK } from "./support.js";

test("the documents' types have the fields of the published schemas", () => {
  const path = join(SDK, "src/documents.d.ts");
  const program = ts.createProgram([path], { strict: true, lib: ["lib.es5.d.ts"], types: [] });
  const checker = program.getTypeChecker();
  const symbols = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(path)));

  const schemas = {};
  const folder = join(SDK, "../../wit/schema");
  for (const file of readdirSync(folder)) {
    const schema = JSON.parse(readFileSync(join(folder, file)));
    const name = file.replace(".json", "").replace(/(?:^|-)(.)/g, (_, letter) => letter.toUpperCase());
    Object.assign(schemas, schema.$defs, { [name === "Event" ? "ChatEvent" : name]: schema });
  }
  const unique = (names) => [...new Set(names)].sort();
  for (const symbol of symbols.filter(({ name }) => name !== "Json")) {
    const type = checker.getDeclaredTypeOfSymbol(symbol);
    const ours = (type.isUnion() ? type.types : [type]).flatMap((one) => one.getProperties().map(({ name }) => name));
    const schema = schemas[symbol.name];
    const published = [schema, ...(schema.oneOf ?? [])].flatMap(({ properties }) => Object.keys(properties));
    assert.deepEqual(unique(ours), unique(published), symbol.name);
  }
  assert.ok(symbols.length > 20);
});
