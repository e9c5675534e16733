//! Shows a change set as a unified diff.
//!
//! Each mount opens with a heading that names its real folder, and each change with one such as
//! `edit notes/a.txt`. Only headings and notes start with a letter: every line of content has a sign
//! or a space before it, and odd names are quoted.

use std::collections::HashSet;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, DiffOp, DiffTag};

use super::changes::{Change, Content, Entry, MountChanges};
use super::disk::Disk;
use super::error::{At, FileError};
use super::text::{Encoding, Text};

/// How long to search for the shortest diff. After that the diff is longer, but still complete.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(2);
/// Longer texts are compared this many lines at a time, which bounds the memory.
const WINDOW_LINES: usize = 200_000;
/// In a line longer than this, unchanged text is shown only next to the change.
const MAX_LINE_BYTES: usize = 16 * 1024;
const CONTEXT_BYTES: usize = 200;
/// An old file that exceeds its replacement by more than these limits is shown by size and hash, since no
/// quota bounds what is already on the disk.
const MAX_OLD_FILE_BYTES: u64 = 8 << 20;
const MAX_OLD_BYTES: u64 = 32 << 20;
/// Once this much new content would be shown, a file that is not small gets a summary.
const MAX_NEW_BYTES: u64 = 32 << 20;
const MAX_SMALL_FILE_BYTES: u64 = 1 << 20;
const SUMMARY_BYTES: usize = 2000;
const CONTEXT_LINES: usize = 3;
const NO_FILE: &str = "/dev/null";

/// How many lines of text a change adds and removes. Those of an old file that is too long to show are not counted.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Lines {
    pub added: u64,
    pub removed: u64,
    /// Those of the file that stood at the path, if it is deleted and not edited.
    pub deleted: u64,
}

pub(super) struct Diff {
    text: String,
    /// Those of the change that is being shown.
    lines: Lines,
    time_left: Duration,
    old_bytes_left: u64,
    new_bytes_left: u64,
}

impl Diff {
    pub fn new() -> Self {
        Self {
            text: String::new(),
            lines: Lines::default(),
            time_left: SEARCH_TIMEOUT,
            old_bytes_left: MAX_OLD_BYTES,
            new_bytes_left: MAX_NEW_BYTES,
        }
    }

    pub fn finish(self) -> String {
        self.text
    }

    /// Returns the lines of each change.
    pub fn add(&mut self, mount: &MountChanges) -> Result<Vec<Lines>, FileError> {
        let root = quote(&mount.root.to_string_lossy());
        self.line(format!("in {root} (mounted as {})", quote(&mount.name)));
        let moved: HashSet<_> = mount.changes.iter().filter_map(Change::moved_from).collect();
        let mut lines = Vec::new();
        for change in &mount.changes {
            let lost = change.before.as_ref().filter(|_| !moved.contains(change.path.as_str()));
            self.change(mount, change, lost).at(mount.root.join(&change.path))?;
            lines.push(std::mem::take(&mut self.lines));
        }
        Ok(lines)
    }

    /// `lost` is what stood at the path, unless it moves elsewhere.
    fn change(&mut self, mount: &MountChanges, change: &Change, lost: Option<&Entry>) -> io::Result<()> {
        let disk = Disk(&mount.root);
        let label = |path: &str| quote(&format!("{}/{path}", mount.name));
        let (path, name) = (change.path.as_str(), label(&change.path));
        if change.is_touch() {
            return self.touch(disk, change, &name);
        }
        match (lost, &change.after, change.moved_from()) {
            (Some(Entry::Folder), Some(Entry::Folder), _) => {
                let from = label(change.from.as_deref().unwrap_or(path));
                self.line(format!("give folder {name} the mode of {from}"));
                return Ok(());
            }
            (Some(old @ Entry::File { .. }), Some(Entry::File { .. }), None) => {
                self.line(format!("edit {name}"));
                self.mode(change);
                self.hard_links(disk, path, change)?;
                return self.edit(disk, Some((path, old)), change, [&name, &name]);
            }
            (Some(old), ..) => {
                self.line(format!("delete {}", describe(old, &name)));
                if let Some(old) = self.old_bytes(disk, path, old, 0)? {
                    self.compare(&old, b"", Some([&name, NO_FILE]));
                }
                self.lines.deleted = std::mem::take(&mut self.lines.removed);
            }
            (None, ..) => {}
        }
        let Some(after) = &change.after else { return Ok(()) };
        let Some(from) = change.moved_from() else {
            self.line(format!("create {}", describe(after, &name)));
            self.mode(change);
            return self.edit(disk, None, change, [NO_FILE, &name]);
        };
        self.line(format!("move {} to {name}", describe(after, &label(from))));
        self.mode(change);
        self.hard_links(disk, from, change)?;
        let old = mount.get(from).and_then(|source| source.before.as_ref());
        self.edit(disk, old.map(|old| (from, old)), change, [&label(from), &name])
    }

