//! The reverse of a change set, which undoes it. Its JSON is a stored format.
//!
//! It is itself a change set, so it goes through the same checks and the same journal. What the change moves is
//! moved back, and what it appends is cut off. Only what it overwrites or deletes is copied, into one file.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::apply::{self, Attributes, Preparation, imitate};
use super::changes::{Change, ChangeSet, ChangedPath, Content, Entry, ModeChange, MountChanges};
use super::disk::{Disk, Kind, Stamp, join};
use super::error::{At, FileError};
use super::journal::{OWNER_ACCESS, Pause, Plan, Step};

const OWNER_READ: u32 = 0o400;
const SET_ID: u32 = 0o6000;

/// Undoes a [`ChangeSet`].
///
/// Make it with [`Self::of`] and call [`Self::write_copies`] before the change is applied. Call
/// [`Self::note_modes`] after.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reverse {
    changes: ChangeSet,
    /// By mount and path.
    paths: BTreeMap<String, BTreeMap<String, Remembered>>,
    copied_bytes: u64,
}

/// What a change set does not say about one of its paths.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Remembered {
    /// What was there before the change.
    was: Option<Stamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    original: Option<Original>,
    /// The mode that the change left there.
    mode: Option<u32>,
    /// Whether the reverse replaces that mode.
    replaces_mode: bool,
}

/// What has to be written anew.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Original {
    /// `offset` is where its content starts among the copies.
    File {
        offset: u64,
        attributes: Attributes,
    },
    Link {
        target: Vec<u8>,
    },
    /// A pipe, socket or device, which cannot be made again.
    Special,
}

impl Reverse {
    /// Looks at the disk, but reads no file's content.
    pub fn of(changes: &ChangeSet) -> Result<Self, FileError> {
        let mut reverse = Self::default();
        for mount in &changes.mounts {
            mount.check_root()?;
            let heirs: HashMap<_, _> = (mount.changes.iter())
                .filter(|change| change.after != Some(Entry::Folder))
                .filter_map(|change| Some((change.from.as_deref()?, change)))
                .collect();
            let (mut reversed, mut paths) = (Vec::new(), BTreeMap::new());
            for change in &mount.changes {
                let (change, remembered) = reverse.one(mount, change, heirs.get(&*change.path).copied())?;
                paths.insert(change.path.clone(), remembered);
                reversed.push(change);
            }
            let reversed =
                MountChanges { changes: reversed, folder_updates: BTreeMap::new(), ..mount.clone() };
            reverse.changes.mounts.push(reversed);
            reverse.paths.insert(mount.name.clone(), paths);
        }
        Ok(reverse)
    }

    /// `heir` is the change that says where the file or link at this path goes, if it lives on.
    fn one(
        &mut self,
        mount: &MountChanges,
        change: &Change,
        heir: Option<&Change>,
    ) -> Result<(Change, Remembered), FileError> {
        let (disk, path) = (Disk(&mount.root), change.path.as_str());
        let mut back = Change {
            before: change.after.clone(),
            after: change.before.clone(),
            path: path.to_owned(),
            ..Change::default()
        };
        let mut remembered = Remembered {
            was: disk.stamp(path).at(disk.full(path))?,
            original: None,
            mode: change.mode.map(|mode| mode.after),
            replaces_mode: change.mode.is_some() || change.after == Some(Entry::Folder) && !change.is_touch(),
        };
        let Some(before) = &change.before else { return Ok((back, remembered)) };
        let is_other_size = |was: &Stamp| matches!(before, Entry::File { size, .. } if *size != was.size);
        let was = remembered.was.filter(|was| was.kind == before.kind() && !is_other_size(was));
        let was = was.ok_or_else(|| FileError::changed(&mount.name, path))?;
        back.modified = Some(was.modified);
        back.mode = (was.kind != Kind::Link).then_some(ModeChange { before: None, after: was.mode });
        let start = |kept| Some(Content { kept, tail: Arc::default() });
        let intact =
            if change.is_touch() { Some(change) } else { heir.filter(|heir| heir.content.is_none()) };
        // Only `Restoring::write_temp` knows when a set-user-id bit may come back.
        let extended = heir.filter(|heir| {
            heir.content.as_ref().is_some_and(|new| new.kept == was.size && was.mode & SET_ID == 0)
        });
        if let Some(intact) = intact {
            back.from = Some(intact.path.clone());
            (back.modified, back.mode) = (intact.modified.and(back.modified), intact.mode.and(back.mode));
        } else if was.kind == Kind::Folder {
            back.from = (change.after == Some(Entry::Folder)).then(|| path.to_owned());
        } else if let Some(extended) = extended {
            (back.from, back.content) = (Some(extended.path.clone()), start(was.size));
        } else {
            back.content = start(0);
            remembered.original = Some(self.original(disk, path, was).at(disk.full(path))?);
        }
        Ok((back, remembered))
    }

