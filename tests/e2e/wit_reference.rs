//! The second half of `docs/wit.md` is written from `wit/`, so that it can lack nothing.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;

use serde_json::Value;
use wit_parser::{Docs, Function, Handle, Interface, Resolve, Type, TypeDefKind, WorldItem};

use crate::support::*;

const MARK: &str = "<!-- `make golden` writes the rest from wit/. -->\n";

#[test]
fn the_wit_reference_is_golden() {
    let page = fs::read_to_string(repository().join("docs/wit.md")).unwrap();
    let mut page = format!("{}{MARK}", page.split_once(MARK).unwrap().0);
    let mut wit = Resolve::new();
    let (package, _) = wit.push_dir(repository().join("wit")).unwrap();
    let package = &wit.packages[package];

    write!(
        page,
        "\n## Worlds\n\n{}\n\n| World | | Imports | Exports |\n|---|---|---|---|\n",
        text(&package.docs)
    )
    .unwrap();
    for world in package.worlds.values().map(|id| &wit.worlds[*id]) {
        let [imports, exports] = [&world.imports, &world.exports].map(|items| {
            let links = items.values().map(|item| {
                let WorldItem::Interface { id, .. } = item else { panic!("{item:?} is not an interface") };
                format!("`{}`", wit.interfaces[*id].name.as_ref().unwrap())
            });
            links.collect::<Vec<_>>().join(", ")
        });
        writeln!(page, "| `{}` | {} | {imports} | {exports} |", world.name, cell(&world.docs)).unwrap();
    }
    page += "\n## Interfaces\n";
    let interfaces: BTreeMap<_, _> = package.interfaces.iter().collect();
    for (name, id) in interfaces {
        write!(page, "\n### Interface `{name}`\n{}", interface(&wit, &wit.interfaces[*id])).unwrap();
    }
    page += &documents();
    assert_golden("docs/wit.md", &page);
}

fn text(docs: &Docs) -> &str {
    docs.contents.as_deref().unwrap_or_default().trim()
}

fn cell(docs: &Docs) -> String {
    text(docs).split_whitespace().collect::<Vec<_>>().join(" ")
}

fn paragraph(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("\n{text}\n") }
}

fn interface(wit: &Resolve, interface: &Interface) -> String {
    let mut rows = paragraph(text(&interface.docs)) + "\n| Item | |\n|---|---|\n";
    let mut row = |item: String, docs: &Docs| writeln!(rows, "| `{item}` | {} |", cell(docs)).unwrap();
    for (name, definition) in interface.types.iter().map(|(name, id)| (name, &wit.types[*id])) {
        let typed = |ty: Option<Type>| ty.map(|ty| format!(": {}", spell(wit, ty))).unwrap_or_default();
        let (kind, members): (_, Vec<_>) = match &definition.kind {
            // A `use` of another interface's.
            TypeDefKind::Type(Type::Id(_)) => continue,
            TypeDefKind::Type(ty) => (format!("type {name} = {}", spell(wit, *ty)), Vec::new()),
            TypeDefKind::Resource => (format!("resource {name}"), Vec::new()),
            TypeDefKind::Record(record) => (
                format!("record {name}"),
                record.fields.iter().map(|field| (&field.name, Some(field.ty), &field.docs)).collect(),
            ),
            TypeDefKind::Variant(variant) => (
                format!("variant {name}"),
                variant.cases.iter().map(|case| (&case.name, case.ty, &case.docs)).collect(),
            ),
            other => panic!("the reference cannot show {other:?} yet"),
        };
        row(kind, &definition.docs);
        members.into_iter().for_each(|(member, ty, docs)| row(format!("{name}.{member}{}", typed(ty)), docs));
    }
    interface.functions.values().for_each(|function| row(signature(wit, function), &function.docs));
    rows
}

fn signature(wit: &Resolve, function: &Function) -> String {
    let given = function.params.iter().filter(|parameter| parameter.name != "self");
    let given: Vec<_> =
        given.map(|parameter| format!("{}: {}", parameter.name, spell(wit, parameter.ty))).collect();
    let result = function.result.map(|ty| format!(" -> {}", spell(wit, ty))).unwrap_or_default();
    format!("{}({}){result}", function.name.trim_start_matches("[method]"), given.join(", "))
}

