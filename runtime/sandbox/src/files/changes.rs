//! A set of file changes that waits for approval. Its JSON is a stored format.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::conflicts::{self, SetAside, Stale};
use super::diff::{Diff, Lines};
use super::disk::{Disk, Kind, Seen, join, split};
use super::edit::now;
use super::error::At;
use super::{FileError, FileSummary, apply, leave_out, summary};

/// File changes that have not touched the disk. It can be stored as JSON, and applied later.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ChangeSet {
    pub(super) mounts: Vec<MountChanges>,
    pub(super) diff: String,
    /// What was written to files that then changed on the disk. It is never applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) set_aside: Vec<SetAside>,
}

/// A file, folder or link that a [`ChangeSet`] changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChangedPath {
    /// The mount's name.
    pub mount: String,
    /// The mount's real folder.
    pub root: PathBuf,
    /// Relative to `root`.
    pub path: PathBuf,
    /// Whether a folder is made where there was nothing.
    pub is_new_folder: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct MountChanges {
    pub name: String,
    pub root: PathBuf,
    /// Whether a missing root is an error, and not to be created.
    #[serde(default)]
    pub root_must_exist: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_mount_point: bool,
    /// Sorted by path, so a folder comes before what it holds.
    pub changes: Vec<Change>,
    /// The times that guests see on unchanged folders which gained or lost an entry.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub folder_updates: BTreeMap<String, Duration>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Change {
    pub path: String,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
    /// Where `after` lies on the disk now, unless it is new. Unless it is a folder, that path has a change too.
    pub from: Option<String>,
    /// `None` if the content stays what it is at `from`.
    pub content: Option<Content>,
    /// Since the Unix epoch, if the guest set it.
    pub modified: Option<Duration>,
    /// `None` if it keeps its mode, or is new and gets the default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<ModeChange>,
    /// The disk as it was when `before` was read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen: Option<Seen>,
    /// The time that guests see on it. Unlike `modified`, it does not go to the disk.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub staged_at: Option<Duration>,
    /// The number of a new file or folder, from which guests get its inode number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub number: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lines: Option<Lines>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct ModeChange {
    /// The mode of the file or folder that this one comes from or replaces.
    pub before: Option<u32>,
    pub after: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum Entry {
    File { size: u64, sha256: String },
    Folder,
    Link { target: String },
    Special,
}

/// The first `kept` bytes of the file at `from`, and then `tail`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Content {
    pub kept: u64,
    #[serde(with = "base64_text")]
    pub tail: Arc<Vec<u8>>,
}

impl ChangeSet {
    /// Whether applying it would change nothing.
    pub fn is_empty(&self) -> bool {
        self.mounts.is_empty()
    }

    /// The whole unified diff. File content may still hold control characters.
    ///
    /// It is empty once changes have been taken out, or if a draft's mount could not be read. See `remake_diff`.
    pub fn diff(&self) -> String {
        self.diff.clone()
    }

    /// Moves the diff out, so that it is not stored with the changes.
    pub fn take_diff(&mut self) -> String {
        std::mem::take(&mut self.diff)
    }

    /// Makes the diff again from the disk. Fails if a file is no longer as it was when it was staged.
    pub fn remake_diff(&self) -> Result<String, FileError> {
        let mut diff = Diff::new();
        self.mounts.iter().try_for_each(|mount| mount.show(&mut diff))?;
        Ok(diff.finish())
    }

    /// One entry for each file, deletions first. A folder has one only if nothing below it has.
    pub fn files(&self) -> Vec<FileSummary> {
        summary::files(&self.mounts)
    }

    /// How much content it holds, with the copies that were set aside.
    pub fn bytes(&self) -> u64 {
        let changes = self.mounts.iter().flat_map(|mount| &mount.changes);
        let staged = changes.filter_map(|change| Some(change.content.as_ref()?.tail.len()));
        staged.chain(self.set_aside.iter().map(|copy| copy.content.len())).sum::<usize>() as u64
    }

