//! The unified diff of one change, and `--check`.

use std::io::Write;
use std::ops::Range;

use super::lines::{hunks, is_binary, split_lines};
use super::{Change, DiffOptions};
use crate::Output;
use crate::error::Result;
use crate::paths::quote;
use crate::repo::HASH;
use crate::worktree::Worktree;

pub fn write(worktree: &Worktree, change: &Change, options: &DiffOptions, out: &mut Output) -> Result<()> {
    if let (Change::Modified(old, new), 'T') = (change, change.letter()) {
        write(worktree, &Change::Deleted(old.clone()), options, out)?;
        return write(worktree, &Change::Added(new.clone()), options, out);
    }
    let contents =
        if change.has_same_content() { Some(Default::default()) } else { change.contents(worktree)? };
    let Some([old_text, new_text]) = contents else { return Ok(()) };
    let (repo, [old, new], [old_path, new_path]) = (worktree.repo, change.sides(), change.paths());
    let quoted = |prefix: &str, path: &str| {
        quote(&repo.summary, &format!("{}{path}", if options.no_prefix { "" } else { prefix }))
    };
    let (old_prefix, new_prefix) = if options.swaps_prefixes { ("b/", "a/") } else { ("a/", "b/") };
    let (old_name, new_name) = (quoted(old_prefix, old_path), quoted(new_prefix, new_path));

    writeln!(out, "diff --git {old_name} {new_name}")?;
    let mut shared_mode = String::new();
    match [old, new].map(|file| file.map(|file| file.entry.mode)) {
        [None, Some(mode)] => writeln!(out, "new file mode {mode:06o}")?,
        [Some(mode), None] => writeln!(out, "deleted file mode {mode:06o}")?,
        [Some(old), Some(new)] if old != new => writeln!(out, "old mode {old:06o}\nnew mode {new:06o}")?,
        [mode, _] => shared_mode = format!(" {:06o}", mode.unwrap_or_default()),
    }
    if let Change::Renamed { percent, is_copy, .. } = change {
        let (verb, from, to) =
            (if *is_copy { "copy" } else { "rename" }, quoted("", old_path), quoted("", new_path));
        writeln!(out, "similarity index {percent}%\n{verb} from {from}\n{verb} to {to}")?;
    }
    if change.has_same_content() {
        return Ok(());
    }
    let [old_id, new_id] = [old, new]
        .map(|file| repo.abbreviate(file.map_or(HASH.null(), |file| file.entry.id), options.id_length));
    writeln!(out, "index {}..{}{shared_mode}", old_id?, new_id?)?;

    let [from, to] =
        [old.map(|_| &*old_name), new.map(|_| &*new_name)].map(|name| name.unwrap_or("/dev/null"));
    if !options.as_text
        && (is_binary(worktree, old_path, &old_text)? || is_binary(worktree, new_path, &new_text)?)
    {
        writeln!(out, "Binary files {from} and {to} differ")?;
    } else if old_text != new_text {
        let end = |name: &str| if name.contains(' ') { "\t" } else { "" };
        writeln!(out, "--- {from}{}\n+++ {to}{}", end(from), end(to))?;
        write_hunks(&old_text, &new_text, options.context, out)?;
    }
    Ok(())
}

fn write_hunks(old_text: &[u8], new_text: &[u8], context: u32, out: &mut Output) -> Result<()> {
    let (old, new) = (split_lines(old_text), split_lines(new_text));
    let (mut heading, mut searched) = (&b""[..], 0);
    let all = hunks(old_text, new_text, context);
    for group in all.chunk_by(|a, b| b.before.start - a.before.end <= context.saturating_mul(2)) {
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let (above, below) =
            (context.min(first.before.start), context.min(old.len() as u32 - last.before.end));
        let (before, after) = (
            first.before.start - above..last.before.end + below,
            first.after.start - above..last.after.end + below,
        );
        let start = before.start as usize;
        heading = old[searched..start].iter().rev().find_map(|line| as_heading(line)).unwrap_or(heading);
        searched = start;
        write!(
            out,
            "@@ -{} +{} @@{}",
            span(&before),
            span(&after),
            if heading.is_empty() { "" } else { " " }
        )?;
        out.write_all(&[heading, b"\n"].concat())?;

        let mut shown = before.start;
        for hunk in group {
            write_lines(b' ', &old, shown..hunk.before.start, out)?;
            write_lines(b'-', &old, hunk.before.clone(), out)?;
            write_lines(b'+', &new, hunk.after.clone(), out)?;
            shown = hunk.before.end;
        }
        write_lines(b' ', &old, shown..before.end, out)?;
    }
    Ok(())
}

/// The start of a line that may begin a function.
fn as_heading(line: &[u8]) -> Option<&[u8]> {
    line.first().filter(|first| first.is_ascii_alphabetic() || b"_$".contains(first))?;
    let start = line[..line.len().min(80)].trim_ascii_end();
    Some(start.utf8_chunks().next()?.valid().as_bytes())
}

fn span(lines: &Range<u32>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => lines.end.to_string(),
        count => format!("{},{count}", lines.start + 1),
    }
}

fn write_lines(sign: u8, lines: &[&[u8]], range: Range<u32>, out: &mut Output) -> Result<()> {
    for line in &lines[range.start as usize..range.end as usize] {
        out.write_all(&[sign])?;
        out.write_all(line)?;
        if !line.ends_with(b"\n") {
            out.write_all(b"\n\\ No newline at end of file\n")?;
        }
    }
    Ok(())
}

/// Reports stray whitespace and conflict markers in the added lines. Returns whether there were any.
pub fn check(worktree: &Worktree, change: &Change, out: &mut Output) -> Result<bool> {
    let Some([old_text, new_text]) = change.contents(worktree)? else { return Ok(false) };
    let path = change.path();
    if is_binary(worktree, path, &new_text)? {
        return Ok(false);
    }
    let (new, mut report) = (split_lines(&new_text), Vec::new());
    for at in hunks(&old_text, &new_text, 1).into_iter().flat_map(|hunk| hunk.after) {
        let (line, number) = (new[at as usize], at + 1);
        let is_marker =
            |mark: &u8| line.starts_with(&[*mark; 7]) && line.get(7).is_some_and(u8::is_ascii_whitespace);
        if b"<=>|".iter().any(is_marker) {
            writeln!(report, "{path}:{number}: leftover conflict marker")?;
        }
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let text = line.trim_ascii_end();
        let indent = &text[..text.len() - text.trim_ascii_start().len()];
        let faults = [
            (text.len() < line.len()).then_some("trailing whitespace"),
            indent.windows(2).any(|pair| pair == b" \t").then_some("space before tab in indent"),
        ];
        if faults != [None, None] {
            writeln!(
                report,
                "{path}:{number}: {}.",
                faults.into_iter().flatten().collect::<Vec<_>>().join(", ")
            )?;
            report.extend([b"+", line, b"\n"].concat());
        }
    }
    let blank_at_end =
        |lines: &[&[u8]]| lines.iter().skip(1).rev().take_while(|line| line.trim_ascii().is_empty()).count();
    if blank_at_end(&new) > blank_at_end(&split_lines(&old_text)) {
        writeln!(report, "{path}:{}: new blank line at EOF.", new.len() - blank_at_end(&new) + 1)?;
    }
    out.write_all(&report)?;
    Ok(!report.is_empty())
}
