//! Applies a change set: checks it against the disk, plans the steps and writes the new files.

use std::collections::HashSet;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::{Access, Mode, OFlags};
use rustix::io::Errno;

use super::changes::{Change, ChangeSet, Entry, MountChanges};
use super::disk::{Disk, Kind, Stamp, join, split};
use super::error::{At, FileError};
use super::journal::{self, Journal, Pause, Plan, Step};

impl ChangeSet {
    /// Applies every change or none, and blocks meanwhile. After a crash, or `FileError::Unfinished`,
    /// `recover_files` completes it.
    pub fn apply(&self, journal_dir: &Path) -> Result<(), FileError> {
        self.apply_in_steps(journal_dir, &mut || Ok(()))
    }

    pub(super) fn apply_in_steps(&self, journal_dir: &Path, pause: Pause) -> Result<(), FileError> {
        if self.is_empty() {
            return Ok(());
        }
        let _journals = journal::lock_journals(journal_dir)?;
        let roots: Vec<_> = self.mounts.iter().map(|mount| mount.root.as_path()).collect();
        journal::finish_interrupted(journal_dir, |plan| roots.contains(&plan.root.as_path()), pause)
            .map_err(|error| FileError::Blocked(Box::new(error)))?;
        for mount in &self.mounts {
            mount.create_root().at(&mount.root)?;
        }
        let _roots = journal::lock_roots(roots)?;
        let id = uuid::Uuid::new_v4().simple().to_string();
        let plans = self.mounts.iter().map(|mount| mount.plan(&id)).collect::<Result<_, _>>()?;
        let mut journal = Journal::new(journal_dir, &id, plans);
        let prepared = self.prepare(&mut journal, &id, pause);
        // Undoes the preparation if it failed, and carries out the change if it is committed.
        let finished = journal.finish(pause);
        prepared.and(finished)
    }

    fn prepare(&self, journal: &mut Journal, id: &str, pause: Pause) -> Result<(), FileError> {
        journal.begin(pause)?;
        for mount in &self.mounts {
            for (index, change) in mount.changes.iter().enumerate() {
                let temp = mount.temp_path(id, index);
                write_temp(Disk(&mount.root), change, &temp, pause).at(mount.root.join(&change.path))?;
            }
        }
        journal.commit(pause)
    }
}

impl MountChanges {
    fn create_root(&self) -> io::Result<()> {
        if !self.root.exists() && self.changes.iter().all(|change| change.before.is_none()) {
            fs::create_dir_all(&self.root)?;
            File::open(self.root.join(".."))?.sync_all()?;
        }
        Ok(())
    }

    /// The nearest folder above `path` that is there both before and after.
    fn anchor<'p>(&self, mut path: &'p str) -> &'p str {
        loop {
            path = split(path).0;
            if path.is_empty() || self.get(path).is_none() {
                return path;
            }
        }
    }

    fn temp_path(&self, id: &str, index: usize) -> String {
        join(self.anchor(&self.changes[index].path), &format!(".alice-{id}-{index}.tmp"))
    }

    fn plan(&self, id: &str) -> Result<Plan, FileError> {
        let disk = Disk(&self.root);
        let renamed = self.changes.iter().filter(|change| change.content.is_none());
        let parked: HashSet<_> = renamed.filter_map(Change::moved_from).collect();
        let mut plan = Plan { root: self.root.clone(), ..Plan::default() };
        let mut removals = Vec::new();
        for (index, change) in self.changes.iter().enumerate() {
            let (path, temp) = (change.path.clone(), self.temp_path(id, index));
            let was = disk.stamp(&path).at(disk.full(&path))?;
            if !self.is_as_shown(change).at(disk.full(&path))? {
                return Err(FileError::Changed { path: disk.full(&path) });
            }
            self.check_possible(change).at(disk.full(&path))?;
            let is_folder = |entry: &Option<Entry>| *entry == Some(Entry::Folder);
            // A file that replaces a file does so in one rename.
            let in_the_way = change.after.is_none() || is_folder(&change.before) != is_folder(&change.after);
            if let Some(was) = was.filter(|_| in_the_way && !parked.contains(path.as_str())) {
                removals.push(Step::Remove { path: path.clone(), was });
            }
            if is_folder(&change.after) {
                let like = change.from.as_deref().map_or(Ok(None), |from| disk.stamp(from));
                plan.place.push(Step::MakeFolder { path: path.clone(), like: like.at(disk.full(&path))? });
            } else if change.content.is_some() {
                plan.written.push(temp.clone());
                plan.place.push(Step::Place { temp, path: path.clone(), was });
            } else if let Some(from) = change.moved_from() {
                plan.clear.push(Step::Park { path: from.to_owned(), temp: temp.clone() });
                plan.place.push(Step::Place { temp, path: path.clone(), was });
            }
            plan.place.extend(change.modified.map(|modified| Step::Touch { path, modified }));
        }
        plan.clear.extend(removals.into_iter().rev());
        Ok(plan)
    }

    /// Whether the disk is still what the diff was made from.
    fn is_as_shown(&self, change: &Change) -> io::Result<bool> {
        let (disk, path) = (Disk(&self.root), change.path.as_str());
        let anchored = disk.stamp(self.anchor(path))?.is_some_and(|stamp| stamp.kind == Kind::Folder);
        if !anchored || Entry::read(disk, path)? != change.before {
            return Ok(false);
        }
        if change.before != Some(Entry::Folder) || change.after == Some(Entry::Folder) {
            return Ok(true);
        }
        let listed = |name: &str| self.get(&join(path, name)).is_some();
        Ok(disk.list(path)?.iter().all(|(name, _)| name.to_str().is_some_and(listed)))
    }

    /// Finds out now what would otherwise fail after the commit.
    fn check_possible(&self, change: &Change) -> io::Result<()> {
        let (disk, anchor) = (Disk(&self.root), self.anchor(&change.path));
        disk.check_access(anchor, Access::WRITE_OK)?;
        if change.before.is_some() {
            disk.check_access(split(&change.path).0, Access::WRITE_OK)?;
        }
        let device = |path| Ok::<_, io::Error>(disk.stamp(path)?.map(|stamp| stamp.device));
        match change.moved_from() {
            Some(from) if change.content.is_none() && device(split(from).0)? != device(anchor)? => {
                Err(Errno::XDEV.into())
            }
            _ => Ok(()),
        }
    }
}

fn write_temp(disk: Disk, change: &Change, temp: &str, pause: Pause) -> io::Result<()> {
    let Some(content) = &change.content else { return Ok(()) };
    // Guests cannot set a mode, so a new file that replaces an old one takes the old one's too.
    let like = disk.stamp(change.from.as_deref().unwrap_or(&change.path))?;
    let like = like.filter(|stamp| stamp.kind == Kind::File);
    let mode = Mode::from_raw_mode(if like.is_some() { 0o600 } else { 0o666 });
    pause()?;
    let mut file = disk.open(temp, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, mode)?;
    pause()?;
    io::copy(&mut content.open(disk, change.from.as_deref())?, &mut file)?;
    if let Some(like) = like {
        // As with any write, set-user-id and set-group-id do not survive.
        imitate(&file, Stamp { mode: like.mode & 0o777, ..like })?;
    }
    file.sync_all()
}

/// Gives a file or folder another's mode and, where the system lets us, its owner.
pub(super) fn imitate(file: &File, like: Stamp) -> io::Result<()> {
    let (user, group) = like.owner;
    drop(fchown(file, Some(user), Some(group)).or_else(|_| fchown(file, None, Some(group))));
    file.set_permissions(Permissions::from_mode(like.mode))
}
