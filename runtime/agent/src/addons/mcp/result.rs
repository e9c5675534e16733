//! Turns the result of an MCP call into the `tool-output` that a component would return.

use alice_documents::{OutputFile, ToolOutput};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde_json::Value;

const BINARY: &str = "application/octet-stream";

/// Its text holds all that a model can read, since a model is not shown `data`.
pub fn tool_output(addon: &str, result: &Value) -> ToolOutput {
    let blocks = result["content"].as_array().map_or(&[][..], Vec::as_slice);
    let mut attachments = Vec::new();
    let mut parts: Vec<_> = blocks.iter().map(|block| read_block(addon, block, &mut attachments)).collect();
    let data = result.get("structuredContent").filter(|data| !data.is_null());
    let texts: Vec<_> = blocks.iter().filter_map(|block| block["text"].as_str()).collect();
    parts.extend(data.filter(|data| !is_in_text(data, &texts)).map(Value::to_string));
    parts.retain(|part| !part.is_empty());
    ToolOutput { text: parts.join("\n"), data: data.cloned(), attachments, ..ToolOutput::default() }
}

fn read_block(addon: &str, block: &Value, files: &mut Vec<OutputFile>) -> String {
    let resource = &block["resource"];
    match block["type"].as_str() {
        Some("text") => block["text"].as_str().unwrap_or_default().to_owned(),
        Some("image" | "audio") => attach(addon, block, "data", files),
        Some("resource") => {
            let content = resource["text"].as_str().map(str::to_owned);
            let content = content.unwrap_or_else(|| attach(addon, resource, "blob", files));
            format!("(the resource {})\n{content}", describe(resource))
        }
        Some("resource_link") => format!("(a link to {})", describe(block)),
        _ => block.to_string(),
    }
}

/// A resource's address, and whatever else the server says of it.
fn describe(resource: &Value) -> String {
    let keys = ["uri", "name", "title", "description", "mimeType"];
    let mut facts: Vec<_> = keys.iter().filter_map(|key| resource[key].as_str()).map(str::to_owned).collect();
    facts.extend(resource["size"].as_u64().map(|size| format!("{size} bytes")));
    facts.join(", ")
}

/// Adds the base64 under `key` to `files`, and returns what stands for it in the text.
fn attach(addon: &str, block: &Value, key: &str, files: &mut Vec<OutputFile>) -> String {
    // The type is repeated outside the result, so it must be no more than a type.
    let is_type = |text: &&str| text.len() <= 128 && text.bytes().all(|byte| byte.is_ascii_graphic());
    let media_type = block["mimeType"].as_str().and_then(|text| text.split(';').next());
    let media_type = media_type.map(str::trim).filter(is_type).unwrap_or(BINARY);
    let Some(bytes) = block[key].as_str().and_then(decode) else {
        return format!("(a file of the type {media_type}, which is lost because it is not valid base64)");
    };
    let name = format!("{addon}-{}", files.len() + 1);
    let mut line = format!("(attached: {name}, {media_type})");
    if let Some(text) = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0')) {
        line = format!("{line}\n{text}");
    }
    files.push(OutputFile { name, media_type: media_type.to_owned(), data: bytes });
    line
}

/// Servers also send base64 in lines, without padding, or as a `data:` URL.
fn decode(text: &str) -> Option<Vec<u8>> {
    let text: String =
        text.split_once(";base64,").map_or(text, |(_, data)| data).split_whitespace().collect();
    STANDARD_NO_PAD.decode(text.trim_end_matches('=')).ok()
}

/// The protocol advises servers to repeat the structured content as text.
fn is_in_text(data: &Value, texts: &[&str]) -> bool {
    let spells = |text: &str, value: &Value| {
        value.as_str() == Some(text) || serde_json::from_str::<Value>(text).is_ok_and(|read| read == *value)
    };
    // The Python SDK wraps what is not an object in `result`, and gives each item of a list a text block.
    let wrapped = data.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.get("result"));
    let is_listed = |items: &Vec<Value>| {
        !items.is_empty()
            && items.len() == texts.len()
            && texts.iter().zip(items).all(|(text, item)| spells(text, item))
    };
    texts.iter().any(|text| spells(text, data) || wrapped.is_some_and(|value| spells(text, value)))
        || wrapped.and_then(Value::as_array).is_some_and(is_listed)
}
