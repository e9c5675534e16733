//! Session files: one per chat, append-only, a record a line.

use std::collections::BTreeSet;
use std::path::Path;

use alice_documents::{Attachment, LineKind, Sender};
use rusqlite::params;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::db::chats::{ChatId, Conversation};
use crate::db::{Db, Tx, json};
use crate::error::Result;
use crate::jsonl::{self, ReverseLines};
use crate::names::new_id;

const BOUNDARY: &str = "compact_boundary";
const REWIND: &str = "rewind";
/// The kind of the `meta` keys that remember whose a deleted session was, in case its file comes back.
const DELETED: &str = "deleted-session";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordMessage {
    pub role: String,
    /// Text, or an array of blocks.
    pub content: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    #[serde(rename = "type")]
    pub kind: LineKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subtype: Option<String>,
    pub message: RecordMessage,
    pub uuid: String,
    pub parent_uuid: Option<String>,
    pub session_id: String,
    pub timestamp: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sender: Option<Sender>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// On a boundary: the active history also takes in the records from this uuid on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_from: Option<String>,
    /// The other fields, such as `call`, and whatever another program wrote.
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

impl Record {
    pub fn new(kind: LineKind, role: &str, content: impl Into<Value>) -> Self {
        let message = RecordMessage { role: role.to_owned(), content: content.into() };
        Self { kind, message, uuid: new_id(), ..Self::default() }
    }

    /// Starts the active history anew. `summary` stands for what came before.
    pub fn boundary(summary: &str, keep_from: Option<String>) -> Self {
        let record = Self::new(LineKind::System, "system", "Conversation compacted");
        let rest = Map::from_iter([("summary".to_owned(), summary.into())]);
        Self { subtype: Some(BOUNDARY.to_owned()), keep_from, rest, ..record }
    }

    pub fn is_boundary(&self) -> bool {
        self.subtype.as_deref() == Some(BOUNDARY)
    }

    pub fn is_rewind(&self) -> bool {
        self.subtype.as_deref() == Some(REWIND)
    }

    /// What a person or the model said in it.
    fn text(&self) -> String {
        let blocks = self.message.content.as_array().into_iter().flatten().map(|block| &block["text"]);
        let is_said = matches!(self.kind, LineKind::User | LineKind::Assistant);
        blocks.chain([&self.message.content]).filter_map(Value::as_str).filter(|_| is_said).collect()
    }

    /// `None` for a torn or foreign line, which readers skip.
    pub(crate) fn parse(line: &[u8]) -> Option<Self> {
        let mut record: Value = serde_json::from_slice(jsonl::without_mark(line)).ok()?;
        if record.get("type")? == BOUNDARY {
            record["subtype"] = BOUNDARY.into();
        }
        serde_json::from_value(record).ok()
    }
}

/// Takes turns back. Its record makes the session's readers leave them out, while the file keeps them.
#[derive(Serialize, Deserialize)]
pub struct Rewind {
    /// The uuid of the first record that is taken back.
    pub from: String,
    pub turns: BTreeSet<String>,
}

impl Rewind {
    pub fn has_turn(&self, turn: &Option<String>) -> bool {
        turn.as_ref().is_some_and(|turn| self.turns.contains(turn))
    }

    pub fn into_record(self) -> Result<Record> {
        let rest = Map::from_iter([(REWIND.to_owned(), serde_json::to_value(self)?)]);
        let record = Record::new(LineKind::System, "system", "Earlier messages were replaced");
        Ok(Record { subtype: Some(REWIND.to_owned()), rest, ..record })
    }

    fn of(record: &Record) -> Option<Self> {
        Self::deserialize(record.rest.get(REWIND).filter(|_| record.is_rewind())?).ok()
    }
}

/// A session's records from the last to the first, without those that were taken back.
struct ReverseRecords {
    lines: ReverseLines,
    /// The rewinds whose first record is yet to come.
    rewinds: Vec<Rewind>,
}

impl ReverseRecords {
    fn open(data: &Path, chat: &ChatId, before: Option<u64>) -> Result<Self> {
        Ok(Self { lines: ReverseLines::open(&data.join(chat.session_file()), before)?, rewinds: Vec::new() })
    }

    /// A record, and its offset.
    fn next(&mut self) -> Result<Option<(Record, u64)>> {
        while let Some(line) = self.lines.next()? {
            let Some(record) = Record::parse(&line.bytes) else { continue };
            // A summary from that stretch may tell of the turns, whichever turn wrote it.
            let is_taken_back =
                self.rewinds.iter().any(|rewind| record.is_boundary() || rewind.has_turn(&record.turn));
            self.rewinds.retain(|rewind| rewind.from != record.uuid);
            self.rewinds.extend(Rewind::of(&record));
            if !is_taken_back {
                return Ok(Some((record, line.offset)));
            }
        }
        Ok(None)
    }
}

#[derive(Debug, Serialize)]
pub struct Page {
    pub records: Vec<Record>,
    /// Where the page before this one ends.
    pub before: Option<u64>,
}

impl Db<'_> {
    /// Whether another program's session has been copied over the chat's, which is as deliberate as deleting it.
    /// Her own records name their turn, and those that she has seen have a checksum.
    pub(crate) fn is_session_replaced(&self, file: &str) -> Result<bool> {
        let mut has_records = false;
        for line in jsonl::read(&self.data.join(file))? {
            let Some(record) = Record::parse(&line?) else { continue };
            if !has_records && record.turn.is_some() || self.stored_checksum(file, &record.uuid)?.is_some() {
                return Ok(false);
            }
            has_records = true;
        }
        Ok(has_records
            && self.value::<bool>("SELECT 1 FROM line_checksums WHERE file = ?", [file])?.is_some())
    }

    /// The uuid of the last record that was appended to a chat's session.
    pub fn last_uuid(&self, chat: &ChatId) -> Result<Option<String>> {
        let query = "SELECT last_uuid FROM chats WHERE connector = ? AND chat = ?";
        Ok(self.value(query, [&chat.connector, &chat.chat])?.flatten())
    }

    /// The chats whose session files were found to be gone.
    pub(crate) fn deleted_sessions(&self) -> Result<Vec<ChatId>> {
        self.docs("SELECT doc FROM meta WHERE key GLOB ? || '/*'", [DELETED])
    }
}

