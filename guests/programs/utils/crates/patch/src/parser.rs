//! Reads unified, context and normal diffs, and git's headers.

use anyhow::{Context, Result, bail, ensure};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Context,
    Removed,
    Added,
}

#[derive(Default)]
pub struct Hunk {
    /// How many lines stand before it in the old and in the new file.
    pub starts: [usize; 2],
    /// Each has its line break, unless the patch says that there is none.
    pub lines: Vec<(Kind, Vec<u8>)>,
    /// What follows the second `@@`.
    pub heading: Vec<u8>,
}

impl Hunk {
    /// The lines of the old file (0) or the new one (1).
    pub fn side(&self, side: usize) -> impl Iterator<Item = &[u8]> {
        let other = [Kind::Added, Kind::Removed][side];
        self.lines.iter().filter(move |(kind, _)| *kind != other).map(|(_, text)| &text[..])
    }

    pub fn reverse(&mut self) {
        self.starts.reverse();
        for run in self.lines.split_mut(|(kind, _)| *kind == Kind::Context) {
            run.iter_mut()
                .for_each(|(kind, _)| *kind = if *kind == Kind::Added { Kind::Removed } else { Kind::Added });
            run.sort_by_key(|(kind, _)| *kind == Kind::Added);
        }
    }
}

#[derive(Clone, Default)]
pub struct Header {
    pub name: Option<String>,
    /// What follows the name, which is usually a time.
    pub rest: String,
    pub is_absent: bool,
    pub mode: Option<u32>,
}

#[derive(Default)]
pub struct FilePatch {
    /// The old file and the new one.
    pub headers: [Header; 2],
    pub hunks: Vec<Hunk>,
    pub is_git: bool,
    pub renames: bool,
    pub copies: bool,
    pub is_binary: bool,
    pub has_stripped_returns: bool,
}

impl FilePatch {
    pub fn reverse(&mut self) {
        self.headers.reverse();
        self.hunks.iter_mut().for_each(Hunk::reverse);
    }
}

pub fn parse(text: &[u8], keeps_returns: bool) -> Result<Vec<FilePatch>> {
    let lines = text.split_inclusive(|byte| *byte == b'\n').collect();
    let mut parser = Parser { lines, at: 0, keeps_returns, strips_returns: false };
    parser.patches().with_context(|| format!("malformed patch at line {}", parser.at))
}

/// Reads the next hunk of one format, if another follows.
type ReadHunk<P> = fn(&mut P) -> Result<Option<Hunk>>;

struct Parser<'a> {
    lines: Vec<&'a [u8]>,
    at: usize,
    keeps_returns: bool,
    /// A patch whose headers end in CRLF was converted on its way, and its lines are converted back.
    strips_returns: bool,
}

