//! The ways to print a difference.

use std::io::{self, Write};
use std::ops::Range;

use anyhow::{Result, bail};
use unicode_width::UnicodeWidthStr;

use crate::lines::{Change, Difference};
use crate::options::{Format, Options};

const TAB_COLUMNS: usize = 8;
const MAX_FUNCTION_BYTES: usize = 40;

const BOLD: &str = "\x1b[1m";
const RED: &str = "\x1b[31m";
const GREEN: &str = "\x1b[32m";
const CYAN: &str = "\x1b[36m";
const RESET: &str = "\x1b[0m";

pub struct Printer<'a> {
    pub difference: &'a Difference<'a>,
    pub options: &'a Options,
    pub output: &'a mut cli::Output,
}

impl<'a> Printer<'a> {
    /// `headings` are the files' names and times.
    pub fn print(&mut self, headings: [String; 2]) -> Result<()> {
        let [old, new] = headings;
        match self.options.format {
            Format::Normal => {
                let mut shown = self.difference.changes.iter().filter(|change| !change.is_ignored);
                shown.try_for_each(|change| self.normal(change))?;
            }
            Format::Unified => {
                let [on, off] = self.color(BOLD);
                writeln!(self.output, "{on}--- {old}{off}\n{on}+++ {new}{off}")?;
                self.hunks().try_for_each(|hunk| self.unified(hunk))?;
            }
            Format::Context => {
                writeln!(self.output, "*** {old}\n--- {new}")?;
                self.hunks().try_for_each(|hunk| self.context(hunk))?;
            }
            Format::SideBySide => self.whole(Self::side_by_side)?,
            Format::Lines => self.whole(Self::by_group_formats)?,
        }
        Ok(())
    }

    /// What goes before and after text of this colour.
    fn color(&self, code: &'static str) -> [&'static str; 2] {
        if self.options.color { [code, RESET] } else { [""; 2] }
    }

    fn lines(&mut self, prefix: &str, side: usize, range: Range<usize>) -> io::Result<()> {
        let [on, off] = if prefix == " " { [""; 2] } else { self.color([RED, GREEN][side]) };
        for line in &self.difference.files[side][range] {
            write!(self.output, "{on}{prefix}")?;
            self.output.write_all(line.strip_suffix(b"\n").unwrap_or(line))?;
            writeln!(self.output, "{off}")?;
            if !line.ends_with(b"\n") {
                self.output.write_all(b"\\ No newline at end of file\n")?;
            }
        }
        Ok(())
    }

    fn normal(&mut self, change: &Change) -> io::Result<()> {
        let [old, new] = change.lines.clone();
        let letter = match (old.len(), new.len()) {
            (0, _) => 'a',
            (_, 0) => 'd',
            _ => 'c',
        };
        let [on, off] = self.color(CYAN);
        writeln!(self.output, "{on}{}{letter}{}{off}", first_and_last(&old), first_and_last(&new))?;
        self.lines("< ", 0, old)?;
        if letter == 'c' {
            self.output.write_all(b"---\n")?;
        }
        self.lines("> ", 1, new)
    }

    /// The groups of changes whose context touches.
    fn hunks(&self) -> impl Iterator<Item = &'a [Change]> + use<'a> {
        let context = self.options.context;
        let is_near = move |a: &Change, b: &Change| {
            b.lines[0].start - a.lines[0].end < if b.is_ignored { context } else { 2 * context + 1 }
        };
        self.difference.changes.chunk_by(is_near).filter(|hunk| hunk.iter().any(|change| !change.is_ignored))
    }

    /// The lines of a hunk in each file, with their context.
    fn extent(&self, hunk: &[Change]) -> [Range<usize>; 2] {
        [0, 1].map(|side| {
            let (start, end) = (hunk[0].lines[side].start, hunk[hunk.len() - 1].lines[side].end);
            let context = self.options.context;
            start.saturating_sub(context)..(end + context).min(self.difference.files[side].len())
        })
    }

