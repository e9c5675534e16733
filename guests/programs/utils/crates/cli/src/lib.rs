//! What the commands share: arguments, streams, errors and local time.

pub mod files;
pub mod text;
pub mod time;

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Stdout};
use std::str::FromStr;

use anyhow::{Context, Result, anyhow};

/// Each read and write is a call to the host, so they are large.
pub const BUFFER_BYTES: usize = 64 << 10;

pub type Input = BufReader<Box<dyn Read>>;
pub type Output = BufWriter<Stdout>;

pub struct Command {
    /// Takes the name that it was started by and its arguments, and returns its exit status.
    pub run: fn(&str, lexopt::Parser) -> Result<u8>,
    /// The exit status after an error.
    pub failure: u8,
    /// What `--help` prints after the name. It lists the options that are supported.
    pub usage: &'static str,
}

/// Reads the value of the option that was just returned.
pub trait Values {
    fn text(&mut self) -> Result<String>;

    fn number<T: FromStr>(&mut self) -> Result<T> {
        let text = self.text()?;
        text.parse().map_err(|_| anyhow!("invalid number '{text}'"))
    }

    /// A value that counts only if it is attached, as in `-i.bak` and `--color=never`.
    fn attached(&mut self) -> Option<String>;
}

impl Values for lexopt::Parser {
    fn text(&mut self) -> Result<String> {
        Ok(string(self.value()?))
    }

    fn attached(&mut self) -> Option<String> {
        self.optional_value().map(string)
    }
}

/// Nothing is lost, because the host passes only UTF-8 arguments and file names.
pub fn string(argument: impl AsRef<std::ffi::OsStr>) -> String {
    argument.as_ref().to_string_lossy().into_owned()
}

pub fn stdout() -> Output {
    BufWriter::with_capacity(BUFFER_BYTES, io::stdout())
}

pub fn buffered(reader: impl Read + 'static) -> Input {
    BufReader::with_capacity(BUFFER_BYTES, Box::new(reader))
}

/// Opens a file, or standard input for `-`.
pub fn open(path: &str) -> Result<Input> {
    if path == "-" {
        return Ok(buffered(io::stdin()));
    }
    let file = File::open(path).with_context(|| path.to_owned())?;
    anyhow::ensure!(!file.metadata().is_ok_and(|found| found.is_dir()), "{path}: Is a directory");
    Ok(buffered(file))
}

/// Reads a whole file, or standard input for `-`.
pub fn read(path: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path)?.read_to_end(&mut bytes).with_context(|| path.to_owned())?;
    Ok(bytes)
}

pub fn read_text(path: &str) -> Result<String> {
    String::from_utf8(read(path)?).with_context(|| path.to_owned())
}

/// Appends the next line to `line`, without its terminator. Says whether it had one, or `None` at the end.
pub fn read_line(input: &mut Input, terminator: u8, line: &mut Vec<u8>) -> io::Result<Option<bool>> {
    let mut partial = None;
    loop {
        let ready = input.fill_buf()?;
        if let Some(end) = memchr::memchr(terminator, ready) {
            line.extend_from_slice(&ready[..end]);
            input.consume(end + 1);
            return Ok(Some(true));
        }
        let count = ready.len();
        if count == 0 {
            return Ok(partial);
        }
        line.extend_from_slice(ready);
        input.consume(count);
        partial = Some(false);
    }
}

/// Prints a line on standard error, after the command's name and without Rust's error number.
pub fn warn(message: impl Display) {
    let message = format!("{message:#}");
    let message = message.rsplit_once(" (os error ").map_or(&*message, |(words, _)| words);
    let line = format!("{}: {message}\n", std::env::args().next().unwrap_or_default());
    eprint!("{line}");
}
