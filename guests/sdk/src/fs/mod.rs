//! Files, shaped like `std::fs`. Grants: `read` and `write`.
//!
//! A relative path is in the working mount, and `/NAME/path` is in the mount of that name. `/` lists
//! the mounts. Every error names the path and says what to do, so a tool can pass it on with `?`.

mod error;
mod file;
mod path;

use std::io::{ErrorKind, Read, Result, Write};
use std::path::Path;
use std::time::SystemTime;

use wasip2::filesystem::types::{DescriptorFlags, DescriptorStat, DescriptorType, OpenFlags, PathFlags};

pub use file::{File, OpenOptions};
use path::Location;
pub use path::{absolute, current_dir};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileType {
    File,
    Directory,
    Symlink,
    Other,
}

impl From<DescriptorType> for FileType {
    fn from(kind: DescriptorType) -> Self {
        match kind {
            DescriptorType::RegularFile => Self::File,
            DescriptorType::Directory => Self::Directory,
            DescriptorType::SymbolicLink => Self::Symlink,
            _ => Self::Other,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Metadata {
    pub file_type: FileType,
    /// In bytes.
    pub size: u64,
    pub modified: Option<SystemTime>,
}

impl Metadata {
    pub fn is_file(&self) -> bool {
        self.file_type == FileType::File
    }

    pub fn is_dir(&self) -> bool {
        self.file_type == FileType::Directory
    }

    pub fn is_symlink(&self) -> bool {
        self.file_type == FileType::Symlink
    }
}

impl From<DescriptorStat> for Metadata {
    fn from(stat: DescriptorStat) -> Self {
        let modified = stat.data_modification_timestamp.map(crate::time::system_time);
        Self { file_type: stat.type_.into(), size: stat.size, modified }
    }
}

#[derive(Clone, Debug)]
pub struct DirEntry {
    pub name: String,
    /// A symbolic link is not followed.
    pub file_type: FileType,
}

pub fn read(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn read_to_string(path: impl AsRef<Path>) -> Result<String> {
    String::from_utf8(read(&path)?)
        .map_err(|_| error::about(path.as_ref(), ErrorKind::InvalidData, "it is not UTF-8 text"))
}

/// Creates or replaces a file. Its folder must exist.
pub fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<()> {
    File::create(path)?.write_all(contents.as_ref())
}

pub fn metadata(path: impl AsRef<Path>) -> Result<Metadata> {
    stat(path.as_ref(), PathFlags::SYMLINK_FOLLOW)
}

pub fn symlink_metadata(path: impl AsRef<Path>) -> Result<Metadata> {
    stat(path.as_ref(), PathFlags::empty())
}

fn stat(path: &Path, flags: PathFlags) -> Result<Metadata> {
    if absolute(path)? == "/" {
        return Ok(Metadata { file_type: FileType::Directory, size: 0, modified: None });
    }
    Location::of(path)?.run(|mount, path| mount.stat_at(flags, path)).map(Metadata::from)
}

pub fn exists(path: impl AsRef<Path>) -> Result<bool> {
    match metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        other => other.map(|_| true),
    }
}

pub fn read_link(path: impl AsRef<Path>) -> Result<String> {
    Location::of(path.as_ref())?.run(|mount, path| mount.readlink_at(path))
}

/// A folder's entries, sorted by name.
pub fn read_dir(path: impl AsRef<Path>) -> Result<Vec<DirEntry>> {
    let mut entries = Vec::new();
    if absolute(&path)? == "/" {
        let names = path::mount_names().into_iter();
        entries.extend(names.map(|name| DirEntry { name, file_type: FileType::Directory }));
    } else {
        Location::of(path.as_ref())?.run(|mount, path| {
            let folder = mount.open_at(
                PathFlags::SYMLINK_FOLLOW,
                path,
                OpenFlags::DIRECTORY,
                DescriptorFlags::READ,
            )?;
            let stream = folder.read_directory()?;
            while let Some(entry) = stream.read_directory_entry()? {
                entries.push(DirEntry { name: entry.name, file_type: entry.type_.into() });
            }
            Ok(())
        })?;
    }
    entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Ok(entries)
}

pub fn create_dir(path: impl AsRef<Path>) -> Result<()> {
    Location::of(path.as_ref())?.run(|mount, path| mount.create_directory_at(path))
}

pub fn create_dir_all(path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    match metadata(path) {
        Ok(found) if found.is_dir() => Ok(()),
        Ok(_) => Err(error::about(path, ErrorKind::AlreadyExists, "it is a file, so it cannot be a folder")),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            path.parent().map_or(Err(error), create_dir_all)?;
            // A path that ends in `..` exists as soon as its parent does.
            if exists(path)? { Ok(()) } else { create_dir(path) }
        }
        Err(error) => Err(error),
    }
}

pub fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<()> {
    let (source, target) = (Location::of(from.as_ref())?, Location::of(to.as_ref())?);
    source.mount.rename_at(&source.inside, &target.mount, &target.inside).map_err(|code| {
        let both = format!("{} to {}", source.given.display(), target.given.display());
        error::from_code(both.as_ref(), code)
    })
}

pub fn remove_file(path: impl AsRef<Path>) -> Result<()> {
    Location::of(path.as_ref())?.run(|mount, path| mount.unlink_file_at(path))
}

/// Removes an empty folder.
pub fn remove_dir(path: impl AsRef<Path>) -> Result<()> {
    Location::of(path.as_ref())?.run(|mount, path| mount.remove_directory_at(path))
}

/// Removes a folder and all that is in it. A symbolic link is removed and not followed.
pub fn remove_dir_all(path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    if Location::of(path)?.inside == "." {
        return Err(error::about(path, ErrorKind::InvalidInput, "it is a whole mount. Name what is in it"));
    }
    if symlink_metadata(path)?.is_symlink() {
        return remove_file(path);
    }
    for entry in read_dir(path)? {
        let child = path.join(entry.name);
        if entry.file_type == FileType::Directory { remove_dir_all(child) } else { remove_file(child) }?;
    }
    remove_dir(path)
}
