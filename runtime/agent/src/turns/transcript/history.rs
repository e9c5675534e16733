//! Turns session records into messages that any provider accepts, whatever
//! crash, denial or foreign program left in the file.

use std::collections::{HashMap, HashSet};

use alice_model::{Block, Message, Role};
use alice_store::{Attachment, Record, RecordKind, Turn};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Recalled;
pub use crate::chats::records::note;
use crate::text::head;

/// The subtype of a message that was not addressed to her.
pub const CONTEXT: &str = "context";
/// The key of a result's record that lists the files which the tool returned for the model.
pub const TOOL_FILES: &str = "toolFiles";
/// The key of a result's record that says which addon ran, and what it used.
pub const FACTS: &str = "call";
/// The keys of a result's record that have its failure's code, and that mark its changes as staged in a draft.
pub const ERROR_CODE: &str = "errorCode";
pub const IS_STAGED: &str = "staged";
/// The key of an unanswered turn's last record that has what she had written by then.
pub const PARTIAL: &str = "partial";
/// The model is shown this much of its end.
const MAX_PARTIAL_BYTES: usize = 32 * 1024;
/// The key that marks a message which was sent while the kill switch was engaged.
const SENT_WHILE_KILLED: &str = "sentWhileKilled";
/// The subtypes of the last record of a turn that gave no answer.
pub const STOPPED: &str = "stopped";
pub const FAILED: &str = "failed";
/// In sessions from before those subtypes, the last record of a stopped turn has one of these texts.
const OLD_STOPPED_TEXTS: [&str; 2] = ["Stopped.", "Stopped by the kill switch."];
const MAX_CONTEXT_MESSAGES: usize = 20;
/// How much of a request is quoted to say which one was called off.
const MAX_QUOTE: usize = 80;

#[derive(Clone, Copy, PartialEq)]
pub enum FileSource {
    Sender,
    Tool,
}

/// The files of a record that the model is shown. Those that she sent are not among them.
pub fn files(record: &Record) -> Vec<(Attachment, FileSource)> {
    if record.kind != RecordKind::User || record.is_boundary() {
        return Vec::new();
    }
    let returned = record.rest.get(TOOL_FILES).and_then(|files| Vec::<Attachment>::deserialize(files).ok());
    let sent = record.attachments.iter().map(|file| (file.clone(), FileSource::Sender));
    sent.chain(returned.into_iter().flatten().map(|file| (file, FileSource::Tool))).collect()
}

/// Whether it is the message or the command that started a turn.
pub fn is_message(record: &Record) -> bool {
    let mut blocks = record.message.content.as_array().into_iter().flatten();
    matches!(record.kind, RecordKind::User | RecordKind::Command)
        && record.message.role == "user"
        && record.subtype.is_none()
        && !blocks.any(|block| block["type"] == "tool_result")
}

/// Whether a record only holds the place of a call that was waiting. Any other result is an error, or
/// has the facts of the guest that ran.
pub fn is_placeholder(record: &Record) -> bool {
    let block = &record.message.content[0];
    block["type"] == "tool_result" && block["is_error"] != true && !record.rest.contains_key(FACTS)
}

/// A message that is kept, and not answered.
pub fn context(mut record: Record, is_sent_while_killed: bool) -> Record {
    if is_sent_while_killed {
        record.rest.insert(SENT_WHILE_KILLED.into(), true.into());
    }
    Record { subtype: Some(CONTEXT.into()), ..record }
}

/// The last record of a turn that gave no answer. `text` is what the chat is told. It has the files that she sent,
/// unless they went with an answer that offered a draft.
pub fn unanswered(turn: &Turn, subtype: &str, text: &str) -> Record {
    Record {
        subtype: Some(subtype.into()),
        turn: Some(turn.id.clone()),
        attachments: if turn.offer.is_none() { turn.reply.attachments.clone() } else { Vec::new() },
        ..Record::new(RecordKind::Command, "assistant", text)
    }
}

/// The end of the reply that she was writing when a turn was cut short, as a message of hers.
fn partial_reply(record: &Record) -> Option<Vec<Block>> {
    let text = record.rest.get(PARTIAL)?.as_str()?;
    let end = text[text.ceil_char_boundary(text.len().saturating_sub(MAX_PARTIAL_BYTES))..].trim();
    (!end.is_empty()).then(|| vec![Block::Text { text: end.into() }])
}

