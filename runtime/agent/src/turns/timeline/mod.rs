//! A conversation as a person reads it. Every state is decided here, so that the console has none to guess.

mod entry;
mod rows;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use alice_model::Block;
use alice_store::{ChatId, Db, FileAction, Record, Turn, TurnState};
use serde::Serialize;
use serde_json::Value;

pub use entry::{Entry, EntryKind};
pub use rows::CallDetails;
use rows::{CallStatus, StoredTurn};

use super::commands::is_command;
use super::transcript::history::{blocks, is_message};
use crate::chats::{Feeds, check_chat_id};
use crate::env::{Env, blocking};
use crate::error::{AgentError, Result};
use crate::text::{head, sha256, single_spaced, visible_line};

/// A page has at least this many records, and goes back to the start of a turn unless that takes too many.
const MIN_PAGE_RECORDS: usize = 40;
const MAX_PAGE_RECORDS: usize = 500;
const MAX_GIST_BYTES: usize = 200;
const MAX_WRITTEN_FILES: usize = 12;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Timeline<E = Entry> {
    pub title: Option<String>,
    pub entries: Vec<E>,
    /// Leads to the page before this one.
    pub before: Option<u64>,
    /// Follow the chat from here to miss nothing.
    pub cursor: String,
    /// The turns that are queued or running.
    pub working: Vec<String>,
    /// Whether a turn waits for the owner's answer.
    pub is_waiting: bool,
}

pub struct Timelines {
    pub(crate) env: Arc<Env>,
    pub(crate) feeds: Arc<Feeds>,
}

impl Timelines {
    /// The page before the offset `before`, or the newest.
    pub async fn page(&self, chat: ChatId, before: Option<u64>) -> Result<Timeline> {
        let mut count = 0;
        let is_first = move |record: &Record| {
            count += 1;
            count >= MIN_PAGE_RECORDS && is_message(record) || count >= MAX_PAGE_RECORDS
        };
        self.read(chat, before, is_first).await
    }

    pub async fn whole(&self, chat: ChatId) -> Result<Timeline> {
        self.read(chat, None, |_| false).await
    }

    /// `record` is the uuid of the record that has the call.
    pub async fn call(&self, chat: ChatId, record: String, call: String) -> Result<CallDetails> {
        check_chat_id(&chat.chat)?;
        let env = self.env.clone();
        blocking(move || {
            let page = env.store.history_until(&chat, None, |other| other.uuid == record)?;
            let start = page.records.iter().position(|other| other.uuid == record);
            let found = start.and_then(|start| CallDetails::find(&page.records[start..], &call));
            found.ok_or_else(|| AgentError::NotFound("that call is no longer in the conversation".into()))
        })
        .await?
    }

    async fn read(
        &self,
        chat: ChatId,
        before: Option<u64>,
        is_first: impl FnMut(&Record) -> bool + Send + 'static,
    ) -> Result<Timeline> {
        check_chat_id(&chat.chat)?;
        // The cursor is taken first and the records last, so that whatever changes in between comes as an event.
        let (env, cursor) = (self.env.clone(), self.feeds.cursor(&chat));
        let (open, title) = env.store.read(|db| Ok((db.open_turns(&chat)?, db.title(&chat)?)))?;
        env.store.files_caught_up().await;
        blocking(move || {
            let page = env.store.history_until(&chat, before, is_first)?;
            let mut entries = entries(&env, &page.records)?;
            if before.is_none() {
                add_unrecorded(&mut entries, &open);
            }
            let is_waiting = open.iter().any(|turn| turn.state == TurnState::Waiting);
            let working = open.into_iter().filter(|turn| turn.state.goes_on()).map(|turn| turn.id).collect();
            Ok(Timeline { title, entries, before: page.before, cursor, working, is_waiting })
        })
        .await?
    }
}

