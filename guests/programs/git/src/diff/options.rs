//! The options that say which changes to print and how, which `diff`, `log` and `show` share.

use std::io::Write;

use gix_object::bstr::ByteSlice;

use super::lines::{hunks, is_binary, split_lines};
use super::stat::{self, FileStat};
use super::{Change, DEFAULT_SIMILARITY, find_renames, patch};
use crate::Output;
use crate::args::{Args, number, unsupported};
use crate::error::Result;
use crate::history::compile;
use crate::paths::quote;
use crate::worktree::Worktree;

/// What to print. The names, if they are asked for, replace the rest.
#[derive(Default, PartialEq)]
pub struct Formats {
    pub patch: bool,
    pub stat: bool,
    pub numstat: bool,
    pub shortstat: bool,
    pub summary: bool,
    pub name_only: bool,
    pub name_status: bool,
}

pub struct DiffOptions {
    /// `None` until an option names a format.
    pub formats: Option<Formats>,
    pub context: u32,
    pub no_prefix: bool,
    pub swaps_prefixes: bool,
    pub as_text: bool,
    pub id_length: Option<usize>,
    pub ends_in_nul: bool,
    /// The letters of `--diff-filter`.
    pub letters: String,
    /// `-S` or `-G`, with its value.
    search: Option<(char, String)>,
    /// In percent. `None` finds no renames.
    similarity: Option<u64>,
    stat_width: usize,
}

impl Default for DiffOptions {
    fn default() -> Self {
        let columns = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse::<u16>().ok());
        Self {
            formats: None,
            context: 3,
            no_prefix: false,
            swaps_prefixes: false,
            as_text: false,
            id_length: None,
            ends_in_nul: false,
            letters: String::new(),
            search: None,
            similarity: Some(DEFAULT_SIMILARITY),
            stat_width: columns.filter(|columns| *columns > 0).unwrap_or(80).into(),
        }
    }
}

