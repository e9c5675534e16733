//! The real folder under a mount. Nothing here follows a link or waits on a pipe.
//!
//! Paths are relative to the root and joined by `/`; the root itself is the empty path.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, FileType, Metadata, MetadataExt};
use rustix::fs::{Access, AtFlags, Mode, OFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::FileError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    File,
    Folder,
    Link,
    /// A pipe, socket or device: listed, never opened.
    Special,
}

impl From<FileType> for Kind {
    fn from(file_type: FileType) -> Self {
        match file_type {
            t if t.is_file() => Self::File,
            t if t.is_dir() => Self::Folder,
            t if t.is_symlink() => Self::Link,
            _ => Self::Special,
        }
    }
}

/// What can be told about a path without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub kind: Kind,
    pub size: u64,
    /// Since the Unix epoch.
    pub modified: Duration,
    /// When anything about it last changed. Unlike `modified`, no program can set it.
    #[serde(default)]
    pub changed: Duration,
    pub device: u64,
    pub inode: u64,
    pub mode: u32,
    pub owner: (u32, u32),
}

impl Stamp {
    pub fn of(meta: &Metadata) -> Self {
        Self {
            kind: meta.file_type().into(),
            size: meta.len(),
            modified: Duration::new(meta.mtime().try_into().unwrap_or(0), meta.mtime_nsec() as u32),
            changed: Duration::new(meta.ctime().try_into().unwrap_or(0), meta.ctime_nsec() as u32),
            device: meta.dev(),
            inode: meta.ino(),
            mode: meta.mode() & 0o7777,
            owner: (meta.uid(), meta.gid()),
        }
    }

    /// Whether a path is the same in two stamps. Changes to a folder's contents do not count.
    pub fn unchanged(then: Option<Self>, now: Option<Self>) -> bool {
        let key = |s: Self| (s.kind, (s.kind != Kind::Folder).then_some((s.size, s.modified, s.inode)));
        then.map(key) == now.map(key)
    }
}

/// A stamp and when it was taken. It saves hashing a file again, as an entry of Git's index does.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Seen {
    pub stamp: Stamp,
    pub at: Duration,
}

impl Seen {
    /// Whether a file with this stamp still has the content that it had. A file that was seen within a tick of
    /// its file system's clock may have been written again in that tick.
    pub fn vouches_for(&self, now: Stamp) -> bool {
        let tick = Duration::from_millis(if now.changed.subsec_nanos() == 0 { 2000 } else { 20 });
        self.stamp == now && now.changed + tick < self.at
    }
}

#[derive(Clone, Copy)]
pub(super) struct Disk<'a>(pub &'a Path);

