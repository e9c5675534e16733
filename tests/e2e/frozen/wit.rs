//! The items of the WIT, and the fields of the JSON documents that travel through it.

use std::fs;

use serde_json::Value;
use wit_parser::{Handle, Resolve, Type, TypeDefKind, TypeOwner};

use super::Surface;
use crate::support::*;

pub fn surface() -> Surface {
    let mut resolve = Resolve::new();
    resolve.push_dir(repository().join("wit")).unwrap();
    let (mut surface, schemas) = (items(&resolve), repository().join("wit/schema"));
    for file in files_under(&schemas) {
        let schema: Value = serde_json::from_slice(&fs::read(schemas.join(&file)).unwrap()).unwrap();
        let name = format!("schema {}", file.file_stem().unwrap().display());
        fields(&name, &schema, &mut surface);
    }
    surface
}

fn items(resolve: &Resolve) -> Surface {
    let mut surface = Surface::new();
    for (_, package) in &resolve.packages {
        let (name, major) = (&package.name, package.name.version.as_ref().unwrap().major);
        surface.insert(format!("package {}:{}@{major}", name.namespace, name.name));
    }
    for (_, interface) in &resolve.interfaces {
        let within = interface.name.as_ref().unwrap();
        // A record or variant is one line, since it cannot grow.
        for (name, &id) in interface.types.iter().filter(|(_, id)| !is_borrowed(resolve, **id)) {
            surface
                .insert(format!("type {within}.{name} = {}", definition(resolve, &resolve.types[id].kind)));
        }
        for (name, function) in &interface.functions {
            let params = list(
                function.params.iter().map(|param| format!("{}: {}", param.name, spell(resolve, &param.ty))),
            );
            surface.insert(format!(
                "func {within}.{name}({params}) -> {}",
                spell_optional(resolve, &function.result)
            ));
        }
    }
    for (_, world) in &resolve.worlds {
        for (side, items) in [("imports", &world.imports), ("exports", &world.exports)] {
            for name in items.keys().map(|key| resolve.name_world_key(key)) {
                surface.insert(format!("world {} {side} {}", world.name, name.split('@').next().unwrap()));
            }
        }
    }
    surface
}

/// Whether it only names another interface's type.
fn is_borrowed(resolve: &Resolve, id: wit_parser::TypeId) -> bool {
    let own = &resolve.types[id];
    matches!(own.kind, TypeDefKind::Type(Type::Id(other))
        if ![own.owner, TypeOwner::None].contains(&resolve.types[other].owner))
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn spell(resolve: &Resolve, ty: &Type) -> String {
    match ty {
        Type::Id(id) => {
            resolve.types[*id].name.clone().unwrap_or_else(|| definition(resolve, &resolve.types[*id].kind))
        }
        plain => format!("{plain:?}").to_lowercase(),
    }
}

fn spell_optional(resolve: &Resolve, ty: &Option<Type>) -> String {
    ty.as_ref().map_or("_".into(), |ty| spell(resolve, ty))
}

fn definition(resolve: &Resolve, kind: &TypeDefKind) -> String {
    let (of, maybe) = (|ty: &Type| spell(resolve, ty), |ty| spell_optional(resolve, ty));
    let inside = match kind {
        TypeDefKind::Type(ty) => return of(ty),
        TypeDefKind::Resource => return "resource".into(),
        TypeDefKind::Handle(Handle::Own(id) | Handle::Borrow(id)) => of(&Type::Id(*id)),
        TypeDefKind::Option(ty) | TypeDefKind::List(ty) => of(ty),
        TypeDefKind::Result(result) => list([&result.ok, &result.err].into_iter().map(maybe)),
        TypeDefKind::Tuple(tuple) => list(tuple.types.iter().map(of)),
        TypeDefKind::Record(record) => {
            list(record.fields.iter().map(|field| format!("{}: {}", field.name, of(&field.ty))))
        }
        TypeDefKind::Variant(variant) => {
            list(variant.cases.iter().map(|case| format!("{}: {}", case.name, maybe(&case.ty))))
        }
        TypeDefKind::Enum(cases) => list(cases.cases.iter().map(|case| case.name.clone())),
        other => panic!("teach this test to spell a {}", other.as_str()),
    };
    format!("{}<{inside}>", kind.as_str())
}

fn fields(path: &str, schema: &Value, surface: &mut Surface) {
    for (key, value) in schema.as_object().into_iter().flatten() {
        let each = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        match key.as_str() {
            "type" | "const" | "enum" | "$ref" => {
                surface.extend(each.iter().map(|value| format!("{path}: {key} {value}")))
            }
            "items" | "additionalProperties" => fields(&format!("{path}[]"), value, surface),
            "oneOf" | "anyOf" | "allOf" => {
                for case in each {
                    let tag = case["properties"]["type"]["const"].as_str().map(|tag| format!("({tag})"));
                    fields(&format!("{path}{}", tag.unwrap_or_default()), case, surface);
                }
            }
            "properties" | "$defs" => {
                for (name, field) in value.as_object().unwrap() {
                    let path = format!("{path}.{name}");
                    if field.get("type").is_none() {
                        surface.insert(format!("{path}: exists"));
                    }
                    fields(&path, field, surface);
                }
            }
            _ => {}
        }
    }
}

#[test]
fn an_addition_keeps_the_promises_and_a_change_does_not() {
    let wit = "package a:b@1.0.0; interface i { record r { x: u8 } f: func(r: r) -> option<string>; } world w { import i; }";
    let surface = |wit: &str| {
        let mut resolve = Resolve::new();
        resolve.push_str("a.wit", wit).unwrap();
        items(&resolve)
    };
    for (old, new, is_kept) in [
        ("f: func", "g: func(); f: func", true),
        ("world w {", "interface j {} world w { import j;", true),
        ("1.0.0", "1.1.0", true),
        ("1.0.0", "2.0.0", false),
        ("x: u8", "x: u8, y: u8", false),
        ("<string>", "<u32>", false),
        ("f: func", "g: func", false),
        ("import i", "export i", false),
    ] {
        assert_eq!(surface(wit).is_subset(&surface(&wit.replace(old, new))), is_kept, "{new}");
    }
}
