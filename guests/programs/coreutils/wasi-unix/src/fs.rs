//! Modes and times, and moving files between mounts.

use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{fs, io};

pub use alice_program::metadata::mode;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};

/// Does nothing if the file has that mode already, so that no empty change is staged.
pub fn set_mode(path: impl AsRef<Path>, new_mode: u32) -> io::Result<()> {
    if mode(&path)? == new_mode { Ok(()) } else { alice_program::metadata::set_mode(path, new_mode) }
}

/// Whether the file exists and has any of these permission bits.
pub fn has_mode(path: impl AsRef<Path>, bits: u32) -> bool {
    crate::Metadata::read(path, true).is_ok_and(|metadata| metadata.mode() & bits != 0)
}

/// Gives `to` the mode of `from`, less the bits in `mask`. The host refuses the set-id bits, so they are dropped.
pub fn copy_mode(from: &Path, to: &Path, mask: u32) -> io::Result<()> {
    set_mode(to, crate::Metadata::read(from, true)?.mode() & 0o1777 & !mask)
}

pub fn copy_times(from: &fs::Metadata, to: &Path) -> io::Result<()> {
    let timespec = |time: SystemTime| {
        let since = time.duration_since(UNIX_EPOCH).map_err(io::Error::other)?;
        Timespec::try_from(since).map_err(io::Error::other)
    };
    let times = Timestamps {
        last_access: timespec(from.accessed()?)?,
        last_modification: timespec(from.modified()?)?,
    };
    Ok(rustix::fs::utimensat(CWD, to, &times, AtFlags::empty())?)
}

/// The paths in `folder` that the mount excludes, and that its listing therefore leaves out.
pub fn excluded_paths(folder: &Path) -> io::Result<Vec<PathBuf>> {
    Ok(alice_program::metadata::hidden_names(folder)?.iter().map(|name| folder.join(name)).collect())
}

/// The paths in a folder, all read before the first is returned. WASI's listing goes by position, so it skips
/// entries if the folder changes meanwhile.
pub fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}

/// Moves a file or folder to another mount, with its modes and times. If some of it cannot be moved, this
/// says what, and changes nothing.
pub fn move_between_mounts(from: &Path, to: &Path) -> io::Result<()> {
    let mut obstacles = Vec::new();
    find_obstacles(from, &mut obstacles)?;
    if !obstacles.is_empty() {
        return Err(io::Error::other(format!("nothing was moved, because {}", obstacles.join(", and "))));
    }
    copy_tree(from, to)?;
    remove_tree(from)
}

fn find_obstacles(path: &Path, obstacles: &mut Vec<String>) -> io::Result<()> {
    let metadata = fs::symlink_metadata(path)?;
    if metadata.is_dir() {
        obstacles
            .extend(excluded_paths(path)?.iter().map(|path| format!("'{}' is excluded", path.display())));
        for child in children(path)? {
            find_obstacles(&child, obstacles)?;
        }
    } else if !metadata.is_file() {
        obstacles.push(format!("'{}' is a link or a special file, which cannot be made", path.display()));
    }
    Ok(())
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    let metadata = fs::metadata(from)?;
    if metadata.is_dir() {
        fs::create_dir(to)?;
        for entry in fs::read_dir(from)? {
            let entry = entry?;
            copy_tree(&entry.path(), &to.join(entry.file_name()))?;
        }
    } else {
        // The source is opened first, so that a file that cannot be read costs nobody the target.
        let mut source = fs::File::open(from)?;
        io::copy(&mut source, &mut replace_file(to)?)?;
    }
    copy_times(&metadata, to)?;
    copy_mode(from, to, 0)
}

/// Creates an empty file in place of whatever file or link is there, without writing through a link.
pub fn replace_file(path: &Path) -> io::Result<fs::File> {
    if fs::symlink_metadata(path).is_ok() {
        fs::remove_file(path)?;
    }
    fs::File::create(path)
}

fn remove_tree(path: &Path) -> io::Result<()> {
    if !path.is_dir() {
        return fs::remove_file(path);
    }
    children(path)?.iter().try_for_each(|child| remove_tree(child))?;
    fs::remove_dir(path)
}
