//! `--stat` and its relatives.

use std::io::Write;

use unicode_width::UnicodeWidthStr;

use super::Change;
use super::lines::{hunks, is_binary};
use crate::Output;
use crate::error::Result;
use crate::paths::quote;
use crate::repo::Summary;
use crate::worktree::Worktree;

/// Counts lines, or for a binary file the bytes of each side.
pub struct FileStat {
    name: String,
    added: usize,
    deleted: usize,
    is_binary: bool,
}

impl FileStat {
    /// Returns `None` for an excluded file.
    pub fn of(worktree: &Worktree, change: &Change, context: u32) -> Result<Option<Self>> {
        let Some([old, new]) = change.contents(worktree)? else { return Ok(None) };
        let [old_path, new_path] = change.paths();
        let is_binary = is_binary(worktree, old_path, &old)? || is_binary(worktree, new_path, &new)?;
        let (added, deleted) = match is_binary {
            _ if change.has_same_content() => (0, 0),
            true => (new.len(), old.len()),
            false => hunks(&old, &new, context).iter().fold((0, 0), |(added, deleted), hunk| {
                (added + hunk.after.len(), deleted + hunk.before.len())
            }),
        };
        Ok(Some(Self { name: shown_name(&worktree.repo.summary, change), added, deleted, is_binary }))
    }
}

/// A rename is shown as `shared/{old => new}/shared`.
fn shown_name(summary: &Summary, change: &Change) -> String {
    let [old, new] = change.paths();
    let [old_quoted, new_quoted] = [old, new].map(|path| quote(summary, path));
    if old == new {
        return new_quoted;
    }
    let through_last_slash = |pairs: &mut dyn Iterator<Item = (u8, u8)>| {
        let shared = pairs.take_while(|(a, b)| a == b).enumerate();
        shared.filter(|(_, (byte, _))| *byte == b'/').last().map_or(0, |(at, _)| at + 1)
    };
    let start = through_last_slash(&mut old.bytes().zip(new.bytes()));
    // The slash that ends the shared start may also begin the shared end.
    let rest = start.saturating_sub(1);
    let end = through_last_slash(&mut old[rest..].bytes().rev().zip(new[rest..].bytes().rev()));
    if start + end == 0 || old_quoted != old || new_quoted != new {
        return format!("{old_quoted} => {new_quoted}");
    }
    let [from, to] = [old, new].map(|path| path.get(start..path.len() - end).unwrap_or_default());
    format!("{}{{{from} => {to}}}{}", &old[..start], &old[old.len() - end..])
}

pub fn write_numbers(files: &[FileStat], out: &mut Output) -> Result<()> {
    for FileStat { name, added, deleted, is_binary } in files {
        if *is_binary { writeln!(out, "-\t-\t{name}")? } else { writeln!(out, "{added}\t{deleted}\t{name}")? }
    }
    Ok(())
}

/// Writes a line for each file, with bars that fit in `width` columns.
pub fn write_bars(files: &[FileStat], width: usize, out: &mut Output) -> Result<()> {
    let digits = |number: usize| number.to_string().len();
    let (binary, text): (Vec<_>, Vec<_>) = files.iter().partition(|file| file.is_binary);
    let most = text.iter().map(|file| file.added + file.deleted).max().unwrap_or(0);
    let number_width = digits(most).max(if binary.is_empty() { 0 } else { "Bin".len() });
    let sizes_width =
        binary.iter().map(|file| digits(file.added) + digits(file.deleted) + " ->  bytes".len()).max();
    let mut bar_width = most.max(sizes_width.unwrap_or(0));
    let mut name_width = files.iter().map(|file| file.name.width()).max().unwrap_or(0);
    let fixed = number_width + 6;
    let width = width.max(16 + fixed);
    if name_width + fixed + bar_width > width {
        let share = (width * 3 / 8).saturating_sub(fixed);
        if bar_width > share {
            bar_width = share.max(6);
        }
        name_width = name_width.min(width - fixed - bar_width);
        bar_width = width - fixed - name_width;
    }

    let scaled = |count: usize| {
        if count == 0 { 0 } else { 1 + (count as u64 * (bar_width as u64 - 1) / most as u64) as usize }
    };
    for FileStat { name, added, deleted, is_binary } in files {
        let name = shorten(name, name_width);
        write!(out, " {name}{} | ", " ".repeat(name_width.saturating_sub(name.width())))?;
        let total = added + deleted;
        if *is_binary {
            let sizes = if total == 0 { String::new() } else { format!(" {deleted} -> {added} bytes") };
            writeln!(out, "{:>number_width$}{sizes}", "Bin")?;
            continue;
        }
        let (mut plus, mut minus) = (*added, *deleted);
        if bar_width <= most {
            let both = scaled(total).max(if plus > 0 && minus > 0 { 2 } else { 0 });
            (plus, minus) = if plus < minus {
                (scaled(plus), both - scaled(plus))
            } else {
                (both - scaled(minus), scaled(minus))
            };
        }
        writeln!(
            out,
            "{total:>number_width$}{}{}{}",
            if total == 0 { "" } else { " " },
            "+".repeat(plus),
            "-".repeat(minus)
        )?;
    }
    Ok(())
}

/// Cuts the start off a name that is too wide, at a slash if there is one.
fn shorten(name: &str, width: usize) -> String {
    if name.width() <= width {
        return name.to_owned();
    }
    let end = name
        .char_indices()
        .map(|(at, _)| &name[at..])
        .find(|end| end.width() + 3 <= width)
        .unwrap_or_default();
    format!("...{}", &end[end.find('/').unwrap_or(0)..])
}

pub fn write_total(files: &[FileStat], out: &mut Output) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let text = || files.iter().filter(|file| !file.is_binary);
    let (added, deleted): (usize, usize) =
        (text().map(|file| file.added).sum(), text().map(|file| file.deleted).sum());
    let plural = |count: usize| if count == 1 { "" } else { "s" };
    write!(out, " {} file{} changed", files.len(), plural(files.len()))?;
    if added > 0 || deleted == 0 {
        write!(out, ", {added} insertion{}(+)", plural(added))?;
    }
    if deleted > 0 || added == 0 {
        write!(out, ", {deleted} deletion{}(-)", plural(deleted))?;
    }
    Ok(writeln!(out)?)
}

/// The lines of `--summary`, which are about files that were made, deleted, renamed or given another mode.
pub fn summary(summary: &Summary, change: &Change) -> String {
    let name = shown_name(summary, change);
    let modes = match change.sides() {
        [Some(old), Some(new)] if old.entry.mode != new.entry.mode => {
            Some(format!(" mode change {:06o} => {:06o}", old.entry.mode, new.entry.mode))
        }
        _ => None,
    };
    match change {
        Change::Added(file) => format!(" create mode {:06o} {name}\n", file.entry.mode),
        Change::Deleted(file) => format!(" delete mode {:06o} {name}\n", file.entry.mode),
        Change::Modified(..) => modes.map(|modes| format!("{modes} {name}\n")).unwrap_or_default(),
        Change::Renamed { percent, is_copy, .. } => {
            let modes = modes.map(|modes| modes + "\n").unwrap_or_default();
            format!(" {} {name} ({percent}%)\n{modes}", if *is_copy { "copy" } else { "rename" })
        }
    }
}
