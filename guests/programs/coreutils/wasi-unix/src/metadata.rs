//! A file's metadata, with the fields that only Unix has.

use std::ops::Deref;
use std::path::Path;
use std::{fs, io};

use rustix::fs::{FileType, Stat};

use crate::USER_ID;

const BLOCK_BYTES: u64 = 4096;

/// The room that a file takes. WASI does not tell, so this counts whole blocks, as common file systems do.
pub fn allocated_bytes(metadata: &fs::Metadata) -> u64 {
    if metadata.is_dir() {
        BLOCK_BYTES
    } else if metadata.is_file() {
        metadata.len().next_multiple_of(BLOCK_BYTES)
    } else {
        0
    }
}

/// `std::fs::Metadata` with the methods of `std::os::unix::fs::MetadataExt`.
pub struct Metadata {
    portable: fs::Metadata,
    stat: Stat,
    permissions: u32,
}

impl Metadata {
    pub fn read(path: impl AsRef<Path>, follow_links: bool) -> io::Result<Self> {
        let path = path.as_ref();
        let (portable, stat) = if follow_links {
            (fs::metadata(path)?, rustix::fs::stat(path)?)
        } else {
            (fs::symlink_metadata(path)?, rustix::fs::lstat(path)?)
        };
        let permissions = if portable.is_symlink() {
            0o777
        } else if portable.is_file() || portable.is_dir() {
            crate::fs::mode(path)?
        } else {
            0o666
        };
        Ok(Self { portable, stat, permissions })
    }

    /// The type and permission bits, with the values that Linux gives them.
    pub fn mode(&self) -> u32 {
        let kind = match FileType::from_raw_mode(self.stat.st_mode) {
            FileType::RegularFile => 0o100_000,
            FileType::Directory => 0o040_000,
            FileType::Symlink => 0o120_000,
            FileType::CharacterDevice => 0o020_000,
            FileType::BlockDevice => 0o060_000,
            _ => 0o010_000,
        };
        kind | self.permissions
    }

    /// The type as `stat` words it.
    pub fn type_name(&self) -> &'static str {
        match FileType::from_raw_mode(self.stat.st_mode) {
            FileType::RegularFile if self.len() == 0 => "regular empty file",
            FileType::RegularFile => "regular file",
            FileType::Directory => "directory",
            FileType::Symlink => "symbolic link",
            FileType::CharacterDevice => "character special file",
            FileType::BlockDevice => "block special file",
            _ => "fifo",
        }
    }

    pub fn is_char_device(&self) -> bool {
        FileType::from_raw_mode(self.stat.st_mode) == FileType::CharacterDevice
    }

    pub fn dev(&self) -> u64 {
        self.stat.st_dev
    }

    pub fn ino(&self) -> u64 {
        self.stat.st_ino
    }

    pub fn nlink(&self) -> u64 {
        self.stat.st_nlink
    }

    pub fn rdev(&self) -> u64 {
        self.stat.st_rdev
    }

    pub fn uid(&self) -> u32 {
        USER_ID
    }

    pub fn gid(&self) -> u32 {
        USER_ID
    }

    /// In units of 512 bytes.
    pub fn blocks(&self) -> u64 {
        allocated_bytes(&self.portable) / 512
    }

    pub fn blksize(&self) -> u64 {
        BLOCK_BYTES
    }
}

impl Deref for Metadata {
    type Target = fs::Metadata;

    fn deref(&self) -> &fs::Metadata {
        &self.portable
    }
}