impl DiffOptions {
    /// Returns whether the option is one of these.
    pub fn take(&mut self, option: &str, args: &mut Args) -> Result<bool> {
        match option {
            "-p" | "-u" | "--patch" => self.formats.get_or_insert_default().patch = true,
            "-s" | "--no-patch" => self.formats = Some(Formats::default()),
            "-U" | "--unified" => {
                self.context = args.attached().map_or(Ok(self.context), |lines| number(&lines))?;
                self.formats.get_or_insert_default().patch = true;
            }
            "--stat" => {
                self.stat_width = args
                    .attached()
                    .map_or(Ok(self.stat_width), |width| number::<u16>(&width).map(usize::from))?;
                self.formats.get_or_insert_default().stat = true;
            }
            "--numstat" => self.formats.get_or_insert_default().numstat = true,
            "--shortstat" => self.formats.get_or_insert_default().shortstat = true,
            "--summary" => self.formats.get_or_insert_default().summary = true,
            "--name-only" => self.formats.get_or_insert_default().name_only = true,
            "--name-status" => self.formats.get_or_insert_default().name_status = true,
            "--diff-filter" => {
                self.letters += &args.value()?;
                if !self.letters.chars().all(|letter| "ACDMRTUXB".contains(letter.to_ascii_uppercase())) {
                    return Err(unsupported(&format!("--diff-filter={}", self.letters)));
                }
            }
            "-M" | "--find-renames" => {
                self.similarity = Some(match args.attached() {
                    Some(value) => {
                        number::<u64>(value.strip_suffix('%').ok_or_else(|| unsupported("-M without %"))?)?
                            .min(100)
                    }
                    None => DEFAULT_SIMILARITY,
                });
            }
            "--no-renames" => self.similarity = None,
            "-S" => self.search = Some(('S', args.value()?)),
            "-G" => self.search = Some(('G', args.value()?)),
            "--no-prefix" => self.no_prefix = true,
            "--full-index" => self.id_length = Some(40),
            "-a" | "--text" => self.as_text = true,
            "--no-ext-diff" | "--no-textconv" => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Makes the patch the format, unless an option named another.
    pub fn default_to_patch(&mut self) {
        self.formats.get_or_insert(Formats { patch: true, ..Formats::default() });
    }

    pub fn prints(&self) -> bool {
        self.formats.as_ref().is_some_and(|formats| *formats != Formats::default())
    }

    pub fn prints_names(&self) -> bool {
        self.formats.as_ref().is_some_and(|formats| formats.name_only || formats.name_status)
    }

    /// The formats other than names, if they are in force.
    pub fn details(&self) -> Option<&Formats> {
        self.formats.as_ref().filter(|_| !self.prints_names())
    }

    pub fn is_search(&self) -> bool {
        self.search.is_some()
    }

    /// Whether a commit is left out of a log if none of its changes is chosen.
    pub fn chooses_commits(&self) -> bool {
        self.is_search() || !self.letters.is_empty()
    }

    /// Finds the renames, and keeps the changes that the options choose.
    pub fn choose(&self, worktree: &Worktree, mut changes: Vec<Change>) -> Result<Vec<Change>> {
        if let Some(percent) = self.similarity {
            changes = find_renames(worktree, changes, percent)?;
        }
        let names_wanted = self.letters.contains(char::is_uppercase);
        changes.retain(|change| {
            (!names_wanted || self.letters.contains(change.letter()))
                && !self.letters.contains(change.letter().to_ascii_lowercase())
        });
        let Some((kind, text)) = &self.search else { return Ok(changes) };
        let matcher = (*kind == 'G').then(|| compile(text, true, false)).transpose()?;
        let mut found = Vec::new();
        for change in changes.into_iter().filter(|change| !change.has_same_content()) {
            let Some([old, new]) = change.contents(worktree)? else { continue };
            let is_found = match &matcher {
                None => old.find_iter(text).count() != new.find_iter(text).count(),
                Some(_)
                    if is_binary(worktree, change.path(), &old)?
                        || is_binary(worktree, change.path(), &new)? =>
                {
                    false
                }
                Some(matcher) => {
                    let (old_lines, new_lines) = (split_lines(&old), split_lines(&new));
                    hunks(&old, &new, 0).into_iter().any(|hunk| {
                        let lines = hunk
                            .before
                            .map(|at| old_lines[at as usize])
                            .chain(hunk.after.map(|at| new_lines[at as usize]));
                        lines
                            .map(String::from_utf8_lossy)
                            .any(|line| matcher.matches(line.trim_end_matches('\n')))
                    })
                }
            };
            found.extend(is_found.then_some(change));
        }
        Ok(found)
    }

    /// Writes a line of `--name-only` or `--name-status`.
    pub fn write_name(
        &self,
        worktree: &Worktree,
        status: &str,
        [old, new]: [&str; 2],
        out: &mut Output,
    ) -> Result<()> {
        let shown =
            |path: &str| if self.ends_in_nul { path.to_owned() } else { quote(&worktree.repo.summary, path) };
        let fields = match self.formats.as_ref().is_some_and(|formats| formats.name_status) {
            true if old != new => vec![status.to_owned(), shown(old), shown(new)],
            true => vec![status.to_owned(), shown(new)],
            false => vec![shown(new)],
        };
        let (between, end) = if self.ends_in_nul { ("\0", "\0") } else { ("\t", "\n") };
        Ok(write!(out, "{}{end}", fields.join(between))?)
    }

    pub fn write(&self, worktree: &Worktree, changes: &[Change], out: &mut Output) -> Result<()> {
        for change in changes.iter().filter(|_| self.prints_names()) {
            let status = match change {
                Change::Renamed { percent, .. } => format!("{}{percent:03}", change.letter()),
                _ => change.letter().to_string(),
            };
            self.write_name(worktree, &status, change.paths(), out)?;
        }
        if let Some(formats) = self.details().filter(|_| !changes.is_empty()) {
            if self.write_counts(worktree, changes, out)? && formats.patch {
                writeln!(out)?;
            }
            for change in changes.iter().filter(|_| formats.patch) {
                patch::write(worktree, change, self, out)?;
            }
        }
        Ok(())
    }

    /// Writes what comes before the patch, and returns whether there was any.
    pub fn write_counts(&self, worktree: &Worktree, changes: &[Change], out: &mut Output) -> Result<bool> {
        let Some(formats) = self.details() else { return Ok(false) };
        let counts = formats.numstat || formats.stat || formats.shortstat;
        let files =
            changes.iter().filter(|_| counts).map(|change| FileStat::of(worktree, change, self.context));
        let files = files.filter_map(Result::transpose).collect::<Result<Vec<_>>>()?;
        if formats.numstat {
            stat::write_numbers(&files, out)?;
        }
        if formats.stat {
            stat::write_bars(&files, self.stat_width, out)?;
            stat::write_total(&files, out)?;
        }
        if formats.shortstat {
            stat::write_total(&files, out)?;
        }
        let summarised = changes.iter().filter(|_| formats.summary);
        let summary: String =
            summarised.map(|change| stat::summary(&worktree.repo.summary, change)).collect();
        write!(out, "{summary}")?;
        Ok(counts || !summary.is_empty())
    }
}