    fn original(&mut self, disk: Disk, path: &str, was: Stamp) -> io::Result<Original> {
        Ok(match was.kind {
            Kind::File => {
                let offset = self.copied_bytes;
                self.copied_bytes += was.size;
                Original::File { offset, attributes: apply::read_attributes(&disk.read(path)?) }
            }
            Kind::Link => Original::Link { target: disk.link_target(path)?.into_os_string().into_vec() },
            Kind::Folder | Kind::Special => Original::Special,
        })
    }

    /// Each change, in order, with its mount and what is remembered about its path.
    fn entries(&self) -> impl DoubleEndedIterator<Item = (&MountChanges, &Change, &Remembered)> {
        self.changes.mounts.iter().flat_map(move |mount| {
            (mount.changes.iter())
                .filter_map(move |change| Some((mount, change, self.get(mount, &change.path)?)))
        })
    }

    fn get(&self, mount: &MountChanges, path: &str) -> Option<&Remembered> {
        self.paths.get(&mount.name)?.get(path)
    }

    /// How much [`Self::write_copies`] writes.
    pub fn copied_bytes(&self) -> u64 {
        self.copied_bytes
    }

    /// The size of all the files that change, before and after.
    pub fn changed_bytes(&self) -> u64 {
        let sides = self.entries().flat_map(|(_, change, _)| [&change.before, &change.after]);
        sides.map(|side| if let Some(Entry::File { size, .. }) = side { *size } else { 0 }).sum()
    }

    /// A pipe, socket or device that the change deletes. If there is one, the change cannot be undone.
    pub fn lost_special_file(&self) -> Option<PathBuf> {
        let (mount, change, _) = self
            .entries()
            .find(|(_, _, remembered)| matches!(remembered.original, Some(Original::Special)))?;
        Some(mount.guest_path(&change.path).into())
    }

    /// Every path that it changes.
    pub fn paths(&self) -> Vec<ChangedPath> {
        self.changes.paths()
    }

    /// Streams the content that the change would destroy. Fails if a file is not the one that it was made for.
    pub fn write_copies(&self, copies: &mut dyn Write) -> Result<(), FileError> {
        for (mount, change, remembered) in self.entries() {
            let (disk, path) = (Disk(&mount.root), change.path.as_str());
            if let Some(Original::File { .. }) = remembered.original {
                let copied = disk.read(path).and_then(|file| copy_if_same(file, copies, change));
                if !copied.at(disk.full(path))? {
                    return Err(FileError::changed(&mount.name, path));
                }
            }
        }
        Ok(())
    }

    /// Notes the modes that the change has left, so that a later `chmod` is not undone with it. They are read
    /// from the disk, since the umask and the file system have a say in them.
    pub fn note_modes(&mut self) {
        for mount in &self.changes.mounts {
            for (path, remembered) in self.paths.get_mut(&mount.name).into_iter().flatten() {
                if let Ok(Some(stamp)) = Disk(&mount.root).stamp(path) {
                    remembered.mode = Some(stamp.mode);
                }
            }
        }
    }

