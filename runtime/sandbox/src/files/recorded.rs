//! The recorded files that stand in for a mount's disk in a replay.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use rustix::io::Errno;

use super::disk::{Kind, Stamp, join, split};
use super::watch::{Watcher, absolute};
use super::{Excludes, Mount};
use crate::tape::{File, FileKind, Inputs, MountSetup};

/// A mount with no folder on the disk, which excludes what the recorded one was seen to.
pub(crate) fn recorded_mount(setup: &MountSetup, inputs: &Inputs) -> Mount {
    let hidden =
        inputs.files.iter().flat_map(|(folder, file)| file.hidden.iter().map(|name| join(folder, name)));
    let hidden = hidden.map(|path| (path, "it is excluded".to_owned()));
    let prefix = format!("/{}/", setup.name);
    let in_mount =
        |(path, reason): (String, String)| Some((PathBuf::from(path.strip_prefix(&prefix)?), reason));
    Mount {
        name: setup.name.clone(),
        writable: setup.writable,
        granted_with: setup.granted_with.clone(),
        exclude: Excludes::recorded(hidden.chain(inputs.excluded.clone()).filter_map(in_mount).collect()),
        create_root: true,
        ..Mount::default()
    }
}

pub(crate) fn mount_setup(mount: &Mount) -> MountSetup {
    MountSetup {
        name: mount.name.clone(),
        writable: mount.is_writable(),
        granted_with: mount.granted_with.clone(),
    }
}

pub(super) fn disk_kind(kind: FileKind) -> Option<Kind> {
    match kind {
        FileKind::Absent => None,
        FileKind::File => Some(Kind::File),
        FileKind::Folder => Some(Kind::Folder),
        FileKind::Link => Some(Kind::Link),
        FileKind::Special => Some(Kind::Special),
    }
}

/// What was not recorded is named, and is an I/O error to the guest.
#[derive(Clone, Copy)]
pub(super) struct Recorded<'a> {
    pub watcher: &'a Watcher,
    pub files: &'a BTreeMap<String, File>,
    pub mount: &'a str,
    /// `/tmp` holds nothing but what was recorded.
    pub is_scratch: bool,
}

impl Recorded<'_> {
    fn missing<T>(&self, what: &str, path: &str) -> io::Result<T> {
        self.watcher.watch.tape.miss(&format!("{what} {}", absolute(self.mount, path)));
        Err(Errno::IO.into())
    }

    fn get(&self, path: &str) -> Option<&File> {
        self.files.get(&absolute(self.mount, path))
    }

    pub fn stamp(&self, path: &str) -> io::Result<Option<Stamp>> {
        if let Some(file) = self.get(path) {
            return Ok(disk_kind(file.kind).map(|kind| Stamp {
                kind,
                size: file.content.as_ref().map_or(file.size, |content| content.len() as u64),
                modified: Duration::from_nanos(file.modified.unwrap_or(0)),
                changed: Duration::ZERO,
                device: 0,
                inode: 1,
                mode: file.mode,
                owner: (0, 0),
            }));
        }
        let (folder, name) = split(path);
        let is_absent = self.get(folder).is_some_and(|folder| match &folder.entries {
            Some(entries) => !entries.contains_key(name) && !folder.hidden.iter().any(|other| other == name),
            None => folder.kind != FileKind::Folder,
        });
        // A new file is no input. It shows among the staged changes.
        let is_new = || {
            self.watcher.creating.lock().as_deref() == Some(name)
                || self.watcher.watch.has_changed(&absolute(self.mount, path))
        };
        if is_absent || self.is_scratch || path.is_empty() || is_new() {
            return Ok(None);
        }
        self.missing("the path", path)
    }

    pub fn list(&self, path: &str) -> io::Result<Vec<(OsString, Kind)>> {
        match self.get(path) {
            Some(File { entries: Some(entries), hidden, .. }) => {
                let entries =
                    entries.iter().filter_map(|(name, kind)| Some((name.into(), disk_kind(*kind)?)));
                Ok(entries.chain(hidden.iter().map(|name| (name.into(), Kind::Special))).collect())
            }
            Some(file) if file.kind != FileKind::Folder => Ok(Vec::new()),
            _ if self.is_scratch || self.watcher.creating.lock().is_some() => Ok(Vec::new()),
            _ => self.missing("the listing of", path),
        }
    }

    pub fn link_target(&self, path: &str) -> Option<PathBuf> {
        self.get(path)?.target.as_ref().map(PathBuf::from)
    }

    pub fn read(&self, path: &str, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        let part = |start: u64, bytes: &[u8], size: u64| {
            let (from, to) = (offset.min(size), offset.saturating_add(length).min(size));
            bytes.get(from.checked_sub(start)? as usize..(to - start) as usize).map(<[u8]>::to_vec)
        };
        let found = self.get(path).and_then(|file| match &file.content {
            Some(content) => part(0, content, content.len() as u64),
            None if offset >= file.size => Some(Vec::new()),
            None => file.parts.iter().find_map(|(start, bytes)| part(*start, bytes, file.size)),
        });
        found.map_or_else(|| self.missing("the content of", path), Ok)
    }
}
