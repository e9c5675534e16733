//! The record that carries a change set across a crash.
//!
//! A journal is one file, whose extension says how far the change has come:
//! - `preparing`: new contents go to temporary files. Recovery deletes them.
//! - `clearing`: committed. Files that move are parked, and what is deleted goes.
//! - `placing`: folders are made, and temporary files renamed to their targets. Modes are set
//!   last, since a folder's could keep us out.
//!
//! Within a phase every step can be repeated. Parking first lets two files trade places.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{AtFlags, Mode, OFlags, Timespec, Timestamps, UTIME_OMIT};
use serde::{Deserialize, Serialize};

use super::apply::imitate;
use super::disk::{Disk, Kind, Stamp, if_present, join, split};
use super::error::{At, FileError};

const PREPARING: &str = "preparing";
const CLEARING: &str = "clearing";
const PLACING: &str = "placing";
const LOCK: &str = "lock";
/// What a folder's owner needs in order to fill it.
pub(super) const OWNER_ACCESS: u32 = 0o700;

/// Called before each write to the disk, so that a test can stop there.
pub(super) type Pause<'a> = &'a mut dyn FnMut() -> io::Result<()>;

/// What to do in one mount.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Plan {
    pub root: PathBuf,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_mount_point: bool,
    /// The temporary files that are written before the commit.
    pub written: Vec<String>,
    pub clear: Vec<Step>,
    pub place: Vec<Step>,
    /// The modes to set, outermost first: new ones, and those of moved folders that lack some of `OWNER_ACCESS`.
    pub modes: Vec<(String, u32)>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Step {
    Park { path: String, temp: String },
    Remove { path: String, was: Stamp },
    MakeFolder { path: String, like: Option<Stamp> },
    Place { temp: String, path: String, was: Option<Stamp> },
    Touch { path: String, modified: Duration },
}

/// Finishes every change that was committed before a crash, and clears away those that were not.
pub fn recover_files(journal_dir: &Path) -> Result<(), FileError> {
    if !journal_dir.exists() {
        return Ok(());
    }
    let _journals = lock_journals(journal_dir)?;
    finish_interrupted(journal_dir, |_| true, &mut || Ok(()))
}

/// Describes a change that was committed and then got stuck. Never waits, and says nothing during a commit.
pub fn unfinished_files(journal_dir: &Path) -> Option<String> {
    let lock = File::open(journal_dir.join(LOCK)).ok()?;
    lock.try_lock_shared().ok()?;
    fs::read_dir(journal_dir).ok()?.flatten().find_map(|entry| match Journal::load(entry.path()) {
        Ok(journal) => journal.filter(|journal| !journal.is(PREPARING)).map(|journal| {
            let roots: Vec<_> = journal.plans.iter().map(|plan| plan.root.to_string_lossy()).collect();
            format!(
                "a change in {} is only partly applied, and holds up others there; restart to finish it or to see why it cannot be",
                roots.join(" and ")
            )
        }),
        Err(error) => Some(error.to_string()),
    })
}

/// Finishes the wanted journals in `dir`. One that cannot be finished does not hold up the others.
pub(super) fn finish_interrupted(
    dir: &Path,
    wanted: impl Fn(&Plan) -> bool,
    pause: Pause,
) -> Result<(), FileError> {
    let mut result = Ok(());
    for entry in fs::read_dir(dir).at(dir)?.collect::<io::Result<Vec<_>>>().at(dir)? {
        let finished = Journal::load(entry.path()).and_then(|journal| match journal {
            Some(journal) if journal.plans.is_empty() || journal.plans.iter().any(&wanted) => {
                let _roots = lock_roots(journal.plans.iter().map(|plan| plan.root.as_path()).collect())?;
                journal.finish(pause)
            }
            _ => Ok(()),
        });
        result = result.and(finished);
    }
    result
}

/// Locks the folder of journals. While the lock is held, any journal in `dir` is one that was interrupted.
pub(super) fn lock_journals(dir: &Path) -> Result<File, FileError> {
    let lock = fs::create_dir_all(dir).and_then(|()| File::create(dir.join(LOCK))).at(dir)?;
    lock.lock().at(dir)?;
    Ok(lock)
}

/// Locks the roots against other instances that share a folder, in sorted order so that none can deadlock.
pub(super) fn lock_roots(roots: Vec<&Path>) -> Result<Vec<File>, FileError> {
    let mut locks = Vec::new();
    for root in roots.iter().filter_map(|root| root.canonicalize().ok()).collect::<BTreeSet<_>>() {
        let folder = Disk(&root).open_folder("").at(&root)?;
        // Network file systems may be unable to lock a folder; the hashes are checked all the same.
        if let Err(error) = folder.lock() {
            tracing::warn!("cannot lock {}: {error}", root.display());
        }
        locks.push(folder);
    }
    Ok(locks)
}