fn entries(env: &Env, records: &[Record]) -> alice_store::Result<Vec<Entry>> {
    let (mut entries, mut turns) = (Vec::<Entry>::new(), HashMap::new());
    // Where the calls start whose draft has no fate yet.
    let mut unsettled = 0;
    for (at, record) in records.iter().enumerate() {
        let calls = blocks(record).into_iter().filter_map(|block| match block {
            Block::ToolUse { id, name, input, .. } => Some((id, name, input)),
            _ => None,
        });
        let (calls, mut said) = (calls.collect::<Vec<_>>(), Entry::of(record));
        let is_draft = said.as_ref().is_some_and(|said| matches!(said.kind, EntryKind::Draft { .. }));
        if let Some(turn) = record.turn.as_ref().filter(|_| is_draft || !calls.is_empty())
            && !turns.contains_key(turn)
        {
            turns.insert(turn.clone(), env.store.read(|db| StoredTurn::read(db, turn))?);
        }
        let unknown = StoredTurn::default();
        let stored = record.turn.as_ref().and_then(|turn| turns.get(turn)).unwrap_or(&unknown);

        if let Some(Entry { kind: EntryKind::Draft { fate, draft, change, written }, .. }) = &mut said {
            settle(&mut entries[unsettled..], CallStatus::of_fate(*fate));
            unsettled = entries.len();
            let call = draft.as_deref().and_then(|draft| stored.application(draft));
            if let Some(call) = call.filter(|_| CallStatus::of_fate(*fate) == CallStatus::Done) {
                (*change, *written) = env.store.read(|db| applied_by(db, call))?;
            }
        }
        if let Some(said) = said.as_mut().filter(|said| said.id.is_empty()) {
            // Another program's record may have no uuid.
            said.id = sha256(format!("{} {}", said.at, said.text));
        }
        entries.extend(said);
        for (id, tool, input) in calls {
            let gist = input.as_object().and_then(|arguments| arguments.values().find_map(Value::as_str));
            let gist = gist.map(|gist| single_spaced(head(gist, MAX_GIST_BYTES)));
            let row = stored.row(record, id.clone(), tool, &records[at + 1..]);
            let entry = Entry::new(record, EntryKind::Call(row), visible_line(&gist.unwrap_or_default()));
            entries.push(Entry { id: format!("{}/{id}", record.uuid), ..entry });
        }
    }
    Ok(entries)
}

fn settle(entries: &mut [Entry], status: CallStatus) {
    for entry in entries {
        if let EntryKind::Call(row) = &mut entry.kind
            && row.status == CallStatus::Staged
        {
            row.status = status;
        }
    }
}

/// The change that a call applied, unless it has been undone, and the first files that it added or changed.
fn applied_by(db: &Db, call: &str) -> alice_store::Result<(Option<String>, Vec<String>)> {
    let Some(change) = db.change_of_call(call)?.filter(|change| !change.undone) else {
        return Ok(Default::default());
    };
    let files = db.last_approval_of_call(call)?.into_iter().flat_map(|approval| approval.files);
    let paths = files.filter(|file| file.action != FileAction::Deleted).map(|file| format!("/{}", file.path));
    // Only the owner's own workspace can be read by these paths.
    let is_readable = change.conversation.owner && change.conversation.workspace.is_none();
    let written = paths.filter(|path| is_readable && change.files.contains(path)).take(MAX_WRITTEN_FILES);
    Ok((Some(change.id.clone()), written.collect()))
}

/// Adds what the open turns have that is not in the session yet: the files that she has sent, and queued messages.
fn add_unrecorded(entries: &mut Vec<Entry>, open: &[Turn]) {
    let shown: HashSet<_> =
        entries.iter().flat_map(|entry| &entry.files).map(|file| file.id.clone()).collect();
    let entry = |turn: &Turn, id: &str, kind, text, files| {
        let (id, at) = (format!("{}/{id}", turn.id), turn.created_at.to_string());
        Entry { id, at, turn: Some(turn.id.clone()), text, files, kind }
    };
    for turn in open {
        let sent: Vec<_> =
            turn.reply.attachments.iter().filter(|file| !shown.contains(&file.id)).cloned().collect();
        if !sent.is_empty() {
            entries.push(entry(turn, "sent", EntryKind::Reply { is_answer: false }, String::new(), sent));
        }
    }
    for turn in open.iter().filter(|turn| !turn.recorded) {
        // It may have been recorded since `open` was read.
        if !entries.iter().any(|entry| entry.turn.as_ref() == Some(&turn.id)) {
            let message = turn.message.clone();
            let sender = message.sender.filter(|_| !turn.conversation.owner);
            let kind = EntryKind::Message {
                sender,
                is_command: is_command(&message.text),
                is_queued: true,
                transcript: None,
                recalled_notes: 0,
            };
            entries.push(entry(turn, "queued", kind, message.text, message.attachments));
        }
    }
}
