//! Turns session records into messages that any provider accepts, whatever
//! crash, denial or foreign program left in the file.

use std::collections::HashMap;

use alice_model::{Block, Message, Role};
use alice_store::{Attachment, Record, RecordKind};
use serde::Deserialize;
use serde_json::Value;

/// The subtype of a message that was not addressed to her.
pub(super) const CONTEXT: &str = "context";
/// The subtype of something that the host tells the model.
pub(super) const NOTE: &str = "note";
const MOST_CONTEXT: usize = 20;

/// A record's content. Blocks that we do not know are left out.
pub(super) fn blocks(record: &Record) -> Vec<Block> {
    match &record.message.content {
        Value::String(text) => vec![Block::Text { text: text.clone() }],
        Value::Array(blocks) => blocks.iter().filter_map(|block| Block::deserialize(block).ok()).collect(),
        _ => Vec::new(),
    }
}

pub(super) fn text_of(blocks: &[Block]) -> String {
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
        let mut surplus =
            self.said.iter().filter(|(_, is_context)| *is_context).count().saturating_sub(MOST_CONTEXT);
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

/// `attached` gives the block that stands for a file.
pub(super) fn messages(records: &[Record], mut attached: impl FnMut(&Attachment) -> Block) -> Vec<Message> {
    let mut messages: Vec<Message> = Vec::new();
    let mut side = UserSide::default();
    for record in records {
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
                for block in content {
                    match block {
                        Block::Text { text } => {
                            side.say(format!("{}{text}", speaker.as_deref().unwrap_or_default()), is_context)
                        }
                        Block::ToolResult { ref tool_use_id, .. } => {
                            side.results.entry(tool_use_id.clone()).or_insert(block);
                        }
                        Block::Image { .. } => side.said.push((block, false)),
                        Block::ToolUse { .. } | Block::Reasoning { .. } => {}
                    }
                }
                side.said.extend(record.attachments.iter().map(|file| (attached(file), false)));
            }
            RecordKind::Assistant => {
                content.retain(|block| match block {
                    Block::Text { text } => !text.trim().is_empty(),
                    other => matches!(other, Block::ToolUse { .. } | Block::Reasoning { .. }),
                });
                if content.iter().all(|block| matches!(block, Block::Reasoning { .. })) {
                    continue;
                }
                if messages.is_empty() && side.said.is_empty() {
                    side.say("[The conversation goes on]".into(), false);
                }
                std::mem::take(&mut side).close(&mut messages);
                match messages.last_mut() {
                    Some(last) if last.role == Role::Assistant => last.content.append(&mut content),
                    _ => messages.push(Message { role: Role::Assistant, content }),
                }
            }
            RecordKind::Command | RecordKind::System | RecordKind::Other => {}
        }
    }
    side.close(&mut messages);
    messages
}
