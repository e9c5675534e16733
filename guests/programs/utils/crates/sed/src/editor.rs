//! Runs a script.

use std::collections::HashMap;
use std::fs::File;
use std::io;

use alice_program::process;
use anyhow::{Context, Result};
use memchr::memchr;
use pattern::Regex;

use crate::Options;
use crate::script::{Action, Address, Command, Condition, Substitution};
use crate::streams::{Draft, Sink, Source};

#[derive(Clone)]
struct Space {
    text: Vec<u8>,
    is_terminated: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum RangeState {
    Waiting,
    /// Holds the line that started it.
    Active(u64),
    Ended,
}

/// How a cycle ends.
#[derive(PartialEq)]
enum End {
    Print,
    Delete,
    /// `D` left text, which the next cycle takes in place of a new line.
    Restart,
}

/// What is printed at the end of the cycle.
enum Appended<'a> {
    Text(&'a [u8]),
    File(&'a str),
    Line(Vec<u8>, bool),
}

pub struct Editor<'a> {
    script: &'a [Command],
    options: &'a Options,
    source: Source,
    stdout: Sink,
    /// Takes the place of `stdout` while a file is edited in place.
    draft: Option<Sink>,
    written: HashMap<&'a str, Sink>,
    read: HashMap<&'a str, Option<cli::Input>>,
    pattern: Space,
    hold: Space,
    appended: Vec<Appended<'a>>,
    ranges: Vec<RangeState>,
    last_regex: Option<&'a Regex>,
    has_replaced: bool,
    quit_status: Option<u8>,
}

impl<'a> Editor<'a> {
    pub fn new(script: &'a [Command], options: &'a Options) -> Result<Self> {
        let mut written = HashMap::new();
        for command in script {
            let path = match &command.action {
                Action::Write(path) | Action::WriteFirstLine(path) => Some(path),
                Action::Substitute(substitution) => substitution.write.as_ref(),
                _ => None,
            };
            if let Some(path) = path.filter(|path| *path != "/dev/stdout") {
                let file = File::create(path).with_context(|| format!("couldn't open file {path}"))?;
                written.insert(path.as_str(), Sink::new(file, options.terminator));
            }
        }
        let empty = Space { text: Vec::new(), is_terminated: true };
        Ok(Self {
            script,
            options,
            source: Source::default(),
            stdout: Sink::new(io::stdout(), options.terminator),
            draft: None,
            written,
            read: HashMap::new(),
            pattern: empty.clone(),
            hold: empty,
            appended: Vec::new(),
            ranges: Vec::new(),
            last_regex: None,
            has_replaced: false,
            quit_status: None,
        })
    }

    pub fn run(mut self, paths: Vec<String>) -> Result<u8> {
        let mut has_error = false;
        for paths in paths.chunks(if self.options.separate { 1 } else { paths.len() }) {
            self.source = Source::new(paths.to_vec());
            self.source.is_at_end()?;
            match &self.options.in_place {
                Some(suffix) if !self.source.has_error => {
                    self.edit_in_place(&paths[0], suffix)
                        .with_context(|| format!("couldn't edit {}", paths[0]))?;
                }
                _ => self.edit()?,
            }
            has_error |= self.source.has_error;
            if self.quit_status.is_some() {
                break;
            }
        }
        self.written.values_mut().try_for_each(Sink::flush)?;
        self.stdout.flush()?;
        Ok(if has_error { 2 } else { self.quit_status.unwrap_or(0) })
    }

    fn edit_in_place(&mut self, path: &str, suffix: &str) -> Result<()> {
        let (draft, sink) = Draft::create(path, self.options)?;
        self.draft = Some(sink);
        self.edit()?;
        self.output().flush()?;
        self.draft = None;
        draft.commit(suffix)
    }

    fn edit(&mut self) -> Result<()> {
        let initial = |command: &Command| match command.first {
            Some(Address::Line(0)) => RangeState::Active(0),
            _ => RangeState::Waiting,
        };
        self.ranges = self.script.iter().map(initial).collect();
        self.hold.text.clear();
        self.read.clear();
        let mut end = End::Print;
        while self.quit_status.is_none() {
            if end != End::Restart {
                self.pattern.text.clear();
                if !self.read_line()? {
                    break;
                }
                self.has_replaced = false;
            }
            end = self.cycle()?;
            if end == End::Print && !self.options.quiet {
                self.print()?;
            }
            self.print_appended()?;
            if self.options.unbuffered {
                self.output().flush()?;
            }
        }
        Ok(())
    }

