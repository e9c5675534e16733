//! Finds the secret files that have several names, so that a hard link does not let one into a mount.
//!
//! A file does not say what its other names are, so this walks the mount and the home's private files.
//! A mount's `exclude` does not count here, since package managers and snapshots link ordinary files
//! into the folders that people exclude.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;

use walkdir::WalkDir;

use super::Mount;

/// The walk gives up after this many files and folders.
pub(super) const MAX_WALKED: usize = 1_000_000;

/// A device and an inode.
pub(super) type FileId = (u64, u64);

/// The files that have several names, of which one is a credential in `mount` or is private to a home.
/// Returns `None` if there are too many files to tell.
pub(super) fn protected_files(mount: &Mount) -> Option<HashSet<FileId>> {
    let roots: HashMap<_, _> = mount.roots().into_iter().collect();
    let walk =
        |root| WalkDir::new(root).into_iter().filter_entry(|entry| entry.file_name() != "node_modules");
    let in_mount = roots.keys().flat_map(walk);
    let private = mount.exclude.protected.private.iter().flat_map(WalkDir::new);
    let mut found = HashSet::new();
    // A folder that cannot be listed is not this user's, and neither are its secrets.
    let entries =
        in_mount.flatten().map(|entry| (entry, false)).chain(private.flatten().map(|entry| (entry, true)));
    for (walked, (entry, is_private)) in entries.enumerate() {
        if walked == MAX_WALKED {
            return None;
        }
        let path_in_mount = |root| Some(roots.get(root)?.join(entry.path().strip_prefix(root).ok()?));
        let is_secret = match entry.path().ancestors().find_map(path_in_mount) {
            Some(path) if is_private => mount.excludes(&path),
            Some(path) => mount.is_secret(&path),
            None => true,
        };
        if is_secret
            && let Ok(file) = entry.metadata()
            && file.is_file()
            && file.nlink() > 1
        {
            found.insert((file.dev(), file.ino()));
        }
    }
    Some(found)
}
