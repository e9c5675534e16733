//! Applies a change set: checks it against the disk, plans the steps and writes the new files.

use std::collections::HashSet;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::{Access, Mode, OFlags, XattrFlags};
use rustix::io::Errno;

use super::changes::{Change, ChangeSet, Entry, MountChanges};
use super::disk::{Disk, Kind, Stamp, join, split};
use super::error::{At, FileError};
use super::journal::{self, Journal, OWNER_ACCESS, Pause, Plan, Step};

const STICKY: u32 = 0o1000;
/// Linux allows no longer value of an extended attribute, nor list of their names.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;
/// These attributes certify the old content, so they are not copied to the new.
const CONTENT_ATTRIBUTES: [&[u8]; 3] = [b"security.capability", b"security.ima", b"security.evm"];

/// Extended attributes, as names and values.
pub(super) type Attributes = Vec<(Vec<u8>, Vec<u8>)>;

/// What comes before the commit. It differs between a change and its reverse.
pub(super) trait Preparation {
    fn plan(&self, mount: &MountChanges, id: &str) -> Result<Plan, FileError>;
    fn write_temp(&self, mount: &MountChanges, change: &Change, temp: &str, pause: Pause) -> io::Result<()>;
}

struct Forward;

impl Preparation for Forward {
    fn plan(&self, mount: &MountChanges, id: &str) -> Result<Plan, FileError> {
        plan(mount, id)
    }

    fn write_temp(&self, mount: &MountChanges, change: &Change, temp: &str, pause: Pause) -> io::Result<()> {
        write_temp(Disk(&mount.root), change, temp, pause)
    }
}

pub(super) fn apply(changes: &ChangeSet, journal_dir: &Path, pause: Pause) -> Result<(), FileError> {
    apply_with(changes, &Forward, journal_dir, pause)
}

pub(super) fn apply_with(
    changes: &ChangeSet,
    how: &dyn Preparation,
    journal_dir: &Path,
    pause: Pause,
) -> Result<(), FileError> {
    if changes.is_empty() {
        return Ok(());
    }
    let _journals = journal::lock_journals(journal_dir)?;
    let roots: Vec<_> = changes.mounts.iter().map(|mount| mount.root.as_path()).collect();
    journal::finish_interrupted(journal_dir, |plan| roots.contains(&plan.root.as_path()), pause)
        .map_err(|error| FileError::Blocked(Box::new(error)))?;
    for mount in &changes.mounts {
        mount.check_root()?;
        create_root(mount).at(&mount.root)?;
    }
    let _roots = journal::lock_roots(roots)?;
    let id = uuid::Uuid::new_v4().simple().to_string();
    let plans = changes.mounts.iter().map(|mount| how.plan(mount, &id)).collect::<Result<_, _>>()?;
    let mut journal = Journal::new(journal_dir, &id, plans);
    let prepared = prepare(changes, how, &mut journal, &id, pause);
    // Undoes the preparation if it failed, and carries out the change if it is committed.
    let finished = journal.finish(pause);
    prepared.and(finished)
}

fn prepare(
    changes: &ChangeSet,
    how: &dyn Preparation,
    journal: &mut Journal,
    id: &str,
    pause: Pause,
) -> Result<(), FileError> {
    journal.begin(pause)?;
    for mount in &changes.mounts {
        for (index, change) in mount.changes.iter().enumerate() {
            let temp = mount.temp_path(id, index);
            how.write_temp(mount, change, &temp, pause).at(mount.root.join(&change.path))?;
        }
    }
    journal.commit(pause)
}

fn create_root(mount: &MountChanges) -> io::Result<()> {
    if !mount.root.exists() && mount.changes.iter().all(|change| change.before.is_none()) {
        fs::create_dir_all(&mount.root)?;
        File::open(mount.root.join(".."))?.sync_all()?;
    }
    Ok(())
}