    fn touch(&mut self, disk: Disk, change: &Change, name: &str) -> io::Result<()> {
        if let Some(time) = change.modified {
            self.line(format!("touch {name} (modified at Unix time {})", time.as_secs()));
        }
        if change.mode.is_some() {
            self.line(format!("change the mode of {name}"));
            self.mode(change);
        }
        self.hard_links(disk, &change.path, change)
    }

    /// Shows a change of mode as Git does, with the type's bits in front.
    fn mode(&mut self, change: &Change) {
        let Some(mode) = change.mode else { return };
        let (type_bits, noun) =
            if change.after == Some(Entry::Folder) { (0o040000, "folder") } else { (0o100000, "file") };
        let after = type_bits | mode.after;
        match mode.before {
            Some(before) => self.line(format!("old mode {:06o}\nnew mode {after:06o}", type_bits | before)),
            None => self.line(format!("new {noun} mode {after:06o}")),
        }
    }

    /// Notes what happens to a file's other hard links. New content arrives as a new file, so they keep the old.
    fn hard_links(&mut self, disk: Disk, path: &str, change: &Change) -> io::Result<()> {
        let (one, several) = match (&change.content, change.mode, &change.after) {
            (Some(_), ..) => ("keeps the old content", "keep the old content"),
            (None, Some(_), Some(Entry::File { .. })) => ("gets the new mode too", "get the new mode too"),
            _ => return Ok(()),
        };
        match disk.read(path)?.metadata()?.nlink() {
            0 | 1 => {}
            2 => self.line(format!("it has another hard link, which {one}")),
            all => self.line(format!("it has {} other hard links, which {several}", all - 1)),
        }
        Ok(())
    }

    fn edit(
        &mut self,
        disk: Disk,
        old: Option<(&str, &Entry)>,
        change: &Change,
        names: [&str; 2],
    ) -> io::Result<()> {
        let Some(content) = &change.content else { return Ok(()) };
        let staged = content.tail.len() as u64;
        if staged > MAX_SMALL_FILE_BYTES.max(self.new_bytes_left) {
            self.summary(old.map(|(_, entry)| entry), change.after.as_ref(), content);
            return Ok(());
        }
        self.new_bytes_left = self.new_bytes_left.saturating_sub(staged);
        let old = match old {
            Some((path, entry)) => self.old_bytes(disk, path, entry, staged)?,
            None => Some(Vec::new()),
        };
        if let Some(old) = old {
            match old.get(..content.kept as usize).unwrap_or_default() {
                [] => self.compare(&old, &content.tail, Some(names)),
                kept => self.compare(&old, &[kept, &content.tail].concat(), Some(names)),
            }
            return Ok(());
        }
        match content.kept {
            0 => self.line("all of it becomes:"),
            kept => self.line(format!("keeps its first {kept} bytes; the rest becomes:")),
        }
        if content.tail.is_empty() {
            self.line("nothing");
        }
        self.compare(b"", &content.tail, None);
        Ok(())
    }

    /// Shows a large file by its size, its hash and the start of what was written.
    fn summary(&mut self, old: Option<&Entry>, new: Option<&Entry>, content: &Content) {
        for (side, entry) in [("old", old), ("new", new)] {
            if let Some(Entry::File { size, sha256 }) = entry {
                self.line(format!("{side} content is too long to show: {size} bytes, sha256 {sha256}"));
            }
        }
        let start = &content.tail[..SUMMARY_BYTES];
        let start = start.iter().rposition(|byte| *byte == b'\n').map_or(start, |end| &start[..=end]);
        match content.kept {
            0 => self.line("it starts so:"),
            kept => self.line(format!("keeps its first {kept} bytes; the rest starts so:")),
        }
        self.compare(b"", start, None);
        if self.lines.added > 0 {
            self.lines.added = content.tail.split_inclusive(|byte| *byte == b'\n').count() as u64;
        }
    }