    /// Ends the first line of a hunk, with the last line before it that looks like a definition.
    fn function(&mut self, start: usize) -> io::Result<()> {
        let is_definition = |line: &&&[u8]| line[0].is_ascii_alphabetic() || b"$_".contains(&line[0]);
        if self.options.show_function
            && let Some(line) = self.difference.files[0][..start].iter().rfind(is_definition)
        {
            self.output.write_all(b" ")?;
            self.output.write_all(line[..line.len().min(MAX_FUNCTION_BYTES)].trim_ascii_end())?;
        }
        self.output.write_all(b"\n")
    }

    fn unified(&mut self, hunk: &[Change]) -> io::Result<()> {
        let [old, new] = self.extent(hunk);
        let shown = |range: &Range<usize>| match range.len() {
            0 => format!("{},0", range.start),
            1 => range.end.to_string(),
            count => format!("{},{count}", range.start + 1),
        };
        let [on, off] = self.color(CYAN);
        write!(self.output, "{on}@@ -{} +{} @@{off}", shown(&old), shown(&new))?;
        self.function(old.start)?;
        let mut next = old.start;
        for Change { lines: [removed, added], .. } in hunk {
            self.lines(" ", 0, next..removed.start)?;
            self.lines("-", 0, removed.clone())?;
            self.lines("+", 1, added.clone())?;
            next = removed.end;
        }
        self.lines(" ", 0, next..old.end)
    }

    fn context(&mut self, hunk: &[Change]) -> io::Result<()> {
        let extent = self.extent(hunk);
        self.output.write_all(b"***************")?;
        self.function(extent[0].start)?;
        for (side, (frame, mark)) in [("****", "- "), ("----", "+ ")].into_iter().enumerate() {
            writeln!(self.output, "{} {} {frame}", &frame[1..], first_and_last(&extent[side]))?;
            if hunk.iter().all(|change| change.lines[side].is_empty()) {
                continue;
            }
            let mut next = extent[side].start;
            for Change { lines, .. } in hunk {
                self.lines("  ", side, next..lines[side].start)?;
                self.lines(if lines[1 - side].is_empty() { mark } else { "! " }, side, lines[side].clone())?;
                next = lines[side].end;
            }
            self.lines("  ", side, next..extent[side].end)?;
        }
        Ok(())
    }

    /// Passes both files to `print`, in pieces that are changed or not.
    fn whole(&mut self, print: fn(&mut Self, [Range<usize>; 2], bool) -> Result<()>) -> Result<()> {
        let Difference { files, changes } = self.difference;
        let (mut x, mut y) = (0, 0);
        for Change { lines: [old, new], .. } in changes.iter().filter(|change| !change.is_ignored) {
            print(self, [x..old.start, y..new.start], false)?;
            print(self, [old.clone(), new.clone()], true)?;
            (x, y) = (old.end, new.end);
        }
        print(self, [x..files[0].len(), y..files[1].len()], false)
    }

    fn by_group_formats(&mut self, [old, new]: [Range<usize>; 2], is_changed: bool) -> Result<()> {
        let [removed, added, unchanged, changed] =
            self.options.group_formats.each_ref().map(Option::as_deref);
        let (removed, added) = (removed.or(changed).unwrap_or("%<"), added.or(changed).unwrap_or("%>"));
        let both = [removed, added].concat();
        let mut format = match (old.len(), new.len()) {
            (0, 0) => "",
            _ if !is_changed => unchanged.unwrap_or("%="),
            (_, 0) => removed,
            (0, _) => added,
            _ => changed.unwrap_or(&both),
        };
        while let Some((text, rest)) = format.split_once('%') {
            self.output.write_all(text.as_bytes())?;
            match rest.bytes().next() {
                Some(b'<') => self.by_line_format(0, 0, old.clone())?,
                Some(b'>') => self.by_line_format(1, 1, new.clone())?,
                Some(b'=') => self.by_line_format(2, 0, old.clone())?,
                Some(b'%') => self.output.write_all(b"%")?,
                _ => bail!("a group format may hold only %<, %>, %= and %%"),
            }
            format = &rest[1..];
        }
        Ok(self.output.write_all(format.as_bytes())?)
    }