    /// Takes out the changes that no longer fit the disk, so that the rest can be applied. What was written to
    /// those files is kept, and a resumed overlay shows it in `/tmp/conflicts`. Blocks.
    pub fn set_aside_stale(&mut self) -> Result<Vec<Stale>, FileError> {
        conflicts::set_aside_stale(self)
    }

    /// Whether [`Self::set_aside_stale`] has kept a copy of any file.
    pub fn has_set_aside(&self) -> bool {
        !self.set_aside.is_empty()
    }

    /// Takes out the changes at or below `paths`, and those that cannot be applied without them. Returns them all,
    /// as guests see them. A path is written as the diff shows it, relative to its mount, or in full.
    pub fn leave_out(&mut self, paths: &[String]) -> Result<Vec<String>, FileError> {
        leave_out::leave_out(self, paths)
    }

    /// Tidies up after changes were taken out.
    pub(super) fn shrink(&mut self) {
        self.mounts.retain(|mount| !mount.changes.is_empty());
        self.diff.clear();
    }

    /// Every path that changes; a move has two.
    pub fn paths(&self) -> Vec<ChangedPath> {
        let changes =
            self.mounts.iter().flat_map(|mount| mount.changes.iter().map(move |change| (mount, change)));
        changes
            .map(|(mount, change)| ChangedPath {
                mount: mount.name.clone(),
                root: mount.root.clone(),
                path: PathBuf::from(&change.path),
                is_new_folder: change.before.is_none() && change.after == Some(Entry::Folder),
            })
            .collect()
    }

    /// Applies every change or none, and blocks meanwhile. After a crash, or `FileError::Unfinished`,
    /// `recover_files` completes it.
    pub fn apply(&self, journal_dir: &Path) -> Result<(), FileError> {
        apply::apply(self, journal_dir, &mut || Ok(()))
    }

    /// Whether the disk already equals the result. Blocks while it hashes.
    pub fn is_applied(&self) -> bool {
        let applied = |disk: Disk, change: &Change| -> io::Result<bool> {
            let stamp = disk.stamp(&change.path)?;
            let second = stamp.map(|stamp| stamp.modified.as_secs());
            let dated = change.modified.is_none_or(|time| Some(time.as_secs()) == second);
            let has_mode = change.mode.is_none_or(|mode| Some(mode.after) == stamp.map(|stamp| stamp.mode));
            Ok(dated && has_mode && Entry::read(disk, &change.path)? == change.after)
        };
        self.mounts.iter().all(|mount| {
            Disk(&mount.root).check_root(mount.is_mount_point).is_ok()
                && mount.changes.iter().all(|change| applied(Disk(&mount.root), change).unwrap_or(false))
        })
    }
}

impl MountChanges {
    /// Adds it to a diff. Fails if a file is no longer as it was when it was staged.
    pub fn show(&self, diff: &mut Diff) -> Result<(), FileError> {
        self.check_root()?;
        let shown = diff.add(self);
        for change in &self.changes {
            if change.look(Disk(&self.root)).at(self.root.join(&change.path))?.0 != change.before {
                return Err(FileError::changed(&self.name, &change.path));
            }
        }
        shown.map(drop)
    }

    pub fn check_root(&self) -> Result<(), FileError> {
        if self.root_must_exist { Disk(&self.root).check_root(self.is_mount_point) } else { Ok(()) }
    }

    /// A path as guests see it.
    pub fn guest_path(&self, path: &str) -> String {
        format!("/{}/{path}", self.name).trim_end_matches('/').to_owned()
    }

    /// Removes and returns the changes whose index is marked.
    pub fn take(&mut self, marked: &[bool]) -> Vec<Change> {
        let mut marked = marked.iter();
        self.changes.extract_if(.., |_| marked.next() == Some(&true)).collect()
    }

