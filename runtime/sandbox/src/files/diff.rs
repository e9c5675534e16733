//! Shows a change set as a unified diff.
//!
//! Each mount opens with a heading that names its real folder, and each change with one such as
//! `edit notes/a.txt`. Only headings and notes start with a letter: every line of content has a sign
//! or a space before it, and odd names are quoted.

use std::collections::HashSet;
use std::io::{self, Read};
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};
use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, DiffTag};

use super::changes::{Change, Entry, MountChanges};
use super::disk::Disk;
use super::error::{At, FileError};
use super::text::{Encoding, Text};

/// After this, the search for a short diff gives way to a longer one that is just as complete.
const PATIENCE: Duration = Duration::from_secs(2);
const MOST_LINES_COMPARED: usize = 500_000;
/// No quota bounds what is already on the disk. Past these, it is shown by size and hash.
const LARGEST_OLD_FILE: u64 = 8 << 20;
const MOST_OLD_BYTES: u64 = 32 << 20;
const CONTEXT_LINES: usize = 3;
const NO_FILE: &str = "/dev/null";

pub(super) struct Diff {
    text: String,
    patience: Duration,
    old_bytes_left: u64,
}

impl Diff {
    pub fn new() -> Self {
        Self { text: String::new(), patience: PATIENCE, old_bytes_left: MOST_OLD_BYTES }
    }

    pub fn finish(self) -> String {
        self.text
    }

    pub fn add(&mut self, mount: &MountChanges) -> Result<(), FileError> {
        let root = quote(&mount.root.to_string_lossy());
        self.line(format!("in {root} (mounted as {})", quote(&mount.name)));
        let moved: HashSet<_> = mount.changes.iter().filter_map(Change::moved_from).collect();
        for change in &mount.changes {
            let lost = change.before.as_ref().filter(|_| !moved.contains(change.path.as_str()));
            self.change(mount, change, lost).at(mount.root.join(&change.path))?;
        }
        Ok(())
    }

    /// `lost` is what stood at the path, unless it moves elsewhere.
    fn change(&mut self, mount: &MountChanges, change: &Change, lost: Option<&Entry>) -> io::Result<()> {
        let disk = Disk(&mount.root);
        let label = |path: &str| quote(&format!("{}/{path}", mount.name));
        let (path, name) = (change.path.as_str(), label(&change.path));
        if let Some(time) =
            change.modified.filter(|_| change.content.is_none() && change.moved_from().is_none())
        {
            self.line(format!("touch {name} (modified at Unix time {})", time.as_secs()));
            return Ok(());
        }
        match (lost, &change.after, change.moved_from()) {
            (Some(Entry::Folder), Some(Entry::Folder), _) => {
                let from = label(change.from.as_deref().unwrap_or(path));
                self.line(format!("give folder {name} the mode of {from}"));
                return Ok(());
            }
            (Some(old @ Entry::File { .. }), Some(Entry::File { .. }), None) => {
                self.line(format!("edit {name}"));
                return self.edit(disk, Some((path, old)), change, [&name, &name]);
            }
            (Some(old), ..) => {
                self.line(format!("delete {}", describe(old, &name)));
                if let Some(old) = self.old_bytes(disk, path, old)? {
                    self.compare(&old, b"", Some([&name, NO_FILE]));
                }
            }
            (None, ..) => {}
        }
        let Some(after) = &change.after else { return Ok(()) };
        let Some(from) = change.moved_from() else {
            self.line(format!("create {}", describe(after, &name)));
            return self.edit(disk, None, change, [NO_FILE, &name]);
        };
        self.line(format!("move {} to {name}", describe(after, &label(from))));
        let old = mount.get(from).and_then(|source| source.before.as_ref());
        self.edit(disk, old.map(|old| (from, old)), change, [&label(from), &name])
    }

    fn edit(
        &mut self,
        disk: Disk,
        old: Option<(&str, &Entry)>,
        change: &Change,
        names: [&str; 2],
    ) -> io::Result<()> {
        let Some(content) = &change.content else { return Ok(()) };
        let old = match old {
            Some((path, entry)) => self.old_bytes(disk, path, entry)?,
            None => Some(Vec::new()),
        };
        if let Some(old) = old {
            let new = [old.get(..content.kept as usize).unwrap_or_default(), &content.tail].concat();
            self.compare(&old, &new, Some(names));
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

    /// The content of a file on the disk. One that is too long gets a note instead.
    fn old_bytes(&mut self, disk: Disk, path: &str, entry: &Entry) -> io::Result<Option<Vec<u8>>> {
        let Entry::File { size, sha256 } = entry else { return Ok(None) };
        if *size > LARGEST_OLD_FILE.min(self.old_bytes_left) {
            self.line(format!("old content is too long to show: {size} bytes, sha256 {sha256}"));
            return Ok(None);
        }
        self.old_bytes_left -= size;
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
            self.line(note);
            self.hunks(old, new, None);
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
        let (old_count, new_count) = (lines(old).count(), lines(new).count());
        if old_count.max(new_count) > MOST_LINES_COMPARED {
            if names.is_some() {
                self.line(format!(
                    "@@ -{},{old_count} +{},{new_count} @@",
                    old_count.min(1),
                    new_count.min(1)
                ));
            }
            self.content('-', lines(old));
            return self.content('+', lines(new));
        }
        let (old, new): (Vec<_>, Vec<_>) = (lines(old).collect(), lines(new).collect());
        let start = Instant::now();
        let ops =
            similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(start + self.patience));
        self.patience = self.patience.saturating_sub(start.elapsed());
        for (index, hunk) in similar::group_diff_ops(ops, CONTEXT_LINES).iter().enumerate() {
            if names.is_some() {
                self.line(UnifiedHunkHeader::new(hunk).to_string());
            } else if index > 0 {
                self.line("and further on:");
            }
            for (tag, in_old, in_new) in hunk.iter().map(|op| op.as_tag_tuple()) {
                if tag == DiffTag::Equal {
                    self.content(' ', old[in_old].iter().copied());
                } else {
                    self.content('-', old[in_old].iter().copied());
                    self.content('+', new[in_new].iter().copied());
                }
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

fn quote(name: &str) -> String {
    let quoted = format!("{name:?}");
    let plain = quoted.len() == name.len() + 2 && !name.contains(char::is_whitespace);
    if plain { name.to_owned() } else { quoted }
}