pub(super) struct Journal {
    file: PathBuf,
    plans: Vec<Plan>,
}

impl Journal {
    pub fn new(dir: &Path, id: &str, plans: Vec<Plan>) -> Self {
        Self { file: dir.join(id).with_extension(PREPARING), plans }
    }

    fn load(file: PathBuf) -> Result<Option<Self>, FileError> {
        let mut journal = Self { file, plans: Vec::new() };
        if ![PREPARING, CLEARING, PLACING].iter().any(|phase| journal.is(phase)) {
            return Ok(None);
        }
        match serde_json::from_slice(&fs::read(&journal.file).at(&journal.file)?) {
            Ok(plans) => journal.plans = plans,
            // The journal was cut short while it was written, so no other file has been written yet.
            Err(_) if journal.is(PREPARING) => {}
            Err(source) => return Err(FileError::DamagedJournal { journal: journal.file, source }),
        }
        Ok(Some(journal))
    }

    fn is(&self, phase: &str) -> bool {
        self.file.extension().is_some_and(|extension| extension == phase)
    }

    pub fn begin(&self, pause: Pause) -> Result<(), FileError> {
        let mut write = || {
            pause()?;
            let mut file = File::create_new(&self.file)?;
            pause()?;
            file.write_all(&serde_json::to_vec(&self.plans)?)?;
            file.sync_all()?;
            self.sync_folder()
        };
        write().at(&self.file)
    }

    pub fn commit(&mut self, pause: Pause) -> Result<(), FileError> {
        for plan in &self.plans {
            plan.sync_around(plan.written.iter())?;
        }
        self.enter(CLEARING, pause)
    }

    /// Rolls forward if committed, and back if not.
    pub fn finish(mut self, pause: Pause) -> Result<(), FileError> {
        if self.is(PREPARING) {
            return self.roll_back(pause);
        }
        let result = self.roll_forward(pause);
        result.map_err(|source| FileError::Unfinished { journal: self.file, source: Box::new(source) })
    }

    fn roll_back(&self, pause: Pause) -> Result<(), FileError> {
        for plan in &self.plans {
            let disk = Disk(&plan.root);
            for temp in &plan.written {
                let removed =
                    pause().and_then(|()| disk.locate(temp)).and_then(|(dir, name)| dir.remove_file(name));
                if_present(removed).at(disk.full(temp))?;
            }
            plan.sync_around(plan.written.iter())?;
        }
        self.delete(pause)
    }

    fn roll_forward(&mut self, pause: Pause) -> Result<(), FileError> {
        // On an unplugged disk, every step would seem to be done.
        self.plans.iter().try_for_each(|plan| Disk(&plan.root).check_root(plan.is_mount_point))?;
        // Each phase is on the disk before its first step is.
        self.sync_folder().at(&self.file)?;
        if self.is(CLEARING) {
            self.plans.iter().try_for_each(|plan| plan.run(&plan.clear, pause))?;
            self.enter(PLACING, pause)?;
            self.sync_folder().at(&self.file)?;
        }
        self.plans.iter().try_for_each(|plan| plan.run(&plan.place, pause))?;
        self.plans.iter().try_for_each(|plan| plan.set_modes(pause))?;
        self.delete(pause)
    }

    fn enter(&mut self, phase: &str, pause: Pause) -> Result<(), FileError> {
        let file = self.file.with_extension(phase);
        pause().and_then(|()| fs::rename(&self.file, &file)).at(&self.file)?;
        self.file = file;
        Ok(())
    }

    fn delete(&self, pause: Pause) -> Result<(), FileError> {
        let removed = pause().and_then(|()| if_present(fs::remove_file(&self.file)));
        removed.and_then(|_| self.sync_folder()).at(&self.file)
    }

    fn sync_folder(&self) -> io::Result<()> {
        File::open(self.file.with_file_name("."))?.sync_all()
    }
}

impl Plan {
    fn run(&self, steps: &[Step], pause: Pause) -> Result<(), FileError> {
        let disk = Disk(&self.root);
        for step in steps {
            // A missing path means that the step was done, or that somebody deleted its folder since.
            if_present(pause().and_then(|()| step.run(disk))).at(disk.full(step.paths()[0]))?;
        }
        self.sync_around(steps.iter().flat_map(Step::paths))
    }