    fn cycle(&mut self) -> Result<End> {
        let (script, terminator) = (self.script, self.options.terminator);
        let mut next = 0;
        while let Some(command) = script.get(next) {
            let index = next;
            next += 1;
            if self.selects(index)? == command.negated {
                if let Action::Block(end) = command.action {
                    next = end;
                }
                continue;
            }
            match &command.action {
                Action::Block(_) => {}
                Action::Branch(Condition::Always, target) => next = *target,
                Action::Branch(condition, target) => {
                    if std::mem::take(&mut self.has_replaced) == matches!(condition, Condition::Replaced) {
                        next = *target;
                    }
                }
                Action::Append(text) => self.appended.push(Appended::Text(text)),
                Action::Insert(text) => self.print_text(text)?,
                Action::Change(text) => {
                    if command.negated || !matches!(self.ranges[index], RangeState::Active(_)) {
                        self.print_text(text)?;
                    }
                    return Ok(End::Delete);
                }
                Action::Delete => return Ok(End::Delete),
                Action::DeleteFirstLine => {
                    let Some(end) = memchr(terminator, &self.pattern.text) else { return Ok(End::Delete) };
                    self.pattern.text.drain(..=end);
                    return Ok(End::Restart);
                }
                Action::Execute(command) if command.is_empty() => self.execute_pattern()?,
                Action::Execute(command) => self.output().text(&execute(command)?)?,
                Action::PrintFileName => {
                    let name = self.source.name.clone();
                    self.output().line(name.as_bytes(), true)?;
                }
                Action::PrintLineNumber => {
                    let number = self.source.line_number.to_string();
                    self.output().line(number.as_bytes(), true)?;
                }
                Action::Get => self.pattern = self.hold.clone(),
                Action::GetAppend => append(&mut self.pattern, &self.hold, terminator),
                Action::Hold => self.hold = self.pattern.clone(),
                Action::HoldAppend => append(&mut self.hold, &self.pattern, terminator),
                Action::Exchange => std::mem::swap(&mut self.pattern, &mut self.hold),
                Action::List(width) => {
                    let listed = list(&self.pattern.text, width.unwrap_or(self.options.line_width));
                    self.output().line(listed.as_bytes(), true)?;
                }
                Action::Next | Action::NextAppend if self.source.is_at_end()? => break,
                Action::Next => {
                    if !self.options.quiet {
                        self.print()?;
                    }
                    self.print_appended()?;
                    self.pattern.text.clear();
                    self.read_line()?;
                }
                Action::NextAppend => {
                    self.print_appended()?;
                    self.pattern.text.push(terminator);
                    self.read_line()?;
                }
                Action::Print => self.print()?,
                Action::PrintFirstLine => self.write(None, true)?,
                Action::Quit { status, print } => {
                    self.quit_status = Some(*status);
                    if *print {
                        self.appended.push(Appended::Text(b""));
                        break;
                    }
                    self.appended.clear();
                    return Ok(End::Delete);
                }
                Action::ReadFile(path) => self.appended.push(Appended::File(path)),
                Action::ReadLine(path) => {
                    let mut line = Vec::new();
                    if let Some(input) = self.read.entry(path).or_insert_with(|| cli::open(path).ok())
                        && let Some(is_terminated) = cli::read_line(input, terminator, &mut line)?
                    {
                        self.appended.push(Appended::Line(line, is_terminated));
                    }
                }
                Action::Write(path) => self.write(Some(path), false)?,
                Action::WriteFirstLine(path) => self.write(Some(path), true)?,
                Action::Substitute(substitution) => self.substitute(substitution)?,
                Action::Transliterate(map) => {
                    let mut text = Vec::with_capacity(self.pattern.text.len());
                    for old in cli::text::chars(&self.pattern.text) {
                        text.extend_from_slice(map.get(old).map_or(old, Vec::as_slice));
                    }
                    self.pattern.text = text;
                }
                Action::Clear => self.pattern.text.clear(),
            }
        }
        Ok(End::Print)
    }

    /// Whether the addresses of the command at `index` select this line.
    fn selects(&mut self, index: usize) -> Result<bool> {
        let (command, line) = (&self.script[index], self.source.line_number);
        let Some(first) = &command.first else { return Ok(true) };
        let Some(last) = &command.last else { return self.matches(first) };
        let (start, is_new) = match (self.ranges[index], first) {
            (RangeState::Active(start), _) => (start, false),
            // The first line may have been passed by `n` or a branch.
            (RangeState::Waiting, Address::Line(number)) if line >= *number => (line, true),
            (_, Address::Line(_)) => return Ok(false),
            _ if self.matches(first)? => (line, true),
            _ => return Ok(false),
        };
        let (is_selected, ends) = match last {
            Address::Line(end) => (line <= *end || (is_new && self.matches(first)?), line >= *end),
            Address::Following(count) => (true, line - start >= *count),
            Address::Multiple(step) => {
                (true, start.checked_next_multiple_of(*step).is_none_or(|end| line >= end))
            }
            Address::Matches(_) if is_new => (true, false),
            _ => (true, self.matches(last)?),
        };
        self.ranges[index] = if ends { RangeState::Ended } else { RangeState::Active(start) };
        Ok(is_selected)
    }

