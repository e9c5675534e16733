//! What a guest is told about a repository. `wit/repository.wit` describes each field.

use serde::{Deserialize, Serialize};

use crate::tape::blob;

#[derive(Serialize, Deserialize)]
pub(crate) struct Summary {
    pub root: String,
    pub prefix: String,
    pub file_mode: bool,
    pub symlinks: bool,
    pub ignore_case: bool,
    pub quote_path: bool,
    pub auto_crlf: bool,
    #[serde(with = "blob")]
    pub exclude_patterns: Vec<u8>,
    #[serde(with = "blob")]
    pub attribute_patterns: Vec<u8>,
    pub shallow: Vec<String>,
    pub operation: Option<String>,
    pub packed_objects: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Reference {
    pub name: String,
    pub target: String,
    pub upstream: Option<String>,
    pub is_checked_out: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Checkout {
    pub name: String,
    pub id: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum HistoryObject {
    Commit(#[serde(with = "blob")] Vec<u8>),
    Tag(#[serde(with = "blob")] Vec<u8>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TreeEntry {
    pub name: String,
    pub mode: u32,
    pub id: String,
    pub is_hidden: bool,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) enum DiskState {
    Unchanged,
    Modified,
    Missing,
    Unknown,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct IndexEntry {
    pub path: String,
    pub mode: u32,
    pub id: String,
    pub stage: u8,
    pub size: u32,
    pub modified: Option<u64>,
    pub intent_to_add: bool,
    pub assume_unchanged: bool,
    pub hidden: Option<DiskState>,
}
