//! Audits the list of applied changes against what the owner undid, the event log and the undo copies.

use std::collections::BTreeSet;

use serde_json::Value;

use super::audit::Database;
use super::load::Book;
use super::work_item::marks_in;
use crate::support::{Alice, files_under};

pub struct Listed {
    /// Those of the items that it holds.
    pub marks: BTreeSet<String>,
    pub is_undone: bool,
}

/// `undone_events` has the id of each `change.undone`, as JSON.
pub fn check(
    alice: &Alice,
    database: &Database,
    book: &Book,
    undone_events: &[String],
    faults: &mut Vec<String>,
) -> Vec<Listed> {
    let mut listed = Vec::new();
    for row in database.texts("SELECT json_set(doc, '$.diff', coalesce(diff, '')) FROM changes") {
        let change: Value = serde_json::from_str(&row).unwrap();
        let (id, is_undone) = (change["id"].as_str().unwrap(), change["state"] == "undone");
        let mut fault = |is_so: bool, fault: &str| faults.extend(is_so.then(|| format!("{fault}: {change}")));
        fault(!is_undone && change["state"] != "applied", "a change is left unsettled");
        fault(is_undone && !book.tried_to_undo.contains_key(id), "a change was undone unasked");
        fault(!is_undone && book.undone.contains(id), "an undo was acknowledged, and then lost");
        fault(is_undone != undone_events.contains(&change["id"].to_string()), "the event log disagrees");
        let has_files = change["files"].as_array().is_some_and(|files| !files.is_empty());
        fault(has_files && !is_undone && change["undoable"] != true, "a change has no reverse");

        let mut marks = marks_in(change["diff"].as_str().unwrap());
        marks.extend(book.tried_to_undo.get(id).into_iter().flatten().cloned());
        let notifications = change["irreversible"].as_array().unwrap().iter();
        let sent = notifications.filter_map(|text| text.as_str()?.strip_prefix("the notification \"effect "));
        marks.extend(sent.map(|mark| mark.trim_end_matches('"').to_owned()));
        listed.push(Listed { marks, is_undone });
    }
    let folder = alice.path("data/undo");
    let files = if folder.exists() { files_under(&folder) } else { Vec::new() };
    let files: BTreeSet<_> = files.iter().map(|file| file.display().to_string()).collect();
    let kept = BTreeSet::from_iter(database.texts("SELECT id FROM changes WHERE file_checksum IS NOT NULL"));
    faults
        .extend(files.symmetric_difference(&kept).map(|id| format!("data/undo/{id} is a stray, or missing")));
    listed
}
