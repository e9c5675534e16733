//! The index, as gitformat-index(5) describes it.

use std::os::unix::fs::MetadataExt;

use sha1::{Digest, Sha1};

use super::error::{RepositoryError, Result};
use super::git_folder::read_file;
use super::object::{ObjectId, TREE_MODE, is_name, take, take_offset, take_until};
use crate::files::MountReader;

const DAMAGED: RepositoryError = RepositoryError::Damaged("index");
const MAX_PATH_BYTES: usize = 4096;
const MAX_PATH_DEPTH: usize = 128;
/// What the entries may take in memory.
const MAX_INDEX_BYTES: usize = 32 << 20;

pub(super) struct IndexEntry {
    pub path: Vec<u8>,
    pub mode: u32,
    pub id: ObjectId,
    pub stage: u8,
    pub size: u32,
    /// In nanoseconds. `None` if it is no earlier than the index's own time, and so proves nothing.
    pub modified: Option<u64>,
    pub intent_to_add: bool,
    pub assume_unchanged: bool,
}

pub(super) fn nanoseconds(metadata: &std::fs::Metadata) -> u64 {
    u64::from(metadata.mtime() as u32) * 1_000_000_000 + metadata.mtime_nsec() as u64
}

/// Returns the entries in order of path and stage. A missing index has none.
pub(super) fn read(mount: &MountReader, path: &str) -> Result<Vec<IndexEntry>> {
    let Some(bytes) = read_file(mount, path)? else { return Ok(Vec::new()) };
    let written = nanoseconds(&mount.open(path)?.metadata()?);
    let (mut rest, checksum) = bytes.split_last_chunk::<20>().ok_or(DAMAGED)?;
    // `index.skipHash` leaves zeros.
    if *checksum != [0; 20] && *checksum != <[u8; 20]>::from(Sha1::digest(rest)) {
        return Err(DAMAGED);
    }
    let (Some(b"DIRC"), Some(version @ 2..=4), Some(count)) =
        (take(&mut rest).as_ref(), take_u32(&mut rest), take_u32(&mut rest))
    else {
        return Err(DAMAGED);
    };
    let (mut entries, mut held) = (Vec::<IndexEntry>::new(), 0);
    for _ in 0..count {
        let previous = entries.last().map_or(&[][..], |entry| &entry.path);
        let mut entry = next_entry(&mut rest, version, previous).ok_or(DAMAGED)?;
        entry.modified = entry.modified.filter(|modified| *modified < written);
        held += size_of::<IndexEntry>() + entry.path.len();
        if held > MAX_INDEX_BYTES {
            return Err(RepositoryError::TooLarge { what: "index", limit: "32 MiB" });
        }
        entries.push(entry);
    }
    while let Some(([first, ..], length)) = take::<4>(&mut rest).zip(take_u32(&mut rest)) {
        // An extension in capitals is optional.
        if !first.is_ascii_uppercase() {
            return Err(RepositoryError::Unsupported("a split or sparse index"));
        }
        rest.split_off(..length as usize).ok_or(DAMAGED)?;
    }
    let is_sorted = entries.is_sorted_by_key(|entry| (&entry.path, entry.stage));
    if is_sorted && entries.iter().all(|entry| is_path(&entry.path)) { Ok(entries) } else { Err(DAMAGED) }
}

pub(super) fn is_path(path: &[u8]) -> bool {
    let mut names = path.split(|byte| *byte == b'/');
    path.len() <= MAX_PATH_BYTES && names.clone().count() <= MAX_PATH_DEPTH && names.all(is_name)
}

fn take_u32(rest: &mut &[u8]) -> Option<u32> {
    take(rest).map(u32::from_be_bytes)
}

fn next_entry(rest: &mut &[u8], version: u32, previous: &[u8]) -> Option<IndexEntry> {
    let start = rest.len();
    let mut stat = [0; 10];
    for field in &mut stat {
        *field = take_u32(rest)?;
    }
    let [_, _, seconds, nanoseconds, _, _, mode, _, _, size] = stat;
    let id = ObjectId(take(rest)?);
    let flags = u16::from_be_bytes(take(rest)?);
    let extended = if flags & 0x4000 == 0 { 0 } else { u16::from_be_bytes(take(rest)?) };
    let path = if version == 4 {
        let kept = previous.len().checked_sub(take_offset(rest)?.try_into().ok()?)?;
        [&previous[..kept], take_until(rest, 0)?].concat()
    } else {
        let path = take_until(rest, 0)?.to_vec();
        let length = start - rest.len();
        rest.split_off(..length.next_multiple_of(8) - length)?;
        path
    };
    Some(IndexEntry {
        path,
        mode,
        id,
        stage: (flags >> 12) as u8 & 3,
        size,
        modified: Some(u64::from(seconds) * 1_000_000_000 + u64::from(nanoseconds)),
        intent_to_add: extended & 0x2000 != 0,
        assume_unchanged: flags & 0x8000 != 0 || extended & 0x4000 != 0,
    })
}

/// The id of the tree that holds `entries`, whose paths share their first `start` bytes.
pub(super) fn tree_id(mut entries: &[IndexEntry], start: usize) -> ObjectId {
    let mut tree = Vec::new();
    while let Some(first) = entries.first() {
        let (name, mode, id, count) = match first.path[start..].iter().position(|byte| *byte == b'/') {
            Some(length) => {
                let folder = &first.path[..=start + length];
                let count = entries.partition_point(|entry| entry.path.starts_with(folder));
                (&folder[start..start + length], TREE_MODE, tree_id(&entries[..count], folder.len()), count)
            }
            None => (&first.path[start..], first.mode, first.id, 1),
        };
        tree.extend([format!("{mode:o} ").as_bytes(), name, b"\0", &id.0].concat());
        entries = &entries[count..];
    }
    ObjectId::of("tree", &tree)
}