    /// The content of a file on the disk. One that is too long gets a note instead.
    fn old_bytes(
        &mut self,
        disk: Disk,
        path: &str,
        entry: &Entry,
        staged: u64,
    ) -> io::Result<Option<Vec<u8>>> {
        let Entry::File { size, sha256 } = entry else { return Ok(None) };
        let excess = size.saturating_sub(staged);
        if excess > MAX_OLD_FILE_BYTES.min(self.old_bytes_left) {
            self.line(format!("old content is too long to show: {size} bytes, sha256 {sha256}"));
            return Ok(None);
        }
        self.old_bytes_left -= excess;
        let mut bytes = Vec::new();
        disk.read(path)?.take(*size).read_to_end(&mut bytes)?;
        Ok(Some(bytes))
    }

    /// `names` is `None` if these are not the whole files.
    fn compare(&mut self, old_bytes: &[u8], new_bytes: &[u8], names: Option<[&str; 2]>) {
        let (old, new) = (Text::new(old_bytes), Text::new(new_bytes));
        for (side, text, bytes) in [("old", &old, old_bytes), ("new", &new, new_bytes)] {
            if text.encoding == Encoding::Binary {
                let (size, sha256) = (bytes.len(), hex::encode(Sha256::digest(bytes)));
                self.line(format!("{side} content is binary: {size} bytes, sha256 {sha256}"));
            }
        }
        let encodings = [old.encoding, new.encoding];
        if old.encoding != new.encoding && !old_bytes.is_empty() && !new_bytes.is_empty() {
            self.line(format!("encoding changes from {} to {}", old.encoding.name(), new.encoding.name()));
        } else if let [Encoding::Utf16(name), _] | [_, Encoding::Utf16(name)] = encodings {
            self.line(format!("encoding is {name}"));
        }
        let in_hex = encodings.contains(&Encoding::Other);
        if in_hex {
            self.line("bytes that are not UTF-8 text are shown in hex between ⟨ and ⟩");
        }
        match encodings {
            [_, Encoding::Binary] => {
                self.excerpts("what is readable in it changes so:", &old.show(in_hex), &new.show(in_hex))
            }
            [Encoding::Binary, _] => self.excerpts("all of it becomes:", "", &new.show(in_hex)),
            _ => self.hunks(&old.show(in_hex), &new.show(in_hex), names),
        }
        if matches!(new.encoding, Encoding::Utf16(_)) {
            self.excerpts("read as ASCII, it also changes so:", &old.disguised(), &new.disguised());
        }
    }

    fn excerpts(&mut self, note: &str, old: &str, new: &str) {
        if old != new {
            let lines = self.lines;
            self.line(note);
            self.hunks(old, new, None);
            self.lines = lines;
        }
    }

    /// Without `names` the lines are only excerpts, so they get no header and no numbers.
    fn hunks(&mut self, old: &str, new: &str, names: Option<[&str; 2]>) {
        if old == new {
            return;
        }
        if let Some([old_name, new_name]) = names {
            if let (Some(old), Some(new)) = (line_ends(old), line_ends(new))
                && old != new
            {
                self.line(format!("line ends change from {old} to {new}"));
            }
            self.line(format!("--- {old_name}\n+++ {new_name}"));
        }
        let (mut old, mut new, mut passed, mut is_first) = (old, new, (0, 0), true);
        while old != new {
            let [old_lines, new_lines] =
                [old, new].map(|text| lines(text).take(WINDOW_LINES).collect::<Vec<_>>());
            let ops = self.align(&old_lines, &new_lines);
            let old_used = ops.iter().map(|op| op.old_range().len()).sum();
            let new_used = ops.iter().map(|op| op.new_range().len()).sum();
            for hunk in similar::group_diff_ops(ops, CONTEXT_LINES) {
                if names.is_some() {
                    self.line(header(&hunk, passed));
                } else if !is_first {
                    self.line("and further on:");
                }
                is_first = false;
                hunk.iter().for_each(|op| self.operation(op, &old_lines, &new_lines));
            }
            let bytes = |lines: &[&str]| lines.iter().map(|line| line.len()).sum::<usize>();
            (old, new) = (&old[bytes(&old_lines[..old_used])..], &new[bytes(&new_lines[..new_used])..]);
            passed = (passed.0 + old_used, passed.1 + new_used);
        }
    }

