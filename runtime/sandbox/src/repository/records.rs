//! What a guest is told about a repository. `wit/repository.wit` describes each field.

pub(crate) struct Summary {
    pub root: String,
    pub prefix: String,
    pub file_mode: bool,
    pub symlinks: bool,
    pub ignore_case: bool,
    pub quote_path: bool,
    pub auto_crlf: bool,
    pub exclude_patterns: Vec<u8>,
    pub attribute_patterns: Vec<u8>,
    pub shallow: Vec<String>,
    pub operation: Option<String>,
    pub packed_objects: u64,
}

pub(crate) struct Reference {
    pub name: String,
    pub target: String,
    pub upstream: Option<String>,
    pub is_checked_out: bool,
}

pub(crate) struct Checkout {
    pub name: String,
    pub id: String,
}

pub(crate) enum HistoryObject {
    Commit(Vec<u8>),
    Tag(Vec<u8>),
}

pub(crate) struct TreeEntry {
    pub name: String,
    pub mode: u32,
    pub id: String,
    pub is_hidden: bool,
}

#[derive(PartialEq)]
pub(crate) enum DiskState {
    Unchanged,
    Modified,
    Missing,
    Unknown,
}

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
