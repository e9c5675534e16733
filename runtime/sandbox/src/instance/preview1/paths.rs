//! The `path_` functions, and listing a folder.

use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self, DescriptorFlags, HostDescriptor, HostDirectoryEntryStream, OpenFlags, PathFlags,
};

use super::descriptors::{Descriptor, RIGHT_TO_READ, RIGHT_TO_WRITE, file_type};
use super::errno::{Errno, Error};
use super::files::{ALL_FLAGS, new_times, put_stat};
use super::memory::Span;
use super::{Guest, State};

/// A folder's descriptor, and the address and length of a path from it.
type Path = (u32, u32, u32);

fn resolve(guest: &mut Guest, (fd, at, size): Path) -> Result<(Resource<types::Descriptor>, String), Error> {
    Ok((guest.state.descriptors.get(fd)?.folder()?, guest.memory.path((at, size))?))
}

fn path_flags(lookup: u32) -> PathFlags {
    if lookup & 1 == 0 { PathFlags::empty() } else { PathFlags::SYMLINK_FOLLOW }
}

pub(super) async fn open(
    mut guest: Guest<'_>,
    path: Path,
    lookup: u32,
    (how, rights, flags): (u32, u64, u32),
    out: u32,
) -> Result<(), Error> {
    let (folder, path) = resolve(&mut guest, path)?;
    let all = [OpenFlags::CREATE, OpenFlags::DIRECTORY, OpenFlags::EXCLUSIVE, OpenFlags::TRUNCATE];
    if how >> all.len() != 0 || flags > ALL_FLAGS {
        return Err(Errno::INVAL.into());
    }
    let how = (0..)
        .zip(all)
        .filter(|(bit, _)| how >> bit & 1 == 1)
        .fold(OpenFlags::empty(), |how, (_, flag)| how | flag);
    let (can_read, can_write) = (rights & RIGHT_TO_READ != 0, rights & RIGHT_TO_WRITE != 0);
    let flag = |is_on: bool, flag| if is_on { flag } else { DescriptorFlags::empty() };
    let access = flag(can_read, DescriptorFlags::READ) | flag(can_write, DescriptorFlags::WRITE);

    let opened = guest.state.files().open_at(folder, path_flags(lookup), path, how, access).await?.rep();
    let kind = guest.state.files().get_type(Resource::new_borrow(opened)).await?;
    let (opened, can_read) = (Some((opened, kind)), can_read || !can_write);
    let fd = guest.state.descriptors.add(Descriptor {
        opened,
        can_read,
        can_write,
        flags,
        ..Descriptor::default()
    });
    guest.memory.put(out, &fd.to_le_bytes())
}

pub(super) async fn stat(mut guest: Guest<'_>, path: Path, lookup: u32, out: u32) -> Result<(), Error> {
    let (folder, path) = resolve(&mut guest, path)?;
    let (again, mut files) = (Resource::new_borrow(folder.rep()), guest.state.files());
    let stat = files.stat_at(folder, path_flags(lookup), path.clone()).await?;
    put_stat(&mut guest.memory, out, stat, files.metadata_hash_at(again, path_flags(lookup), path).await?)
}

pub(super) async fn set_times(
    mut guest: Guest<'_>,
    path: Path,
    lookup: u32,
    times: (u64, u64, u32),
) -> Result<(), Error> {
    let ((folder, path), [accessed, modified]) = (resolve(&mut guest, path)?, new_times(times)?);
    Ok(guest.state.files().set_times_at(folder, path_flags(lookup), path, accessed, modified).await?)
}

pub(super) async fn make_folder(mut guest: Guest<'_>, path: Path) -> Result<(), Error> {
    let (folder, path) = resolve(&mut guest, path)?;
    Ok(guest.state.files().create_directory_at(folder, path).await?)
}

pub(super) async fn remove_folder(mut guest: Guest<'_>, path: Path) -> Result<(), Error> {
    let (folder, path) = resolve(&mut guest, path)?;
    Ok(guest.state.files().remove_directory_at(folder, path).await?)
}

pub(super) async fn remove_file(mut guest: Guest<'_>, path: Path) -> Result<(), Error> {
    let (folder, path) = resolve(&mut guest, path)?;
    Ok(guest.state.files().unlink_file_at(folder, path).await?)
}

