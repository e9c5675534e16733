//! Listing folders, and writing files where a name from outside says.

use std::fs::{self, File};
use std::io;
use std::path::{Component, Path};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};

/// The folder's entries, ordered by name.
pub fn list(folder: &str) -> Result<Vec<(String, fs::FileType)>> {
    let read = || -> io::Result<Vec<_>> {
        fs::read_dir(folder)?
            .map(|entry| entry.and_then(|entry| Ok((crate::string(entry.file_name()), entry.file_type()?))))
            .collect()
    };
    let mut entries = read().with_context(|| folder.to_owned())?;
    entries.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(entries)
}

pub fn join(folder: &str, name: &str) -> String {
    match folder {
        "" => name.to_owned(),
        _ => format!("{}/{name}", folder.trim_end_matches('/')),
    }
}

pub fn base_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

pub fn create_parents(path: impl AsRef<Path>) -> io::Result<()> {
    path.as_ref().parent().map_or(Ok(()), fs::create_dir_all)
}

pub fn set_modified(path: impl AsRef<Path>, time: SystemTime) -> io::Result<()> {
    // Our libc refuses to set one time and leave the other.
    File::open(path)?.set_times(fs::FileTimes::new().set_accessed(time).set_modified(time))
}

/// Refuses a name from an archive or a patch that would lead out of `folder`, by itself or through a link.
pub fn ensure_inside(folder: &str, name: &str) -> Result<()> {
    let mut path = Path::new(folder).to_owned();
    for part in Path::new(name).components().filter(|part| *part != Component::CurDir) {
        ensure!(matches!(part, Component::Normal(_)), "{name}: the name leads out of the folder");
        path.push(part);
        ensure!(!path.is_symlink(), "{name}: will not write through the link {}", path.display());
    }
    Ok(())
}