impl Parser<'_> {
    fn patches(&mut self) -> Result<Vec<FilePatch>> {
        let (mut patches, mut patch) = (Vec::new(), FilePatch::default());
        while let Some(&raw) = self.lines.get(self.at) {
            let line = String::from_utf8_lossy(raw);
            let line = line.trim_end_matches(['\r', '\n']);
            let read: Option<ReadHunk<Self>> = if line.starts_with("@@ -") {
                Some(Self::unified)
            } else if line.starts_with("***************") && self.peek(1).starts_with(b"*** ") {
                Some(Self::context)
            } else if normal_command(line).is_some() && matches!(self.peek(1), [b'<' | b'>', b' ', ..]) {
                self.strips_returns = !self.keeps_returns && raw.ends_with(b"\r\n");
                Some(Self::normal)
            } else {
                None
            };
            if let Some(read) = read {
                while let Some(hunk) = read(self)? {
                    patch.hunks.push(hunk);
                }
                patch.has_stripped_returns = std::mem::take(&mut self.strips_returns);
                patches.push(std::mem::take(&mut patch));
                continue;
            }
            self.at += 1;
            if let Some(names) = line.strip_prefix("diff --git ") {
                patches.extend(Some(std::mem::take(&mut patch)).filter(|patch| patch.is_git));
                patch.is_git = true;
                for (header, name) in patch.headers.iter_mut().zip(git_names(names)) {
                    header.name = Some(name);
                }
            } else if let Some(start @ ("--- " | "+++ " | "*** ")) = line.get(..4) {
                let is_new =
                    start == "+++ " || (start == "--- " && self.peek(0).starts_with(b"***************"));
                patch.headers[usize::from(is_new)].read(&line[4..]);
                self.strips_returns = !self.keeps_returns && raw.ends_with(b"\r\n");
            } else if patch.is_git {
                git_header(line, &mut patch)?;
            }
        }
        patches.extend(Some(patch).filter(|patch| patch.is_git));
        Ok(patches)
    }

    fn peek(&self, ahead: usize) -> &[u8] {
        self.lines.get(self.at + ahead).copied().unwrap_or_default()
    }

    fn peek_text(&self) -> String {
        String::from_utf8_lossy(self.peek(0)).trim_end().to_owned()
    }

    /// Takes a line without its mark, and the note after it that says that it has no line break.
    fn take(&mut self, mark_length: usize) -> Result<Vec<u8>> {
        let line = self.peek(0).strip_suffix(b"\n").context("the patch ends in the middle of a hunk")?;
        let line = line.strip_suffix(b"\r").filter(|_| self.strips_returns).unwrap_or(line);
        let mut text = line.get(mark_length..).unwrap_or_default().to_vec();
        self.at += 1;
        if self.peek(0).starts_with(b"\\") {
            self.at += 1;
        } else {
            text.push(b'\n');
        }
        Ok(text)
    }

    fn unified(&mut self) -> Result<Option<Hunk>> {
        let line = self.peek_text();
        let Some(line) = line.strip_prefix("@@ -") else { return Ok(None) };
        self.at += 1;
        let (ranges, heading) = line.split_once(" @@").context("missing @@")?;
        let (old, new) = ranges.split_once(" +").context("missing line number")?;
        let mut hunk = Hunk { heading: heading.into(), ..Hunk::default() };
        let mut left = [0usize; 2];
        for (side, range) in [old, new].into_iter().enumerate() {
            let (first, count) = range.split_once(',').unwrap_or((range, "1"));
            left[side] = count.parse()?;
            hunk.starts[side] = line_number(first)?.saturating_sub(left[side].min(1));
        }
        while left != [0, 0] {
            // Editors and mail drop the space before an empty line, and empty lines at the end.
            let (kind, text) = match self.peek(0) {
                [] if left[0] == left[1] && left[0] <= 3 => (Kind::Context, b"\n".to_vec()),
                [b'\n' | b'\t', ..] | b"\r\n" => (Kind::Context, self.take(0)?),
                [b' ', ..] => (Kind::Context, self.take(1)?),
                [b'-', ..] => (Kind::Removed, self.take(1)?),
                [b'+', ..] => (Kind::Added, self.take(1)?),
                _ => bail!("the hunk has fewer lines than its header says"),
            };
            for (left, other) in left.iter_mut().zip([Kind::Added, Kind::Removed]) {
                *left = left
                    .checked_sub(usize::from(kind != other))
                    .context("the hunk does not fit its header")?;
            }
            hunk.lines.push((kind, text));
        }
        ensure!(hunk.lines.iter().any(|(kind, _)| *kind != Kind::Context), "the hunk changes nothing");
        Ok(Some(hunk))
    }

    fn context(&mut self) -> Result<Option<Hunk>> {
        if !self.peek(0).starts_with(b"***************") {
            return Ok(None);
        }
        self.at += 1;
        let (mut firsts, mut sides) = ([0; 2], [Vec::new(), Vec::new()]);
        for side in 0..2 {
            let (first, last) = first_and_last(self.peek_text().trim_matches(['*', '-', ' ']))?;
            firsts[side] = first;
            self.at += 1;
            while sides[side].len() <= last - first
                && let &[mark @ (b' ' | b'-' | b'+' | b'!'), b' ', ..] = self.peek(0)
            {
                sides[side].push((mark != b' ', self.take(2)?));
            }
            ensure!(
                sides[side].is_empty() || sides[side].len() > last - first,
                "the hunk does not fit its header"
            );
        }
        // A side without changes is left out, and then only the other has the context.
        let [mut old, mut new] = sides.map(|lines| lines.into_iter().peekable());
        let mut hunk = Hunk::default();
        loop {
            if let Some((_, text)) = old.next_if(|(is_changed, _)| *is_changed) {
                hunk.lines.push((Kind::Removed, text));
            } else if let Some((_, text)) = new.next_if(|(is_changed, _)| *is_changed) {
                hunk.lines.push((Kind::Added, text));
            } else if let Some((_, text)) = old.next().or(new.next()) {
                hunk.lines.push((Kind::Context, text));
            } else {
                break;
            }
        }
        hunk.starts = [0, 1].map(|side| firsts[side].saturating_sub(hunk.side(side).count().min(1)));
        Ok(Some(hunk))
    }

    fn normal(&mut self) -> Result<Option<Hunk>> {
        let Some((letter, ranges)) = normal_command(&self.peek_text()) else { return Ok(None) };
        self.at += 1;
        let mut hunk = Hunk::default();
        for (side, (kind, mark, empty)) in
            [(Kind::Removed, b"<", 'a'), (Kind::Added, b">", 'd')].into_iter().enumerate()
        {
            let (first, last) = ranges[side];
            hunk.starts[side] = first.saturating_sub(usize::from(letter != empty));
            self.at += usize::from(side == 1 && letter == 'c');
            for _ in (first..=last).take_while(|_| letter != empty) {
                ensure!(self.peek(0).starts_with(mark), "the hunk does not fit its header");
                hunk.lines.push((kind, self.take(2)?));
            }
        }
        Ok(Some(hunk))
    }
}

