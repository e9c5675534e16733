//! Turns two texts into a list of changes.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::Result;
use rustc_hash::FxHashMap;

use crate::align::changed_lines;
use crate::options::{Options, Space};

pub struct Change {
    /// The lines of the old and of the new file.
    pub lines: [Range<usize>; 2],
    /// Whether `-B` or `-I` ignores all of them.
    pub is_ignored: bool,
}

pub struct Difference<'a> {
    /// Each line has its line break, if it had one.
    pub files: [Vec<&'a [u8]>; 2],
    pub changes: Vec<Change>,
}

impl<'a> Difference<'a> {
    pub fn new(texts: [&'a [u8]; 2], options: &Options) -> Result<Self> {
        let files = texts.map(|text| text.split_inclusive(|byte| *byte == b'\n').collect::<Vec<_>>());
        let [old, new] = &files;
        // The equal start and end take no part, except for what may be shown as context.
        let head = old.iter().zip(new).take_while(|(a, b)| a == b).count().saturating_sub(options.context);
        let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(a, b)| a == b).count();
        let tail = tail.saturating_sub(options.context);
        let mut known: FxHashMap<Cow<[u8]>, u32> = FxHashMap::default();
        let numbers = [old, new].map(|lines| {
            let number = |line: &&'a [u8]| {
                let next = known.len() as u32;
                *known.entry(key(line, options)).or_insert(next)
            };
            lines[head..lines.len() - tail].iter().map(number).collect::<Vec<_>>()
        });
        let changed = changed_lines([&numbers[0], &numbers[1]], options.minimal);
        let [old_runs, new_runs] =
            changed.each_ref().map(|lines| lines.split(|changed| !changed).map(<[bool]>::len));
        let (mut changes, mut x, mut y) = (Vec::new(), head, head);
        for (removed, added) in old_runs.zip(new_runs) {
            if removed + added > 0 {
                let mut is_ignored = true;
                for line in old[x..x + removed].iter().chain(&new[y..y + added]) {
                    is_ignored = is_ignored && ignores(line, options)?;
                }
                changes.push(Change { lines: [x..x + removed, y..y + added], is_ignored });
            }
            (x, y) = (x + removed + 1, y + added + 1);
        }
        Ok(Self { files, changes })
    }
}

fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// What is compared of a line.
fn key<'a>(line: &'a [u8], options: &Options) -> Cow<'a, [u8]> {
    let trimmed = || &line[..line.iter().rposition(|byte| !is_space(byte)).map_or(0, |last| last + 1)];
    let mut key: Cow<[u8]> = match options.ignore_space {
        Space::None => line.into(),
        Space::Trailing => trimmed().into(),
        Space::Amount => {
            let runs = trimmed().chunk_by(|a, b| is_space(a) && is_space(b));
            runs.map(|run| if is_space(&run[0]) { b' ' } else { run[0] }).collect()
        }
        Space::All => line.iter().copied().filter(|byte| !is_space(byte)).collect(),
    };
    if options.ignore_case {
        key.to_mut().make_ascii_lowercase();
    }
    key
}

fn ignores(line: &[u8], options: &Options) -> Result<bool> {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let mut is_ignored = options.ignore_blank_lines && key(line, options).is_empty();
    for regex in &options.ignored_lines {
        is_ignored |= regex.is_match(line)?;
    }
    Ok(is_ignored)
}
