//! What a person is shown of a session's records.

use alice_model::Block;
use alice_store::{Attachment, Record, RecordKind, Sender};
use serde::Serialize;
use serde_json::Value;

use super::rows::CallRow;
use crate::calls::rows::drafts::{self, Fate, fate_in};
use crate::chats::records::{SAID, typed_and_heard};
use crate::turns::transcript::RECALLED;
use crate::turns::transcript::history::{self, blocks, is_message, text_of};

#[derive(Serialize)]
pub struct Entry {
    /// Unique in its chat. A reply has the id that it was streamed under.
    pub id: String,
    pub at: String,
    pub turn: Option<String>,
    pub text: String,
    pub files: Vec<Attachment>,
    #[serde(flatten)]
    pub kind: EntryKind,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum EntryKind {
    /// What someone wrote. The owner's own messages have no sender.
    Message {
        sender: Option<Sender>,
        is_command: bool,
        is_queued: bool,
        /// What she made of its recordings, and how many of her notes it brought to mind.
        transcript: Option<String>,
        recalled_notes: usize,
    },
    /// What the model wrote. It is not the answer if calls come with it.
    Reply {
        is_answer: bool,
    },
    /// What the host answered, as to a command.
    Output,
    Notification,
    /// The end of a turn that gave no answer. The text is what she had written by then.
    Unfinished {
        is_stopped: bool,
        cause: String,
    },
    /// The text is the call's first argument.
    Call(CallRow),
    /// What became of a draft. `written` has the files that it added or changed, and `change` is for an undo.
    Draft {
        fate: Fate,
        draft: Option<String>,
        change: Option<String>,
        written: Vec<String>,
    },
    /// Something that the host told the model, with the subtype of its record.
    Note {
        subtype: String,
    },
    /// A line between messages, such as where a new conversation starts.
    Divider,
}

impl Entry {
    pub(super) fn new(record: &Record, kind: EntryKind, text: String) -> Self {
        let (id, at, turn) = (record.uuid.clone(), record.timestamp.clone(), record.turn.clone());
        Self { id, at, turn, text, files: Vec::new(), kind }
    }

    /// What a record says, apart from its calls and their results.
    pub(super) fn of(record: &Record) -> Option<Self> {
        let (content, subtype) = (blocks(record), record.subtype.as_deref());
        let field = |key: &str| record.rest.get(key).and_then(Value::as_str).map(str::to_owned);
        let text = text_of(&content);
        let (kind, text) = match (record.kind, fate_in(record)) {
            _ if record.is_rewind() => return None,
            _ if record.is_boundary() => match field("summary").filter(|summary| !summary.is_empty()) {
                Some(summary) => (EntryKind::Note { subtype: "summary".into() }, summary),
                None => (EntryKind::Divider, "A new conversation starts here".into()),
            },
            (_, Some(fate)) => {
                let kind =
                    EntryKind::Draft { fate, draft: field(drafts::ID), change: None, written: Vec::new() };
                (kind, field(SAID).unwrap_or(text))
            }
            _ if is_message(record) || subtype == Some(history::CONTEXT) => {
                let (sender, is_command) = (record.sender.clone(), record.kind == RecordKind::Command);
                let (typed, heard) = typed_and_heard(record).unzip();
                let transcript = heard.map(|heard| heard.trim().to_owned());
                let recalled_notes = record.rest.get(RECALLED).and_then(Value::as_array).map_or(0, Vec::len);
                let kind =
                    EntryKind::Message { sender, is_command, is_queued: false, transcript, recalled_notes };
                (kind, typed.map_or(text, str::to_owned))
            }
            (RecordKind::Assistant, _) => {
                let is_answer = !content.iter().any(|block| matches!(block, Block::ToolUse { .. }));
                (EntryKind::Reply { is_answer }, text)
            }
            (RecordKind::Command, _) if matches!(subtype, Some(history::STOPPED | history::FAILED)) => {
                let kind =
                    EntryKind::Unfinished { is_stopped: subtype == Some(history::STOPPED), cause: text };
                (kind, field(history::PARTIAL).unwrap_or_default())
            }
            (RecordKind::Command, _) => (EntryKind::Output, text),
            (RecordKind::Notification, _) => (EntryKind::Notification, text),
            _ => match field(SAID) {
                Some(said) => (EntryKind::Divider, said),
                None => (EntryKind::Note { subtype: subtype.unwrap_or("note").into() }, text),
            },
        };
        let entry = Self { files: record.attachments.clone(), ..Self::new(record, kind, text) };
        let is_end = matches!(entry.kind, EntryKind::Unfinished { .. });
        (is_end || !entry.text.is_empty() || !entry.files.is_empty()).then_some(entry)
    }

    pub fn is_markdown(&self) -> bool {
        use EntryKind::*;
        matches!(self.kind, Reply { .. } | Output | Notification | Unfinished { .. })
    }
}
