//! Compares what was acknowledged with what the home and the fake services hold. It reads the files
//! itself, since her own readers pass over a damaged line.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;

use rusqlite::Connection;
use serde_json::Value;

use super::changes::{self, Listed};
use super::load::Book;
use super::storm::Storm;
use super::work_item::{STAGED, Task, Way, WorkItem, old_file_of};
use crate::support::chats::Service;
use crate::support::{Alice, files_under};

/// What she answers to a message that five kills in a row have interrupted.
const GIVEN_UP: &str = "times, so I gave it up";

/// A copy, since opening the original would recover it in her place.
pub struct Database {
    sql: Connection,
    _folder: tempfile::TempDir,
}

impl Database {
    pub fn copy_of(alice: &Alice) -> Result<Self, String> {
        let folder = tempfile::tempdir().unwrap();
        for file in ["state.db", "state.db-wal"].iter().filter(|file| alice.path("data").join(file).exists())
        {
            fs::copy(alice.path("data").join(file), folder.path().join(file)).unwrap();
        }
        let sql = Connection::open(folder.path().join("state.db")).unwrap();
        match sql.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)) {
            Ok(verdict) if verdict == "ok" => Ok(Self { sql, _folder: folder }),
            verdict => Err(format!("state.db is damaged: {verdict:?}")),
        }
    }

    pub fn texts(&self, query: &str) -> Vec<String> {
        let mut query = self.sql.prepare(query).unwrap();
        query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }
}

#[derive(Default)]
pub struct Report {
    pub faults: Vec<String>,
    /// How many items ended in each way that is allowed.
    pub fates: BTreeMap<&'static str, usize>,
}

struct Line {
    text: String,
    json: Value,
}

/// All that was left behind.
struct Remains<'a> {
    storm: &'a Storm,
    book: &'a Book,
    changes: Vec<Listed>,
    /// Of every session, each in its order.
    records: Vec<Line>,
    notes: Vec<String>,
    stored: Vec<String>,
}

pub fn audit(storm: &Storm) -> Report {
    let (alice, book) = (&storm.alice, storm.book.lock());
    let mut report = Report { faults: book.faults.clone(), ..Report::default() };
    let faults = &mut report.faults;
    faults.extend(
        alice.model.refusals().iter().map(|cause| format!("the model was sent a bad history: {cause}")),
    );
    let undone = check_events(alice, faults);
    check_workspace(storm, faults);
    let records = read_sessions(alice, faults);
    let database = match Database::copy_of(alice) {
        Ok(database) => database,
        Err(fault) => {
            faults.push(fault);
            return report;
        }
    };
    let notes = database.texts("SELECT text FROM notes");
    let stored = database.texts("SELECT CAST(value AS TEXT) FROM key_value WHERE addon = 'todo'");
    let changes = changes::check(alice, &database, &book, &undone, faults);
    let remains = Remains { storm, book: &book, changes, records, notes, stored };

    let mut latest = HashMap::new();
    for item in &book.items {
        match remains.fate_of(item) {
            Ok(fate) => *report.fates.entry(fate).or_default() += 1,
            Err(fault) => report.faults.push(format!("{item:?} {fault}")),
        }
        let place = remains.places_of(item).pop().filter(|_| item.way != Way::Job);
        if place.is_some_and(|place| latest.insert(&item.chat, place) > Some(place)) {
            report.faults.push(format!("{item:?} has overtaken an earlier message"));
        }
    }
    report
}

fn read_lines(alice: &Alice, file: &str, faults: &mut Vec<String>) -> Vec<Line> {
    let bytes = fs::read(alice.path(file)).unwrap();
    let mut lines = Vec::new();
    for text in String::from_utf8_lossy(&bytes).split_inclusive('\n') {
        match serde_json::from_str(text) {
            Ok(json) if text.ends_with('\n') => lines.push(Line { text: text.into(), json }),
            _ => faults.push(format!("a line of {file} does not open: {text:?}")),
        }
    }
    lines
}

fn read_sessions(alice: &Alice, faults: &mut Vec<String>) -> Vec<Line> {
    let mut records = Vec::new();
    for file in files_under(&alice.path("data/sessions")) {
        let lines = read_lines(alice, &format!("data/sessions/{}", file.display()), faults);
        let parents = std::iter::once(&Value::Null).chain(lines.iter().map(|line| &line.json["uuid"]));
        if let Some((line, _)) =
            lines.iter().zip(parents).find(|(line, uuid)| line.json["parentUuid"] != **uuid)
        {
            faults.push(format!("{} lacks or repeats a record before {}", file.display(), line.text));
        }
        records.extend(lines);
    }
    records
}

