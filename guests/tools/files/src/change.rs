//! Writing, moving and deleting whole files.

use std::io::{self, ErrorKind, Write};

use alice_sdk::fs::{self, File, FileType, OpenOptions};
use alice_sdk::{Failure, Result, tool};

use crate::output::size;
use crate::text::{TextFile, with_line_ends};

/// Creates or replaces a text file.
#[tool]
pub fn write_file(
    path: &str,
    content: &str,
    /// Add to the end instead.
    append: Option<bool>,
) -> Result<String> {
    if path.is_empty() || path.ends_with('/') {
        return Err(Failure::invalid("The path needs a file name at its end, as in notes/today.md."));
    }
    let (append, existed) = (append == Some(true), fs::exists(path)?);
    let old = if existed { TextFile::open(path)? } else { None };
    let mut note = String::new();
    // The model never sees a file's encoding, so it cannot be the one to keep it.
    let bytes = match old.map(|old| (in_format_of(&old, content, append), old.format.encoding.name())) {
        None => content.into(),
        Some((Some(bytes), _)) => bytes,
        Some((None, encoding)) if append => {
            let problem = format!("its encoding, {encoding}, lacks a character of the content");
            return Err(Failure::invalid(format!("{path}: {problem}. Leave that one out.")));
        }
        Some((None, encoding)) => {
            note = format!(" It is now UTF-8, because {encoding} lacks one of the characters.");
            content.into()
        }
    };
    create_parent(path)?;
    let options = OpenOptions { write: true, create: true, append, truncate: !append, ..Default::default() };
    options.open(path)?.write_all(&bytes)?;
    let verb = match (existed, append) {
        (false, _) => "Created",
        (true, false) => "Replaced",
        (true, true) => "Added to",
    };
    Ok(format!("{verb} {path} ({}).{note}", size(bytes.len() as u64)))
}

fn in_format_of(old: &TextFile, content: &str, append: bool) -> Option<Vec<u8>> {
    let content = if old.uses_crlf() { &with_line_ends(content, true) } else { content };
    let content = if old.mark().is_empty() { content } else { content.trim_start_matches('\u{feff}') };
    Some([if append { &[] } else { old.mark() }, &old.format.encode(content)?].concat())
}

fn create_parent(path: &str) -> io::Result<()> {
    match fs::absolute(path)?.rsplit_once('/') {
        Some((parent, _)) if !parent.is_empty() => fs::create_dir_all(parent),
        _ => Ok(()),
    }
}

/// Moves or renames a file or folder.
#[tool]
pub fn move_file(from: &str, to: &str) -> Result<String> {
    fs::symlink_metadata(from)?;
    let source = fs::absolute(from)?;
    let into_folder = to.ends_with('/') || fs::metadata(to).is_ok_and(|found| found.is_dir());
    let to = match source.rsplit_once('/') {
        Some((_, name)) if into_folder => format!("{}/{name}", to.trim_end_matches('/')),
        _ => to.into(),
    };
    if fs::symlink_metadata(&to).is_ok() {
        return Err(Failure::invalid(format!(
            "{to} already exists. Choose another name, or delete it first."
        )));
    }
    if fs::absolute(&to)?.starts_with(&format!("{source}/")) {
        return Err(Failure::invalid(format!("{from} cannot move into itself. Choose a place outside it.")));
    }
    create_parent(&to)?;
    match fs::rename(from, &to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => carry(from, &to)?,
        outcome => outcome?,
    }
    Ok(format!("Moved {from} to {to}."))
}

/// Moves between mounts, by copying and deleting.
fn carry(from: &str, to: &str) -> Result<()> {
    match fs::symlink_metadata(from)?.file_type {
        FileType::File => {
            io::copy(&mut File::open(from)?, &mut File::create(to)?)?;
            Ok(fs::remove_file(from)?)
        }
        FileType::Directory => {
            fs::create_dir(to)?;
            for fs::DirEntry { name, .. } in fs::read_dir(from)? {
                carry(&format!("{from}/{name}"), &format!("{to}/{name}"))?;
            }
            Ok(fs::remove_dir(from)?)
        }
        _ => Err(Failure::invalid(format!("{from} is a link or a device, which cannot leave its mount."))),
    }
}

/// Deletes a file or folder.
#[tool]
pub fn delete_file(
    path: &str,
    /// Also delete what is in a folder.
    recursive: Option<bool>,
) -> Result<String> {
    if !fs::symlink_metadata(path)?.is_dir() {
        fs::remove_file(path)?;
    } else if recursive == Some(true) || fs::read_dir(path)?.is_empty() {
        fs::remove_dir_all(path)?;
    } else {
        let advice = "To delete all that is in it too, set recursive";
        return Err(Failure::invalid(format!("{path} is a folder that is not empty. {advice}.")));
    }
    Ok(format!("Deleted {path}."))
}
