//! The host's tree of files, for globs, `cd`, `test` and the search of `PATH`.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use alice_program::metadata;
use bashkit::{DirEntry, FileSystem, FileSystemExt, FileType, Metadata, Result, async_trait};

use crate::programs;

pub struct Tree;

fn bare(file_type: FileType) -> Metadata {
    Metadata { file_type, size: 0, mode: 0o755, modified: UNIX_EPOCH, created: UNIX_EPOCH }
}

fn kind(file_type: fs::FileType) -> FileType {
    if file_type.is_dir() {
        FileType::Directory
    } else if file_type.is_symlink() {
        FileType::Symlink
    } else if file_type.is_file() {
        FileType::File
    } else {
        FileType::Fifo
    }
}

fn describe(path: &Path, stat: fn(&Path) -> io::Result<fs::Metadata>) -> Result<Metadata> {
    if path.as_os_str().is_empty() {
        return Err(io::Error::from(ErrorKind::NotFound).into());
    } else if programs::at(path).is_some() {
        return Ok(Metadata { size: 1, ..bare(FileType::File) });
    } else if programs::is_folder(path) {
        return Ok(bare(FileType::Directory));
    } else if path.parent() == Some(Path::new("/dev/fd")) {
        return Ok(Metadata { mode: 0o600, ..bare(FileType::Fifo) });
    }
    let found = stat(path)?;
    let modified = found.modified().unwrap_or(UNIX_EPOCH);
    // A link that leads nowhere has no mode.
    let mode = metadata::mode(path).unwrap_or_default();
    Ok(Metadata { file_type: kind(found.file_type()), size: found.len(), mode, modified, created: modified })
}

/// Only bashkit's own `mkdir`, `ln` and the like would get this, and they are not built.
fn unsupported<T>() -> Result<T> {
    Err(io::Error::from(ErrorKind::Unsupported).into())
}

impl FileSystemExt for Tree {}

#[async_trait]
impl FileSystem for Tree {
    async fn read_file(&self, path: &Path) -> Result<Vec<u8>> {
        Ok(fs::read(path)?)
    }

    async fn write_file(&self, path: &Path, content: &[u8]) -> Result<()> {
        Ok(fs::write(path, content)?)
    }

    async fn append_file(&self, path: &Path, content: &[u8]) -> Result<()> {
        Ok(OpenOptions::new().create(true).append(true).open(path)?.write_all(content)?)
    }

    async fn stat(&self, path: &Path) -> Result<Metadata> {
        describe(path, |path| fs::metadata(path))
    }

    async fn lstat(&self, path: &Path) -> Result<Metadata> {
        describe(path, |path| fs::symlink_metadata(path))
    }

    /// Globs need only each entry's type, which the listing has.
    async fn read_dir(&self, path: &Path) -> Result<Vec<DirEntry>> {
        if programs::is_folder(path) {
            let entry = |name: &str| DirEntry { name: name.into(), metadata: bare(FileType::File) };
            return Ok(programs::names().map(entry).collect());
        }
        let entries = fs::read_dir(path)?.map(|entry| -> Result<DirEntry> {
            let entry = entry?;
            let metadata = bare(kind(entry.file_type()?));
            Ok(DirEntry { name: entry.file_name().to_string_lossy().into_owned(), metadata })
        });
        entries.collect()
    }

    async fn exists(&self, path: &Path) -> Result<bool> {
        Ok(self.stat(path).await.is_ok())
    }

    /// Both probes meet the host's check of the grant, and neither stages a change.
    async fn is_writable(&self, path: &Path) -> bool {
        match self.stat(path).await {
            Ok(found) if found.file_type.is_dir() => {
                found.mode & 0o200 != 0 && metadata::set_mode(path, found.mode).is_ok()
            }
            Ok(_) => OpenOptions::new().write(true).open(path).is_ok(),
            Err(_) => false,
        }
    }

    async fn read_link(&self, path: &Path) -> Result<PathBuf> {
        Ok(fs::read_link(path)?)
    }

    async fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        Ok(fs::rename(from, to)?)
    }

    async fn remove(&self, path: &Path, recursive: bool) -> Result<()> {
        if recursive { unsupported() } else { Ok(fs::remove_file(path)?) }
    }

    async fn mkdir(&self, _: &Path, _: bool) -> Result<()> {
        unsupported()
    }

    async fn copy(&self, _: &Path, _: &Path) -> Result<()> {
        unsupported()
    }

    async fn symlink(&self, _: &Path, _: &Path) -> Result<()> {
        unsupported()
    }

    async fn chmod(&self, path: &Path, mode: u32) -> Result<()> {
        Ok(metadata::set_mode(path, mode)?)
    }
}