    /// Undoes the whole change or none of it, as [`ChangeSet::apply`] applies one. `copies` is the file that
    /// holds what [`Self::write_copies`] wrote. Fails with [`FileError::Changed`] if a path has changed since.
    pub fn apply(&self, copies: &Path, journal_dir: &Path) -> Result<(), FileError> {
        self.apply_pausing(copies, journal_dir, &mut || Ok(()))
    }

    pub(super) fn apply_pausing(
        &self,
        copies: &Path,
        journals: &Path,
        pause: Pause,
    ) -> Result<(), FileError> {
        // Modes that the change set must not keep us from reading its files or emptying its folders.
        for (mount, change, remembered) in self.entries() {
            if let Some((closed, open)) = remembered.closed_mode(change) {
                replace_mode(Disk(&mount.root), &change.path, closed, open);
            }
        }
        let result = apply::apply_with(&self.changes, &Restoring { reverse: self, copies }, journals, pause);
        if !matches!(result, Ok(()) | Err(FileError::Unfinished { .. })) {
            self.clean_up();
        }
        result
    }

    /// After a crash in [`Self::apply`] and then `recover_files`, tells whether the change was undone. A file
    /// that somebody has changed since the crash has no say. If it was not undone, call [`Self::clean_up`].
    pub fn was_applied(&self) -> bool {
        if self.changes.is_empty() || self.changes.mounts.iter().any(|mount| mount.check_root().is_err()) {
            return false;
        }
        match self.count_sides() {
            (0, 0) if self.entries().all(|(_, change, _)| change.before == change.after) => {}
            (changed, original) => return changed == 0 && original > 0,
        }
        self.entries().all(|(mount, change, remembered)| {
            let now = Disk(&mount.root).stamp(&change.path).ok().flatten();
            now.zip(remembered.was).is_some_and(|(now, was)| {
                now.mode == was.mode
                    && change.modified.is_none_or(|time| time.as_secs() == now.modified.as_secs())
            })
        })
    }

    /// After a crash in [`ChangeSet::apply`] and then `recover_files`, tells whether the change itself was
    /// applied, even if somebody has edited some of its files since.
    pub fn was_change_applied(&self) -> bool {
        matches!(self.count_sides(), (1.., 0))
    }

    /// Of the paths whose content changes, how many are as the change leaves them, and how many as it found them.
    fn count_sides(&self) -> (usize, usize) {
        let (mut changed, mut original) = (0, 0);
        for (mount, back, _) in self.entries().filter(|(_, back, _)| back.before != back.after) {
            if let (Ok(()), Ok(now)) = (mount.check_root(), Entry::read(Disk(&mount.root), &back.path)) {
                changed += usize::from(now == back.before);
                original += usize::from(now == back.after);
            }
        }
        (changed, original)
    }

    /// Takes back the access that an unfinished [`Self::apply`] gave itself.
    pub fn clean_up(&self) {
        for (mount, change, remembered) in self.entries().rev() {
            if let Some((closed, open)) = remembered.closed_mode(change) {
                replace_mode(Disk(&mount.root), &change.path, open, closed);
            }
        }
    }
}

impl Remembered {
    /// If the change left a mode that keeps the owner out, that mode and one that lets them in.
    fn closed_mode(&self, back: &Change) -> Option<(u32, u32)> {
        let needed = if back.before == Some(Entry::Folder) { OWNER_ACCESS } else { OWNER_READ };
        let closed = self.mode.filter(|mode| self.replaces_mode && mode & needed != needed)?;
        Some((closed, closed | needed))
    }
}

/// Sets a mode if the path has the expected one. Whatever fails here is found by the checks that follow.
fn replace_mode(disk: Disk, path: &str, expected: u32, mode: u32) {
    if disk.stamp(path).is_ok_and(|now| now.is_some_and(|now| now.kind != Kind::Link && now.mode == expected))
    {
        let mode = cap_std::fs::Permissions::from_std(Permissions::from_mode(mode));
        let _ = disk.locate(path).and_then(|(folder, name)| folder.set_permissions(name, mode));
    }
}

