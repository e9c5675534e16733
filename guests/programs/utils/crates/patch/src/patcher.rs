//! Chooses the file for each patch, writes the result, and reports.

use std::collections::HashSet;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use alice_program::metadata;
use anyhow::{Context, Result, ensure};
use cli::files::{base_name, create_parents, ensure_inside};

use crate::apply::{Document, Fit};
use crate::parser::{FilePatch, Hunk, Kind};
use crate::{IfReversed, Options};

const REGULAR_FILE: u32 = 0o100000;

pub struct Patcher<'a> {
    options: &'a Options,
    /// The backups, outputs and reject files that this run has written.
    written: HashSet<String>,
}

/// What became of one file's hunks.
#[derive(Default)]
struct Outcome {
    text: Vec<u8>,
    rejects: Vec<u8>,
    failed: usize,
    is_inexact: bool,
    is_skipped: bool,
}

impl<'a> Patcher<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options, written: HashSet::new() }
    }

    pub fn run(mut self, patches: Vec<FilePatch>) -> Result<u8> {
        let mut status = 0;
        for mut patch in patches {
            if self.options.reverse {
                patch.reverse();
            }
            status |= u8::from(!self.patch(patch)?);
        }
        Ok(status)
    }

    fn report(&self, message: impl Display) {
        if self.options.output.as_deref() == Some("-") {
            eprintln!("{message}")
        } else {
            println!("{message}")
        }
    }

    fn inform(&self, message: impl Display) {
        if !self.options.silent {
            self.report(message);
        }
    }

    /// A name from the patch, without the folders that `-p` strips.
    fn stripped(&self, name: &str) -> Option<String> {
        let Some(count) = self.options.strip else { return Some(base_name(name).to_owned()) };
        let rest =
            (0..count).try_fold(name, |rest, _| Some(rest.split_once('/')?.1.trim_start_matches('/')))?;
        Some(rest.to_owned())
    }

    /// The file to read and the file to write.
    fn paths(&self, patch: &FilePatch) -> Option<(String, String)> {
        if let Some(target) = &self.options.target {
            return Some((target.clone(), target.clone()));
        }
        let names = patch.headers.each_ref().map(|header| {
            let name = self.stripped(header.name.as_ref()?)?;
            ensure_inside(".", &name)
                .inspect_err(|error| self.report(format!("Ignoring {error}")))
                .ok()
                .map(|()| name)
        });
        if patch.renames || patch.copies {
            let [old, new] = names;
            return old.filter(|old| Path::new(old).exists()).zip(new);
        }
        let may_be_missing = patch.headers.iter().any(|header| header.is_absent)
            || patch.hunks.first().is_some_and(|hunk| hunk.starts[0] == 0 && hunk.side(0).next().is_none());
        let names = names.into_iter().flatten().filter(|name| may_be_missing || Path::new(name).exists());
        let best =
            names.min_by_key(|name| (!Path::new(name).exists(), name.matches('/').count(), name.len()))?;
        Some((best.clone(), best))
    }

    /// Says whether all of the patch was applied.
    fn patch(&mut self, mut patch: FilePatch) -> Result<bool> {
        let options = self.options;
        let total = patch.hunks.len();
        let hunks = if total == 1 { "hunk" } else { "hunks" };
        let Some((source, target)) = self.paths(&patch) else {
            let name = patch.headers.iter().find_map(|header| header.name.as_deref()).unwrap_or("no name");
            self.report(format!(
                "can't find file to patch ({name})\nPerhaps you used the wrong -p or --strip option?"
            ));
            self.report(format!(
                "No file to patch.  Skipping patch.\n{total} out of {total} {hunks} ignored"
            ));
            return Ok(false);
        };
        if patch.is_binary {
            self.report(format!("File {target}: git binary diffs are not supported."));
            return Ok(false);
        }
        let is_regular =
            patch.headers.iter().flat_map(|header| header.mode).all(|mode| mode & !0o7777 == REGULAR_FILE);
        ensure!(
            is_regular && !Path::new(&source).is_symlink(),
            "{source} is not a regular file -- refusing to patch"
        );
        let old = match fs::read(&source) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            read => Some(read.with_context(|| source.clone())?),
        };
        let mistake = match (&old, patch.headers.each_ref().map(|header| header.is_absent)) {
            (Some(text), [true, false]) if !text.is_empty() => Some(("create", "already exists")),
            (None, [false, true]) => Some(("delete", "does not exist")),
            _ => None,
        };
        if let Some((verb, fact)) = mistake
            && options.if_reversed != IfReversed::Ignore
        {
            if !self.may_reverse(&format!(
                "The next patch would {verb} the file {},\nwhich {fact}!",
                quoted(&source)
            )) {
                self.report(format!("{total} out of {total} {hunks} ignored"));
                return Ok(false);
            }
            patch.reverse();
        }
        if patch.has_stripped_returns {
            self.inform("(Stripping trailing CRs from patch; use --binary to disable.)");
        }
        let destination = options.output.as_ref().unwrap_or(&target);
        let origin = match (patch.renames, patch.copies) {
            _ if *destination == source => String::new(),
            (true, _) => format!(" (renamed from {source})"),
            (_, true) => format!(" (copied from {source})"),
            _ => format!(" (read from {source})"),
        };
        self.inform(format!(
            "{} file {}{origin}",
            if options.dry_run { "checking" } else { "patching" },
            quoted(destination)
        ));

        let outcome = self.apply(&mut patch, old.as_deref().unwrap_or_default());
        let is_kept = patch.headers[1].is_absent && !outcome.text.is_empty() && !outcome.is_skipped;
        if is_kept {
            self.report(format!("Not deleting file {} as content differs from patch", quoted(&target)));
        }
        if !options.dry_run && !outcome.is_skipped {
            self.save(&patch, [&source, &target], old.as_deref(), &outcome)
                .with_context(|| destination.clone())?;
        }
        if outcome.failed > 0 {
            let fate = if outcome.is_skipped { "ignored" } else { "FAILED" };
            let mut summary = format!("{} out of {total} {hunks} {fate}", outcome.failed);
            let path = options.reject.clone().unwrap_or_else(|| format!("{destination}.rej"));
            if !options.dry_run && path != "-" {
                self.save_rejects(&patch, &path, &outcome.rejects)?;
                summary += &format!(" -- saving rejects to file {}", quoted(&path));
            }
            self.report(summary);
        }
        Ok(outcome.failed == 0 && !is_kept)
    }

    fn may_reverse(&self, reason: &str) -> bool {
        let question = if self.options.reverse { "Ignore" } else { "Assume" };
        self.report(match self.options.if_reversed {
            IfReversed::Ask => format!("{reason}  {question} -R? [n] \nApply anyway? [n] \nSkipping patch."),
            IfReversed::Reverse => format!("{reason}  {}ing -R.", question.trim_end_matches('e')),
            _ => format!("{reason}  Skipping patch."),
        });
        self.options.if_reversed == IfReversed::Reverse
    }

    /// The least fuzz with which the first hunk fits decides whether the patch is reversed.
    fn is_reversed(&self, document: &Document, hunk: &mut Hunk) -> bool {
        let forward = self.fit(document, hunk);
        if forward.is_some_and(|fit| fit.fuzz == 0) {
            return false;
        }
        hunk.reverse();
        let backward = self.fit(document, hunk);
        hunk.reverse();
        backward.is_some_and(|backward| forward.is_none_or(|forward| backward.fuzz < forward.fuzz))
    }

    fn fit(&self, document: &Document, hunk: &Hunk) -> Option<Fit> {
        (0..=self.options.max_fuzz.min(hunk.lines.len())).find_map(|fuzz| document.find(hunk, fuzz))
    }

    fn apply(&self, patch: &mut FilePatch, old: &[u8]) -> Outcome {
        let (mut document, mut outcome) = (Document::new(old, self.options.loose_space), Outcome::default());
        if self.options.if_reversed != IfReversed::Ignore
            && patch.hunks.first_mut().is_some_and(|hunk| self.is_reversed(&document, hunk))
        {
            let kind = if self.options.reverse { "Unreversed" } else { "Reversed (or previously applied)" };
            outcome.is_inexact = true;
            outcome.is_skipped = !self.may_reverse(&format!("{kind} patch detected!"));
            if !outcome.is_skipped {
                patch.reverse();
            }
        }
        let overwrites = patch.headers[0].is_absent && !old.is_empty();
        for (number, hunk) in (1..).zip(&patch.hunks) {
            let growth = document.growth;
            let line = |start: usize| start.saturating_add_signed(growth) + 1;
            let Some(fit) = self.fit(&document, hunk).filter(|_| !outcome.is_skipped && !overwrites) else {
                if !outcome.is_skipped {
                    let has_return = |line: Option<&[u8]>| line.map(|line| line.ends_with(b"\r\n"));
                    let endings = has_return(old.split_inclusive(|byte| *byte == b'\n').next())
                        .zip(has_return(hunk.side(0).next()));
                    let hint =
                        if endings.is_some_and(|(a, b)| a != b) { " (different line endings)" } else { "" };
                    self.inform(format!("Hunk #{number} FAILED at {}{hint}.", line(hunk.starts[0])));
                }
                outcome.rejects.extend(rejected(hunk, growth));
                (outcome.failed, outcome.is_inexact) = (outcome.failed + 1, true);
                continue;
            };
            document.apply(hunk, fit);
            let fuzz = if fit.fuzz > 0 { format!(" with fuzz {}", fit.fuzz) } else { String::new() };
            let offset = match document.offset {
                0 => String::new(),
                1 => " (offset 1 line)".to_owned(),
                lines => format!(" (offset {lines} lines)"),
            };
            if fit.fuzz > 0 || document.offset != 0 {
                self.inform(format!("Hunk #{number} succeeded at {}{fuzz}{offset}.", line(fit.start)));
                outcome.is_inexact = true;
            }
        }
        Outcome { text: document.finish(), ..outcome }
    }

    fn save(
        &mut self,
        patch: &FilePatch,
        [source, target]: [&str; 2],
        old: Option<&[u8]>,
        outcome: &Outcome,
    ) -> Result<()> {
        let options = self.options;
        if let Some(path) = &options.output {
            if path == "-" {
                return Ok(io::stdout().write_all(&outcome.text).and_then(|()| io::stdout().flush())?);
            }
            self.open(path)?.write_all(&outcome.text)?;
            // GNU patch leaves this file with the mode of a temporary one.
            return Ok(metadata::set_mode(path, 0o600)?);
        }
        let old_mode = old.map(|_| metadata::mode(source)).transpose()?;
        let set_mode = |path: &str, mode: Option<u32>| {
            mode.map_or(Ok(()), |mode| metadata::set_mode(path, mode & 0o777))
        };
        let backup = format!("{source}{}", options.suffix);
        if (options.backup || (options.backup_if_mismatch && outcome.is_inexact))
            && self.written.insert(backup.clone())
        {
            create_parents(&backup)?;
            replace(&backup, true)?.write_all(old.unwrap_or_default())?;
            set_mode(&backup, old_mode)?;
        }
        if outcome.text.is_empty() && (patch.headers[1].is_absent || options.remove_empty) {
            return old.map_or(Ok(()), |_| remove(source));
        }
        if source != target || outcome.failed < patch.hunks.len() {
            create_parents(target)?;
            fs::write(target, &outcome.text)?;
        } else if old.is_none() && patch.hunks.is_empty() {
            create_parents(target)?;
            File::create(target)?;
        }
        set_mode(target, patch.headers[1].mode.or(old_mode.filter(|_| source != target)))?;
        if patch.renames && source != target { remove(source) } else { Ok(()) }
    }

    fn save_rejects(&mut self, patch: &FilePatch, path: &str, rejects: &[u8]) -> Result<()> {
        create_parents(path)?;
        let mut file = self.open(path)?;
        for (mark, header) in ["---", "+++"].into_iter().zip(&patch.headers) {
            let name = header.name.as_ref().and_then(|name| self.stripped(name));
            writeln!(file, "{mark} {}{}", name.as_deref().unwrap_or("/dev/null"), header.rest)?;
        }
        Ok(file.write_all(rejects)?)
    }

    /// Opens a file that collects something from each patch.
    fn open(&mut self, path: &str) -> Result<File> {
        replace(path, self.written.insert(path.to_owned()))
    }
}

