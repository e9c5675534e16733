//! Listing folders, and writing files where a name from outside says.

use std::ffi::CString;
use std::fs;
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

/// std sets times through an open file, which WASI does not allow for a folder.
pub fn set_modified(path: &str, time: SystemTime) -> io::Result<()> {
    let elapsed = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let time = libc::timespec { tv_sec: elapsed.as_secs() as i64, tv_nsec: elapsed.subsec_nanos() as _ };
    let (path, times) = (CString::new(path)?, [time; 2]);
    // SAFETY: `path` ends in a zero byte, `times` holds the two times that the call reads, and both outlive it.
    match unsafe { libc::utimensat(libc::AT_FDCWD, path.as_ptr(), times.as_ptr(), 0) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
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