    /// Compares one window. The two sides of a full one may end at different places in the text, so what
    /// follows their last common lines is left to the next window.
    fn align(&mut self, old: &[&str], new: &[&str]) -> Vec<DiffOp> {
        let start = Instant::now();
        let mut ops =
            similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(start + self.time_left));
        let is_late_match = |op: &DiffOp| {
            op.tag() == DiffTag::Equal && op.old_range().end.max(op.new_range().end) > WINDOW_LINES / 2
        };
        if old != new {
            self.time_left = self.time_left.saturating_sub(start.elapsed());
        }
        if old.len().max(new.len()) == WINDOW_LINES
            && let Some(last) = ops.iter().rposition(is_late_match)
        {
            ops.truncate(last + 1);
        }
        ops
    }

    fn operation(&mut self, op: &DiffOp, old: &[&str], new: &[&str]) {
        if op.tag() != DiffTag::Equal {
            self.lines.removed += op.old_range().len() as u64;
            self.lines.added += op.new_range().len() as u64;
        }
        match (op.tag(), &old[op.old_range()], &new[op.new_range()]) {
            (DiffTag::Equal, same, _) => {
                for line in same {
                    if line.len() > MAX_LINE_BYTES {
                        self.line(format!("a line of {} bytes stays as it is", line.len()));
                    } else {
                        self.content(' ', [*line].into_iter());
                    }
                }
            }
            (_, [old], [new]) if old.len().min(new.len()) > MAX_LINE_BYTES => self.long_line(old, new),
            (_, old, new) => {
                self.content('-', old.iter().copied());
                self.content('+', new.iter().copied());
            }
        }
    }

    fn long_line(&mut self, old: &str, new: &str) {
        let same_start = old.bytes().zip(new.bytes()).take_while(|(a, b)| a == b).count();
        let start = old.floor_char_boundary(same_start.saturating_sub(CONTEXT_BYTES));
        let (old, new) = (&old[start..], &new[start..]);
        let same_end = old.bytes().rev().zip(new.bytes().rev()).take_while(|(a, b)| a == b).count();
        let end = old.len() - old.ceil_char_boundary(old.len() - same_end.saturating_sub(CONTEXT_BYTES));
        self.line(format!("in one long line, between {start} and {end} bytes that stay as they are:"));
        for (sign, line) in [('-', old), ('+', new)] {
            let part = &line[..line.len() - end];
            if end == 0 {
                self.content(sign, [part].into_iter());
            } else {
                self.line(format!("{sign}{part}"));
            }
        }
    }

    fn content<'a>(&mut self, sign: char, lines: impl Iterator<Item = &'a str>) {
        for line in lines {
            self.text.push(sign);
            self.text.push_str(line);
            if !line.ends_with('\n') {
                self.text.push_str("\n\\ No newline at end of file\n");
            }
        }
    }

    fn line(&mut self, line: impl AsRef<str>) {
        self.text.push_str(line.as_ref());
        self.text.push('\n');
    }
}

/// `passed` is how many old and new lines come before the hunk's window.
fn header(hunk: &[DiffOp], passed: (usize, usize)) -> String {
    let (old_start, new_start) =
        hunk.first().map_or((0, 0), |op| (op.old_range().start, op.new_range().start));
    let whole = DiffOp::Replace {
        old_index: passed.0 + old_start,
        old_len: hunk.iter().map(|op| op.old_range().len()).sum(),
        new_index: passed.1 + new_start,
        new_len: hunk.iter().map(|op| op.new_range().len()).sum(),
    };
    UnifiedHunkHeader::new(&[whole]).to_string()
}

/// Only a line feed ends a line, so a carriage return stays inside one, where it gets escaped.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive('\n')
}

fn line_ends(text: &str) -> Option<&'static str> {
    match (text.matches('\n').count(), text.matches("\r\n").count()) {
        (0, _) => None,
        (_, 0) => Some("LF"),
        (all, crlf) if all == crlf => Some("CRLF"),
        _ => Some("mixed"),
    }
}

fn describe(entry: &Entry, name: &str) -> String {
    match entry {
        Entry::File { size: 0, .. } => format!("empty file {name}"),
        Entry::File { .. } => name.to_owned(),
        Entry::Folder => format!("folder {name}"),
        Entry::Link { target } => format!("link {name} (points at {})", quote(target)),
        Entry::Special => format!("special file {name}"),
    }
}

pub(super) fn quote(name: &str) -> String {
    let quoted = format!("{name:?}");
    let plain = quoted.len() == name.len() + 2 && !name.contains(char::is_whitespace);
    if plain { name.to_owned() } else { quoted }
}
