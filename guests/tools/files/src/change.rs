//! Writing, moving and deleting whole files.

use std::io::{self, ErrorKind, Write};

use alice_sdk::fs::{self, File, FileType, OpenOptions};
use alice_sdk::{Failure, Result, tool};
use charset::{Charset, Encoding, UTF_8};

use crate::output::size;
use crate::text::{self, IF_UTF16, Opened, TextFile, with_line_ends};

/// No program opens plain text that has such a name.
const OFFICE_ENDINGS: [&str; 3] = [".docx", ".xlsx", ".pptx"];

/// Creates or replaces a text file.
#[tool]
pub fn write_file(
    path: &str,
    content: &str,
    /// Add to the end instead.
    append: Option<bool>,
    /// Only to correct a wrong guess.
    encoding: Option<String>,
) -> Result<String> {
    if path.is_empty() || path.ends_with('/') {
        return Err(Failure::invalid("The path needs a file name at its end, as in notes/today.md."));
    }
    let (append, existed) = (append == Some(true), fs::exists(path)?);
    let given = text::given(encoding)?;
    let old = match existed.then(|| Opened::of(path, given)).transpose()? {
        Some(Opened::Text(old)) => Some(old),
        Some(Opened::NotText(start)) if viewer::is_document(&start) => return Err(text::would_damage(path)),
        _ if OFFICE_ENDINGS.iter().any(|ending| path.to_lowercase().ends_with(ending)) => {
            return Err(text::would_damage(path));
        }
        _ => None,
    };
    let content =
        if old.as_ref().is_some_and(TextFile::uses_crlf) { &with_line_ends(content, true) } else { content };
    let (bytes, note) = match old {
        Some(old) if append => encode_addition(path, old, content)?,
        None if append && existed => {
            return Err(Failure::invalid(format!(
                "{path} is a binary file, so text would damage it. {IF_UTF16}"
            )));
        }
        old => encode_whole(path, old, content, given)?,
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

/// The charset that `content` must have to fit into `old`, and whether `old` was invalid in it.
fn charset_for(old: TextFile, content: &str) -> io::Result<(Charset, bool)> {
    if content.is_ascii() {
        Ok((old.stated.unwrap_or(Charset::new(UTF_8)), false))
    } else {
        old.into_charset()
    }
}

fn lacks_character(path: &str, charset: Charset) -> Failure {
    let (encoding, note) = (charset.encoding.name(), text::note(charset.caveat(false)));
    Failure::invalid(format!(
        "{path}: {encoding} lacks a character of the content. Leave that one out.{note}"
    ))
}

/// The bytes to append, and a note for the result. A file never gets a second encoding.
fn encode_addition(path: &str, old: TextFile, content: &str) -> Result<(Vec<u8>, String)> {
    let (charset, had_errors) = charset_for(old, content)?;
    if had_errors {
        let problem = format!("it is not valid {}, so this would mix encodings", charset.encoding.name());
        return Err(Failure::invalid(format!("{path}: {problem}. Set encoding to the one that it has.")));
    }
    let bytes = charset.encode(content).ok_or_else(|| lacks_character(path, charset))?;
    Ok((bytes, text::note(charset.caveat(false))))
}

/// The bytes of a whole file, and a note for the result. It keeps the old one's encoding unless one is given.
fn encode_whole(
    path: &str,
    old: Option<TextFile>,
    content: &str,
    given: Option<&'static Encoding>,
) -> Result<(Vec<u8>, String)> {
    let charset = match (old, given) {
        (Some(old), None) => charset_for(old, content)?.0,
        (old, given) => {
            let encoding = given.unwrap_or(UTF_8);
            old.and_then(|old| old.stated)
                .filter(|old| old.encoding == encoding)
                .unwrap_or(Charset::new(encoding))
        }
    };
    let needs_bom = (charset.bom_len > 0 || charset.is_utf16()) && !content.starts_with('\u{feff}');
    match charset.encode(&[if needs_bom { "\u{feff}" } else { "" }, content].concat()) {
        Some(bytes) => Ok((bytes, text::note(charset.caveat(false)))),
        None if given.is_some() => Err(lacks_character(path, charset)),
        None => {
            let encoding = charset.encoding.name();
            Ok((content.into(), format!(" It is now UTF-8, because {encoding} lacks one of the characters.")))
        }
    }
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
