//! Reads the Git repositories in a mount, apart from the paths that it excludes. Grant: `read`.
//!
//! Ids are 40 hexadecimal digits, and a [`Reader`]'s paths are relative to the top of the working tree.

use std::path::Path;

pub use crate::bindings::imports::repository::{
    Checkout, DiskState, HistoryObject, IndexEntry, Reader, Reference, Summary, TreeEntry,
};
use crate::{Result, fs};

/// Opens the repository that this folder is in. `?` turns the reader's errors into a [`Failure`](crate::Failure).
pub fn open(folder: impl AsRef<Path>) -> Result<Reader> {
    Ok(Reader::open(&fs::absolute(folder)?)?)
}
