//! Takes the changes that no longer fit the disk out of a draft, and keeps what was written as copies in `/tmp`.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::apply::has_room;
use super::changes::{Change, ChangeSet, MountChanges, base64_text};
use super::disk::{Disk, Kind, Seen};
use super::edit::now;
use super::error::{At, FileError};
use super::overlay::{Id, Node, Tree};
use super::{Excludes, Mount, MountAccess, Overlay, ties};

pub(super) const TMP: &str = "tmp";

/// A change that was taken out of a draft. Both paths are as guests see them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stale {
    /// The path that changed on the disk.
    pub path: String,
    /// Holds the draft's version of the file. If that kept the start of the old file, it holds only the rest.
    pub copy: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct SetAside {
    mount: String,
    root: PathBuf,
    path: String,
    /// The folder in `/tmp` that stands for the mount.
    folder: String,
    modified: Duration,
    #[serde(with = "base64_text")]
    pub content: Arc<Vec<u8>>,
}

impl SetAside {
    /// Its path in `/tmp`.
    fn place(&self) -> String {
        format!("{}/{}", self.folder, self.path)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Fit {
    Fits,
    /// The disk already has the change's result.
    Done,
    Conflicts,
}

pub(super) fn set_aside_stale(draft: &mut ChangeSet) -> Result<Vec<Stale>, FileError> {
    // It works on a copy, so that an error loses nothing. The content is shared.
    let (mut mounts, mut copies, mut stale) = (draft.mounts.clone(), draft.set_aside.clone(), Vec::new());
    let mut has_shrunk = false;
    // An unplugged disk has not changed, though it looks empty.
    for mount in mounts.iter_mut().filter(|mount| mount.check_root().is_ok()) {
        while let Some(taken) = take_misfits(mount)? {
            has_shrunk = true;
            for change in taken {
                let copy = keep_copy(&mut copies, mount, &change);
                stale.push(Stale { path: mount.guest_path(&change.path), copy });
            }
        }
    }
    (draft.mounts, draft.set_aside) = (mounts, copies);
    if has_shrunk {
        draft.shrink();
    }
    Ok(stale)
}

/// Removes the changes that are done or in conflict, and returns the latter. Returns `None` if all fit.
fn take_misfits(mount: &mut MountChanges) -> Result<Option<Vec<Change>>, FileError> {
    let mut fits = Vec::new();
    for index in 0..mount.changes.len() {
        let change = &mount.changes[index];
        let (fit, seen) = match fit(mount, change) {
            // It could be read when it was staged, so somebody has closed it or its folder.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => (Fit::Conflicts, None),
            fit => fit.at(mount.root.join(&change.path))?,
        };
        if fit == Fit::Fits {
            mount.changes[index].seen = seen;
        }
        fits.push(fit);
    }
    if fits.iter().all(|fit| *fit == Fit::Fits) {
        return Ok(None);
    }
    let done: Vec<_> = fits.iter().map(|fit| *fit == Fit::Done).collect();
    mount.take(&done);
    fits.retain(|fit| *fit != Fit::Done);
    // If the first half of a move is done, its file is gone.
    let is_lost = |change: &Change| change.moved_from().is_some_and(|from| mount.get(from).is_none());
    let mut marked: Vec<_> = mount
        .changes
        .iter()
        .zip(fits)
        .map(|(change, fit)| fit == Fit::Conflicts || is_lost(change))
        .collect();
    ties::widen(mount, &mut marked);
    Ok(Some(mount.take(&marked)))
}

fn fit(mount: &MountChanges, change: &Change) -> io::Result<(Fit, Option<Seen>)> {
    let (entry, seen) = change.look(Disk(&mount.root))?;
    let stamp = seen.map(|seen| seen.stamp);
    let mode = stamp.map(|stamp| stamp.mode);
    let has_old_mode = change.seen.is_none_or(|then| Some(then.stamp.mode) == mode);
    if entry == change.before && has_old_mode && has_room(mount, change)? {
        return Ok((Fit::Fits, seen));
    }
    let has_new_mode = change.mode.is_none_or(|new| Some(new.after) == mode);
    let lacks_time = change.is_touch() && change.modified.is_some();
    let is_done = entry == change.after && has_new_mode && !lacks_time;
    Ok((if is_done { Fit::Done } else { Fit::Conflicts }, seen))
}

/// Returns the path at which guests will find the copy. An earlier copy that is in its way keeps its place.
fn keep_copy(copies: &mut Vec<SetAside>, mount: &MountChanges, change: &Change) -> Option<String> {
    let content = change.content.as_ref().filter(|content| content.kept == 0 || !content.tail.is_empty())?;
    let is_free = |folder: &String| {
        let path = Path::new(&change.path);
        copies.iter().filter(|other| other.folder == *folder).all(|other| {
            let is_in_the_way = path.starts_with(&other.path) || Path::new(&other.path).starts_with(path);
            other.root == mount.root && !is_in_the_way
        })
    };
    let first = format!("conflicts/{}", mount.name);
    let folder = std::iter::once(first.clone()).chain((2..).map(|n| format!("{first}.{n}"))).find(is_free)?;
    let copy = SetAside {
        mount: mount.name.clone(),
        root: mount.root.clone(),
        path: change.path.clone(),
        folder,
        modified: change.staged_at.unwrap_or_else(now),
        content: content.tail.clone(),
    };
    let place = format!("/{TMP}/{}", copy.place());
    copies.push(copy);
    Some(place)
}

/// A `/tmp` that holds the copies.
pub(super) fn tmp_tree(copies: &[SetAside]) -> Tree {
    let mut tree = Tree { name: TMP.to_owned(), is_scratch: true, ..Tree::default() };
    for copy in copies {
        let place = copy.place();
        let folders = place.match_indices('/').map(|(end, _)| (&place[..end], Kind::Folder, Arc::default()));
        for (path, kind, tail) in folders.chain([(place.as_str(), Kind::File, copy.content.clone())]) {
            if !tree.staged.contains_key(path) {
                let id = Id::New(tree.first_number);
                tree.first_number += 1;
                tree.bytes += tail.len() as u64;
                tree.nodes.insert(id.clone(), Node { tail, ..Node::new(kind, path, copy.modified) });
                tree.bind(path, Some(id));
            }
        }
    }
    tree
}

/// The copies of files that a guest could not read in their mounts. `/tmp` itself needs no grant.
/// Returns `None` if there are no copies at all.
pub(super) fn hidden_copies(overlay: &Overlay, mounts: &[(Mount, MountAccess)]) -> Option<Excludes> {
    let copies = overlay.staged.state.lock().draft.set_aside.clone();
    let hidden = copies.iter().filter_map(|copy| {
        let is_granted = |(mount, access): &&(Mount, MountAccess)| {
            mount.name == copy.mount
                && std::path::absolute(&mount.root).is_ok_and(|root| root == copy.root)
                && !matches!(access, MountAccess::Hidden { .. })
        };
        let Some((mount, _)) = mounts.iter().find(is_granted) else {
            return Some(copy.folder.clone().into());
        };
        let excluded = Path::new(&copy.path).ancestors().filter(|path| mount.excludes(path)).last()?;
        Some(Path::new(&copy.folder).join(excluded))
    });
    (!copies.is_empty()).then(|| Excludes::paths(hidden.collect()))
}