/// Returns the ids of the changes that are logged as undone.
fn check_events(alice: &Alice, faults: &mut Vec<String>) -> Vec<String> {
    let mut files = files_under(&alice.path("data/event-log"));
    // `events.2.jsonl`, `events.1.jsonl`, `events.jsonl`.
    files.sort_by_key(|file| std::cmp::Reverse((file.as_os_str().len(), file.clone())));
    let events = files
        .iter()
        .flat_map(|file| read_lines(alice, &format!("data/event-log/{}", file.display()), faults));
    let events: Vec<_> = events.map(|line| line.json).collect();
    if let Some((event, _)) = events.iter().zip(1_u64..).find(|(event, seq)| event["seq"] != *seq) {
        faults.push(format!("the event log skips or repeats a number at {event}"));
    }

    let keys = |kinds: &[&str], key: &str| {
        let events = events.iter().filter(|event| kinds.iter().any(|kind| event["type"] == *kind));
        events.map(|event| event["payload"][key].to_string()).collect::<Vec<_>>()
    };
    for (kinds, key) in [
        (&["cron.fire"][..], "key"),
        (&["change.undone"][..], "id"),
        (&["cron.done", "cron.error"][..], "key"),
        (&["effect.applied", "effect.refused"][..], "call"),
        (&["approval.approved", "approval.denied", "approval.cancelled"][..], "id"),
    ] {
        let mut seen = HashSet::new();
        let repeated = keys(kinds, key).into_iter().filter(|key| !seen.insert(key.clone()));
        faults.extend(repeated.map(|key| format!("{kinds:?} is logged twice for {key}")));
    }
    // A job's last firing is dropped if the job is removed first.
    let (fired, ended) = (keys(&["cron.fire"][..], "key"), keys(&["cron.done", "cron.error"], "key"));
    let job = |key: &str| key.split('@').next().map(str::to_owned);
    for (index, key) in fired.iter().enumerate().filter(|(_, key)| !ended.contains(key)) {
        if fired[index + 1..].iter().any(|later| job(later) == job(key)) {
            faults.push(format!("the firing {key} never ran"));
        }
    }
    keys(&["change.undone"], "id")
}

fn check_workspace(storm: &Storm, faults: &mut Vec<String>) {
    let files =
        files_under(&storm.alice.path("workspace")).into_iter().map(|file| file.display().to_string());
    let strays = files.filter(|file| file.contains(".tmp") || file.contains(".conflict"));
    faults.extend(strays.map(|file| format!("{file} is left in the workspace")));
    faults.extend(storm.is_applying().then(|| "a journal is left over".into()));
}

