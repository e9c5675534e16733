//! The files and commands that a program reads and writes.

use std::fs::File;
use std::io::{self, BufRead, BufWriter, Cursor, Read, Write};
use std::rc::Rc;

use alice_program::process::{Command, Event, Process};
use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::ast::Redirect;
use crate::regexes::Cache;
use crate::value::Text;

/// Splits input into records.
pub struct Reader {
    input: cli::Input,
    /// What was read to find a separator that is a regular expression, and is not yet used from `start` on.
    ahead: Vec<u8>,
    start: usize,
    is_csv: bool,
}

impl Reader {
    pub fn open(path: &str, is_csv: bool) -> Result<Self> {
        Ok(Self::new(cli::open(if path == "/dev/stdin" { "-" } else { path })?, is_csv))
    }

    fn new(input: cli::Input, is_csv: bool) -> Self {
        Self { input, ahead: Vec::new(), start: 0, is_csv }
    }

    /// A line break between quotes does not end the record.
    fn csv_record(&mut self) -> Result<Option<Text>> {
        let (mut record, mut start, mut in_quotes) = (Vec::new(), 0, false);
        while let Some(has_break) = cli::read_line(&mut self.input, b'\n', &mut record)? {
            in_quotes ^= memchr::memchr_iter(b'"', &record[start..]).count() % 2 == 1;
            if has_break && record.ends_with(b"\r") {
                record.pop();
            }
            if !in_quotes || !has_break {
                return Ok(Some(record.into()));
            }
            record.push(b'\n');
            start = record.len();
        }
        Ok((!record.is_empty()).then(|| record.into()))
    }

    /// `separator` is the value of `RS`.
    pub fn record(&mut self, separator: &[u8], cache: &mut Cache) -> Result<Option<Text>> {
        if self.is_csv {
            return self.csv_record();
        }
        if let [byte] = separator
            && self.start == self.ahead.len()
        {
            self.ahead.clear();
            let read = cli::read_line(&mut self.input, *byte, &mut self.ahead)?;
            self.start = self.ahead.len();
            return Ok(read.map(|_| self.ahead[..].into()));
        }
        let pattern = match separator {
            b"" => cache.get(b"\n\n+|\n$")?,
            [byte] => cache.get(format!(r"\x{byte:02x}").as_bytes())?,
            _ => cache.get(separator)?,
        };
        let mut is_at_end = false;
        loop {
            while separator.is_empty() && self.ahead.get(self.start) == Some(&b'\n') {
                self.start += 1;
            }
            let rest = &self.ahead[self.start..];
            let found = pattern.for_bytes()?.matches(rest).flatten().find(|found| !found.is_empty());
            // A match at the end of what was read might go on.
            if is_at_end || found.as_ref().is_some_and(|found| found.end < rest.len()) {
                let found = found.unwrap_or(rest.len()..rest.len());
                self.start += found.end;
                return Ok((!rest.is_empty()).then(|| rest[..found.start].into()));
            }
            self.ahead.drain(..std::mem::take(&mut self.start));
            let wanted = self.ahead.len().max(cli::BUFFER_BYTES) as u64;
            is_at_end = self.input.by_ref().take(wanted).read_to_end(&mut self.ahead)? == 0;
        }
    }
}

/// The standard output of a command.
struct CommandOutput {
    process: Rc<Process>,
    unread: Cursor<Vec<u8>>,
}

impl Read for CommandOutput {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.fill_buf()?.is_empty() {
            match next_output(&self.process)? {
                Ok(bytes) => self.unread = Cursor::new(bytes),
                Err(_) => break,
            }
        }
        self.unread.read(buffer)
    }
}

/// The next bytes that a process prints, or else its exit status.
fn next_output(process: &Process) -> io::Result<Result<Vec<u8>, u8>> {
    loop {
        match process.next(None) {
            Some(Event::Stdout(bytes)) => return Ok(Ok(bytes)),
            Some(Event::Exited(status)) => return Ok(Err(status)),
            Some(Event::Stderr(bytes)) => io::stderr().write_all(&bytes)?,
            Some(Event::WantsInput) => {
                let mut input = io::stdin().lock();
                let ready = input.fill_buf()?;
                let count = ready.len();
                process.write(ready)?;
                input.consume(count);
            }
            None => {}
        }
    }
}

enum Writer {
    File(BufWriter<File>),
    /// The input of a command, which runs when it is closed.
    Command(Vec<u8>),
}

pub struct Streams {
    stdout: cli::Output,
    stderr: io::Stderr,
    /// The file that `-i inplace` is editing, and what has been printed for it.
    edit: Option<(String, Vec<u8>)>,
    is_csv: bool,
    writers: IndexMap<Text, Writer, FxBuildHasher>,
    readers: IndexMap<Text, (Reader, Option<Rc<Process>>), FxBuildHasher>,
}

