//! Reads the disk by paths in a mount, for the length of one operation.

use std::cell::RefCell;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::PathBuf;

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, Metadata};
use rustix::fs::Access;
use rustix::io::Errno;

use super::Mount;
use super::disk::{Disk, Kind, Stamp, if_present, split};
use super::hard_links::FileId;
use super::recorded::Recorded;

pub(super) struct Source<'a> {
    mount: &'a Mount,
    /// In a replay it takes the place of the disk.
    pub recorded: Option<Recorded<'a>>,
    /// The folder that was last looked in, so that a walk down a path opens each folder once.
    cursor: RefCell<Option<(String, Dir)>>,
}

impl<'a> Source<'a> {
    pub fn new(mount: &'a Mount, recorded: Option<Recorded<'a>>) -> Self {
        Self { mount, recorded, cursor: RefCell::default() }
    }

    /// The real folder that holds `path`, and the rest of the path from there.
    fn locate<'p>(&'p self, path: &'p str) -> io::Result<(Disk<'p>, &'p str)> {
        let (root, rest) = self.mount.split_at_root(path.as_ref()).ok_or(Errno::NOENT)?;
        let (root, rest) = match root.parent().zip(root.file_name()) {
            Some((folder, name)) if rest.as_os_str().is_empty() && root.is_file() => (folder, name),
            _ => (root, rest.as_os_str()),
        };
        Ok((Disk(root), rest.to_str().ok_or(Errno::ILSEQ)?))
    }

    pub fn stamp(&self, path: &str) -> io::Result<Option<Stamp>> {
        if let Some(recorded) = self.recorded {
            return recorded.stamp(path);
        }
        Ok(if_present(self.metadata(path))?.as_ref().map(Stamp::of))
    }

    fn metadata(&self, path: &str) -> io::Result<Metadata> {
        let (folder, name) = split(path);
        if path.is_empty() || (folder.is_empty() && self.mount.entries.is_some()) {
            let (dir, name) = self.locate(path).and_then(|(disk, path)| disk.locate(path))?;
            return dir.symlink_metadata(name);
        }
        let dir = match self.cursor.take() {
            Some((open, dir)) if open == folder => dir,
            Some((open, dir)) if open == split(folder).0 => dir.open_dir_nofollow(split(folder).1)?,
            _ => self.locate(folder).and_then(|(disk, path)| disk.folder(path))?,
        };
        let metadata = dir.symlink_metadata(name);
        self.cursor.replace(Some((folder.to_owned(), dir)));
        metadata
    }

    /// Empty if the folder is not there.
    pub fn list(&self, path: &str) -> io::Result<Vec<(OsString, Kind)>> {
        if let Some(recorded) = self.recorded {
            return recorded.list(path);
        }
        if let Some(entries) = self.mount.entries.as_ref().filter(|_| path.is_empty()) {
            let present = |name: &String| Some((name.into(), self.stamp(name).ok()??.kind));
            return Ok(entries.keys().filter_map(present).collect());
        }
        if_present(self.locate(path))?.map_or(Ok(Vec::new()), |(disk, path)| disk.list(path))
    }

    /// The identity of a file that has other hard links. An empty file has none, since it gives nothing away.
    pub fn linked_file(&self, path: &str) -> io::Result<Option<FileId>> {
        use cap_std::fs::MetadataExt;
        if self.recorded.is_some() {
            return Ok(None);
        }
        let meta = self.metadata(path)?;
        Ok((meta.is_file() && meta.nlink() > 1 && meta.len() > 0).then(|| (meta.dev(), meta.ino())))
    }

    /// An absolute target comes back as `/` and a path in the mount, or as `None` if it is outside.
    pub fn link_target(&self, link: &str) -> io::Result<Option<PathBuf>> {
        if let Some(recorded) = self.recorded {
            return Ok(recorded.link_target(link));
        }
        let (disk, rest) = self.locate(link)?;
        let target = disk.link_target(rest)?;
        if !target.is_absolute() {
            return Ok(Some(target));
        }
        let root_in_mount = PathBuf::from(format!("/{}", link.strip_suffix(rest).unwrap_or_default()));
        let roots = [disk.0.to_owned(), disk.0.canonicalize()?];
        Ok(roots.iter().find_map(|root| Some(root_in_mount.join(target.strip_prefix(root).ok()?))))
    }

    pub fn read(&self, path: &str) -> io::Result<File> {
        self.locate(path).and_then(|(disk, path)| disk.read(path))
    }

    pub fn check_access(&self, path: &str, access: Access) -> io::Result<()> {
        if self.recorded.is_some() {
            return Ok(());
        }
        self.locate(path).and_then(|(disk, path)| disk.check_access(path, access))
    }
}
