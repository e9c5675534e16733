//! Reads a chat's messages back from Slack.

use alice_sdk::{Value, json, log};
use chat_kit::SendResult;

use crate::address::{Chat, micros};

const PAGE: usize = 200;
/// The most pages that are read at once, which bounds the memory that they take.
const MAX_PAGES: usize = 25;

/// A whole thread, or a channel back to `since` and at least one page, oldest first. Only the messages
/// that `is_wanted` are kept. `call` makes each request.
pub fn read(
    chat: &Chat,
    since: i64,
    mut is_wanted: impl FnMut(&Value) -> bool,
    mut call: impl FnMut(&str, &Value) -> SendResult<Value>,
) -> SendResult<Vec<Value>> {
    let mut arguments = json!({"channel": chat.channel, "limit": PAGE});
    let mut method = "conversations.history";
    if let Some(thread) = &chat.thread {
        (method, arguments["ts"]) = ("conversations.replies", json!(thread));
    }
    let mut messages = Vec::new();
    for number in 1..=MAX_PAGES {
        let mut answer = call(method, &arguments)?;
        let page = answer["messages"].as_array_mut().map(std::mem::take).unwrap_or_default();
        let is_far_enough =
            chat.thread.is_none() && page.iter().any(|message| micros(&message["ts"]) < Some(since));
        messages.extend(page.into_iter().filter(&mut is_wanted));
        let Some(cursor) = next_cursor(&answer).filter(|_| !is_far_enough) else { break };
        arguments["cursor"] = cursor.into();
        if number == MAX_PAGES {
            log!("Only {MAX_PAGES} pages of the history of {chat} were read.");
        }
    }
    messages.sort_by_key(|message| micros(&message["ts"]));
    // Each page of a thread starts with its first message.
    messages.dedup_by(|one, other| one["ts"] == other["ts"]);
    Ok(messages)
}

pub fn next_cursor(answer: &Value) -> Option<&str> {
    answer["response_metadata"]["next_cursor"].as_str().filter(|cursor| !cursor.is_empty())
}
