//! Lets a call go on after the draft that it started from has been applied to the disk.
//!
//! Guests notice nothing: every staged path and every identity stays. Only what the overlay knows of the disk
//! changes, so the draft's changes no longer differ from it and are not collected again.

use std::path::PathBuf;
use std::sync::Arc;

use super::changes::{Change, ChangeSet, Entry, MountChanges};
use super::disk::{Disk, Kind, Seen};
use super::error::{At, FileError};
use super::overlay::{Id, Layer, Node, Tree};
use super::ties;

/// Holds up a call's file operations until it is finished or dropped. Drop it if nothing was applied.
#[must_use]
pub struct Rebase(Arc<Layer>);

impl Rebase {
    pub(super) fn new(layer: Arc<Layer>) -> Self {
        layer.state.lock().pauses += 1;
        Self(layer)
    }

    /// `applied` is the resumed draft, less what was left out, and is now on the disk. From here on the overlay's
    /// changes are the call's own. What was left out is among them only if the call builds on it. Blocks.
    pub fn finish(self, applied: &ChangeSet) -> Result<(), FileError> {
        let trees = self.0.state.lock().draft.trees.clone();
        let applied = trees.iter().map(|tree| Applied::read(tree, applied)).collect::<Result<Vec<_>, _>>()?;
        let mut state = self.0.state.lock();
        applied.iter().for_each(|applied| applied.rebase(&mut state.trees));
        state.applied.extend(applied);
        (state.draft.trees, state.draft.unavailable) = Default::default();
        Ok(())
    }
}

impl Drop for Rebase {
    fn drop(&mut self) {
        self.0.state.lock().pauses -= 1;
        self.0.unpaused.notify_all();
    }
}

/// What became of a draft's changes to one mount.
pub(super) struct Applied {
    name: String,
    root: PathBuf,
    paths: Vec<AppliedPath>,
    left_out: Arc<Vec<Change>>,
}

struct AppliedPath {
    path: String,
    /// What the draft put there.
    id: Option<Id>,
    on_disk: Option<(Entry, Seen)>,
    /// It is a folder that only got a time or a mode.
    is_touched_folder: bool,
}

impl Applied {
    /// `tree` is the mount as the call found it.
    fn read(tree: &Tree, set: &ChangeSet) -> Result<Self, FileError> {
        let applied = set.mounts.iter().find(|mount| mount.name == tree.name && mount.root == tree.root);
        let (disk, mut paths, mut left_out) = (Disk(&tree.root), Vec::new(), Vec::new());
        for change in tree.resumed.iter().flat_map(|mount| &mount.changes) {
            let path = change.path.clone();
            if applied.is_none_or(|applied| applied.get(&path).is_none()) {
                left_out.push(change.clone());
                continue;
            }
            let (entry, seen) = Entry::look(disk, &path, None).at(disk.full(&path))?;
            if entry != change.after {
                return Err(FileError::changed(&tree.name, &path));
            }
            let is_touched_folder = tree.touched_folders.contains_key(&path);
            let id = match seen.filter(|_| is_touched_folder) {
                Some(seen) => Some(Id::Disk { path: path.clone(), inode: seen.stamp.inode }),
                None => tree.staged.get(&path).and_then(|staged| staged.now.clone()),
            };
            paths.push(AppliedPath { path, id, on_disk: entry.zip(seen), is_touched_folder });
        }
        Ok(Self { name: tree.name.clone(), root: tree.root.clone(), paths, left_out: Arc::new(left_out) })
    }

    /// Tells the call's trees, or those of an earlier checkpoint, what is on the disk now.
    pub fn rebase(&self, trees: &mut [Tree]) {
        let Some(tree) = trees.iter_mut().find(|tree| tree.name == self.name && tree.root == self.root)
        else {
            return;
        };
        tree.left_out = self.left_out.clone();
        if let Some(resumed) = &mut tree.resumed {
            *resumed = Arc::default();
        }
        for AppliedPath { path, id, on_disk, is_touched_folder } in &self.paths {
            let was = on_disk.as_ref().map(|(_, seen)| seen.stamp);
            // A path that the draft made and the call deleted is not staged, and now has to be.
            if !is_touched_folder || tree.staged.contains_key(path) {
                let staged = tree.staged.entry(path.clone()).or_default();
                (staged.was, staged.known) = (was, on_disk.clone());
            }
            let node: Option<&mut Node> = match id.as_ref().and_then(|id| tree.nodes.get_mut(id)) {
                None if *is_touched_folder => tree.touched_folders.get_mut(path),
                node => node,
            };
            // A call can only shorten what a file keeps of its origin, so the new file starts with those bytes too.
            if let Some((node, stamp)) = node.zip(was) {
                (node.origin, node.base_mode) = (Some(path.clone()), stamp.mode);
                node.new_mode.take_if(|mode| *mode == stamp.mode);
                node.dated &= node.modified.as_secs() != stamp.modified.as_secs();
            }
        }
    }
}

/// Takes out what the approver left out of the draft, unless the call changed it again or builds on it.
pub(super) fn drop_left_out(mount: &mut MountChanges, left_out: &[Change]) {
    if left_out.is_empty() {
        return;
    }
    let mut marked = vec![false; mount.changes.len()];
    for old in left_out {
        let Some(index) = mount.index(&old.path) else { continue };
        let new = &mount.changes[index];
        let is_file = new.after.as_ref().is_some_and(|after| after.kind() == Kind::File);
        let is_rewritten = is_file && old.staged_at.is_some_and(|time| new.staged_at != Some(time));
        marked[index] = !is_rewritten
            && (&new.after, &new.from, new.mode, new.modified)
                == (&old.after, &old.from, old.mode, old.modified);
    }
    ties::narrow(mount, &mut marked);
    mount.take(&marked);
}
