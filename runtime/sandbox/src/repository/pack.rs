//! A pack and its index, as gitformat-pack(5) describes them.
//!
//! The files are read and not mapped, since a mapped file on a disk that is unplugged would crash the host.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use flate2::read::ZlibDecoder;

use super::error::{RepositoryError, Result};
use super::object::{ObjectId, ObjectKind, take, take_offset};
use super::{MAX_OBJECT_BYTES, OBJECT_TOO_LARGE};
use crate::files::MountReader;

const DAMAGED: RepositoryError = RepositoryError::Damaged("pack");
const INDEX_HEADER: &[u8] = b"\xfftOc\0\0\0\x02";
/// Where the index's sorted ids start, after the header and the fan-out table.
const IDS: u64 = 8 + 256 * 4;

pub(super) struct Pack {
    /// Without `.idx` or `.pack`.
    path: String,
    /// For each byte, the number of ids that start with it or with a lower one.
    fan_out: Vec<u32>,
}

/// The header of one object in a pack.
pub(super) struct PackEntry {
    pub content: Content,
    size: u64,
    data_offset: u64,
}

pub(super) enum Content {
    Whole(ObjectKind),
    DeltaOfOffset(u64),
    DeltaOfId(ObjectId),
}

impl Pack {
    pub fn open(mount: &MountReader, path: &str) -> Result<Self> {
        let head = read_at::<{ IDS as usize }>(&mount.open(&format!("{path}.idx"))?, 0)?;
        let table = head.strip_prefix(INDEX_HEADER).ok_or(DAMAGED)?;
        let fan_out = table.as_chunks().0.iter().map(|count| u32::from_be_bytes(*count)).collect();
        Ok(Self { path: path.to_owned(), fan_out })
    }

    pub fn object_count(&self) -> u64 {
        self.fan_out[255].into()
    }

    pub fn open_data(&self, mount: &MountReader) -> Result<File> {
        Ok(mount.open(&format!("{}.pack", self.path))?)
    }

    pub fn offset_of(&self, mount: &MountReader, id: ObjectId) -> Result<Option<u64>> {
        let (index, position) = self.search(mount, id)?;
        let count = self.object_count();
        if position >= count || id_at(&index, position)? != id {
            return Ok(None);
        }
        let offset = u32::from_be_bytes(read_at(&index, IDS + 24 * count + 4 * position)?);
        Ok(Some(match offset.checked_sub(1 << 31) {
            Some(large) => u64::from_be_bytes(read_at(&index, IDS + 28 * count + 8 * u64::from(large))?),
            None => offset.into(),
        }))
    }

    /// Up to `limit` of the ids from `first` to `last`.
    pub fn ids_between(
        &self,
        mount: &MountReader,
        [first, last]: [ObjectId; 2],
        limit: usize,
    ) -> Result<Vec<ObjectId>> {
        let (index, start) = self.search(mount, first)?;
        let ids = (start..self.object_count()).take(limit).map(|position| id_at(&index, position));
        ids.take_while(|id| !id.as_ref().is_ok_and(|id| *id > last)).collect()
    }

    /// Returns the index, and the position in it of the first id that is not below `id`.
    fn search(&self, mount: &MountReader, id: ObjectId) -> Result<(File, u64)> {
        let index = mount.open(&format!("{}.idx", self.path))?;
        let byte = usize::from(id.0[0]);
        let mut low = byte.checked_sub(1).map_or(0, |lower| u64::from(self.fan_out[lower]));
        let mut high = u64::from(self.fan_out[byte]);
        while low < high {
            let middle = low.midpoint(high);
            if id_at(&index, middle)? < id { low = middle + 1 } else { high = middle }
        }
        Ok((index, low))
    }
}

fn id_at(index: &File, position: u64) -> Result<ObjectId> {
    read_at(index, IDS + 20 * position).map(ObjectId)
}

fn read_at<const N: usize>(file: &File, offset: u64) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    file.read_exact_at(&mut bytes, offset).map_err(|_| DAMAGED)?;
    Ok(bytes)
}

