//! Temporary files that a later process can clear away when their writer was killed.
//!
//! A writer holds a shared lock on the folder for as long as it has such a file there. The lock ends with
//! the process, so whoever gets the folder's exclusive lock knows that those files are abandoned.

use std::fs::{self, File};
use std::io;
use std::path::Path;

const PREFIX: &str = ".tmp-alice-";

/// Makes files and folders that [`is_ours`] recognises.
pub fn builder() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(PREFIX);
    builder
}

/// Whether [`builder`] gives such names.
pub fn is_ours(name: &str) -> bool {
    name.starts_with(PREFIX)
}

/// Keeps [`clear`] out of the folder until the result is dropped.
pub fn hold(folder: &Path) -> io::Result<File> {
    let folder = File::open(folder)?;
    // On a file system without locks, nothing is cleared either.
    let _ = folder.lock_shared();
    Ok(folder)
}

/// The folder's exclusive lock, unless a writer holds the folder.
pub fn lock_if_abandoned(folder: &Path) -> Option<File> {
    File::open(folder).ok().filter(|folder| folder.try_lock().is_ok())
}

/// Deletes the folder's temporary entries, unless a writer holds it. What remains is left for the next time.
pub fn clear(folder: &Path, is_temporary: impl Fn(&str) -> bool) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let found: Vec<_> =
        entries.filter(|entry| entry.file_name().to_str().is_some_and(&is_temporary)).collect();
    if !found.is_empty()
        && let Some(_lock) = lock_if_abandoned(folder)
    {
        for entry in found {
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            let _ = if is_folder { fs::remove_dir_all(entry.path()) } else { fs::remove_file(entry.path()) };
        }
    }
}