    fn set_modes(&self, pause: Pause) -> Result<(), FileError> {
        let disk = Disk(&self.root);
        for (path, mode) in self.modes.iter().rev() {
            let set =
                pause().and_then(|()| disk.open(path, OFlags::RDONLY, Mode::empty())).and_then(|file| {
                    file.set_permissions(Permissions::from_mode(*mode))?;
                    file.sync_all()
                });
            // What its owner may not read cannot be opened, so its mode is set by its name.
            let set = set.or_else(|error| match error.kind() {
                io::ErrorKind::PermissionDenied => disk.locate(path).and_then(|(folder, name)| {
                    folder.set_permissions(
                        name,
                        cap_std::fs::Permissions::from_std(Permissions::from_mode(*mode)),
                    )
                }),
                _ => Err(error),
            });
            if_present(tolerate(io::ErrorKind::PermissionDenied, set)).at(disk.full(path))?;
        }
        Ok(())
    }

    /// Syncs the folders that hold `paths`.
    fn sync_around<'a>(&self, paths: impl Iterator<Item = &'a String>) -> Result<(), FileError> {
        let disk = Disk(&self.root);
        for folder in paths.map(|path| split(path).0).collect::<BTreeSet<_>>() {
            if_present(disk.open_folder(folder).and_then(|folder| folder.sync_all())).at(disk.full(folder))?;
        }
        Ok(())
    }
}

impl Step {
    fn paths(&self) -> [&String; 2] {
        match self {
            Self::Park { path, temp } | Self::Place { path, temp, .. } => [path, temp],
            Self::Remove { path, .. } | Self::MakeFolder { path, .. } | Self::Touch { path, .. } => {
                [path, path]
            }
        }
    }

    /// Does the step. What somebody else wrote in the folder since a crash is kept or set aside, never lost.
    fn run(&self, disk: Disk) -> io::Result<()> {
        let path = self.paths()[0];
        let (dir, name) = disk.locate(path)?;
        let now = disk.stamp(path)?;
        match self {
            Self::Park { temp, .. } if disk.stamp(temp)?.is_some() => Ok(()),
            Self::Park { temp, .. } => rename(disk, path, temp),
            Self::Remove { was, .. } if !Stamp::unchanged(Some(*was), now) => Ok(()),
            Self::Remove { was, .. } if was.kind != Kind::Folder => dir.remove_file(name),
            Self::Remove { .. } => tolerate(io::ErrorKind::DirectoryNotEmpty, dir.remove_dir(name)),
            Self::MakeFolder { like, .. } => {
                if now.is_some_and(|now| now.kind != Kind::Folder) {
                    set_aside(disk, path)?;
                }
                tolerate(io::ErrorKind::AlreadyExists, dir.create_dir(name))?;
                let open = like.map(|like| Stamp { mode: like.mode | OWNER_ACCESS, ..like });
                let imitated = open.map_or(Ok(()), |like| imitate(&disk.open_folder(path)?, like));
                tolerate(io::ErrorKind::PermissionDenied, imitated)
            }
            Self::Place { temp, .. } if disk.stamp(temp)?.is_none() => Ok(()),
            Self::Place { temp, was, .. } => {
                if now.is_some_and(|stamp| stamp.kind == Kind::Folder || !Stamp::unchanged(*was, now)) {
                    set_aside(disk, path)?;
                }
                rename(disk, temp, path)
            }
            Self::Touch { modified, .. } => {
                let times = Timestamps {
                    last_access: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
                    last_modification: Timespec::try_from(*modified).map_err(io::Error::other)?,
                };
                // Only a file's owner may date it, and that is no reason to leave the rest undone.
                let touched = rustix::fs::utimensat(&dir, name, &times, AtFlags::SYMLINK_NOFOLLOW);
                tolerate(io::ErrorKind::PermissionDenied, touched.map_err(Into::into))
            }
        }
    }
}

fn rename(disk: Disk, from: &str, to: &str) -> io::Result<()> {
    let ((from_dir, from), (to_dir, to)) = (disk.locate(from)?, disk.locate(to)?);
    from_dir.rename(from, &to_dir, to)
}

fn set_aside(disk: Disk, path: &str) -> io::Result<()> {
    let (folder, name) = split(path);
    let name = &name[..name.floor_char_boundary(200)];
    let aside = join(folder, &format!("{name}.conflict-{:08x}", uuid::Uuid::new_v4().as_fields().0));
    tracing::warn!("{} changed while it was being replaced; kept as {aside}", disk.full(path).display());
    rename(disk, path, &aside)
}

fn tolerate(kind: io::ErrorKind, result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == kind { Ok(()) } else { Err(error) })
}