impl Remains<'_> {
    /// Where its message is among the records.
    fn places_of(&self, item: &WorkItem) -> Vec<usize> {
        let text = item.text();
        let is_it = |line: &Line| {
            line.text.contains(&text) && line.json["type"] == "user" && line.json["subtype"].is_null()
        };
        (0..self.records.len()).filter(|&place| is_it(&self.records[place])).collect()
    }

    fn times_applied(&self, item: &WorkItem) -> Result<usize, String> {
        let line = item.line();
        let among = |texts: &[String]| texts.iter().filter(|text| text.ends_with(line.trim())).count();
        Ok(match item.task {
            Task::Say => 0,
            Task::Note => among(&self.notes),
            Task::Store => among(&self.stored),
            Task::Post => among(&self.storm.server.seen()),
            Task::Notify => {
                let sent = self.records.iter().filter(|record| record.json["type"] == "notification");
                sent.filter(|record| record.json["message"]["content"] == line.trim()).count()
            }
            Task::Files | Task::Draft | Task::Ledger => {
                let read =
                    |file: &String| fs::read_to_string(self.storm.alice.path(file)).unwrap_or_default();
                let mut counts: Vec<_> =
                    item.files().iter().map(|file| read(file).matches(&line).count()).collect();
                if item.task == Task::Draft {
                    let old = old_file_of(&item.mark);
                    let is_deleted = !self.storm.alice.path(&old).exists();
                    if !is_deleted && read(&old) != old {
                        return Err(format!("has damaged {old}"));
                    }
                    counts.extend([among(&self.notes), is_deleted.into()]);
                }
                if counts.iter().any(|count| *count != counts[0]) {
                    return Err(format!("was applied by half: {counts:?}"));
                }
                counts[0]
            }
        })
    }

    fn was_answered(&self, item: &WorkItem, approve: bool) -> bool {
        self.book.answered.contains(&(item.mark.clone(), approve))
    }

    fn fate_of(&self, item: &WorkItem) -> Result<&'static str, String> {
        let applied = self.times_applied(item);
        match applied {
            Ok(times @ 2..) => return Err(format!("was applied {times} times")),
            Ok(1) if item.task != Task::Store && !self.was_answered(item, true) => {
                return Err("was applied without approval".into());
            }
            // A turn that is given up leaves its draft as far as it had come, and the owner may approve that.
            Err(fault) if item.task != Task::Draft => return Err(fault),
            _ => {}
        }
        let was_given_up = |place: &usize| {
            let turn = &self.records[*place].json["turn"];
            self.records.iter().any(|record| record.json["turn"] == *turn && record.text.contains(GIVEN_UP))
        };
        let turn = match self.places_of(item)[..] {
            [] if !item.acknowledged => return Ok("never acknowledged"),
            [place] => &self.records[place].json["turn"],
            // A job's run that fails before any effect is tried again.
            [ref earlier @ .., _] if item.way == Way::Job && earlier.iter().all(was_given_up) => {
                return Ok("given up, and tried again");
            }
            ref places => return Err(format!("is in the sessions {} times", places.len())),
        };
        let own: Vec<_> = self.records.iter().filter(|record| record.json["turn"] == *turn).collect();
        let story: String = own.iter().map(|record| record.text.as_str()).collect();
        let is_reply = |record: &&&Line| {
            record.json["message"]["role"] == "assistant" && !record.text.contains(r#""type":"tool_use""#)
        };
        let replies: Vec<_> = own.iter().filter(is_reply).collect();
        let (gave_up, answers): (Vec<&&Line>, Vec<_>) =
            replies.into_iter().partition(|reply| reply.text.contains(GIVEN_UP));
        // She answers again each time that she is told that her draft has gone stale.
        let stale = own.iter().filter(|record| is_stale_notice(record)).count();
        if gave_up.len() > 1 || answers.len() > 1 + stale || answers.len() + gave_up.len() == 0 {
            return Err(format!("has {} replies:\n{story}", answers.len() + gave_up.len()));
        }
        if !gave_up.is_empty() {
            return Ok("given up, and told so");
        }
        let (reply, applied) = (&answers[0].text, applied?);
        if item.task.is_staged() {
            return self.fate_in_draft(item, turn, applied).map_err(|fault| format!("{fault}:\n{story}"));
        }
        // What became of an earlier turn's draft says nothing about this item.
        let of_calls = own.iter().filter(|record| record.json["subtype"] != "draft");
        let story: String = of_calls.map(|record| record.text.as_str()).collect();
        let is_shown = || self.storm.telegram.texts(item.chat.parse().unwrap()).contains(&item.answer());
        let has_failed = story.contains(r#""is_error":true"#) || story.contains("did not succeed");
        let (fate, expected) = match item.task {
            Task::Say if !reply.contains(&item.answer()) => {
                return Err(format!("has another's reply:\n{story}"));
            }
            Task::Say if item.way == Way::Telegram && !is_shown() => {
                return Err("was never delivered".into());
            }
            Task::Say => ("answered", 0),
            Task::Store if story.contains("Already on the list") => {
                return Err("was run again once applied".into());
            }
            _ if self.was_answered(item, false) && story.contains("The owner denied it") => ("denied", 0),
            // Whether a request that was on its way has arrived, she cannot know.
            Task::Post if story.contains("had already been sent") => {
                ("interrupted while sent, and told so", applied)
            }
            Task::Post if !story.contains("HTTP 200") && has_failed => {
                ("interrupted while held, and told so", 0)
            }
            _ => ("applied once", 1),
        };
        match (applied, expected) {
            (0, 1) => Err(format!("was not applied:\n{story}")),
            (1, 0) => Err(format!("was applied, though the model was told otherwise:\n{story}")),
            _ => Ok(fate),
        }
    }

    /// The disk, the list of changes and the history must tell the same story.
    fn fate_in_draft(&self, item: &WorkItem, turn: &Value, applied: usize) -> Result<&'static str, String> {
        let is_staging = |record: &Line| record.json["turn"] == *turn && record.text.contains(STAGED);
        let staged = self.records.iter().rposition(is_staging).ok_or("was never staged")?;
        // A chat's next turn may go on in the draft, but each run of a job has its own.
        let key = if item.way == Way::Job { "turn" } else { "sessionId" };
        let mut later =
            self.records[staged..].iter().filter(|record| record.json[key] == self.records[staged].json[key]);
        let mut has_gone_stale = false;
        let told = later.find_map(|record| {
            has_gone_stale |= is_stale_notice(record);
            record.json["outcome"].as_str().filter(|outcome| *outcome != "stale")
        });
        let listed: Vec<_> = self.changes.iter().filter(|change| change.marks.contains(&item.mark)).collect();
        let (fate, expected) = match (&listed[..], told) {
            ([change], Some("applied")) if change.is_undone => {
                ("undone", usize::from(item.task == Task::Notify))
            }
            ([_], Some("applied")) => ("applied once", 1),
            ([], Some("denied")) if self.was_answered(item, false) => ("denied", 0),
            ([], _) if has_gone_stale && item.task == Task::Ledger => ("set aside as stale", 0),
            ([], Some("shelved")) if has_gone_stale => ("shelved as stale", 0),
            _ => return Err(format!("is listed {} times, and its history says {told:?}", listed.len())),
        };
        match (applied, expected) {
            (0, 1) => Err("was not applied".into()),
            (1, 0) => Err(format!("is in place, though it is {fate}")),
            _ => Ok(fate),
        }
    }
}

/// Only the ledgers are changed by several items, so only they go stale.
fn is_stale_notice(record: &Line) -> bool {
    record.json["outcome"] == "stale" || record.text.contains("[Your draft no longer fits")
}
