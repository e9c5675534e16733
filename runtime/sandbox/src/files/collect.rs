//! Turns what is staged into a change set, leaving out what changes nothing.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use super::changes::{Change, ChangeSet, Content, Entry, ModeChange, MountChanges};
use super::diff::Diff;
use super::disk::{Disk, Kind, Stamp};
use super::error::{At, FileError};
use super::overlay::{Node, Tree};

pub(super) fn changes(trees: &[Tree]) -> Result<ChangeSet, FileError> {
    let mut mounts: Vec<MountChanges> = Vec::new();
    let mut diff = Diff::new();
    for tree in trees.iter().filter(|tree| tree.changed_paths() > 0) {
        let root = std::path::absolute(&tree.root).at(&tree.root)?;
        let root_must_exist = !tree.create_root;
        if root_must_exist {
            Disk(&root).check_root(tree.is_mount_point)?;
        }
        let mount = MountChanges {
            name: tree.name.clone(),
            root,
            root_must_exist,
            is_mount_point: tree.is_mount_point,
            changes: tree_changes(tree)?,
        };
        if mount.changes.is_empty() {
            continue;
        }
        if let Some(other) = mounts.iter().find(|other| overlap(&other.root, &mount.root)) {
            return Err(FileError::Overlap(other.name.clone(), mount.name));
        }
        diff.add(&mount)?;
        // The disk is checked once more, so that the hashes and the diff describe the same files.
        check_unchanged(tree)?;
        mounts.push(mount);
    }
    Ok(ChangeSet { mounts, diff: diff.finish() })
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
    let mut before = BTreeMap::new();
    for path in tree.staged.keys() {
        before.insert(path.as_str(), Entry::read(disk, path).at(disk.full(path))?);
    }
    let origins: HashSet<_> =
        tree.staged.values().filter_map(|staged| staged.now.as_ref()?.origin()).collect();
    let mode = |path: &str| tree.staged.get(path)?.was.map(|stamp| stamp.mode);
    let mut changes = Vec::new();
    for path in before.keys() {
        let mut change = change_at(tree, path, &before).at(disk.full(path))?;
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
        content: None,
        modified: node.dated.then_some(node.modified),
        mode: mode_change(Some(node.base_mode), node.new_mode),
    }
}

fn mode_change(before: Option<u32>, after: Option<u32>) -> Option<ModeChange> {
    after.filter(|after| Some(*after) != before).map(|after| ModeChange { before, after })
}

fn change_at(tree: &Tree, path: &str, on_disk: &BTreeMap<&str, Option<Entry>>) -> io::Result<Change> {
    let before = on_disk[path].clone();
    let mut change = Change {
        path: path.to_owned(),
        before,
        after: None,
        from: None,
        content: None,
        modified: None,
        mode: None,
    };
    let Some(id) = &tree.staged[path].now else { return Ok(change) };
    let node = &tree.nodes[id];
    let original = id.origin().and_then(|origin| on_disk.get(origin)?.clone());
    let intact =
        matches!(original, Some(Entry::File { size, .. }) if size == node.kept) && node.tail.is_empty();
    change.from = id.origin().map(str::to_owned);
    change.modified = node.dated.then_some(node.modified);
    let old_mode = id.origin().map(|_| node.base_mode).or_else(|| tree.replaced_mode(path, node.kind));
    change.mode = mode_change(old_mode, node.new_mode);
    change.after = match node.kind {
        Kind::Folder => Some(Entry::Folder),
        Kind::File if !intact => {
            let content = Content { kept: node.kept, tail: node.tail.clone() };
            let after = Some(Entry::file(content.open(Disk(&tree.root), id.origin())?)?);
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
fn real_path(path: &Path) -> PathBuf {
    let resolve = |start: &Path| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?));
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.to_owned())
}
