//! Checks arguments against a stranger's schema at a bounded cost.
//!
//! The check runs outside the sandbox, and a few kilobytes of references can
//! take exponential time and memory. So a schema that is not small when written
//! out in full is checked only for its required arguments.

use jsonschema::{PatternOptions, Validator};
use serde_json::{Value, json};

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
