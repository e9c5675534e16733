//! Ids, the file names that they become, and the names of the files that people send.

use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;

const MAX_NAME_BYTES: usize = 160;
/// The longest name that common file systems take.
const MAX_PLAIN_NAME_BYTES: usize = 255;
const MAX_EXTENSION_BYTES: usize = 16;

pub fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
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
    if name.is_empty() || name.len() > MAX_NAME_BYTES {
        name.truncate(64);
        name.push('~');
        name.push_str(&hex::encode(Sha256::digest(id)));
    }
    name
}

/// The name that a sender gave a file, as one path component. It is in NFC, which is how a model types it back.
pub fn plain_name(name: &str) -> String {
    let last = name.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or_default();
    let name: String = last.nfc().map(|c| if c.is_control() { '_' } else { c }).collect();
    if ["", ".", ".."].contains(&name.trim()) { "file".into() } else { numbered_name(&name, 1) }
}

/// The name of the `number`th file that is called `name`: `a.csv`, `a-2.csv` and so on. A long name keeps its extension.
pub fn numbered_name(name: &str, number: u32) -> String {
    let dot = name.rfind('.').filter(|dot| *dot > 0 && name.len() - dot <= MAX_EXTENSION_BYTES);
    let stem = &name[..dot.unwrap_or(name.len())];
    let (stem, extension) = name.split_at(stem.strip_suffix(".tar").unwrap_or(stem).len());
    let ending = if number > 1 { format!("-{number}{extension}") } else { extension.to_owned() };
    format!("{}{ending}", &stem[..stem.floor_char_boundary(MAX_PLAIN_NAME_BYTES - ending.len())])
}
