//! Notices when a command is about to store U+FFFD in place of bytes that were not UTF-8.

use std::collections::HashSet;

const REPLACEMENT: &str = "\u{fffd}";

/// What the command and the files that it has read held.
#[derive(Default)]
pub struct Inputs {
    had_replacement: bool,
    had_invalid: bool,
    marked_lines: HashSet<String>,
    /// The last bytes written, since `split` can cut a U+FFFD in two.
    seam: Vec<u8>,
}

impl Inputs {
    pub fn of_command(command: &str) -> Self {
        let command = command.to_ascii_lowercase();
        let had_replacement =
            [REPLACEMENT, r"\ufffd", r"\xef\xbf\xbd"].iter().any(|mark| command.contains(mark));
        Self { had_replacement, ..Self::default() }
    }

    pub fn add(&mut self, bytes: &[u8]) {
        self.had_invalid = self.had_invalid || str::from_utf8(bytes).is_err();
        self.marked_lines.extend(marked_lines(bytes).map(str::to_owned));
        self.had_replacement |= !self.marked_lines.is_empty();
    }

    /// Whether every U+FFFD in `output` can be put down to the inputs.
    pub fn explain(&mut self, output: &[u8]) -> bool {
        self.seam.extend(output.iter().take(2));
        let is_cut = self.seam.windows(3).any(|bytes| bytes == REPLACEMENT.as_bytes());
        self.seam.extend(output.iter().skip(output.len().saturating_sub(2).max(2)));
        self.seam.drain(..self.seam.len().saturating_sub(2));
        (self.had_replacement && !self.had_invalid)
            || (!is_cut && marked_lines(output).all(|line| self.marked_lines.contains(line)))
    }
}

/// A line that went through a lossy decoding is valid UTF-8. In any other, the three bytes are chance.
fn marked_lines(bytes: &[u8]) -> impl Iterator<Item = &str> {
    let suspect = if bytes.contains(&0xbd) { bytes } else { &[] };
    let lines = suspect.split(|byte| *byte == b'\n').filter_map(whole_characters);
    lines.filter(|line| line.contains(REPLACEMENT))
}

/// `line` without the halves of characters at its ends, if the rest is UTF-8.
fn whole_characters(line: &[u8]) -> Option<&str> {
    let line = &line[line.iter().take(3).take_while(|byte| matches!(byte, 0x80..=0xbf)).count()..];
    match str::from_utf8(line) {
        Err(error) if error.error_len().is_none() => str::from_utf8(&line[..error.valid_up_to()]).ok(),
        outcome => outcome.ok(),
    }
}