impl Disk<'_> {
    /// The full path, for messages.
    pub fn full(&self, path: &str) -> PathBuf {
        self.0.join(path)
    }

    /// Fails if the root is gone, or should be a mount point and is not. Everything else here would take
    /// such a root for an empty folder.
    pub fn check_root(&self, is_mount_point: bool) -> Result<(), FileError> {
        match if_present(self.0.metadata()) {
            Ok(None) => Err(FileError::MissingRoot(self.0.to_owned())),
            _ if is_mount_point && !self.is_mount_point() => Err(FileError::Unplugged(self.0.to_owned())),
            _ => Ok(()),
        }
    }

    fn is_mount_point(&self) -> bool {
        let device =
            |path: &Path| path.metadata().ok().map(|meta| std::os::unix::fs::MetadataExt::dev(&meta));
        device(self.0).zip(device(&self.0.join(".."))).is_some_and(|(own, parent)| own != parent)
    }

    /// Whether the root is a mount point now or was ever seen to be one, which a file in `disks_dir` records.
    /// Only that record tells the folder that an unplugged disk leaves behind from an empty one.
    pub fn has_been_mount_point(&self, disks_dir: &Path) -> bool {
        let record = self.record_in(disks_dir);
        if record.exists() {
            return true;
        }
        let is_mount_point = self.is_mount_point();
        if is_mount_point
            && let Err(error) = fs::create_dir_all(disks_dir).and_then(|()| File::create(&record))
        {
            tracing::warn!("cannot write {}: {error}", record.display());
        }
        is_mount_point
    }

    pub fn record_in(&self, disks_dir: &Path) -> PathBuf {
        disks_dir.join(hex::encode(&Sha256::digest(self.0.as_os_str().as_encoded_bytes())[..8]))
    }

    pub fn folder(&self, path: &str) -> io::Result<Dir> {
        let root = Dir::open_ambient_dir(self.0, cap_std::ambient_authority())?;
        path.split('/')
            .filter(|name| !name.is_empty())
            .try_fold(root, |dir, name| dir.open_dir_nofollow(name))
    }

    /// The folder that holds `path`, and its name there.
    pub fn locate<'p>(&self, path: &'p str) -> io::Result<(Dir, &'p str)> {
        let (parent, name) = split(path);
        Ok((self.folder(parent)?, if name.is_empty() { "." } else { name }))
    }

    pub fn stamp(&self, path: &str) -> io::Result<Option<Stamp>> {
        let meta = self.locate(path).and_then(|(dir, name)| dir.symlink_metadata(name));
        Ok(if_present(meta)?.as_ref().map(Stamp::of))
    }

    /// Empty if the folder is not there.
    pub fn list(&self, path: &str) -> io::Result<Vec<(OsString, Kind)>> {
        let Some(dir) = if_present(self.folder(path))? else { return Ok(Vec::new()) };
        let mut entries = Vec::new();
        for entry in dir.entries()? {
            let entry = entry?;
            // Some file systems leave the type out of a listing, which reads as `Special`.
            let kind = match entry.file_type()?.into() {
                Kind::Special => entry.metadata().map_or(Kind::Special, |meta| meta.file_type().into()),
                kind => kind,
            };
            entries.push((entry.file_name(), kind));
        }
        Ok(entries)
    }

    pub fn link_target(&self, path: &str) -> io::Result<PathBuf> {
        let (dir, name) = self.locate(path)?;
        dir.read_link_contents(name)
    }

    /// Opens a regular file for reading.
    pub fn read(&self, path: &str) -> io::Result<File> {
        let file = self.open(path, OFlags::RDONLY, Mode::empty())?;
        if file.metadata()?.is_file() { Ok(file) } else { Err(Errno::NOTSUP.into()) }
    }

    pub fn open(&self, path: &str, flags: OFlags, mode: Mode) -> io::Result<File> {
        let (dir, name) = self.locate(path)?;
        let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        Ok(rustix::fs::openat(&dir, name, flags, mode)?.into())
    }

    /// Opens a folder so that it can be synced, locked or given a mode.
    pub fn open_folder(&self, path: &str) -> io::Result<File> {
        self.open(path, OFlags::RDONLY | OFlags::DIRECTORY, Mode::empty())
    }

    /// Whether `path` is a mount point or is immutable, so that nobody can move or replace it.
    #[cfg(target_os = "linux")]
    pub fn is_immovable(&self, path: &str) -> bool {
        use rustix::fs::{StatxAttributes as Is, StatxFlags, statx};
        let Ok((dir, name)) = self.locate(path) else { return false };
        statx(&dir, name, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty())
            .is_ok_and(|found| found.stx_attributes.intersects(Is::MOUNT_ROOT | Is::IMMUTABLE | Is::APPEND))
    }

    #[cfg(not(target_os = "linux"))]
    pub fn is_immovable(&self, path: &str) -> bool {
        let device = |path| self.stamp(path).ok().flatten().map(|stamp| stamp.device);
        device(path) != device(split(path).0)
    }

    pub fn check_access(&self, path: &str, access: Access) -> io::Result<()> {
        let (dir, name) = self.locate(path)?;
        Ok(rustix::fs::accessat(&dir, name, access, AtFlags::empty())?)
    }
}

/// `None` if the path is missing, or a file or link stands where one of its folders should.
pub(super) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(e) if matches!(Errno::from_io_error(&e), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP)) => {
            Ok(None)
        }
        result => result.map(Some),
    }
}

/// The parent and the name.
pub(super) fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

pub(super) fn join(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.to_owned() } else { format!("{parent}/{name}") }
}
