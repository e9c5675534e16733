//! Ids, and the file names that they become.

use sha2::{Digest, Sha256};

const LONGEST_NAME: usize = 160;

pub fn new_id() -> String {
    let id = uuid::Builder::from_random_bytes(rand::random()).into_uuid();
    id.hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()).to_owned()
}

/// A name that cannot climb, and that differs for different ids even on a disk
/// that ignores letter case.
pub fn file_name(id: &str) -> String {
    let mut name = String::with_capacity(id.len());
    for (index, byte) in id.bytes().enumerate() {
        match byte {
            b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' => name.push(byte.into()),
            b'.' if index > 0 => name.push('.'),
            _ => name.push_str(&format!("%{byte:02x}")),
        }
    }
    if name.is_empty() || name.len() > LONGEST_NAME {
        name.truncate(64);
        name.push('~');
        name.push_str(&hex::encode(Sha256::digest(id)));
    }
    name
}
