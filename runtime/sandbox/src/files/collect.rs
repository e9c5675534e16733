//! Turns what is staged into a change set, leaving out what changes nothing.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use super::changes::{Change, ChangeSet, Content, Entry, ModeChange, MountChanges};
use super::diff::{Diff, Lines};
use super::disk::{Disk, Kind, Stamp};
use super::error::{At, FileError};
use super::overlay::{Id, Node, Tree};
use super::rebase::drop_left_out;
use super::resume::Draft;

pub(super) fn changes(trees: &[Tree], draft: Draft) -> Result<ChangeSet, FileError> {
    let mut mounts = draft.unavailable;
    let mut diff = Diff::new();
    let mut is_shown = mounts.is_empty();
    for tree in trees.iter().filter(|tree| tree.changed_paths() > 0) {
        let mut mount = tree.resumed.as_deref().cloned().map_or_else(|| mount_changes(tree), Ok)?;
        if mount.changes.is_empty() {
            continue;
        }
        if let Some(other) = mounts.iter().find(|other| overlap(&other.root, &mount.root)) {
            return Err(FileError::Overlap(other.name.clone(), mount.name));
        }
        if tree.resumed.is_some() {
            // What has happened to a mount that the call did not write to is no reason for it to fail.
            is_shown &= mount.show(&mut diff).is_ok();
        } else {
            let lines = diff.add(&mount)?;
            mount.changes.iter_mut().zip(lines).for_each(|(change, lines)| change.lines = Some(lines));
            // The disk is checked once more, so that the hashes and the diff describe the same files.
            check_unchanged(tree)?;
        }
        mounts.push(mount);
    }
    let diff = if is_shown { diff.finish() } else { String::new() };
    Ok(ChangeSet { mounts, diff, set_aside: draft.set_aside })
}

fn mount_changes(tree: &Tree) -> Result<MountChanges, FileError> {
    let mut mount = MountChanges {
        name: tree.name.clone(),
        root: tree.root.clone(),
        root_must_exist: !tree.create_root,
        is_mount_point: tree.is_mount_point,
        changes: Vec::new(),
        folder_updates: tree.folder_updates.clone(),
    };
    mount.check_root()?;
    mount.changes = tree_changes(tree)?;
    drop_left_out(&mut mount, &tree.left_out);
    Ok(mount)
}

fn check_unchanged(tree: &Tree) -> Result<(), FileError> {
    let disk = Disk(&tree.root);
    for (path, staged) in &tree.staged {
        if !Stamp::unchanged(staged.was, disk.stamp(path).at(disk.full(path))?) {
            return Err(FileError::changed(&tree.name, path));
        }
    }
    Ok(())
}

fn tree_changes(tree: &Tree) -> Result<Vec<Change>, FileError> {
    check_unchanged(tree)?;
    let disk = Disk(&tree.root);
    let (mut before, mut seen) = (BTreeMap::new(), Vec::new());
    for (path, staged) in &tree.staged {
        let known = staged.known.as_ref().map(|(entry, seen)| (entry, *seen));
        let (entry, stamp) = Entry::look(disk, path, known).at(disk.full(path))?;
        if known.is_some_and(|(known, _)| Some(known) != entry.as_ref()) {
            return Err(FileError::changed(&tree.name, path));
        }
        before.insert(path.as_str(), entry);
        seen.push(stamp);
    }
    let origins: HashSet<_> =
        tree.staged.values().filter_map(|staged| tree.origin(staged.now.as_ref()?)).collect();
    let mode = |path: &str| tree.staged.get(path)?.was.map(|stamp| stamp.mode);
    let mut changes = Vec::new();
    for (path, seen) in before.keys().zip(seen) {
        let mut change = Change { seen, ..change_at(tree, path, &before).at(disk.full(path))? };
        let same = change.before == change.after;
        let stays = match change.from.as_deref() {
            from if change.after == Some(Entry::Folder) => {
                change.mode.is_some() || from.is_none_or(|from| mode(from) == mode(path))
            }
            Some(from) => from == *path,
            // Written anew with the same content. If the original moved away, this one is needed.
            None => !origins.contains(path),
        };
        if same && stays {
            change.mode = change.mode.and_then(|change| mode_change(mode(path), Some(change.after)));
            if change.modified.is_none() && change.mode.is_none() {
                continue;
            }
            (change.from, change.content) = (Some(change.path.clone()), None);
        }
        changes.push(change);
    }
    changes.extend(tree.touched_folders.iter().map(touch_folder).filter(Change::is_touch));
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(changes)
}

fn touch_folder((path, node): (&String, &Node)) -> Change {
    Change {
        path: path.clone(),
        before: Some(Entry::Folder),
        after: Some(Entry::Folder),
        from: Some(path.clone()),
        modified: node.dated.then_some(node.modified),
        mode: mode_change(Some(node.base_mode), node.new_mode),
        staged_at: Some(node.modified),
        lines: Some(Lines::default()),
        ..Change::default()
    }
}

fn mode_change(before: Option<u32>, after: Option<u32>) -> Option<ModeChange> {
    after.filter(|after| Some(*after) != before).map(|after| ModeChange { before, after })
}

fn change_at(tree: &Tree, path: &str, on_disk: &BTreeMap<&str, Option<Entry>>) -> io::Result<Change> {
    let before = on_disk[path].clone();
    let mut change = Change { path: path.to_owned(), before, ..Change::default() };
    let Some(id) = &tree.staged[path].now else { return Ok(change) };
    let node = &tree.nodes[id];
    let origin = node.origin.as_deref();
    let original = origin.and_then(|origin| on_disk.get(origin)?.clone());
    let intact =
        matches!(original, Some(Entry::File { size, .. }) if size == node.kept) && node.tail.is_empty();
    change.from = node.origin.clone();
    change.staged_at = Some(node.modified);
    change.number = if let Id::New(number) = id { Some(*number) } else { None };
    change.modified = node.dated.then_some(node.modified);
    let old_mode = origin.map(|_| node.base_mode).or_else(|| tree.replaced_mode(path, node.kind));
    change.mode = mode_change(old_mode, node.new_mode);
    change.after = match node.kind {
        Kind::Folder => Some(Entry::Folder),
        Kind::File if !intact => {
            let content = Content { kept: node.kept, tail: node.tail.clone() };
            let hash = || Entry::file(content.open(Disk(&tree.root), origin)?);
            let after = Some(node.hashed.clone().map_or_else(hash, Ok)?);
            change.content = (after != original).then_some(content);
            after
        }
        _ => original,
    };
    Ok(change)
}

/// Whether two roots share files. Neither mount would then see what the other has staged.
fn overlap(a: &Path, b: &Path) -> bool {
    let (a, b) = (real_path(a), real_path(b));
    a.starts_with(&b) || b.starts_with(&a)
}

/// Resolves the links in as much of `path` as exists.
pub(super) fn real_path(path: &Path) -> PathBuf {
    let resolve = |start: &Path| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?));
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.to_owned())
}
