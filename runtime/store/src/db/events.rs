//! The event log, which is also the audit log.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::data_dir::if_present;
use crate::db::{Db, Tx, json};
use crate::error::{At, Result};
use crate::jsonl::ReverseLines;

pub(crate) const FOLDER: &str = "event-log";
pub(crate) const FILE: &str = "event-log/events.jsonl";
const MAX_FILE_BYTES: u64 = 16 * 1024 * 1024;
pub(crate) const MAX_OLD_FILES: usize = 4;
/// How the type of a refusal ends, as in `message.refused` and `budget.reached`.
const REFUSALS: [&str; 5] = ["denied", "refused", "rejected", "expired", "reached"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub seq: u64,
    #[serde(with = "jiff::fmt::serde::timestamp::millisecond::required")]
    pub ts: Timestamp,
    #[serde(rename = "type")]
    pub kind: String,
    pub payload: Value,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EventFilter {
    /// Types separated by commas. `tool` also matches `tool.call`.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub addon: Option<String>,
    /// Only events with a higher `seq`.
    pub after: Option<u64>,
    /// Only events with a lower `seq`.
    pub before: Option<u64>,
    /// Words that must all be in the event's type or values, in any case.
    pub search: Option<String>,
    /// Only refusals, of every kind.
    #[serde(default)]
    pub denials: bool,
}

impl Event {
    fn is_denial(&self) -> bool {
        // A call that was denied a capability has a `capability.denied` beside it.
        let is_denied_call =
            self.payload["error"] == "denied" && self.payload["denials"].as_array().is_none_or(Vec::is_empty);
        is_denied_call || self.kind.rsplit('.').next().is_some_and(|verb| REFUSALS.contains(&verb))
    }
}

/// Whether any value in `value` holds `word`, which is in lower case.
fn holds(value: &Value, word: &str) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => text.to_lowercase().contains(word),
        Value::Array(values) => values.iter().any(|value| holds(value, word)),
        Value::Object(fields) => fields.values().any(|value| holds(value, word)),
        other => other.to_string().contains(word),
    }
}

impl EventFilter {
    pub fn matches(&self, event: &Event) -> bool {
        let is_kind = |wanted: &str| {
            event
                .kind
                .strip_prefix(wanted.trim())
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        self.kind.as_ref().is_none_or(|kinds| kinds.split(',').any(is_kind))
            && self.addon.as_ref().is_none_or(|addon| event.payload["addon"] == **addon)
            && self.after.is_none_or(|after| event.seq > after)
            && self.before.is_none_or(|before| event.seq < before)
            && (!self.denials || event.is_denial())
            && self.words().all(|word| event.kind.contains(&word) || holds(&event.payload, &word))
    }

    fn words(&self) -> impl Iterator<Item = String> {
        self.search.iter().flat_map(|search| search.split_whitespace()).map(str::to_lowercase)
    }

    /// Whether a line's text alone shows that it does not match, so that a search need not parse the whole log.
    fn rules_out(&self, line: &[u8]) -> bool {
        let line = String::from_utf8_lossy(line);
        let lacks = |line: &str, text: &str| {
            let quoted = Value::from(text).to_string();
            !line.contains(&quoted[1..quoted.len() - 1])
        };
        self.kind.as_ref().is_some_and(|kinds| kinds.split(',').all(|kind| lacks(&line, kind.trim())))
            || self.addon.as_ref().is_some_and(|addon| lacks(&line, addon))
            || self.denials && !REFUSALS.iter().any(|verb| line.contains(verb))
            || self.words().any(|word| lacks(&line.to_lowercase(), &word))
    }
}

impl Tx<'_> {
    /// Returns the event's `seq`.
    pub fn log(&mut self, kind: &str, payload: Value) -> Result<u64> {
        self.last_event += 1;
        let event = Event { seq: self.last_event, ts: self.now, kind: kind.to_owned(), payload };
        self.append_line(FILE.to_owned(), &event.seq.to_string(), json(&event)?)?;
        self.events.push(event);
        Ok(self.last_event)
    }
}

/// The path of the log's file that has been rotated `age` times.
pub(crate) fn generation(data: &Path, age: usize) -> PathBuf {
    if age == 0 { data.join(FILE) } else { data.join(format!("event-log/events.{age}.jsonl")) }
}

/// The last `limit` events that match, oldest first.
pub(crate) fn read(data: &Path, filter: &EventFilter, limit: usize) -> Result<Vec<Event>> {
    let mut found = Vec::new();
    'files: for age in 0..=MAX_OLD_FILES {
        let mut lines = ReverseLines::open(&generation(data, age), None)?;
        while let Some(line) = lines.next()? {
            let is_too_old = |after| seq_of(&line.bytes).is_some_and(|seq| seq <= after);
            if found.len() == limit || filter.after.is_some_and(is_too_old) {
                break 'files;
            }
            if !filter.rules_out(&line.bytes) {
                found.extend(serde_json::from_slice(&line.bytes).ok().filter(|event| filter.matches(event)));
            }
        }
    }
    found.reverse();
    Ok(found)
}

pub(crate) fn last_seq(db: &Db) -> Result<u64> {
    let pending: Option<Event> =
        db.doc("SELECT line FROM owed WHERE file = ? ORDER BY seq DESC LIMIT 1", [FILE])?;
    let written = read(db.data, &EventFilter::default(), 1)?;
    // If the log has lost its end, the numbers go on from where it was, and the gap shows.
    let synced = db.value::<i64>("SELECT last_event FROM integrity", [])?.unwrap_or(0) as u64;
    Ok(written.iter().chain(&pending).map(|event| event.seq).fold(synced, u64::max))
}

/// The number of the event on a line, if the line is whole.
pub(crate) fn seq_of(line: &[u8]) -> Option<u64> {
    #[derive(Deserialize)]
    struct Numbered {
        seq: u64,
    }
    serde_json::from_slice::<Numbered>(line).ok().map(|event| event.seq)
}

/// The log's files that exist, each with its path, the oldest first. No rotation comes between them.
pub(crate) fn open_all(data: &Path) -> Result<Vec<(PathBuf, File)>> {
    let Some(folder) = if_present(File::open(data.join(FOLDER))).at(data)? else { return Ok(Vec::new()) };
    folder.lock_shared().at(data)?;
    let mut files = Vec::new();
    for path in (0..=MAX_OLD_FILES).rev().map(|age| generation(data, age)) {
        files.extend(if_present(File::open(&path)).at(&path)?.map(|file| (path, file)));
    }
    Ok(files)
}

pub(crate) fn rotate(db: &Db) -> Result<()> {
    let data = db.data;
    if fs::metadata(generation(data, 0)).is_ok_and(|file| file.len() >= MAX_FILE_BYTES) {
        let folder = File::open(data.join(FOLDER)).at(data)?;
        folder.lock().at(data)?;
        // A line that was still pending would be appended to the new file again after a crash.
        crate::db::pending_lines::sync_file(db, FILE)?;
        for age in (0..MAX_OLD_FILES).rev().filter(|&age| generation(data, age).exists()) {
            fs::rename(generation(data, age), generation(data, age + 1)).at(data)?;
        }
    }
    Ok(())
}
