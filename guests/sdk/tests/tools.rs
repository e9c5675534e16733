//! What `#[tool]` makes of a function.

use alice_sdk::{Failure, Result, ToolFunction, Value, glue, json, tool};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Unit {
    Metric,
    Imperial,
}

#[derive(Deserialize, JsonSchema)]
struct Point {
    x: f64,
}

/// Tells the
/// weather.
///
/// - Today only.
#[tool(read_only, offered_with = ["apiKey"])]
fn weather(
    /// A city,
    /// in English.
    city: &str,
    days_ahead: Option<u32>,
    unit: Option<Unit>,
    near: Option<Point>,
) -> Result<String> {
    if city.is_empty() {
        return Err(Failure::invalid("Name a city."));
    }
    Ok(format!("{city} {days_ahead:?} {unit:?} {:?}", near.map(|point| point.x)))
}

/// Starts again.
#[tool(name = "reset_all")]
fn reset() -> Value {
    json!({ "reset": true })
}

#[test]
fn a_function_is_described_compactly() {
    let expected = json!({
        "name": "weather",
        "description": "Tells the weather.\n\n- Today only.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "city": { "type": "string", "description": "A city, in English." },
                "daysAhead": { "type": "integer", "minimum": 0 },
                "unit": { "type": "string", "enum": ["metric", "imperial"] },
                "near": { "type": "object", "properties": { "x": { "type": "number" } }, "required": ["x"] },
            },
            "required": ["city"],
            "additionalProperties": false,
        },
        "readOnly": true,
        "offeredWith": ["apiKey"],
    });
    assert_eq!(json!(weather::describe()), expected);
}

#[test]
fn a_tool_is_mutating_unless_it_says_otherwise() {
    let schema = json!({ "type": "object", "properties": {}, "additionalProperties": false });
    let expected = json!({ "name": "reset_all", "description": "Starts again.", "inputSchema": schema, "readOnly": false });
    assert_eq!(json!(reset::describe()), expected);
}

#[test]
fn arguments_reach_the_function() {
    let output = weather::call(r#"{"city":"Oslo","daysAhead":2,"unit":null,"near":{"x":1.5}}"#).unwrap();
    assert_eq!(output.text, "Oslo Some(2) None Some(1.5)");
    assert_eq!(reset::call("{}").unwrap().data, Some(reset()));
}

#[test]
fn failures_name_their_cause() {
    assert_eq!(weather::call(r#"{"city":""}"#), Err(Failure::invalid("Name a city.")));
    let misspelt = weather::call(r#"{"city":"Oslo","days":1}"#).unwrap_err();
    assert!(misspelt.is(Failure::INVALID) && misspelt.message.contains("`daysAhead`"), "{misspelt}");
    let unknown = glue::call("wether", "{}", &[(weather::NAME, weather::call)]).unwrap_err();
    assert_eq!(unknown.message, "There is no tool wether. This addon has: weather.");
}

#[test]
fn the_question_mark_keeps_a_code() {
    let denied = std::io::Error::new(std::io::ErrorKind::PermissionDenied, "no");
    assert_eq!(Failure::from(denied), Failure::denied("no"));
    let from_host = glue::attempt::<()>(|| Err(Failure::new("newer-code", "why"))).unwrap_err();
    assert_eq!(Failure::from(from_host), Failure::new("newer-code", "why"));
}
