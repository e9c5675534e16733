//! Walks the paths, and selects lines.

use std::collections::VecDeque;
use std::fs;
use std::io::BufRead;
use std::path::Path;

use anyhow::{Context, Result};
use archive::Codec;
use memchr::memchr;
use pattern::Regex;

use crate::options::{Binary, Folders, Options, Report};
use crate::printer::{Position, Printer};

pub struct Search<'a> {
    options: &'a Options,
    regex: Regex,
    printer: Printer<'a>,
    has_match: bool,
    has_error: bool,
}

impl<'a> Search<'a> {
    pub fn new(options: &'a Options) -> Result<Self> {
        let regex = Regex::any_of(&options.patterns, options.regex)?;
        Ok(Self { options, regex, printer: Printer::new(options), has_match: false, has_error: false })
    }

    pub fn run(mut self) -> Result<u8> {
        let options = self.options;
        let cannot_match = options.max_count == Some(0) || (options.patterns.is_empty() && !options.invert);
        if cannot_match && options.report != Report::NameIfNoMatch {
            return Ok(1);
        }
        if options.paths.is_empty() {
            let result =
                if options.folders == Folders::Recurse { self.folder("") } else { self.file("-", false) };
            self.record(result)?;
        }
        for path in &options.paths {
            let result = self.operand(path);
            self.record(result)?;
        }
        self.printer.flush()?;
        Ok(if self.has_error && !self.is_done() { 2 } else { u8::from(!self.has_match) })
    }

    fn is_done(&self) -> bool {
        self.has_match && self.options.report == Report::Nothing
    }

    fn record(&mut self, result: Result<()>) -> Result<()> {
        if let Err(error) = result {
            self.has_error = true;
            if !self.options.no_messages {
                self.printer.flush()?;
                cli::warn(error);
            }
        }
        Ok(())
    }

    fn is_excluded_folder(&self, name: &str) -> bool {
        self.options.excluded_folders.iter().any(|wildcard| wildcard.matches_suffix(name))
    }

    fn operand(&mut self, path: &str) -> Result<()> {
        let with_name = self.options.paths.len() > 1;
        if self.is_done() {
            Ok(())
        } else if path == "-" {
            self.file(path, with_name)
        } else if self.options.folders != Folders::Refuse && Path::new(path).is_dir() {
            let skip = self.options.folders == Folders::Skip || self.is_excluded_folder(path);
            if skip { Ok(()) } else { self.folder(path) }
        } else if self.options.includes(path) {
            self.file(path, with_name)
        } else {
            fs::metadata(path).map(drop).with_context(|| path.to_owned())
        }
    }

    /// An empty path is the working folder, whose files are named without `./`.
    fn folder(&mut self, folder: &str) -> Result<()> {
        for (name, kind) in cli::files::list(if folder.is_empty() { "." } else { folder })? {
            if self.is_done() {
                break;
            }
            let path = cli::files::join(folder, &name);
            let result = self.entry(folder, &path, kind);
            self.record(result)?;
        }
        Ok(())
    }

    fn entry(&mut self, folder: &str, path: &str, mut kind: fs::FileType) -> Result<()> {
        let name = cli::files::base_name(path);
        if kind.is_symlink() && self.options.follow_links {
            kind = fs::metadata(path).with_context(|| path.to_owned())?.file_type();
            if kind.is_dir()
                && fs::canonicalize(Path::new(".").join(folder))?.starts_with(fs::canonicalize(path)?)
            {
                cli::warn(format!("{path}: warning: recursive directory loop"));
                return Ok(());
            }
        }
        if kind.is_dir() && !self.is_excluded_folder(name) {
            self.folder(path)
        } else if kind.is_file() && self.options.includes(name) {
            self.file(if path == "-" { "./-" } else { path }, true)
        } else {
            Ok(())
        }
    }

    fn file(&mut self, path: &str, with_name: bool) -> Result<()> {
        let options = self.options;
        let name = if path == "-" { options.label.as_deref().unwrap_or("(standard input)") } else { path };
        let mut input = cli::open(path)?;
        if options.decompresses {
            if Codec::detect(&mut input)? == Some(Codec::Gzip) {
                input = Codec::Gzip.decoder(input);
            }
            // GNU runs grep once for each file, so no separator stands between their lines.
            self.printer.flush()?;
            self.printer = Printer::new(options);
        }
        self.printer.start_file(name, options.with_name.unwrap_or(with_name));
        let count = self.lines(input).with_context(|| name.to_owned())?;
        self.has_match |= count > 0;
        match options.report {
            Report::Count => self.printer.count(count)?,
            Report::NameIfMatch if count > 0 => self.printer.name_alone()?,
            Report::NameIfNoMatch if count == 0 => self.printer.name_alone()?,
            Report::Lines if self.printer.withheld && options.binary == Binary::Mention => {
                self.printer.flush()?;
                cli::warn(format!("{name}: binary file matches"));
            }
            _ => {}
        }
        Ok(())
    }

    /// Prints the lines that are selected, with their context, and counts them.
    fn lines(&mut self, mut input: cli::Input) -> Result<u64> {
        let options = self.options;
        let detects_binary = options.binary != Binary::Text && options.terminator != 0;
        let mut is_binary = detects_binary && memchr(0, input.fill_buf()?).is_some();
        let max_count = options.max_count.unwrap_or(u64::MAX);
        let mut before: VecDeque<(Vec<u8>, Position)> = VecDeque::new();
        let (mut line, mut next) = (Vec::new(), Position { line: 1, offset: 0 });
        let (mut count, mut after) = (0, 0);
        while count < max_count || after > 0 {
            line.clear();
            if cli::read_line(&mut input, options.terminator, &mut line)?.is_none() {
                break;
            }
            let position = next;
            next = Position { line: next.line + 1, offset: next.offset + line.len() as u64 + 1 };
            is_binary |= detects_binary && memchr(0, &line).is_some();
            if is_binary {
                if options.binary == Binary::Skip {
                    return Ok(0);
                }
                // In a binary file a zero byte ends a line too.
                for part in line.split(|&byte| byte == 0) {
                    count += u64::from(count < max_count && self.regex.is_match(part)? != options.invert);
                }
                if count > 0 && options.report != Report::Count {
                    self.printer.withheld = true;
                    break;
                }
            } else if count < max_count && self.regex.is_match(&line)? != options.invert {
                count += 1;
                match options.report {
                    Report::Lines => {}
                    Report::Count => continue,
                    _ => break,
                }
                while let Some((text, position)) = before.pop_front() {
                    self.printer.line(&text, position, false, &self.regex)?;
                }
                self.printer.line(&line, position, true, &self.regex)?;
                after = options.after;
            } else if after > 0 {
                after -= 1;
                self.printer.line(&line, position, false, &self.regex)?;
            } else if options.before > 0 {
                if before.len() == options.before {
                    before.pop_front();
                }
                before.push_back((line.clone(), position));
            }
        }
        Ok(count)
    }
}