/// What the model is told if `record` ends a turn that gave no answer, whose request would otherwise look open.
fn called_off(record: &Record, earlier: &[Record]) -> Option<String> {
    let first = earlier.iter().find(|other| other.turn.is_some() && other.turn == record.turn);
    let request = first.filter(|first| first.kind == RecordKind::User && first.subtype.is_none());
    let fate = match record.subtype.as_deref() {
        // The model never saw a command.
        _ if first.is_some_and(|first| first.kind == RecordKind::Command) => return None,
        Some(FAILED) => "failed, and its sender was told so",
        Some(STOPPED) => "was stopped and is called off",
        None if OLD_STOPPED_TEXTS.iter().any(|text| record.message.content == *text) => {
            "was stopped and is called off"
        }
        None if request.is_some() => "failed, and its sender was told so",
        _ => return None,
    };
    let quote = |request: &Record| {
        format!("The request that starts {}", json!(head(&text_of(&blocks(request)), MAX_QUOTE)))
    };
    let which = request.map_or_else(|| "An earlier request".to_owned(), quote);
    Some(format!("[{which} {fate}. Do not carry it out unless you are asked again.]"))
}

/// A record's content. Blocks that we do not know are left out.
pub fn blocks(record: &Record) -> Vec<Block> {
    match &record.message.content {
        Value::String(text) => vec![Block::Text { text: text.clone() }],
        Value::Array(blocks) => blocks
            .iter()
            .filter_map(|block| Block::deserialize(block).ok().or_else(|| foreign(block)))
            .collect(),
        _ => Vec::new(),
    }
}

/// Images and results as OpenAlice and Claude Code write them.
fn foreign(block: &Value) -> Option<Block> {
    match block["type"].as_str()? {
        "image" => {
            let source = &block["source"];
            let inline = source["media_type"].as_str().zip(source["data"].as_str());
            let inline =
                inline.or_else(|| block["url"].as_str()?.strip_prefix("data:")?.split_once(";base64,"));
            Some(match inline {
                Some((media_type, data)) => Block::Image { media_type: media_type.into(), data: data.into() },
                None => Block::Text { text: "[An image that is not stored here]".into() },
            })
        }
        "tool_result" => {
            let part = |part: &Value| part["text"].as_str().unwrap_or("[An image or a file]").to_owned();
            let content = match &block["content"] {
                Value::Array(parts) => parts.iter().map(part).collect::<Vec<_>>().join("\n"),
                Value::String(text) => text.clone(),
                Value::Null => String::new(),
                other => other.to_string(),
            };
            let tool_use_id = block["tool_use_id"].as_str()?.into();
            Some(Block::ToolResult { tool_use_id, content, is_error: block["is_error"] == true })
        }
        _ => None,
    }
}

pub fn text_of(blocks: &[Block]) -> String {
    let texts = blocks
        .iter()
        .filter_map(|block| if let Block::Text { text } = block { Some(text.as_str()) } else { None });
    texts.collect::<Vec<_>>().join("\n\n").trim().to_owned()
}

/// What comes between two of the model's messages.
#[derive(Default)]
struct UserSide {
    results: HashMap<String, Block>,
    /// Each with whether it is only context.
    said: Vec<(Block, bool)>,
}

impl UserSide {
    fn say(&mut self, text: String, is_context: bool) {
        if !text.trim().is_empty() {
            self.said.push((Block::Text { text }, is_context));
        }
    }

    /// Ends this side with what the model said next.
    fn answer(&mut self, messages: &mut Vec<Message>, mut content: Vec<Block>) {
        if messages.is_empty() && self.said.is_empty() {
            self.say("[The conversation goes on]".into(), false);
        }
        // Other programs give each call of one message a record of its own.
        if !self.results.is_empty() || !self.said.is_empty() {
            std::mem::take(self).close(messages);
        }
        match messages.last_mut() {
            Some(last) if last.role == Role::Assistant => last.content.append(&mut content),
            _ => messages.push(Message { role: Role::Assistant, content }),
        }
    }

    /// Answers every call of the message before it, in order, and drops results that answer none.
    fn close(mut self, messages: &mut Vec<Message>) {
        let mut content = Vec::new();
        for block in messages.last().into_iter().flat_map(|message| &message.content) {
            if let Block::ToolUse { id, .. } = block {
                let missing = || Block::ToolResult {
                    tool_use_id: id.clone(),
                    content: "This call has no result: it was interrupted.".into(),
                    is_error: true,
                };
                content.push(self.results.remove(id).unwrap_or_else(missing));
            }
        }
        let mut surplus = self
            .said
            .iter()
            .filter(|(_, is_context)| *is_context)
            .count()
            .saturating_sub(MAX_CONTEXT_MESSAGES);
        for (block, is_context) in self.said {
            if is_context && surplus > 0 {
                surplus -= 1;
            } else {
                content.push(block);
            }
        }
        if !content.is_empty() {
            messages.push(Message { role: Role::User, content });
        }
    }
}