    /// The nearest folder above `path` that is there both before and after.
    pub fn anchor<'p>(&self, mut path: &'p str) -> &'p str {
        loop {
            path = split(path).0;
            if path.is_empty() || self.get(path).is_none_or(Change::is_touch) {
                return path;
            }
        }
    }

    pub fn temp_path(&self, id: &str, index: usize) -> String {
        join(self.anchor(&self.changes[index].path), &format!(".alice-{id}-{index}.tmp"))
    }

    pub fn get(&self, path: &str) -> Option<&Change> {
        self.index(path).map(|index| &self.changes[index])
    }

    pub fn index(&self, path: &str) -> Option<usize> {
        self.changes.binary_search_by(|change| change.path.as_str().cmp(path)).ok()
    }
}

impl Change {
    /// What is at its path now.
    pub fn look(&self, disk: Disk) -> io::Result<(Option<Entry>, Option<Seen>)> {
        Entry::look(disk, &self.path, self.before.as_ref().zip(self.seen))
    }

    pub fn makes_folder(&self) -> bool {
        self.after == Some(Entry::Folder) && self.before != self.after
    }

    pub fn removes_folder(&self) -> bool {
        self.before == Some(Entry::Folder) && self.before != self.after
    }

    /// Whether only its time or its mode changes.
    pub fn is_touch(&self) -> bool {
        let stays = self.from.as_ref() == Some(&self.path) && self.before == self.after;
        stays && self.content.is_none() && (self.modified.is_some() || self.mode.is_some())
    }

    /// The other path that a file or link comes from. Folders are made anew rather than moved.
    pub fn moved_from(&self) -> Option<&str> {
        self.from.as_deref().filter(|from| *from != self.path && self.after != Some(Entry::Folder))
    }
}

impl Entry {
    pub fn kind(&self) -> Kind {
        match self {
            Self::File { .. } => Kind::File,
            Self::Folder => Kind::Folder,
            Self::Link { .. } => Kind::Link,
            Self::Special => Kind::Special,
        }
    }

    /// What is at `path` now.
    pub fn read(disk: Disk, path: &str) -> io::Result<Option<Self>> {
        let Some(stamp) = disk.stamp(path)? else { return Ok(None) };
        Ok(Some(match stamp.kind {
            Kind::File => Self::file(disk.read(path)?)?,
            Kind::Folder => Self::Folder,
            Kind::Link => Self::Link { target: disk.link_target(path)?.to_string_lossy().into_owned() },
            Kind::Special => Self::Special,
        }))
    }

    /// As `read`, but hashes nothing if the file is still what is `known` of it.
    pub fn look(
        disk: Disk,
        path: &str,
        known: Option<(&Self, Seen)>,
    ) -> io::Result<(Option<Self>, Option<Seen>)> {
        let at = now();
        let Some(stamp) = disk.stamp(path)? else { return Ok((None, None)) };
        Ok(match known.filter(|(_, seen)| seen.vouches_for(stamp)) {
            Some((entry, seen)) => (Some(entry.clone()), Some(seen)),
            None => (Self::read(disk, path)?, Some(Seen { stamp, at })),
        })
    }

    pub fn file(mut content: impl Read) -> io::Result<Self> {
        let mut hasher = Sha256::new();
        let size = io::copy(&mut content, &mut hasher)?;
        Ok(Self::File { size, sha256: hex::encode(hasher.finalize()) })
    }
}

impl Content {
    pub fn open(&self, disk: Disk, from: Option<&str>) -> io::Result<Box<dyn Read + '_>> {
        Ok(match from.filter(|_| self.kept > 0) {
            Some(from) => Box::new(disk.read(from)?.take(self.kept).chain(&self.tail[..])),
            None => Box::new(&self.tail[..]),
        })
    }
}

pub(super) mod base64_text {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<super::Arc<Vec<u8>>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map(Into::into).map_err(de::Error::custom)
    }
}
