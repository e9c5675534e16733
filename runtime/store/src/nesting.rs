//! JSON that is nested too deeply can be written, but not read back.

use serde_json::Value;

/// For documents from outside. It leaves room for what the host wraps around them.
pub const DEEPEST_DOCUMENT: usize = 64;
/// The parser gives up at 128.
const DEEPEST_STORED: usize = 120;

pub fn is_too_deep(document: &Value) -> bool {
    fn exceeds(value: &Value, levels: usize) -> bool {
        match value {
            Value::Array(items) => levels == 0 || items.iter().any(|item| exceeds(item, levels - 1)),
            Value::Object(fields) => levels == 0 || fields.values().any(|field| exceeds(field, levels - 1)),
            _ => false,
        }
    }
    exceeds(document, DEEPEST_DOCUMENT)
}

/// The last check before JSON text is stored.
pub(crate) fn can_be_read_back(text: &str) -> bool {
    let (mut depth, mut in_string, mut is_escaped) = (0_usize, false, false);
    text.bytes().all(|byte| {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth -= 1,
            _ => {}
        }
        depth <= DEEPEST_STORED
    })
}