fn replace(path: &str, truncates: bool) -> Result<File> {
    ensure!(!Path::new(path).is_symlink(), "will not write through the link {path}");
    File::options()
        .create(true)
        .write(true)
        .truncate(truncates)
        .append(!truncates)
        .open(path)
        .with_context(|| path.to_owned())
}

/// Removes a file, and the folders that this leaves empty.
fn remove(path: &str) -> Result<()> {
    fs::remove_file(path)?;
    let _ = Path::new(path)
        .ancestors()
        .skip(1)
        .filter(|folder| folder.file_name().is_some())
        .try_for_each(fs::remove_dir);
    Ok(())
}

fn rejected(hunk: &Hunk, growth: isize) -> Vec<u8> {
    let [old, new] =
        [0, 1].map(|side| match (hunk.starts[side].saturating_add_signed(growth), hunk.side(side).count()) {
            (start, 0) => format!("{start},0"),
            (start, 1) => (start + 1).to_string(),
            (start, count) => format!("{},{count}", start + 1),
        });
    let mut text = [format!("@@ -{old} +{new} @@").as_bytes(), &hunk.heading, b"\n"].concat();
    for (kind, line) in &hunk.lines {
        text.push(match kind {
            Kind::Context => b' ',
            Kind::Removed => b'-',
            Kind::Added => b'+',
        });
        text.extend(line);
        if !line.ends_with(b"\n") {
            text.extend(b"\n\\ No newline at end of file\n");
        }
    }
    text
}

fn quoted(name: &str) -> String {
    if name.contains(|c: char| c.is_whitespace() || "!\"$&()*;<>?[\\^`|".contains(c)) {
        format!("'{name}'")
    } else {
        name.to_owned()
    }
}