impl PackEntry {
    pub fn read(pack: &File, offset: u64) -> Result<Self> {
        // No header is longer, and an entry with the pack's checksum after it may be shorter.
        let mut header = [0; 32];
        let length = pack.read_at(&mut header, offset)?;
        Self::parse(&header[..length], offset).ok_or(DAMAGED)
    }

    fn parse(header: &[u8], offset: u64) -> Option<Self> {
        let mut rest = header;
        let [first] = take(&mut rest)?;
        let high_bits = if first & 0x80 == 0 { 0 } else { take_size(&mut rest)? };
        let size = high_bits.checked_mul(16)? | u64::from(first & 0xf);
        let content = match (first >> 4) & 7 {
            1 => Content::Whole(ObjectKind::Commit),
            2 => Content::Whole(ObjectKind::Tree),
            3 => Content::Whole(ObjectKind::Blob),
            4 => Content::Whole(ObjectKind::Tag),
            6 => Content::DeltaOfOffset(offset.checked_sub(take_offset(&mut rest)?)?),
            7 => Content::DeltaOfId(ObjectId(take(&mut rest)?)),
            _ => return None,
        };
        Some(Self { content, size, data_offset: offset + (header.len() - rest.len()) as u64 })
    }

    /// Returns the data, and the number of compressed bytes that it took.
    pub fn inflate(&self, mut pack: &File) -> Result<(Vec<u8>, u64)> {
        if self.size > MAX_OBJECT_BYTES {
            return Err(OBJECT_TOO_LARGE);
        }
        pack.seek(SeekFrom::Start(self.data_offset))?;
        // The input is bounded too, because a stream can hold any number of empty blocks.
        let mut decoder = ZlibDecoder::new(pack.take(2 * self.size + 1024));
        let mut data = Vec::new();
        decoder.by_ref().take(self.size + 1).read_to_end(&mut data).map_err(|_| DAMAGED)?;
        if data.len() as u64 == self.size { Ok((data, decoder.total_in())) } else { Err(DAMAGED) }
    }
}

/// Removes a number in the "size encoding".
fn take_size(rest: &mut &[u8]) -> Option<u64> {
    let mut size = 0;
    for shift in (0..63).step_by(7) {
        let [byte] = take(rest)?;
        size |= u64::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Some(size);
        }
    }
    None
}

pub(super) fn apply_delta<'a>(base: &'a [u8], mut delta: &'a [u8]) -> Result<Vec<u8>> {
    take_size(&mut delta).filter(|size| *size == base.len() as u64).ok_or(DAMAGED)?;
    let size = take_size(&mut delta).ok_or(DAMAGED)?;
    if size > MAX_OBJECT_BYTES {
        return Err(OBJECT_TOO_LARGE);
    }
    let mut result = Vec::with_capacity(size as usize);
    while !delta.is_empty() {
        let piece = next_piece(base, &mut delta).filter(|piece| (result.len() + piece.len()) as u64 <= size);
        result.extend_from_slice(piece.ok_or(DAMAGED)?);
    }
    if result.len() as u64 == size { Ok(result) } else { Err(DAMAGED) }
}

/// Removes one instruction, and returns the bytes that it copies from the base or inserts.
fn next_piece<'a>(base: &'a [u8], delta: &mut &'a [u8]) -> Option<&'a [u8]> {
    let [instruction] = take(delta)?;
    if instruction & 0x80 == 0 {
        return delta.split_off(..usize::from(instruction)).filter(|piece| !piece.is_empty());
    }
    // Its low bits say which of four bytes of offset and three of length follow.
    let mut bytes = [0; 8];
    for bit in (0..7).filter(|bit| instruction & (1 << bit) != 0) {
        [bytes[bit]] = take(delta)?;
    }
    let both = u64::from_le_bytes(bytes);
    let (offset, length) = (both as u32 as usize, (both >> 32) as usize);
    base.get(offset..)?.get(..if length == 0 { 0x10000 } else { length })
}
