//! Git's objects and their ids.

use std::fmt;

use sha1::{Digest, Sha1};

use super::error::{RepositoryError, Result};

pub(super) const TREE_MODE: u32 = 0o040000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ObjectId(pub [u8; 20]);

impl ObjectId {
    pub fn parse(digits: impl AsRef<[u8]>) -> Option<Self> {
        let mut id = [0; 20];
        hex::decode_to_slice(digits, &mut id).ok().map(|()| Self(id))
    }

    /// The id that an object would have. `kind` is `blob` or `tree`.
    pub fn of(kind: &str, data: &[u8]) -> Self {
        Self(
            Sha1::new().chain_update(format!("{kind} {}\0", data.len())).chain_update(data).finalize().into(),
        )
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ObjectKind {
    Commit,
    Tree,
    Blob,
    Tag,
}

pub(super) struct Object {
    pub kind: ObjectKind,
    pub data: Vec<u8>,
}

pub(super) struct TreeEntry<'a> {
    pub mode: u32,
    pub name: &'a [u8],
    pub id: ObjectId,
}

impl Object {
    /// The id of a commit's tree.
    pub fn tree_id(&self) -> Result<ObjectId> {
        if self.kind != ObjectKind::Commit {
            return Err(RepositoryError::Invalid("that is not the id of a commit"));
        }
        let digits = self.data.strip_prefix(b"tree ").and_then(|rest| rest.get(..40));
        digits.and_then(ObjectId::parse).ok_or(RepositoryError::Damaged("commit"))
    }

    pub fn tree_entries(&self) -> Result<Vec<TreeEntry<'_>>> {
        if self.kind != ObjectKind::Tree {
            return Err(RepositoryError::Invalid("that is not a folder"));
        }
        let (mut entries, mut rest) = (Vec::new(), self.data.as_slice());
        while !rest.is_empty() {
            entries.push(next_entry(&mut rest).ok_or(RepositoryError::Damaged("tree"))?);
        }
        Ok(entries)
    }
}

fn next_entry<'a>(rest: &mut &'a [u8]) -> Option<TreeEntry<'a>> {
    let mode = u32::from_str_radix(str::from_utf8(take_until(rest, b' ')?).ok()?, 8).ok()?;
    let name = take_until(rest, 0).filter(|name| is_name(name))?;
    Some(TreeEntry { mode, name, id: ObjectId(take(rest)?) })
}

/// Whether this is one step of a path that stays inside the working tree.
pub(super) fn is_name(name: &[u8]) -> bool {
    !matches!(name, b"" | b"." | b"..") && !name.contains(&b'/')
}

/// Removes the first `N` bytes.
pub(super) fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}

/// Removes the bytes up to and including `end`, and returns those before it.
pub(super) fn take_until<'a>(rest: &mut &'a [u8], end: u8) -> Option<&'a [u8]> {
    let length = rest.iter().position(|byte| *byte == end)?;
    Some(&rest.split_off(..=length)?[..length])
}

/// Removes a number in the "offset encoding" of packs and the index.
pub(super) fn take_offset(rest: &mut &[u8]) -> Option<u64> {
    let mut number = 0u64;
    loop {
        let [byte] = take(rest)?;
        number |= u64::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(number);
        }
        number = number.checked_add(1)?.checked_mul(128)?;
    }
}
