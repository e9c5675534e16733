//! Turns a draft back into what a call had staged, so that another call can go on from it.

use std::sync::Arc;

use super::changes::{Change, ChangeSet, Entry, MountChanges};
use super::conflicts::{self, SetAside};
use super::disk::{Disk, Kind, Stamp};
use super::error::{At, FileError};
use super::overlay::{Id, Node, Overlay, Staged, Tree};

/// What an overlay keeps of the draft that it went on from.
#[derive(Clone, Default)]
pub(super) struct Draft {
    /// The trees as the call found them.
    pub trees: Arc<Vec<Tree>>,
    /// The mounts whose folder or disk is gone. They are only carried along.
    pub unavailable: Vec<MountChanges>,
    pub set_aside: Vec<SetAside>,
}

pub(super) fn resume(overlay: &Overlay, draft: &ChangeSet) -> Result<(), FileError> {
    let (mounts, unavailable): (Vec<_>, _) =
        draft.mounts.iter().cloned().partition(|mount| mount.check_root().is_ok());
    let trees = mounts.into_iter().map(tree).collect::<Result<Vec<_>, _>>()?;
    if !draft.set_aside.is_empty() {
        overlay.scratch.state.lock().start_from(vec![conflicts::tmp_tree(&draft.set_aside)]);
    }
    let mut state = overlay.staged.state.lock();
    state.start_from(trees.clone());
    state.draft = Draft { trees: Arc::new(trees), unavailable, set_aside: draft.set_aside.clone() };
    Ok(())
}

fn tree(mount: MountChanges) -> Result<Tree, FileError> {
    let disk = Disk(&mount.root);
    let numbers = mount.changes.iter().filter_map(|change| change.number);
    let mut tree = Tree {
        name: mount.name.clone(),
        root: mount.root.clone(),
        create_root: !mount.root_must_exist,
        is_mount_point: mount.is_mount_point,
        first_number: numbers.max().map_or(0, |last| last + 1),
        ..Tree::default()
    };
    for change in &mount.changes {
        let (entry, seen) = change.look(disk).at(disk.full(&change.path))?;
        if entry != change.before {
            return Err(FileError::changed(&mount.name, &change.path));
        }
        let was = seen.map(|seen| seen.stamp);
        if let Some(folder) = was.filter(|was| was.kind == Kind::Folder && change.is_touch()) {
            tree.touched_folders
                .insert(change.path.clone(), staged(Node::on_disk(&change.path, folder), change));
        } else {
            let shows_disk = entry == Some(Entry::Folder) && change.after == entry;
            tree.staged
                .insert(change.path.clone(), Staged { was, now: None, known: entry.zip(seen), shows_disk });
        }
    }
    for change in &mount.changes {
        if let Some(after) = change.after.as_ref().filter(|_| tree.staged.contains_key(&change.path)) {
            add_node(&mut tree, change, after)?;
        }
    }
    for (path, time) in &mount.folder_updates {
        // If somebody has changed the folder since, its own time shows that.
        if disk.stamp(path).at(disk.full(path))?.is_none_or(|stamp| stamp.modified < *time) {
            tree.folder_updates.insert(path.clone(), *time);
        }
    }
    Ok(Tree { resumed: Some(Arc::new(mount)), ..tree })
}

fn add_node(tree: &mut Tree, change: &Change, after: &Entry) -> Result<(), FileError> {
    let (path, kind) = (change.path.as_str(), after.kind());
    let (id, node) = match origin(tree, change, kind)? {
        Some((from, stamp)) if tree.staged.contains_key(from) => {
            (Id::Disk { path: from.to_owned(), inode: stamp.inode }, Node::on_disk(from, stamp))
        }
        // The folder that it was moved from stays too, and keeps its identity.
        Some((from, stamp)) => (new_id(tree, change), Node::on_disk(from, stamp)),
        None => {
            let mut node = Node::new(kind, path, super::edit::now());
            // It shows the mode of the file that it replaces, and must keep that if it is moved.
            node.new_mode = tree.replaced_mode(path, kind).map(|mode| mode & 0o777);
            (new_id(tree, change), node)
        }
    };
    // Two folders of a draft can come from the same one, if its first move was partly left out.
    let id = if tree.nodes.contains_key(&id) { new_id(tree, change) } else { id };
    let mut node = Node { path: Some(path.to_owned()), ..staged(node, change) };
    if let Some(content) = &change.content {
        (node.kept, node.tail, node.hashed) = (content.kept, content.tail.clone(), Some(after.clone()));
    }
    tree.bytes += node.tail.len() as u64;
    tree.nodes.insert(id.clone(), node);
    tree.staged.entry(path.to_owned()).or_default().now = Some(id);
    Ok(())
}

/// Where it lies on the disk. A folder takes only its mode from there, so it can do without.
fn origin<'c>(tree: &Tree, change: &'c Change, kind: Kind) -> Result<Option<(&'c str, Stamp)>, FileError> {
    let Some(from) = change.from.as_deref() else { return Ok(None) };
    let stamp = match tree.staged.get(from) {
        None if kind == Kind::Folder => Disk(&tree.root).stamp(from).at(tree.root.join(from))?,
        staged => staged.and_then(|staged| staged.was),
    };
    match stamp.filter(|stamp| stamp.kind == kind) {
        None if kind != Kind::Folder => Err(FileError::changed(&tree.name, from)),
        stamp => Ok(stamp.map(|stamp| (from, stamp))),
    }
}

fn new_id(tree: &mut Tree, change: &Change) -> Id {
    Id::New(change.number.unwrap_or_else(|| {
        tree.first_number += 1;
        tree.first_number - 1
    }))
}

/// Gives a node the time and the mode that the draft has for it.
fn staged(node: Node, change: &Change) -> Node {
    Node {
        modified: change.modified.or(change.staged_at).unwrap_or(node.modified),
        dated: change.modified.is_some(),
        new_mode: change.mode.map(|mode| mode.after).or(node.new_mode),
        ..node
    }
}