pub(super) async fn rename(mut guest: Guest<'_>, old: Path, new: Path) -> Result<(), Error> {
    let ((old_folder, old), (new_folder, new)) = (resolve(&mut guest, old)?, resolve(&mut guest, new)?);
    Ok(guest.state.files().rename_at(old_folder, old, new_folder, new).await?)
}

pub(super) async fn link(mut guest: Guest<'_>, old: Path, lookup: u32, new: Path) -> Result<(), Error> {
    let ((old_folder, old), (new_folder, new)) = (resolve(&mut guest, old)?, resolve(&mut guest, new)?);
    Ok(guest.state.files().link_at(old_folder, path_flags(lookup), old, new_folder, new).await?)
}

pub(super) async fn symlink(mut guest: Guest<'_>, target: Span, path: Path) -> Result<(), Error> {
    let ((folder, path), target) = (resolve(&mut guest, path)?, guest.memory.path(target)?);
    Ok(guest.state.files().symlink_at(folder, target, path).await?)
}

pub(super) async fn read_link(
    mut guest: Guest<'_>,
    path: Path,
    (at, room): Span,
    out: u32,
) -> Result<(), Error> {
    let (folder, path) = resolve(&mut guest, path)?;
    let mut target = guest.state.files().readlink_at(folder, path).await?.into_bytes();
    target.truncate(room as usize);
    guest.memory.put(at, &target)?;
    guest.memory.put_size(out, target.len())
}

/// Fills the buffer with `dirent`s, from the one numbered `from` on. The last may be cut, and is then asked for again.
pub(super) async fn list(
    Guest { mut memory, state }: Guest<'_>,
    fd: u32,
    buffer: Span,
    from: u64,
    out: u32,
) -> Result<(), Error> {
    let (buffer, mut used, mut number) = (memory.bytes(buffer)?, 0, from);
    while used < buffer.len()
        && let Some(entry) = entry(state, fd, number).await?
    {
        let size = entry.len().min(buffer.len() - used);
        buffer[used..used + size].copy_from_slice(&entry[..size]);
        (used, number) = (used + size, number + 1);
    }
    memory.put_size(out, used)
}

fn dirent(number: u64, inode: u64, file_type: u64, name: &str) -> Vec<u8> {
    let head = [number + 1, inode, name.len() as u64 | file_type << 32];
    head.into_iter().flat_map(u64::to_le_bytes).chain(name.bytes()).collect()
}

/// The entries 0 and 1 are `.` and `..`. Going back to an earlier entry starts a new listing.
async fn entry(state: &mut State, fd: u32, wanted: u64) -> Result<Option<Vec<u8>>, Error> {
    let descriptor = state.descriptors.get(fd)?;
    let (opened, _) = descriptor.opened.ok_or(Errno::NOTDIR)?;
    let folder = || Resource::new_borrow(opened);
    if let Some((old, ..)) = descriptor.listing.take_if(|(_, last, _)| *last > wanted || wanted == 0) {
        HostDirectoryEntryStream::drop(&mut state.files(), Resource::new_own(old))?;
    }
    let dots = |number, inode| dirent(number, inode, 3, &".".repeat(number as usize + 1));
    if state.descriptors.get(fd)?.listing.is_none() {
        if wanted == 0 {
            state.files().rewind(&folder())?;
        }
        let listing = state.files().read_directory(folder()).await?.rep();
        let inode = state.files().metadata_hash(folder()).await?.lower;
        state.descriptors.get(fd)?.listing = Some((listing, 0, dots(0, inode)));
    }
    loop {
        let (listing, last, entry) = state.descriptors.get(fd)?.listing.clone().ok_or(Errno::BADF)?;
        let mut files = state.files();
        let next = match last {
            _ if last == wanted => return Ok(Some(entry)),
            // C libraries skip an entry whose inode is 0, so `..` gets another.
            0 => dots(1, 1),
            _ => {
                let Some(found) = files.read_directory_entry(Resource::new_borrow(listing)).await? else {
                    return Ok(None);
                };
                let inode =
                    files.metadata_hash_at(folder(), PathFlags::empty(), found.name.clone()).await?.lower;
                dirent(last + 1, inode, file_type(found.type_), &found.name)
            }
        };
        state.descriptors.get(fd)?.listing = Some((listing, last + 1, next));
    }
}
