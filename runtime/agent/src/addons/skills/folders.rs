//! Reads a skill's files without leaving its folder.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use super::{Skill, Source, front_matter, superseded};
use crate::error::{AgentError, Result};
use crate::text::{decode, head, visible_line};

pub(super) const INSTRUCTIONS: &str = "SKILL.md";
pub(super) const SCRIPT: &str = "scripts/run.sh";
/// A skill's main script is the first of these that it has.
pub(super) const SCRIPTS: [&str; 3] = [SCRIPT, "scripts/run.py", "scripts/run.js"];

const MAX_FILE_BYTES: u64 = 1 << 20;
pub(super) const MAX_FILES: usize = 200;

pub(super) fn load(folder: &Path) -> Result<Skill> {
    let folder_name = folder.file_name().unwrap_or_default().to_string_lossy();
    let header = front_matter::parse(&instructions(folder)?, &folder_name)?;
    Ok(Skill {
        name: header.name,
        description: header.description,
        runnable: main_script(folder).is_some(),
        listed: header.listed,
        source: Source::Folder { folder: folder.to_owned() },
        warnings: header.warnings,
        unavailable: None,
        requirements: header.requirements,
        in_plugin: None,
    })
}

pub(super) fn main_script(folder: &Path) -> Option<&'static str> {
    SCRIPTS.into_iter().find(|script| locate(folder, Path::new(script)).is_ok())
}

pub(super) fn is_real_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// Dot files may hold keys, and the rest is what package managers and archivers leave behind.
fn is_left_out(part: Component) -> bool {
    let Component::Normal(name) = part else { return part != Component::CurDir };
    let name = name.to_string_lossy();
    name.starts_with('.') || ["node_modules", "__pycache__", "__MACOSX"].contains(&&*name)
}

pub(super) fn has_left_out_name(path: &Path) -> bool {
    path.components().next_back().is_some_and(is_left_out)
}

/// In the order of their names.
pub(super) fn all_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    Ok(all_entries(folder)?.into_iter().filter(|path| !has_left_out_name(path)).collect())
}

/// Those of the first `max` files that do not lead out of the skill's folder.
pub(super) fn readable_files(folder: &Path, max: usize) -> Vec<String> {
    files(folder, max).into_iter().filter(|file| locate(folder, file.as_ref()).is_ok()).collect()
}

/// The paths of a skill's first `max` files, from its folder.
pub(super) fn files(folder: &Path, max: usize) -> Vec<String> {
    let (mut files, mut folders) = (Vec::new(), std::collections::VecDeque::from([folder.to_owned()]));
    while let Some(next) = folders.pop_front().filter(|_| files.len() < max) {
        let (inner, here): (Vec<_>, Vec<_>) =
            entries(&next).unwrap_or_default().into_iter().partition(|path| is_real_folder(path));
        folders.extend(inner);
        let here = here.iter().filter_map(|path| path.strip_prefix(folder).ok());
        files.extend(here.map(|path| path.to_string_lossy().into_owned()));
    }
    files.truncate(max);
    files
}

/// The real path of a file that lies within `folder`.
fn locate(folder: &Path, path: &Path) -> Result<PathBuf> {
    let shown = visible_line(head(&path.to_string_lossy(), 200));
    let outside = || AgentError::Denied(format!("`{shown}` is hidden or lies outside the skill's folder"));
    let missing = || AgentError::NotFound(format!("the skill has no file `{shown}`"));
    if path.components().any(is_left_out) {
        return Err(outside());
    }
    let root = folder.canonicalize().map_err(|_| missing())?;
    let real = root.join(path).canonicalize().map_err(|_| missing())?;
    if !real.strip_prefix(&root).is_ok_and(|inside| !inside.components().any(is_left_out)) {
        return Err(outside());
    }
    if real.is_file() { Ok(real) } else { Err(missing()) }
}

/// A file's text, with `\n` for line ends, whichever editor saved it.
pub(super) fn read(folder: &Path, path: &str) -> Result<String> {
    let real = locate(folder, Path::new(path))?;
    let unreadable = |cause: &str| AgentError::Invalid(format!("`{}` {cause}", visible_line(path)));
    if real.metadata().is_ok_and(|file| file.len() > MAX_FILE_BYTES) {
        return Err(unreadable(&format!("is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    let bytes = fs::read(real).map_err(|error| unreadable(&format!("cannot be read: {error}")))?;
    let decoded = decode(&bytes)
        .filter(|decoded| !decoded.is_damaged)
        .ok_or_else(|| unreadable("is not text; if it should be, save it as UTF-8"))?;
    let text = superseded::current(decoded.text.replace("\r\n", "\n"));
    Ok(if text.contains('\n') { text } else { text.replace('\r', "\n") })
}

/// Whether a file's bytes are just this text.
pub(super) fn is_stored_as(folder: &Path, path: &str, text: &str) -> bool {
    locate(folder, Path::new(path))
        .is_ok_and(|real| fs::read(real).is_ok_and(|bytes| bytes == text.as_bytes()))
}

pub(super) fn instructions(folder: &Path) -> Result<String> {
    let paths = entries(folder).map_err(unlistable)?;
    let name =
        paths.iter().find(|path| Skill::is_instructions(path)).and_then(|path| path.file_name()?.to_str());
    read(folder, name.unwrap_or(INSTRUCTIONS))
}

pub(super) fn unlistable(error: io::Error) -> AgentError {
    AgentError::Invalid(error.to_string())
}