/// `attached` has the blocks that stand for each of the records' [`files`], in order. A file without any is
/// only named.
pub fn messages(records: &[Record], attached: Vec<Vec<Block>>, recalled: &Recalled) -> Vec<Message> {
    let mut messages: Vec<Message> = Vec::new();
    let (mut side, mut attached) = (UserSide::default(), attached.into_iter());
    for (at, record) in records.iter().enumerate() {
        let mut content = blocks(record);
        match record.kind {
            _ if record.is_boundary() => {
                let summary =
                    record.rest.get("summary").and_then(Value::as_str).filter(|summary| !summary.is_empty());
                side.say(
                    summary
                        .map(|text| format!("[A summary of the conversation so far]\n{text}"))
                        .unwrap_or_default(),
                    false,
                );
            }
            RecordKind::Notification => {
                side.say(format!("[You sent this notification]\n{}", text_of(&content)), true)
            }
            RecordKind::User => {
                let speaker = record
                    .sender
                    .as_ref()
                    .map(|sender| format!("{}: ", sender.name.as_ref().unwrap_or(&sender.id)));
                let is_context = record.subtype.as_deref() == Some(CONTEXT);
                let warning = match record.rest.contains_key(SENT_WHILE_KILLED) {
                    true => "[This came while you were stopped, and is called off. Do not carry it out.]\n",
                    false => "",
                };
                for block in content {
                    match block {
                        Block::Text { text } => side.say(
                            format!("{warning}{}{text}", speaker.as_deref().unwrap_or_default()),
                            is_context,
                        ),
                        Block::ToolResult { ref tool_use_id, .. } => {
                            side.results.entry(tool_use_id.clone()).or_insert(block);
                        }
                        Block::Image { .. } => side.said.push((block, false)),
                        Block::ToolUse { .. } | Block::Reasoning { .. } => {}
                    }
                }
                for (file, source) in files(record) {
                    // Not every provider takes an image inside a result, so it follows the results.
                    if source == FileSource::Tool {
                        side.say(format!("[A tool's result above came with {}:]", file.name), false);
                    }
                    let named = || vec![Block::Text { text: format!("[Attached: {}]", file.name) }];
                    side.said.extend(
                        attached.next().unwrap_or_else(named).into_iter().map(|block| (block, false)),
                    );
                }
                side.say(recalled.block_after(record).cloned().unwrap_or_default(), false);
            }
            RecordKind::Assistant => {
                content.retain(|block| match block {
                    Block::Text { text } => !text.trim().is_empty(),
                    other => matches!(other, Block::ToolUse { .. } | Block::Reasoning { .. }),
                });
                if content.iter().all(|block| matches!(block, Block::Reasoning { .. })) {
                    continue;
                }
                side.answer(&mut messages, content);
            }
            RecordKind::Command => {
                if let Some(partial) = partial_reply(record) {
                    side.answer(&mut messages, partial);
                    side.say("[That reply of yours was cut short there.]".into(), false);
                }
                side.say(called_off(record, &records[..at]).unwrap_or_default(), false);
            }
            RecordKind::System | RecordKind::Unknown => {}
        }
    }
    side.close(&mut messages);
    if messages.last().is_none_or(|last| last.role == Role::Assistant) {
        messages.push(Message { role: Role::User, content: vec![Block::Text { text: "[Go on]".into() }] });
    }
    mend_call_ids(&mut messages);
    messages
}

/// Gives a new id to each call whose own is used twice, or has characters that some provider refuses.
fn mend_call_ids(messages: &mut [Message]) {
    let mut taken = HashSet::new();
    // Results come in the order of their calls.
    let mut unanswered = std::collections::VecDeque::new();
    for block in messages.iter_mut().flat_map(|message| &mut message.content) {
        match block {
            Block::ToolUse { id, extra, .. } => {
                let is_plain =
                    !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
                if !is_plain || !taken.insert(id.clone()) {
                    (*id, *extra) = (format!("mended_{}", taken.len()), None);
                    taken.insert(id.clone());
                }
                unanswered.push_back(id.clone());
            }
            Block::ToolResult { tool_use_id, .. } => {
                *tool_use_id = unanswered.pop_front().unwrap_or_default()
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_session_tells_a_stopped_turn_from_a_failed_one() {
        let of_turn =
            |kind, role, text: &str| Record { turn: Some("t".into()), ..Record::new(kind, role, text) };
        let request = [of_turn(RecordKind::User, "user", "Do it")];
        let note =
            |text, earlier: &[Record]| called_off(&of_turn(RecordKind::Command, "assistant", text), earlier);
        assert!(note("Stopped.", &request).unwrap().contains("\"Do it\" was stopped"));
        assert!(note("Stopped.", &[]).unwrap().contains("An earlier request was stopped"));
        assert!(note("I could not answer: it is down", &request).unwrap().contains("\"Do it\" failed"));
        assert_eq!(note("A new conversation starts here.", &[]), None);
    }
}