    /// `kind` is an index of `line_formats`.
    fn by_line_format(&mut self, kind: usize, side: usize, range: Range<usize>) -> Result<()> {
        for index in range {
            let line = self.difference.files[side][index];
            let mut format = self.options.line_formats[kind].as_deref().unwrap_or("%l\n").as_bytes();
            while !format.is_empty() {
                let number = (index + 1).to_string();
                let (piece, length) = match format {
                    [b'%', b'L', ..] => (line, 2),
                    [b'%', b'l', ..] => (line.strip_suffix(b"\n").unwrap_or(line), 2),
                    [b'%', b'd', b'n', ..] => (number.as_bytes(), 3),
                    [b'%', b'%', ..] => (&format[..1], 2),
                    [b'%', ..] => bail!("a line format may hold only %L, %l, %dn and %%"),
                    _ => (&format[..1], 1),
                };
                self.output.write_all(piece)?;
                format = &format[length..];
            }
        }
        Ok(())
    }

    fn side_by_side(&mut self, [old, new]: [Range<usize>; 2], is_changed: bool) -> Result<()> {
        if !is_changed && self.options.suppress_common {
            return Ok(());
        }
        let (files, width) = (&self.difference.files, self.options.width);
        let offset = (width + TAB_COLUMNS + 3) / (2 * TAB_COLUMNS) * TAB_COLUMNS;
        let half = offset.saturating_sub(3).min(width.saturating_sub(offset));
        let offset = if half == 0 { width } else { offset };
        for row in 0..old.len().max(new.len()) {
            let (left, right) = (files[0][old.clone()].get(row), files[1][new.clone()].get(row));
            let ends = [left, right].map(|line| line.map(|line| line.ends_with(b"\n")));
            let mark = match (is_changed, ends) {
                (true, [_, None]) => b'<',
                (true, [None, _]) => b'>',
                (true, [Some(true), Some(false)]) => b'/',
                (true, [Some(false), Some(true)]) => b'\\',
                (true, _) => b'|',
                (false, [_, None]) => b'(',
                (false, [None, _]) => b')',
                (false, _) => b' ',
            };
            let mut column = left.map_or(Ok(0), |line| self.half_line(line, 0, half))?;
            if mark != b' ' {
                column = self.move_to(column, (half + offset).saturating_sub(1) / 2)? + 1;
                self.output.write_all(&[mark])?;
            }
            if let Some(line) = right.filter(|line| **line != b"\n") {
                self.move_to(column, offset)?;
                self.half_line(line, offset, half)?;
            }
            if ends.contains(&Some(true)) {
                self.output.write_all(b"\n")?;
            }
        }
        Ok(())
    }

    fn move_to(&mut self, from: usize, to: usize) -> io::Result<usize> {
        let tabs = (to / TAB_COLUMNS).saturating_sub(from / TAB_COLUMNS);
        let spaces = if tabs > 0 { to % TAB_COLUMNS } else { to.saturating_sub(from) };
        write!(self.output, "{}{:spaces$}", "\t".repeat(tabs), "")?;
        Ok(to)
    }

    /// Prints as much of a line as fits, and returns how many columns that took.
    fn half_line(&mut self, line: &[u8], indent: usize, width: usize) -> io::Result<usize> {
        let (mut wanted, mut used) = (0, 0);
        for character in cli::text::chars(line.strip_suffix(b"\n").unwrap_or(line)) {
            wanted += match character {
                b"\r" => {
                    self.output.write_all(character)?;
                    self.move_to(0, indent)?;
                    (wanted, used) = (0, 0);
                    continue;
                }
                b"\t" => TAB_COLUMNS - wanted % TAB_COLUMNS,
                _ => str::from_utf8(character).map_or(0, UnicodeWidthStr::width),
            };
            if wanted + usize::from(character == b"\t") <= width {
                self.output.write_all(character)?;
                used = wanted;
            }
        }
        Ok(used)
    }
}

/// An empty range is named by the line before it.
fn first_and_last(range: &Range<usize>) -> String {
    if range.len() > 1 { format!("{},{}", range.start + 1, range.end) } else { range.end.to_string() }
}