impl Streams {
    pub fn new(is_csv: bool) -> Self {
        Self {
            edit: None,
            is_csv,
            stdout: cli::stdout(),
            stderr: io::stderr(),
            writers: IndexMap::default(),
            readers: IndexMap::default(),
        }
    }

    /// Collects standard output until `finish_edit`, so that an error leaves the file as it was.
    pub fn start_edit(&mut self, path: &str) -> Result<()> {
        ensure!(!std::path::Path::new(path).is_symlink(), "{path}: a link cannot be edited in place");
        self.edit = Some((path.to_owned(), Vec::new()));
        Ok(())
    }

    pub fn finish_edit(&mut self) -> Result<()> {
        self.edit.take().map_or(Ok(()), |(path, text)| std::fs::write(&path, text).context(path))
    }

    /// A command's output would have to go into the file that is being edited.
    fn ensure_no_edit(&self) -> Result<()> {
        ensure!(self.edit.is_none(), "system() and 'print |' are not supported with -i inplace");
        Ok(())
    }

    fn standard_output(&mut self) -> &mut dyn Write {
        match &mut self.edit {
            Some((_, text)) => text,
            None => &mut self.stdout,
        }
    }

    pub fn writer(&mut self, target: Option<(Redirect, Text)>) -> Result<&mut dyn Write> {
        let Some((redirect, name)) = target else { return Ok(self.standard_output()) };
        match &*name {
            b"/dev/stdout" | b"-" => return Ok(self.standard_output()),
            b"/dev/stderr" => return Ok(&mut self.stderr),
            _ => {}
        }
        if !self.writers.contains_key(&name) {
            let writer = if redirect == Redirect::Command {
                self.ensure_no_edit()?;
                self.flush()?;
                Writer::Command(Vec::new())
            } else {
                let (path, appends) = (str::from_utf8(&name)?, redirect == Redirect::Append);
                let file =
                    File::options().create(true).write(true).append(appends).truncate(!appends).open(path);
                Writer::File(BufWriter::new(
                    file.with_context(|| format!("cannot open \"{path}\" for output"))?,
                ))
            };
            self.writers.insert(name.clone(), writer);
        }
        Ok(match &mut self.writers[&name] {
            Writer::File(file) => file,
            Writer::Command(input) => input,
        })
    }

    /// `None` if the file cannot be opened.
    pub fn reader(&mut self, redirect: Redirect, name: Text) -> Result<Option<&mut Reader>> {
        if !self.readers.contains_key(&name) {
            let opened = if redirect == Redirect::Command {
                self.flush()?;
                let process = Rc::new(shell(&name)?.spawn()?);
                let output = CommandOutput { process: process.clone(), unread: Cursor::default() };
                (Reader::new(cli::buffered(output), self.is_csv), Some(process))
            } else {
                let Ok(reader) = Reader::open(&String::from_utf8_lossy(&name), self.is_csv) else {
                    return Ok(None);
                };
                (reader, None)
            };
            self.readers.insert(name.clone(), opened);
        }
        Ok(Some(&mut self.readers[&name].0))
    }

    pub fn system(&mut self, command: &[u8]) -> Result<u8> {
        self.ensure_no_edit()?;
        self.flush()?;
        Ok(shell(command)?.status()?)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.flush_files()?;
        self.stdout.flush()
    }

    fn flush_files(&mut self) -> io::Result<()> {
        for writer in self.writers.values_mut() {
            if let Writer::File(file) = writer {
                file.flush()?;
            }
        }
        Ok(())
    }

    /// The exit status of the command, 0 for a file, or `None` if nothing of that name is open.
    pub fn close(&mut self, name: &[u8]) -> Result<Option<u8>> {
        let mut status = None;
        if let Some((_, process)) = self.readers.shift_remove(name) {
            status = Some(process.map_or(Ok(0), |process| finish(&process))?);
        }
        match self.writers.shift_remove(name) {
            Some(Writer::File(mut file)) => status = Some(file.flush().map(|()| 0)?),
            Some(Writer::Command(input)) => {
                self.flush_files()?;
                status = Some(shell(name)?.run(&mut &input[..], &mut io::stdout())?);
            }
            None => {}
        }
        Ok(status)
    }

    pub fn close_all(&mut self) -> Result<()> {
        while let Some(name) = self.writers.keys().chain(self.readers.keys()).next_back().cloned() {
            self.close(&name)?;
        }
        Ok(self.flush()?)
    }
}

fn finish(process: &Process) -> io::Result<u8> {
    process.close_output();
    loop {
        if let Err(status) = next_output(process)? {
            return Ok(status);
        }
    }
}

fn shell(command: &[u8]) -> Result<Command> {
    Ok(Command::new("bash", ["-c", str::from_utf8(command)?]))
}