fn spell(wit: &Resolve, ty: Type) -> String {
    let Type::Id(id) = ty else { return format!("{ty:?}").to_lowercase() };
    let of = |name: &str, types: &[Option<Type>]| {
        let types: Vec<_> = types.iter().map(|ty| ty.map_or("_".into(), |ty| spell(wit, ty))).collect();
        format!("{name}<{}>", types.join(", "))
    };
    match (&wit.types[id].name, &wit.types[id].kind) {
        (Some(name), _) => name.clone(),
        (_, TypeDefKind::List(item)) => of("list", &[Some(*item)]),
        (_, TypeDefKind::Option(some)) => of("option", &[Some(*some)]),
        (_, TypeDefKind::Result(result)) => of("result", &[result.ok, result.err]),
        (_, TypeDefKind::Tuple(tuple)) => of("tuple", &Vec::from_iter(tuple.types.iter().copied().map(Some))),
        (_, TypeDefKind::Handle(Handle::Own(resource))) => spell(wit, Type::Id(*resource)),
        (_, other) => panic!("the reference cannot show {other:?} yet"),
    }
}

/// Each document and each of their parts once, by name.
fn documents() -> String {
    let (folder, mut shapes) = (repository().join("wit/schema"), BTreeMap::new());
    let read = |file| serde_json::from_slice::<Value>(&fs::read(folder.join(file)).unwrap()).unwrap();
    let schemas: Vec<_> = files_under(&folder).into_iter().map(read).collect();
    for (name, part) in schemas.iter().flat_map(|schema| schema["$defs"].as_object().into_iter().flatten()) {
        shapes.insert(kebab(name), part);
    }
    shapes.extend(schemas.iter().map(|schema| (schema["title"].as_str().unwrap().to_owned(), schema)));

    let mut page = String::from(
        "\n## Documents\n\nThese are the JSON documents and their parts. [`wit/schema/`](../wit/schema) has them as JSON \
         Schemas.\nA field marked `?` may be left out. Times are RFC 3339, or milliseconds where the name ends in `Ms`.\n\
         Ignore the fields that you do not know, and expect values and event types that are not listed yet.\n",
    );
    for (name, shape) in shapes {
        write!(page, "\n### `{name}`\n{}{}", paragraph(meaning(shape)), fields(shape)).unwrap();
        let values = |shape: &Value| {
            let listed = shape["enum"].as_array().into_iter().flatten().chain(shape.get("const"));
            listed.map(|value| format!("`{value}`")).collect::<Vec<_>>().join(", ")
        };
        page += &paragraph(&values(shape));
        let mut listed = String::new();
        for case in shape["oneOf"].as_array().into_iter().flatten() {
            match case["properties"]["type"].get("const") {
                Some(tag) => write!(page, "\n**`\"type\": {tag}`** {}\n{}", meaning(case), fields(case)),
                None if values(case).is_empty() => Ok(()),
                None => writeln!(listed, "{}", format!("- {} {}", values(case), meaning(case)).trim_end()),
            }
            .unwrap();
        }
        page += &paragraph(listed.trim_end());
    }
    page
}

fn meaning(schema: &Value) -> &str {
    schema["description"].as_str().unwrap_or_default()
}

fn fields(shape: &Value) -> String {
    let mut rows = String::new();
    let all = shape["properties"].as_object().into_iter().flatten();
    for (name, field) in all.filter(|(_, field)| field.get("const").is_none()) {
        let is_required =
            shape["required"].as_array().is_some_and(|names| names.iter().any(|one| one == name));
        let mark = if is_required { "" } else { "?" };
        writeln!(rows, "| `{name}`{mark} | {} | {} |", kind(field), meaning(field).replace('\n', " "))
            .unwrap();
    }
    if rows.is_empty() { rows } else { format!("\n| Field | Type | |\n|---|---|---|\n{rows}") }
}

fn kind(field: &Value) -> String {
    if let Some(target) = field["$ref"].as_str() {
        return format!("[`{0}`](#{0})", kebab(target.trim_start_matches("#/$defs/")));
    }
    // One that may be null lists its other type first.
    match (field.pointer("/anyOf/0"), field.get("items"), field.pointer("/type/0").or(field.get("type"))) {
        (Some(some), ..) => kind(some),
        (_, Some(item), _) => format!("array of {}", kind(item)),
        (.., name) => name.and_then(Value::as_str).unwrap_or("any").to_owned(),
    }
}

fn kebab(name: &str) -> String {
    let dashed =
        name.chars().flat_map(|letter| letter.is_uppercase().then_some('-').into_iter().chain([letter]));
    dashed.collect::<String>().trim_start_matches('-').to_lowercase()
}
