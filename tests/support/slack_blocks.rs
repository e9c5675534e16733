//! The fake Slack's Block Kit: what it accepts, and what people see of it.

use serde_json::Value;

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn is_text(value: &Value, most: usize) -> bool {
    value.as_str().is_some_and(|text| (1..=most).contains(&text.chars().count()))
}

fn is_text_object(object: &Value, most: usize) -> bool {
    (object["type"] == "plain_text" || object["type"] == "mrkdwn") && is_text(&object["text"], most)
}

/// Whether it has at least one element, and all of them pass.
fn all_elements(parent: &Value, is_valid: impl Fn(&Value) -> bool) -> bool {
    !items(&parent["elements"]).is_empty() && items(&parent["elements"]).iter().all(is_valid)
}

fn is_inline(element: &Value) -> bool {
    let is_style = |(name, value): (&String, &Value)| {
        ["bold", "italic", "strike", "code"].contains(&name.as_str()) && value.is_boolean()
    };
    element.get("style").is_none_or(|style| style.as_object().is_some_and(|style| style.iter().all(is_style)))
        && match element["type"].as_str() {
            Some("text") => is_text(&element["text"], usize::MAX),
            Some("link") => is_text(&element["url"], 3000),
            Some("user" | "usergroup" | "broadcast" | "channel" | "emoji") => true,
            _ => false,
        }
}

fn is_block(block: &Value) -> bool {
    let is_container = |container: &Value| {
        matches!(
            container["type"].as_str(),
            Some("rich_text_section" | "rich_text_quote" | "rich_text_preformatted")
        ) && all_elements(container, is_inline)
    };
    let is_button = |button: &Value| {
        button["type"] == "button"
            && is_text_object(&button["text"], 75)
            && is_text(&button["value"], 2000)
            && items(&block["elements"])
                .iter()
                .filter(|other| other["action_id"] == button["action_id"])
                .count()
                == 1
    };
    block.get("block_id").is_none_or(|id| is_text(id, 255))
        && match block["type"].as_str() {
            Some("rich_text") => all_elements(block, is_container),
            Some("section") => is_text_object(&block["text"], 3000),
            Some("context") => all_elements(block, |element| is_text_object(element, 3000)),
            Some("actions") => all_elements(block, is_button),
            _ => false,
        }
}

pub fn are_valid(blocks: &Value) -> bool {
    blocks.as_array().is_some_and(|blocks| blocks.len() <= 50 && blocks.iter().all(is_block))
}

/// Whether a message, or a part of one, notifies a person, a group or a whole channel.
pub fn pings(part: &Value) -> bool {
    let is_mrkdwn = part["type"] == "mrkdwn" || part.get("channel").is_some();
    let text = part["text"].as_str().filter(|_| is_mrkdwn).unwrap_or_default();
    let links_names = part["link_names"] == true || part["parse"] == "full" || part["type"] == "mrkdwn";
    text.contains("<!")
        || text.contains("<@")
        || links_names && text.contains('@')
        || matches!(part["type"].as_str(), Some("user" | "usergroup" | "broadcast"))
        || ["blocks", "elements"].iter().flat_map(|key| items(&part[key])).any(pings)
        || part["text"].is_object() && pings(&part["text"])
}

/// The words that people see, without the small print. Blocks hide a message's `text`.
pub fn text_of(message: &Value) -> String {
    let words = |element: &Value| element["text"].as_str().unwrap_or_default().to_owned();
    let mut lines = Vec::new();
    for block in items(&message["blocks"]) {
        if block["type"] == "rich_text" {
            let line =
                |container: &Value| items(&container["elements"]).iter().map(words).collect::<String>();
            lines.extend(items(&block["elements"]).iter().map(line));
        } else if block["type"] == "section" {
            lines.push(words(&block["text"]));
        }
    }
    if lines.is_empty() { words(message) } else { lines.join("\n") }
}

pub fn buttons_of(message: &Value) -> Vec<(String, String)> {
    let rows = items(&message["blocks"]).iter().filter(|block| block["type"] == "actions");
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let buttons = rows.flat_map(|row| items(&row["elements"]));
    buttons.map(|button| (text(&button["text"]["text"]), text(&button["value"]))).collect()
}
