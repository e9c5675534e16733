//! Compares files and folders.

use std::collections::BTreeMap;
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::time::SystemTime;

use alice_program::metadata::hidden_names;
use anyhow::{Context, Result, anyhow};
use cli::files::{base_name, join, list};

use crate::formats::Printer;
use crate::lines::Difference;
use crate::options::{Format, Options};

/// A file is binary if this much of its start holds a zero byte.
const SNIFFED_BYTES: usize = 4096;

/// A file or folder. With `-N`, one that is missing counts as empty.
#[derive(Clone)]
struct Side {
    path: String,
    is_missing: bool,
}

pub struct Comparison<'a> {
    options: &'a Options,
    output: cli::Output,
    status: u8,
}

impl<'a> Comparison<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options, output: cli::stdout(), status: 0 }
    }

    pub fn run(mut self) -> Result<u8> {
        let paths = &self.options.paths;
        let is_missing =
            |path: &str| path != "-" && fs::metadata(path).is_err_and(|e| e.kind() == ErrorKind::NotFound);
        let mut sides = [0, 1].map(|side| Side {
            path: paths[side].clone(),
            is_missing: self.options.new_file && is_missing(&paths[side]) && !is_missing(&paths[1 - side]),
        });
        match folders(&sides) {
            [true, true] => self.folders(&sides)?,
            [false, false] => self.files(&sides, false)?,
            [_, is_second] => {
                let side = usize::from(is_second);
                sides[side].path = join(&paths[side], base_name(&paths[1 - side]));
                self.files(&sides, false)?;
            }
        }
        self.output.flush()?;
        Ok(self.status)
    }

    fn differ(&mut self, message: String) -> Result<()> {
        self.status = self.status.max(1);
        Ok(writeln!(self.output, "{message}")?)
    }

    fn fail(&mut self, error: anyhow::Error) -> Result<()> {
        self.status = 2;
        self.output.flush()?;
        cli::warn(error);
        Ok(())
    }

    fn folders(&mut self, sides: &[Side; 2]) -> Result<()> {
        let excluded = &self.options.excluded;
        let is_wanted = |name: &String| !excluded.iter().any(|wildcard| wildcard.matches(name));
        let mut names: BTreeMap<String, [bool; 2]> = BTreeMap::new();
        for (index, side) in sides.iter().enumerate().filter(|(_, side)| !side.is_missing) {
            for name in list(&side.path)?.into_iter().map(|(name, _)| name).filter(is_wanted) {
                names.entry(name).or_default()[index] = true;
            }
            for name in hidden_names(&side.path)?.into_iter().filter(is_wanted) {
                self.fail(anyhow!(
                    "{}: not compared, because it is excluded from the sandbox",
                    join(&side.path, &name)
                ))?;
            }
        }
        for (name, exists) in names {
            let inner =
                [0, 1].map(|side| Side { path: join(&sides[side].path, &name), is_missing: !exists[side] });
            let [old, new] = [&inner[0].path, &inner[1].path];
            let result = match folders(&inner) {
                _ if exists != [true; 2] && !self.options.new_file => {
                    self.differ(format!("Only in {}: {name}", sides[usize::from(exists[1])].path))
                }
                [true, true] if self.options.recursive => self.folders(&inner),
                [true, true] => {
                    writeln!(self.output, "Common subdirectories: {old} and {new}").map_err(Into::into)
                }
                [false, false] => self.files(&inner, true),
                _ => {
                    self.differ(format!("File {old} is a {} while file {new} is a {}", kind(old), kind(new)))
                }
            };
            result.or_else(|error| self.fail(error))?;
        }
        Ok(())
    }

    fn files(&mut self, sides: &[Side; 2], in_folder: bool) -> Result<()> {
        let options = self.options;
        let read = |side: &Side| if side.is_missing { Ok(Vec::new()) } else { cli::read(&side.path) };
        let old_text = read(&sides[0])?;
        let new_text = if sides[0].path == sides[1].path { old_text.clone() } else { read(&sides[1])? };
        let mut texts = [old_text, new_text];
        let [old, new] = [0, 1].map(|side| options.labels.get(side).unwrap_or(&sides[side].path));
        let is_binary =
            !options.text && texts.iter().any(|text| text[..text.len().min(SNIFFED_BYTES)].contains(&0));
        let shows_equal_lines = !options.brief
            && (options.format == Format::Lines
                || (options.format == Format::SideBySide && !options.suppress_common));
        let mut differs = texts[0] != texts[1];
        if !is_binary && (differs || shows_equal_lines) {
            if options.strip_carriage_return {
                texts = texts.map(|text| without_carriage_returns(&text));
            }
            let difference = Difference::new([&texts[0], &texts[1]], options)?;
            differs = difference.changes.iter().any(|change| !change.is_ignored);
            if shows_equal_lines || (differs && !options.brief) {
                if in_folder {
                    writeln!(self.output, "diff{} {} {}", options.typed, quoted(old), quoted(new))?;
                }
                let headings = [self.heading(sides, 0)?, self.heading(sides, 1)?];
                Printer { difference: &difference, options, output: &mut self.output }.print(headings)?;
            }
        }
        self.status = self.status.max(differs.into());
        match differs {
            true if options.brief => writeln!(self.output, "Files {old} and {new} differ")?,
            true if is_binary => writeln!(self.output, "Binary files {old} and {new} differ")?,
            false if options.report_identical => {
                writeln!(self.output, "Files {old} and {new} are identical")?
            }
            _ => {}
        }
        Ok(())
    }

    fn heading(&self, sides: &[Side; 2], side: usize) -> Result<String> {
        if let Some(label) = self.options.labels.get(side) {
            return Ok(label.clone());
        }
        let Side { path, is_missing } = &sides[side];
        let time = match is_missing {
            true => SystemTime::UNIX_EPOCH,
            false if path == "-" => SystemTime::now(),
            false => fs::metadata(path).and_then(|found| found.modified()).with_context(|| path.clone())?,
        };
        Ok(format!("{}\t{}", quoted(path), cli::time::local("%F %T.%N %z", time)?))
    }
}

/// Which sides are folders. One that is missing is of the other's kind.
fn folders(sides: &[Side; 2]) -> [bool; 2] {
    [0, 1].map(|side| Path::new(&sides[if sides[side].is_missing { 1 - side } else { side }].path).is_dir())
}

fn kind(path: &str) -> &'static str {
    match fs::metadata(path) {
        Ok(found) if found.is_dir() => "directory",
        Ok(found) if found.len() == 0 => "regular empty file",
        _ => "regular file",
    }
}

fn without_carriage_returns(text: &[u8]) -> Vec<u8> {
    let is_kept = |&at: &usize| !text[at..].starts_with(b"\r\n");
    (0..text.len()).filter(is_kept).map(|at| text[at]).collect()
}

/// A name with anything unusual in it is written as a C string, which `patch` reads.
fn quoted(name: &str) -> String {
    let escaped = name.bytes().map(|byte| match byte {
        b'"' | b'\\' => format!(r"\{}", char::from(byte)),
        7..=13 => format!(r"\{}", char::from(b"abtnvfr"[usize::from(byte - 7)])),
        b' '..=127 => char::from(byte).to_string(),
        _ => format!(r"\{byte:03o}"),
    });
    let escaped: String = escaped.collect();
    if escaped == name && !name.contains(' ') { escaped } else { format!("\"{escaped}\"") }
}