impl Tx<'_> {
    /// Appends a record to a chat's session, and returns it as written.
    pub fn record(&mut self, chat: &ChatId, mut record: Record) -> Result<Record> {
        self.follow_session_file(chat)?;
        let file = chat.session_file();
        let query = "SELECT last_uuid FROM chats WHERE connector = ? AND chat = ?";
        record.parent_uuid = match self.value(query, [&chat.connector, &chat.chat])? {
            Some(uuid) => uuid,
            None => {
                // The chat starts anew, so a deleted session of its name is no longer expected back.
                self.delete_meta(&format!("{DELETED}/{chat}"))?;
                self.delete_checksums(&file)?;
                page(self.data, chat, None, |_| true)?.records.pop().map(|last| last.uuid)
            }
        };
        record.session_id = chat.to_string();
        record.timestamp = self.now.to_string();
        self.list_chat(chat, Some(&record))?;
        self.append_line(file, &record.uuid, json(&record)?)?;
        Ok(record)
    }

    fn list_chat(&self, chat: &ChatId, last: Option<&Record>) -> Result<()> {
        let updated_at = last.and_then(|last| last.timestamp.parse().ok()).unwrap_or(self.now);
        let row =
            params![chat.connector, chat.chat, last.map(|last| &last.uuid), updated_at.as_millisecond()];
        self.run("INSERT OR REPLACE INTO chats VALUES (?, ?, ?, ?)", row).map(drop)
    }

    /// Brings the list of chats and the search index in line with a session file that has been deleted,
    /// replaced, or put back after it was found to be gone.
    pub(crate) fn follow_session_file(&mut self, chat: &ChatId) -> Result<()> {
        let (file, key) = (chat.session_file(), format!("{DELETED}/{chat}"));
        let path = self.data.join(&file);
        if is_unplugged(self.data) || self.lines.iter().any(|pending| pending.file == file) {
            return Ok(());
        }
        if path.try_exists().is_ok_and(|exists| !exists) {
            return self.unlist_chat(chat);
        }
        if path.is_file() && self.is_session_replaced(&file)? {
            self.unlist_chat(chat)?;
            self.delete_checksums(&file)?;
        }
        let Some(conversation) = self.meta::<Conversation>(&key)? else { return Ok(()) };
        let mut last = None;
        for record in page(self.data, chat, None, |_| false)?.records {
            let (text, at) = (record.text(), record.timestamp.parse().unwrap_or(self.now));
            if !text.is_empty() {
                self.index_text(&conversation, &record.message.role, &text, at)?;
            }
            last = Some(record);
        }
        self.list_chat(chat, last.as_ref())?;
        self.delete_meta(&key)
    }

    /// Takes a chat out of the list and the search index.
    fn unlist_chat(&mut self, chat: &ChatId) -> Result<()> {
        let id = [chat.connector.as_str(), &chat.chat];
        if self.run("DELETE FROM chats WHERE connector = ? AND chat = ?", id)? == 0 {
            return Ok(());
        }
        // The rows are blanked and not deleted, since a file sync that is under way refers to their numbers.
        self.run("UPDATE owed SET file = '', line = '' WHERE file = ?", [chat.session_file()])?;
        let query =
            "SELECT coalesce(min(scope = 'owner'), 0) FROM transcript WHERE connector = ? AND chat = ?";
        let conversation = Conversation::new(chat.clone(), self.value(query, id)?.unwrap_or(false));
        self.set_meta(&format!("{DELETED}/{chat}"), &conversation)?;
        if self.delete_indexed("transcript", "connector = ? AND chat = ?", &id)? > 0 {
            self.compact_index("transcript")?;
        }
        Ok(())
    }
}

