//! The workspace's `AGENTS.md`, as a part of the prompt.

use std::io::{self, ErrorKind, Read};

use alice_sandbox::Mount;

use crate::text::{decode, unix_lines, whole_words};

const FILE: &str = "AGENTS.md";
const MAX_BYTES: usize = 16 * 1024;
/// A longer file is not read at all.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Returns `None` if there is no such file. If it is too long for a window of this many tokens, or cannot be read,
/// the text says so.
pub(super) fn prompt(workspace: &Mount, context_window: u64) -> Option<String> {
    let text = match read(workspace) {
        Ok(text) => text,
        Err(error) if error.kind() == ErrorKind::NotFound => return None,
        Err(error) => {
            return Some(format!("Your working folder has an {FILE} that is not shown here: {error}."));
        }
    };
    let text = Some(text.trim()).filter(|text| !text.is_empty())?;
    let mut shown = whole_words(text, MAX_BYTES.min(context_window as usize / 2));
    let mut rest = String::new();
    if shown.len() < text.len() {
        // Half a line may mislead.
        shown = shown.rsplit_once('\n').map_or(shown, |(lines, _)| lines);
        rest = format!(
            "\nThat is only its start, of {} bytes. Read the rest before you work there.",
            text.len()
        );
    }
    Some(format!(
        "The {FILE} of your working folder has that project's conventions. Follow them when you work on it.\n\
         <{FILE}>\n{shown}\n</{FILE}>{rest}"
    ))
}

fn read(workspace: &Mount) -> io::Result<String> {
    let mut bytes = Vec::new();
    if workspace.open(FILE)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other("it is larger than 1 MiB"));
    }
    let decoded = decode(&bytes).ok_or_else(|| io::Error::other("it is not text"))?;
    Ok(unix_lines(&decoded.text))
}
