//! Lists a set of changes file by file, for an approver who will not read the whole diff.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::changes::{Change, Entry, MountChanges};
use super::diff::{Diff, Lines};
use super::ties::below;

/// What a change set does to one file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileSummary {
    /// As `ChangeSet::leave_out` takes it: `workspace/src/a.rs`.
    pub path: String,
    /// What happens to it.
    pub action: FileAction,
    /// Where a moved file was.
    pub from: Option<String>,
    /// Lines of text, as in the diff.
    pub added: u64,
    /// The lines that it loses.
    pub removed: u64,
}

/// What happens to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileAction {
    /// It is new.
    Added,
    /// Its content, mode or time changes.
    Changed,
    /// It goes.
    Deleted,
    /// It comes from another path, and may change too.
    Moved,
}

pub(super) fn files(mounts: &[MountChanges]) -> Vec<FileSummary> {
    let mut files = Vec::new();
    for mount in mounts {
        // Only their real paths tell two mounts of one name apart.
        let has_twin = mounts.iter().filter(|other| other.name == mount.name).count() > 1;
        let prefix = if has_twin { mount.root.to_string_lossy() } else { mount.name.as_str().into() };
        list(mount, &prefix, &mut files);
    }
    files.sort_by_key(|file| file.action != FileAction::Deleted);
    files
}

fn list(mount: &MountChanges, prefix: &str, files: &mut Vec<FileSummary>) {
    let name = |path: &str| format!("{prefix}/{path}").trim_end_matches('/').to_owned();
    let is_bare = |change: &Change| below(&mount.changes, &change.path).is_empty();
    let moved: HashSet<_> = mount.changes.iter().filter_map(|change| source(mount, change)).collect();
    for (change, lines) in mount.changes.iter().zip(lines(mount)) {
        let mut push = |action, from: Option<&str>, added, removed| {
            files.push(FileSummary {
                path: name(&change.path),
                action,
                from: from.map(name),
                added,
                removed,
            });
        };
        let from = source(mount, change);
        let old = change.before.as_ref().filter(|_| !moved.contains(change.path.as_str())).map(Entry::kind);
        let new = change.after.as_ref().map(Entry::kind);
        // A folder's new mode is listed whatever else changes in it, since nothing else would show it.
        if old == new && old.is_some() && from.is_none() {
            push(FileAction::Changed, None, lines.added, lines.removed);
            continue;
        }
        if old.is_some() && (!change.removes_folder() || is_bare(change)) {
            push(FileAction::Deleted, None, 0, lines.deleted);
        }
        if new.is_some() && (change.after != Some(Entry::Folder) || is_bare(change)) {
            let action = if from.is_some() { FileAction::Moved } else { FileAction::Added };
            push(action, from, lines.added, lines.removed);
        }
    }
}

/// Where a file comes from, or a folder whose old self is deleted.
fn source<'a>(mount: &MountChanges, change: &'a Change) -> Option<&'a str> {
    let is_gone = |from: &&str| change.makes_folder() && mount.get(from).is_some_and(Change::removes_folder);
    change.moved_from().or(change.from.as_deref().filter(is_gone))
}

/// Changes that were stored without their lines are compared with the disk, if it can be read.
fn lines(mount: &MountChanges) -> Vec<Lines> {
    let stored: Option<_> = mount.changes.iter().map(|change| change.lines).collect();
    stored
        .or_else(|| Diff::new().add(mount).ok())
        .unwrap_or_else(|| vec![Lines::default(); mount.changes.len()])
}