/// Whether the sessions are on another disk that is away, which is not the same as deleted.
pub(crate) fn is_unplugged(data: &Path) -> bool {
    let folder = data.join("sessions");
    folder.is_symlink() && !folder.exists()
}

/// The last boundary, if there is one, and then the records that are still in use.
pub(crate) fn active_history(data: &Path, chat: &ChatId) -> Result<Vec<Record>> {
    let mut session = ReverseRecords::open(data, chat, None)?;
    let mut records = Vec::new();
    let mut boundary: Option<Record> = None;
    while let Some((record, _)) = session.next()? {
        let done = match &boundary {
            None => record.is_boundary() && record.keep_from.is_none(),
            Some(boundary) => boundary.keep_from.as_ref() == Some(&record.uuid),
        };
        if record.is_boundary() {
            boundary.get_or_insert(record);
        } else {
            records.push(record);
        }
        if done {
            break;
        }
    }
    records.extend(boundary);
    records.reverse();
    Ok(records)
}

/// The records before the offset `before`, back to one that `is_first` picks. It is shown each, the latest first.
pub(crate) fn page(
    data: &Path,
    chat: &ChatId,
    before: Option<u64>,
    mut is_first: impl FnMut(&Record) -> bool,
) -> Result<Page> {
    let mut session = ReverseRecords::open(data, chat, before)?;
    let mut page = Page { records: Vec::new(), before: None };
    while let Some((record, offset)) = session.next()? {
        // The page before this one would not know of a rewind, so this one goes on past all that it takes back.
        let is_done = is_first(&record) && session.rewinds.is_empty();
        page.records.push(record);
        if is_done {
            page.before = Some(offset).filter(|&offset| offset > 0);
            break;
        }
    }
    page.records.reverse();
    Ok(page)
}