pub(super) fn plan(mount: &MountChanges, id: &str) -> Result<Plan, FileError> {
    let disk = Disk(&mount.root);
    let renamed = mount.changes.iter().filter(|change| change.content.is_none());
    let parked: HashSet<_> = renamed.filter_map(Change::moved_from).collect();
    let mut plan = Plan { root: mount.root.clone(), is_mount_point: mount.is_mount_point, ..Plan::default() };
    let (mut removals, mut touches) = (Vec::new(), Vec::new());
    for (index, change) in mount.changes.iter().enumerate() {
        let (path, temp) = (change.path.clone(), mount.temp_path(id, index));
        let was = disk.stamp(&path).at(disk.full(&path))?;
        if !is_as_shown(mount, change).at(disk.full(&path))? {
            return Err(FileError::changed(&mount.name, &path));
        }
        check_possible(mount, change).at(disk.full(&path))?;
        let is_folder = |entry: &Option<Entry>| *entry == Some(Entry::Folder);
        // A file that replaces a file does so in one rename.
        let in_the_way = change.after.is_none() || is_folder(&change.before) != is_folder(&change.after);
        if let Some(was) = was.filter(|_| in_the_way && !parked.contains(path.as_str())) {
            removals.push(Step::Remove { path: path.clone(), was });
        }
        if is_folder(&change.after) && !change.is_touch() {
            let like = change.from.as_deref().map_or(Ok(None), |from| disk.stamp(from));
            let like = like.at(disk.full(&path))?;
            let closed = like.filter(|like| like.mode & OWNER_ACCESS != OWNER_ACCESS);
            plan.modes.extend(closed.filter(|_| change.mode.is_none()).map(|like| (path.clone(), like.mode)));
            plan.place.push(Step::MakeFolder { path: path.clone(), like });
        } else if change.content.is_some() {
            plan.written.push(temp.clone());
            plan.place.push(Step::Place { temp, path: path.clone(), was });
        } else if let Some(from) = change.moved_from() {
            plan.clear.push(Step::Park { path: from.to_owned(), temp: temp.clone() });
            plan.place.push(Step::Place { temp, path: path.clone(), was });
        }
        // A file that is written anew has its mode from the start.
        let mode = change.mode.filter(|_| change.content.is_none());
        plan.modes.extend(mode.map(|mode| (path.clone(), mode.after)));
        touches.extend(change.modified.map(|modified| Step::Touch { path, modified }));
    }
    plan.clear.extend(removals.into_iter().rev());
    // Times are set last, because what is placed in a folder changes its time.
    plan.place.extend(touches);
    Ok(plan)
}

/// Whether the disk is still what the diff was made from.
fn is_as_shown(mount: &MountChanges, change: &Change) -> io::Result<bool> {
    Ok(Entry::read(Disk(&mount.root), &change.path)? == change.before && has_room(mount, change)?)
}

/// Whether its folder is still there, the mode is as shown, and a folder that it deletes has gained nothing.
pub(super) fn has_room(mount: &MountChanges, change: &Change) -> io::Result<bool> {
    let (disk, path) = (Disk(&mount.root), change.path.as_str());
    let anchor = mount.anchor(path);
    let is_created = anchor.is_empty() && !mount.root_must_exist;
    if !is_created && disk.stamp(anchor)?.is_none_or(|stamp| stamp.kind != Kind::Folder) {
        return Ok(false);
    }
    if let Some(mode) = change.mode.and_then(|mode| mode.before)
        && disk.stamp(change.from.as_deref().unwrap_or(path))?.map(|stamp| stamp.mode) != Some(mode)
    {
        return Ok(false);
    }
    if !change.removes_folder() {
        return Ok(true);
    }
    let listed = |name: &str| mount.get(&join(path, name)).is_some();
    Ok(disk.list(path)?.iter().all(|(name, _)| name.to_str().is_some_and(listed)))
}

/// Finds out now what would otherwise fail after the commit.
fn check_possible(mount: &MountChanges, change: &Change) -> io::Result<()> {
    let (disk, anchor) = (Disk(&mount.root), mount.anchor(&change.path));
    if change.is_touch() {
        return check_owned(disk, &change.path);
    }
    if let Some(from) = change.moved_from().filter(|_| change.mode.is_some() && change.content.is_none()) {
        check_owned(disk, from)?;
    }
    disk.check_access(anchor, Access::WRITE_OK)?;
    let parent = split(&change.path).0;
    if let Some(folder) = disk.stamp(parent)?.filter(|stamp| stamp.kind == Kind::Folder) {
        disk.check_access(parent, Access::WRITE_OK)?;
        let stays =
            change.before == change.after && change.content.is_none() && change.moved_from().is_none();
        if let Some(old) = disk.stamp(&change.path)?.filter(|_| !stays) {
            check_replaceable(disk, &change.path, folder, old)?;
        }
    }
    let device = |path| Ok::<_, io::Error>(disk.stamp(path)?.map(|stamp| stamp.device));
    match change.moved_from() {
        Some(from) if change.content.is_none() && device(split(from).0)? != device(anchor)? => {
            Err(Errno::XDEV.into())
        }
        _ => Ok(()),
    }
}