    fn matches(&mut self, address: &'a Address) -> Result<bool> {
        let line = self.source.line_number;
        match address {
            Address::Line(number) => Ok(line == *number),
            Address::Step { first, step } => Ok(line >= *first && (line - first).is_multiple_of(*step)),
            Address::LastLine => self.source.is_at_end(),
            Address::Matches(regex) => self.regex(regex)?.is_match(&self.pattern.text),
            Address::Following(_) | Address::Multiple(_) => Ok(false),
        }
    }

    fn regex(&mut self, regex: &'a Option<Regex>) -> Result<&'a Regex> {
        self.last_regex = regex.as_ref().or(self.last_regex);
        self.last_regex.context("no previous regular expression")
    }

    fn substitute(&mut self, substitution: &'a Substitution) -> Result<()> {
        let regex = self.regex(&substitution.regex)?;
        let Some(text) = substitution.apply(regex, &self.pattern.text)? else { return Ok(()) };
        (self.pattern.text, self.has_replaced) = (text, true);
        if substitution.execute {
            self.execute_pattern()?;
        }
        if substitution.print {
            self.print()?;
        }
        substitution.write.as_deref().map_or(Ok(()), |path| self.write(Some(path), false))
    }

    fn execute_pattern(&mut self) -> Result<()> {
        self.pattern.text = execute(str::from_utf8(&self.pattern.text)?)?;
        self.pattern.text.pop_if(|last| *last == b'\n');
        Ok(())
    }

    fn read_line(&mut self) -> Result<bool> {
        let read = self.source.read(self.options.terminator, &mut self.pattern.text)?;
        self.pattern.is_terminated = read.unwrap_or(true);
        Ok(read.is_some())
    }

    fn output(&mut self) -> &mut Sink {
        self.draft.as_mut().unwrap_or(&mut self.stdout)
    }

    fn print(&mut self) -> Result<()> {
        self.write(None, false)
    }

    /// Writes the pattern space to the file that `w` named, or else to the output.
    fn write(&mut self, path: Option<&str>, first_line_only: bool) -> Result<()> {
        let sink = match path {
            Some(path) => self.written.get_mut(path),
            None => self.draft.as_mut(),
        };
        let sink = sink.unwrap_or(&mut self.stdout);
        let Space { text, is_terminated } = &self.pattern;
        match first_line_only.then(|| memchr(self.options.terminator, text)).flatten() {
            Some(end) => Ok(sink.line(&text[..end], true)?),
            None => Ok(sink.line(text, *is_terminated)?),
        }
    }

    fn print_text(&mut self, text: &[u8]) -> io::Result<()> {
        text.split_last().map_or(Ok(()), |(_, line)| self.output().line(line, true))
    }

    fn print_appended(&mut self) -> Result<()> {
        if self.appended.is_empty() {
            return Ok(());
        }
        for appended in std::mem::take(&mut self.appended) {
            match appended {
                Appended::Text(text) => self.output().text(text)?,
                // POSIX says that a file that cannot be read counts as empty.
                Appended::File(path) => self.output().text(&cli::read(path).unwrap_or_default())?,
                Appended::Line(line, is_terminated) => self.output().line(&line, is_terminated)?,
            }
        }
        Ok(())
    }
}

fn append(to: &mut Space, from: &Space, terminator: u8) {
    to.text.push(terminator);
    to.text.extend_from_slice(&from.text);
    to.is_terminated = from.is_terminated;
}

fn execute(command: &str) -> Result<Vec<u8>> {
    let mut output = Vec::new();
    process::Command::new("bash", ["-c", command]).run(&mut io::empty(), &mut output)?;
    Ok(output)
}

/// The text as `l` shows it. A width of 0 does not wrap.
fn list(text: &[u8], width: usize) -> String {
    let (mut listed, mut column) = (String::new(), 0);
    for &byte in text {
        let shown = match byte {
            b'\\' => r"\\".to_owned(),
            7..=13 => format!(r"\{}", char::from(b"abtnvfr"[usize::from(byte - 7)])),
            b' '..=b'~' => char::from(byte).to_string(),
            _ => format!(r"\{byte:03o}"),
        };
        if width > 0 && column + shown.len() >= width {
            listed.push_str("\\\n");
            column = 0;
        }
        column += shown.len();
        listed += &shown;
    }
    listed + "$"
}
