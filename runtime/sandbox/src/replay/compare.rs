//! What differs between two outcomes of one call.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::time::Duration;

use alice_documents::ToolOutput;
use serde::Serialize;
use sha2::{Digest, Sha256};
use similar::TextDiff;

use super::Replayed;
use crate::error::Failure;
use crate::tape::{File, FileKind, Inputs, Outcome, Request, Streams};

/// How long to search for the shortest diff. After that the diff is longer, but still complete.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Aspect {
    Output,
    Effects,
    Requests,
    Denials,
    NotRecorded,
}

#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    pub aspect: Aspect,
    /// Lines of the first outcome start with `-`, and those of the second with `+`.
    pub diff: String,
}

/// Fuel is no difference, and neither is the order of requests, denials or staged changes.
pub fn differences(inputs: &Inputs, old: &Replayed, new: &Replayed) -> Vec<Difference> {
    let lists = |list: fn(&Replayed) -> Vec<String>| diff_lists(list(old), list(new));
    let changes = lists(|side| side.outcome.changes.clone());
    let diffs = [
        (Aspect::Output, diff(&output(&old.outcome), &output(&new.outcome))),
        (
            Aspect::Effects,
            files(inputs, &old.outcome, &new.outcome) + &store(&old.outcome, &new.outcome) + &changes,
        ),
        (Aspect::Requests, lists(|side| side.outcome.requests.iter().map(request).collect())),
        (Aspect::Denials, lists(|side| side.outcome.denials.iter().map(ToString::to_string).collect())),
        (Aspect::NotRecorded, lists(|side| side.missing.clone())),
    ];
    diffs
        .into_iter()
        .filter(|(_, diff)| !diff.is_empty())
        .map(|(aspect, diff)| Difference { aspect, diff })
        .collect()
}

fn diff(old: &str, new: &str) -> String {
    TextDiff::configure().timeout(SEARCH_TIMEOUT).diff_lines(old, new).unified_diff().to_string()
}

/// The items that only one list has, or has more often.
fn diff_lists(old: Vec<String>, new: Vec<String>) -> String {
    let mut surplus = BTreeMap::<_, isize>::new();
    for (item, count) in old.into_iter().map(|item| (item, -1)).chain(new.into_iter().map(|item| (item, 1))) {
        *surplus.entry(item).or_default() += count;
    }
    let side = |mark: char, sign: isize| -> String {
        let items = surplus.iter().flat_map(|(item, count)| vec![item; (count * sign).max(0) as usize]);
        items.flat_map(|item| item.lines()).map(|line| format!("{mark}{line}\n")).collect()
    };
    side('-', -1) + &side('+', 1)
}

/// Text as it is, and other bytes by their size and hash.
fn text(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| format!("({})\n", summary(bytes)), str::to_owned)
}

fn summary(bytes: &[u8]) -> String {
    format!("{} bytes, SHA-256 {}", bytes.len(), hex::encode(Sha256::digest(bytes)))
}

fn output(outcome: &Outcome) -> String {
    let mut shown = String::new();
    if let Some(ToolOutput { text, data, attachments, images, is_error }) = &outcome.output {
        shown = format!("{text}\n{}", if *is_error { "(it counts as an error)\n" } else { "" });
        if let Some(mut data) = data.clone() {
            data.sort_all_objects();
            let _ = writeln!(shown, "(data)\n{data:#}");
        }
        for (kind, files) in [("attachment", attachments), ("image", images)] {
            for file in files {
                let _ =
                    writeln!(shown, "({kind} {:?}, {}, {})", file.name, file.media_type, summary(&file.data));
            }
        }
    }
    if let Some(Streams { stdout, stderr, status, .. }) = &outcome.streams {
        let status = status.map_or("none".into(), |status| status.to_string());
        let _ =
            writeln!(shown, "{}\n(standard error)\n{}\n(exit status {status})", text(stdout), text(stderr));
    }
    if let Some(Failure { code, message }) = &outcome.error {
        let _ = writeln!(shown, "(it failed: {code})\n{message}");
    }
    shown
}

fn request(request: &Request) -> String {
    let headers: String =
        request.headers.iter().map(|(name, value)| format!("  {name}: {value}\n")).collect();
    let body = if request.body.is_empty() { String::new() } else { format!("  {:?}\n", text(&request.body)) };
    format!("{}\n{headers}{body}", request.line)
}

/// What a call does to a path, and the text that it leaves there. Writing what was there already does nothing.
fn effect(before: Option<&File>, staged: Option<&File>) -> (String, String) {
    let content = |file: &File| file.content.as_deref().map(text).or(file.target.clone()).unwrap_or_default();
    let before = before.filter(|file| file.kind != FileKind::Absent);
    let is_change = |file: &&File| {
        let key = |file: &File| (file.kind, file.mode, file.content.clone(), file.target.clone());
        file.modified.is_some() || before.is_none_or(|before| key(before) != key(file))
    };
    let Some(file) = staged.filter(is_change) else {
        return ("left alone".into(), before.map(content).unwrap_or_default());
    };
    let mut action = match file.kind {
        FileKind::Absent => return ("deleted".into(), String::new()),
        FileKind::File if before.is_some() => "written",
        FileKind::File => "created",
        FileKind::Folder => "made a folder",
        FileKind::Link | FileKind::Special => "made a link",
    }
    .to_owned();
    let usual =
        before.map_or(if file.kind == FileKind::Folder { 0o755 } else { 0o644 }, |before| before.mode);
    action.extend((file.mode != usual).then(|| format!(" with mode {:o}", file.mode)));
    action.extend(file.modified.map(|time| format!(", dated {time}")));
    (action, content(file))
}

fn files(inputs: &Inputs, old: &Outcome, new: &Outcome) -> String {
    let mut shown = String::new();
    for path in old.files.keys().chain(new.files.keys()).collect::<BTreeSet<_>>() {
        let [old, new] = [old, new].map(|side| effect(inputs.files.get(path), side.files.get(path)));
        shown += &entry(&format!("the file {path:?}"), old, new);
    }
    shown
}

fn store(old: &Outcome, new: &Outcome) -> String {
    let mut shown = String::new();
    for key in old.store.keys().chain(new.store.keys()).collect::<BTreeSet<_>>() {
        let [old, new] = [old, new].map(|side| match side.store.get(key) {
            Some(Some(value)) => ("set".into(), text(value)),
            Some(None) => ("deleted".into(), String::new()),
            None => ("left alone".into(), String::new()),
        });
        shown += &entry(&format!("the store's key {key:?}"), old, new);
    }
    shown
}

fn entry(name: &str, old: (String, String), new: (String, String)) -> String {
    match (old == new, old.0 == new.0) {
        (true, _) => String::new(),
        (_, true) => format!("{name} is {} with other content\n{}", new.0, diff(&old.1, &new.1)),
        (_, false) => format!("{name} was {}, and is now {}\n{}", old.0, new.0, diff(&old.1, &new.1)),
    }
}