/// Fails unless we may set the time and the mode of a file or folder, which only its owner may.
fn check_owned(disk: Disk, path: &str) -> io::Result<()> {
    // A file's mode may keep us from writing to it, which does not matter here. The other two errors mean
    // that its disk is read-only, or that it is marked immutable.
    if let Err(error) = disk.check_access(path, Access::WRITE_OK)
        && matches!(Errno::from_io_error(&error), Some(Errno::ROFS | Errno::PERM))
    {
        return Err(error);
    }
    let user = rustix::process::geteuid();
    if user.is_root() || disk.stamp(path)?.is_none_or(|stamp| stamp.owner.0 == user.as_raw()) {
        return Ok(());
    }
    let message = "it is another user's, so its time and mode cannot be set; nothing was applied";
    Err(io::Error::new(io::ErrorKind::PermissionDenied, message))
}

fn check_replaceable(disk: Disk, path: &str, folder: Stamp, old: Stamp) -> io::Result<()> {
    let user = rustix::process::geteuid().as_raw();
    let reason = if folder.mode & STICKY != 0 && folder.owner.0 != user && old.owner.0 != user {
        "it is another user's, in a sticky folder"
    } else if disk.is_immovable(path) {
        "it is a mount point or is marked immutable"
    } else {
        return Ok(());
    };
    let message = format!("{reason}, so it cannot be replaced, moved or deleted; nothing was applied");
    Err(io::Error::new(io::ErrorKind::PermissionDenied, message))
}

pub(super) fn write_temp(disk: Disk, change: &Change, temp: &str, pause: Pause) -> io::Result<()> {
    let Some(content) = &change.content else { return Ok(()) };
    // A new file that replaces an old one takes the old one's owner, attributes and mode.
    let original = change.from.as_deref().unwrap_or(&change.path);
    let like = disk.stamp(original)?.filter(|stamp| stamp.kind == Kind::File);
    let mode = Mode::from_raw_mode(if like.is_some() || change.mode.is_some() { 0o600 } else { 0o666 });
    pause()?;
    let mut file = disk.open(temp, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, mode)?;
    pause()?;
    io::copy(&mut content.open(disk, change.from.as_deref())?, &mut file)?;
    if let Some(like) = like {
        write_attributes(&file, &read_attributes(&disk.read(original)?));
        // As with any write, set-user-id and set-group-id do not survive.
        imitate(&file, Stamp { mode: like.mode & 0o777, ..like })?;
    }
    if let Some(mode) = change.mode {
        file.set_permissions(Permissions::from_mode(mode.after))?;
    }
    file.sync_all()
}

/// The extended attributes that the system lets us read. On Linux the access control list is one.
pub(super) fn read_attributes(file: &File) -> Attributes {
    let (mut names, mut value) = (vec![0u8; MAX_ATTRIBUTE_BYTES], vec![0u8; MAX_ATTRIBUTE_BYTES]);
    let length = rustix::fs::flistxattr(file, &mut names[..]).unwrap_or(0);
    let names = names[..length].split(|byte| *byte == 0);
    let read = |name: &[u8]| {
        let length = rustix::fs::fgetxattr(file, name, &mut value[..]).ok()?;
        Some((name.to_vec(), value[..length].to_vec()))
    };
    names.filter(|name| !name.is_empty() && !CONTENT_ATTRIBUTES.contains(name)).filter_map(read).collect()
}

/// Gives a new file those of the attributes that the system lets us set.
pub(super) fn write_attributes(file: &File, attributes: &Attributes) {
    // The new file may have inherited a list from its folder that the old one did not have.
    let _ = rustix::fs::fremovexattr(file, "system.posix_acl_access");
    for (name, value) in attributes {
        let _ = rustix::fs::fsetxattr(file, &name[..], value, XattrFlags::empty());
    }
}

/// Gives a file or folder another's mode and, where the system lets us, its owner.
pub(super) fn imitate(file: &File, like: Stamp) -> io::Result<()> {
    let (user, group) = like.owner;
    drop(fchown(file, Some(user), Some(group)).or_else(|_| fchown(file, None, Some(group))));
    file.set_permissions(Permissions::from_mode(like.mode))
}