/// Copies the content that `back` restores, and returns whether `from` started with just that.
fn copy_if_same(from: impl Read, to: &mut dyn Write, back: &Change) -> io::Result<bool> {
    let Some(Entry::File { size, sha256 }) = &back.after else { return Ok(false) };
    let (mut from, mut hasher, mut buffer) = (from.take(*size), Sha256::new(), vec![0; 64 << 10]);
    while let length @ 1.. = from.read(&mut buffer)? {
        hasher.update(&buffer[..length]);
        to.write_all(&buffer[..length])?;
    }
    Ok(hex::encode(hasher.finalize()) == *sha256)
}

struct Restoring<'a> {
    reverse: &'a Reverse,
    copies: &'a Path,
}

impl Restoring<'_> {
    /// The path at or in `change` whose mode has changed, or that is new in a folder which would be deleted.
    fn changed_since(&self, mount: &MountChanges, change: &Change) -> io::Result<Option<String>> {
        let (disk, path) = (Disk(&mount.root), change.path.as_str());
        if let Some((now, remembered)) = disk.stamp(path)?.zip(self.reverse.get(mount, path)) {
            let expected = remembered.closed_mode(change).map(|(_, open)| open).or(remembered.mode);
            if expected.is_some_and(|mode| mode != now.mode) {
                return Ok(Some(path.to_owned()));
            }
        }
        if !change.removes_folder() {
            return Ok(None);
        }
        let inside = disk.list(path)?.into_iter().map(|(name, _)| join(path, &name.to_string_lossy()));
        Ok(inside.filter(|inner| mount.get(inner).is_none()).min())
    }

    fn restore_file(&self, file: &mut File, change: &Change, offset: u64) -> io::Result<()> {
        let damaged =
            || io::Error::other(format!("its copy in {} is missing or damaged", self.copies.display()));
        if matches!(change.after, Some(Entry::File { size: 0, .. })) {
            return Ok(());
        }
        let mut copies = File::open(self.copies).map_err(|_| damaged())?;
        copies.seek(SeekFrom::Start(offset))?;
        if copy_if_same(copies, file, change)? { Ok(()) } else { Err(damaged()) }
    }
}

impl Preparation for Restoring<'_> {
    fn plan(&self, mount: &MountChanges, id: &str) -> Result<Plan, FileError> {
        for change in &mount.changes {
            if let Some(path) = self.changed_since(mount, change).at(mount.root.join(&change.path))? {
                return Err(FileError::changed(&mount.name, &path));
            }
        }
        let mut plan = apply::plan(mount, id)?;
        for step in &mut plan.place {
            // A folder gets its owner back, and is never more open to others than it was.
            if let Step::MakeFolder { path, like } = step {
                *like = self.reverse.get(mount, path).and_then(|remembered| remembered.was);
            }
        }
        Ok(plan)
    }

    fn write_temp(&self, mount: &MountChanges, change: &Change, temp: &str, pause: Pause) -> io::Result<()> {
        let disk = Disk(&mount.root);
        let Some(Remembered { was: Some(was), original: Some(original), .. }) =
            self.reverse.get(mount, &change.path)
        else {
            return apply::write_temp(disk, change, temp, pause);
        };
        pause()?;
        match original {
            Original::File { offset, attributes } => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
                let mut file = disk.open(temp, flags, Mode::from_raw_mode(0o600))?;
                pause()?;
                self.restore_file(&mut file, change, *offset)?;
                apply::write_attributes(&file, attributes);
                imitate(&file, Stamp { mode: was.mode & !SET_ID, ..*was })?;
                // A file that could not be given back to its owner must not run as us.
                if file.metadata().is_ok_and(|now| (now.uid(), now.gid()) == was.owner) {
                    file.set_permissions(Permissions::from_mode(was.mode))?;
                }
                file.sync_all()
            }
            Original::Link { target } => {
                let (folder, name) = disk.locate(temp)?;
                Ok(rustix::fs::symlinkat(OsStr::from_bytes(target), &folder, name)?)
            }
            Original::Special => Err(io::Error::other("a pipe, socket or device cannot be made again")),
        }
    }
}
