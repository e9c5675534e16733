//! Tool names and schemas, in the form that every provider accepts.

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::Tool;

const LONGEST_NAME: usize = 64;

/// A legal name for `name`. It depends on nothing else, so history stays the same when tools change.
pub fn wire_name(name: &str) -> String {
    let legal = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic());
    if starts_well && name.len() <= LONGEST_NAME && name.chars().all(legal) {
        return name.into();
    }
    let hash = hex::encode(&Sha256::digest(name)[..4]);
    let characters = name.chars().map(|c| if legal(c) { c } else { '_' });
    let stem = (!starts_well).then_some('t').into_iter().chain(characters);
    format!("{}_{hash}", stem.take(LONGEST_NAME - hash.len() - 1).collect::<String>())
}

pub fn real_name(tools: &[Tool], wire: &str) -> Option<String> {
    tools.iter().find(|tool| tool.name == wire || wire_name(&tool.name) == wire).map(|tool| tool.name.clone())
}

/// Makes the root a plain object with properties. The result may be looser than the original,
/// against which the caller still checks the arguments.
pub fn repair_schema(schema: &Value) -> Value {
    let mut root = schema.as_object().cloned().unwrap_or_default();
    let mut properties = Map::new();
    let required = flatten(schema, schema, &mut properties, 0);
    for key in ["$schema", "$ref", "oneOf", "anyOf", "allOf", "enum", "const", "not", "required"] {
        root.shift_remove(key);
    }
    properties.values_mut().for_each(repair_property);
    root.insert("type".into(), "object".into());
    let required: Vec<_> = properties.keys().filter(|name| required.contains(name)).collect();
    if !required.is_empty() {
        root.insert("required".into(), json!(required));
    }
    root.insert("properties".into(), properties.into());
    root.into()
}

/// Gathers the properties of `schema` and its branches, and returns those that every valid input has.
fn flatten(root: &Value, schema: &Value, properties: &mut Map<String, Value>, depth: usize) -> Vec<String> {
    // References can form a cycle.
    if depth > 4 {
        return Vec::new();
    }
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let known = properties.entry(name).or_insert_with(|| property.clone());
        if known != property {
            match known.get_mut("anyOf").and_then(Value::as_array_mut) {
                Some(options) if options.contains(property) => {}
                Some(options) => options.push(property.clone()),
                None => *known = json!({"anyOf": [known, property]}),
            }
        }
    }
    let list = |key: &str| schema[key].as_array().into_iter().flatten();
    let mut required: Vec<String> = list("required").filter_map(Value::as_str).map(String::from).collect();
    let target = schema["$ref"].as_str().and_then(|path| root.pointer(path.strip_prefix('#')?));
    for part in list("allOf").chain(target) {
        required.extend(flatten(root, part, properties, depth + 1));
    }
    let branches =
        list("oneOf").chain(list("anyOf")).map(|branch| flatten(root, branch, properties, depth + 1));
    let common = branches.reduce(|all, one| all.into_iter().filter(|name| one.contains(name)).collect());
    required.extend(common.into_iter().flatten());
    required
}

/// Providers refuse a boolean as a schema, and an array that has no `items`.
fn repair_property(schema: &mut Value) {
    let Some(object) = schema.as_object_mut() else {
        *schema = json!({});
        return;
    };
    let is_array =
        |kind: &Value| kind == "array" || kind.as_array().is_some_and(|all| all.contains(&json!("array")));
    if object.get("type").is_some_and(is_array) {
        repair_property(object.entry("items").or_insert(Value::Null));
    }
    for (key, value) in object {
        match (key.as_str(), value) {
            ("properties", Value::Object(inner)) => inner.values_mut().for_each(repair_property),
            ("anyOf" | "oneOf" | "allOf", Value::Array(inner)) => inner.iter_mut().for_each(repair_property),
            _ => {}
        }
    }
}
