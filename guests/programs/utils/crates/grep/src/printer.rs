//! grep's output.

use std::io::{self, Write};

use anyhow::Result;
use pattern::Regex;

use crate::options::{Binary, Options};

const MATCH_COLOR: &str = "01;31";
const NAME_COLOR: &str = "35";
const NUMBER_COLOR: &str = "32";
const SEPARATOR_COLOR: &str = "36";

#[derive(Clone, Copy, Default)]
pub struct Position {
    pub line: u64,
    pub offset: u64,
}

pub struct Printer<'a> {
    options: &'a Options,
    output: cli::Output,
    name: String,
    with_name: bool,
    has_printed: bool,
    /// The last line of this file that was printed.
    last_line: Option<u64>,
    /// Whether a line of this file was left out for not being UTF-8.
    pub withheld: bool,
}

impl<'a> Printer<'a> {
    pub fn new(options: &'a Options) -> Self {
        let (output, name) = (cli::stdout(), String::new());
        Self { options, output, name, with_name: false, has_printed: false, last_line: None, withheld: false }
    }

    pub fn start_file(&mut self, name: &str, with_name: bool) {
        (self.name, self.with_name, self.last_line, self.withheld) =
            (name.to_owned(), with_name, None, false);
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }

    pub fn name_alone(&mut self) -> io::Result<()> {
        self.name()?;
        self.output.write_all(if self.options.null_after_name { b"\0" } else { b"\n" })
    }

    pub fn count(&mut self, count: u64) -> io::Result<()> {
        self.name_prefix(b":")?;
        writeln!(self.output, "{count}")
    }

    /// Prints a line that is selected, or else context.
    pub fn line(&mut self, text: &[u8], position: Position, is_selected: bool, regex: &Regex) -> Result<()> {
        let options = self.options;
        if let Some(separator) = &options.group_separator
            && self.has_printed
            && self.last_line != Some(position.line - 1)
        {
            self.colored(SEPARATOR_COLOR, separator.as_bytes())?;
            self.output.write_all(b"\n")?;
        }
        (self.has_printed, self.last_line) = (true, Some(position.line));
        let separator = if is_selected { b":" } else { b"-" };
        let mut matches = Vec::new();
        if is_selected != options.invert && (options.only_matching || options.color) {
            matches = regex.matches(text).collect::<Result<_>>()?;
            matches.retain(|found| !found.is_empty());
        }
        if options.only_matching {
            for found in matches {
                let position = Position { offset: position.offset + found.start as u64, ..position };
                if self.prefix(&text[found.clone()], position, separator)? {
                    self.colored(MATCH_COLOR, &text[found])?;
                    self.output.write_all(&[options.terminator])?;
                }
            }
        } else if self.prefix(text, position, separator)? {
            let mut done = 0;
            for found in matches {
                self.output.write_all(&text[done..found.start])?;
                done = found.end;
                self.colored(MATCH_COLOR, &text[found])?;
            }
            self.output.write_all(&text[done..])?;
            self.output.write_all(&[options.terminator])?;
        }
        if options.line_buffered {
            self.flush()?;
        }
        Ok(())
    }

    /// Prints what stands before `text`, unless that counts as binary and may not be printed.
    fn prefix(&mut self, text: &[u8], position: Position, separator: &[u8]) -> io::Result<bool> {
        if self.options.binary != Binary::Text && str::from_utf8(text).is_err() && cli::text::is_utf8_locale()
        {
            self.withheld = true;
            return Ok(false);
        }
        self.name_prefix(separator)?;
        for (wanted, number) in
            [(self.options.line_number, position.line), (self.options.byte_offset, position.offset)]
        {
            if wanted {
                self.colored(NUMBER_COLOR, number.to_string().as_bytes())?;
                self.colored(SEPARATOR_COLOR, separator)?;
            }
        }
        Ok(true)
    }

    fn name_prefix(&mut self, separator: &[u8]) -> io::Result<()> {
        if !self.with_name {
            return Ok(());
        }
        self.name()?;
        if self.options.null_after_name {
            self.output.write_all(b"\0")
        } else {
            self.colored(SEPARATOR_COLOR, separator)
        }
    }

    fn name(&mut self) -> io::Result<()> {
        self.colored(NAME_COLOR, self.name.clone().as_bytes())
    }

    fn colored(&mut self, color: &str, text: &[u8]) -> io::Result<()> {
        if !self.options.color {
            return self.output.write_all(text);
        }
        write!(self.output, "\x1b[{color}m\x1b[K")?;
        self.output.write_all(text)?;
        self.output.write_all(b"\x1b[m\x1b[K")
    }
}