fn line_number(text: &str) -> Result<usize> {
    let number = text.parse()?;
    ensure!(number < 1 << 30, "the line number {number} is too large");
    Ok(number)
}

fn first_and_last(range: &str) -> Result<(usize, usize)> {
    let (first, last) = range.split_once(',').unwrap_or((range, range));
    let (first, last) = (line_number(first)?, line_number(last)?);
    ensure!(first <= last, "the range {range} runs backwards");
    Ok((first, last))
}

/// The letter and the ranges of a line such as `2,3c2`.
fn normal_command(line: &str) -> Option<(char, [(usize, usize); 2])> {
    let (old, new) = line.split_once(['a', 'c', 'd'])?;
    Some((line[old.len()..].chars().next()?, [first_and_last(old).ok()?, first_and_last(new).ok()?]))
}

impl Header {
    fn read(&mut self, line: &str) {
        let (name, rest) = unquoted(line).unwrap_or_else(|| {
            let (name, rest) = line.split_at(line.find('\t').or(line.find(' ')).unwrap_or(line.len()));
            (name.to_owned(), rest)
        });
        // `diff -N` dates a missing file at the start of 1970, in its own zone.
        let time = jiff::Timestamp::strptime("%F %T%.f %z", rest.trim());
        self.is_absent |= name == "/dev/null" || time.is_ok_and(|time| time == jiff::Timestamp::UNIX_EPOCH);
        (self.name, self.rest) = (Some(name).filter(|name| name != "/dev/null"), rest.to_owned());
    }
}

/// Reads a name that is written as a C string, and returns what follows it too.
fn unquoted(line: &str) -> Option<(String, &str)> {
    let (mut rest, mut name) = (line.strip_prefix('"')?.as_bytes(), Vec::new());
    loop {
        let (byte, length) = match rest {
            [b'"', ..] => return Some((String::from_utf8(name).ok()?, &line[line.len() - rest.len() + 1..])),
            [b'\\', escape @ ..] => {
                let (byte, length) = pattern::awk_escape(escape).unwrap_or((*escape.first()?, 1));
                (byte, length + 1)
            }
            _ => (*rest.first()?, 1),
        };
        name.push(byte);
        rest = &rest[length..];
    }
}

fn git_names(names: &str) -> [String; 2] {
    let (old, new) = unquoted(names).unwrap_or_else(|| {
        let (old, new) = names.split_at(names.find(" b/").or(names.find(' ')).unwrap_or(0));
        (old.to_owned(), new)
    });
    [old, unquoted(new.trim_start()).map_or_else(|| new.trim_start().to_owned(), |(name, _)| name)]
}

fn git_header(line: &str, patch: &mut FilePatch) -> Result<()> {
    for (start, side) in
        [("old mode ", 0), ("new mode ", 1), ("deleted file mode ", 0), ("new file mode ", 1)]
    {
        if let Some(mode) = line.strip_prefix(start) {
            patch.headers[side].mode = Some(u32::from_str_radix(mode.trim(), 8)?);
            patch.headers[1 - side].is_absent |= start.contains("file");
        }
    }
    patch.renames |= line.starts_with("rename from ");
    patch.copies |= line.starts_with("copy from ");
    patch.is_binary |= line.starts_with("GIT binary patch") || line.starts_with("Binary files ");
    Ok(())
}
