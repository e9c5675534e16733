//! File modes, and the names that a listing leaves out.

use std::io;
use std::path::Path;

use crate::{absolute, wit};

/// The permission bits, such as 0o644. A link is followed.
pub fn mode(path: impl AsRef<Path>) -> io::Result<u32> {
    Ok(wit::metadata::mode(&absolute(path.as_ref())?)?)
}

pub fn set_mode(path: impl AsRef<Path>, mode: u32) -> io::Result<()> {
    Ok(wit::metadata::set_mode(&absolute(path.as_ref())?, mode)?)
}

/// The names in `folder` that `read_dir` leaves out. A program that copies or packs a folder must report them.
pub fn hidden_names(folder: impl AsRef<Path>) -> io::Result<Vec<String>> {
    Ok(wit::metadata::hidden_names(&absolute(folder.as_ref())?)?)
}
