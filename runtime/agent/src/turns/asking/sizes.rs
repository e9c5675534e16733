//! Estimates how many tokens a request has, and shortens one that has too many.

use alice_model::{Block, Message, ModelInfo, Request, Role};
use serde_json::json;

use crate::text::head;

/// Few enough for code and for most scripts. English has about four.
pub(super) const BYTES_PER_TOKEN: usize = 3;
const FRAMING: usize = 12;
const IMAGE: usize = 1600;
/// The starter model is shown only the start of the system prompt, and the few tools that fit the message.
const STARTER_PREAMBLE: usize = 1400;
const MIN_CUT_BYTES: usize = 64;

pub(super) fn of_block(block: &Block) -> usize {
    let bytes = match block {
        Block::Image { .. } => return IMAGE,
        Block::Text { text } | Block::ToolResult { content: text, .. } => text.len(),
        Block::ToolUse { name, input, .. } => name.len() + input.to_string().len(),
        Block::Reasoning { data, .. } => data.to_string().len(),
    };
    bytes / BYTES_PER_TOKEN + FRAMING
}

pub(super) fn of_messages(messages: &[Message]) -> usize {
    messages.iter().flat_map(|message| &message.content).map(of_block).sum()
}

/// What comes ahead of the messages.
pub(super) fn of_preamble(request: &Request, info: &ModelInfo) -> usize {
    let tools = request.tool_bytes() / BYTES_PER_TOKEN + request.tools.len() * FRAMING;
    let whole = request.system.len() / BYTES_PER_TOKEN + tools;
    if info.starter { whole.min(STARTER_PREAMBLE) } else { whole }
}

/// How many tokens the messages may have.
pub(super) fn room(preamble: usize, info: &ModelInfo) -> usize {
    let window = info.context_window as usize;
    window.saturating_sub(info.max_output_tokens as usize).saturating_sub(preamble).max(window / 8)
}

/// Whether the prompt and the tools leave the messages no more than the least that they get.
pub(crate) fn is_cramped(request: &Request, info: &ModelInfo) -> bool {
    room(of_preamble(request, info), info) <= info.context_window as usize / 8
}

/// Keeps about `bytes` of a block. Shortening it again changes nothing.
pub(super) fn shorten(block: &mut Block, bytes: usize) {
    const NOTE: usize = 80;
    let cut = |text: &str| format!("{}\n[Cut to save room. It had {} bytes.]", head(text, bytes), text.len());
    match block {
        // A message often ends with its question.
        Block::Text { text } if text.len() > bytes + NOTE => {
            let end = &text[text.ceil_char_boundary(text.len() - bytes / 3)..];
            *text = format!(
                "{}\n[Cut to save room. It had {} bytes.]\n{end}",
                head(text, bytes - end.len()),
                text.len()
            );
        }
        Block::ToolResult { content: text, .. } if text.len() > bytes + NOTE => *text = cut(text),
        Block::ToolUse { input, .. } => {
            let text = input.to_string();
            if text.len() > 2 * (bytes + NOTE) {
                *input = json!({"arguments": cut(&text)});
            }
        }
        Block::Image { .. } if bytes < IMAGE => {
            *block = Block::Text { text: "[An image, no longer shown]".into() }
        }
        _ => {}
    }
}

/// The last resort, for one request: leaves out the oldest exchanges, and then cuts the longest blocks.
/// Returns whether the latest message that a person sent was cut.
pub(super) fn squeeze(messages: &mut Vec<Message>, room: usize) -> bool {
    let opens = |message: &Message| {
        message.role == Role::User && !matches!(message.content.first(), Some(Block::ToolResult { .. }))
    };
    let mut size = of_messages(messages);
    // The first exchange holds the summary, so it is the last to go.
    while size > room {
        let starts: Vec<_> = (0..messages.len()).filter(|&at| opens(&messages[at])).take(3).collect();
        let dropped = match *starts.as_slice() {
            [_, second, third] => second..third,
            [_, second] if of_messages(&messages[..second]) > room / 3 => 0..second,
            _ => break,
        };
        size -= of_messages(&messages[dropped.clone()]);
        messages.drain(dropped);
    }
    let whole = if size > room { messages.clone() } else { return false };
    let mut bytes = room * BYTES_PER_TOKEN;
    while of_messages(messages) > room && bytes >= MIN_CUT_BYTES {
        bytes = bytes * 3 / 4;
        messages.clone_from(&whole);
        messages.iter_mut().flat_map(|message| &mut message.content).for_each(|block| shorten(block, bytes));
    }
    let said = |message: &Message| {
        message.content.iter().rfind(|block| matches!(block, Block::Text { .. })).cloned()
    };
    whole.iter().rposition(opens).is_some_and(|at| said(&whole[at]) != said(&messages[at]))
}
