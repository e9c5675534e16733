//! Checks arguments against a stranger's schema at a bounded cost.
//!
//! The check runs outside the sandbox, and a few kilobytes of references can
//! take exponential time and memory. So a schema that is not small when written
//! out in full is checked only for its required arguments.

use alice_sandbox::Addon;
use jsonschema::{PatternOptions, Validator};
use serde_json::{Value, json};

use crate::text::head;

const MOST_NODES: usize = 4000;
const NODES_PER_PATTERN: usize = 100;
const DEEPEST: usize = 64;
const MOST_BACKTRACKING: usize = 10_000;
/// Their cost cannot be told from the schema's size.
const UNBOUNDED: [&str; 4] = ["$dynamicRef", "$recursiveRef", "unevaluatedProperties", "unevaluatedItems"];

pub(crate) fn validator(schema: &Value) -> Result<Validator, String> {
    let options = jsonschema::options()
        .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(MOST_BACKTRACKING));
    let built = match fit(schema, schema, 0, MOST_NODES) {
        Some(_) => options.build(schema),
        None => options.build(&json!({"required": schema.get("required").unwrap_or(&json!([]))})),
    };
    built.map_err(|error| error.to_string())
}

/// Refuses an addon that has a tool whose schema a model's provider would refuse, with the whole request.
pub fn check_schemas(addon: &Addon) -> Result<(), String> {
    addon.tools.iter().try_for_each(|tool| {
        check(&tool.input_schema).map_err(|cause| {
            format!("the schema of its tool `{}` is not valid JSON Schema: {}", tool.name, head(&cause, 300))
        })
    })
}

fn check(schema: &Value) -> Result<(), String> {
    match broken_reference(schema, schema) {
        Some(target) => Err(format!("the reference `{target}` leads to nothing in the schema")),
        None => validator(schema).map(drop),
    }
}

/// One to an anchor, or under another `$id`, gets the benefit of the doubt.
fn broken_reference<'a>(root: &Value, node: &'a Value) -> Option<&'a str> {
    match node {
        Value::Array(items) => items.iter().find_map(|item| broken_reference(root, item)),
        Value::Object(fields) if fields.contains_key("$id") && !std::ptr::eq(root, node) => None,
        Value::Object(fields) => fields.iter().find_map(|(key, value)| match (key.as_str(), value) {
            ("$ref", Value::String(target)) if target.starts_with("#/") && !target.contains('%') => {
                root.pointer(&target[1..]).is_none().then_some(target.as_str())
            }
            ("const" | "default" | "enum" | "examples", _) => None,
            _ => broken_reference(root, value),
        }),
        _ => None,
    }
}

/// What is left of `budget` once `node` is written out with its references, if it fits.
fn fit(root: &Value, node: &Value, depth: usize, budget: usize) -> Option<usize> {
    let budget = budget.checked_sub(1).filter(|_| depth < DEEPEST)?;
    match node {
        Value::Array(items) => items.iter().try_fold(budget, |left, item| fit(root, item, depth + 1, left)),
        Value::Object(fields) => {
            fields.iter().try_fold(budget, |left, (key, value)| match (key.as_str(), value) {
                (key, _) if UNBOUNDED.contains(&key) => None,
                // It would change what the references mean.
                ("$id" | "id", Value::String(_)) if depth > 0 => None,
                ("$ref", Value::String(target)) => {
                    let pointer = target.strip_prefix('#').filter(|pointer| !pointer.contains('%'))?;
                    fit(root, root.pointer(pointer)?, depth + 1, left)
                }
                ("pattern", Value::String(_)) => left.checked_sub(NODES_PER_PATTERN),
                ("patternProperties", Value::Object(patterns)) => {
                    fit(root, value, depth + 1, left.checked_sub(NODES_PER_PATTERN * patterns.len())?)
                }
                _ => fit(root, value, depth + 1, left),
            })
        }
        _ => Some(budget),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_schema_is_checked_whole_through_its_references() {
        let schema =
            json!({"properties": {"id": {"$ref": "#/$defs/id"}}, "$defs": {"id": {"pattern": "^[a-z]+$"}}});
        let validator = validator(&schema).unwrap();
        assert!(validator.is_valid(&json!({"id": "abc"})) && !validator.is_valid(&json!({"id": "123"})));
    }

    #[test]
    fn a_bad_schema_is_refused_with_the_cause() {
        for (text, cause) in [
            (json!({"type": "strng"}), "strng"),
            (json!({"pattern": "("}), "("),
            (json!({"$ref": "#/$defs/gone"}), "`#/$defs/gone` leads to nothing"),
        ] {
            let error = check(&json!({"properties": {"text": text}})).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
        check(&json!({"properties": {"more": {"$ref": "#/properties/more", "default": {"$ref": "#/x"}}}}))
            .unwrap();
    }

    #[test]
    fn a_schema_that_explodes_or_recurses_is_checked_only_for_what_it_requires() {
        let mut exploding =
            json!({"$ref": "#/$defs/0", "required": ["x"], "$defs": {"40": {"required": ["y"]}}});
        for level in 0..40 {
            let next = json!({"$ref": format!("#/$defs/{}", level + 1)});
            exploding["$defs"][level.to_string()] = json!({"anyOf": [next, next]});
        }
        let recursive =
            json!({"required": ["x"], "properties": {"x": {"allOf": [{"$ref": "#"}, {"$ref": "#"}]}}});
        for schema in [exploding, recursive] {
            let validator = validator(&schema).unwrap();
            assert!(validator.is_valid(&json!({"x": {}})) && !validator.is_valid(&json!({})));
        }
    }
}
