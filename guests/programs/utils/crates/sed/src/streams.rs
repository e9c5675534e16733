//! Where lines come from, and where they go.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, BufRead, BufWriter, Write};

use alice_program::metadata;
use anyhow::{Context, Result, ensure};

use crate::Options;

/// The lines of several files, as one stream.
#[derive(Default)]
pub struct Source {
    paths: VecDeque<String>,
    input: Option<(String, cli::Input)>,
    /// The file that the last line came from.
    pub name: String,
    pub line_number: u64,
    pub has_error: bool,
}

impl Source {
    pub fn new(paths: Vec<String>) -> Self {
        Self { paths: paths.into(), ..Self::default() }
    }

    /// Opens files until one has a line left.
    pub fn is_at_end(&mut self) -> Result<bool> {
        loop {
            if let Some((name, input)) = &mut self.input
                && !input.fill_buf().with_context(|| format!("read error on {name}"))?.is_empty()
            {
                return Ok(false);
            }
            self.input = None;
            let Some(path) = self.paths.pop_front() else { return Ok(true) };
            match cli::open(&path) {
                Ok(input) => self.input = Some((path, input)),
                Err(error) => {
                    cli::warn(format!("can't read {error:#}"));
                    self.has_error = true;
                }
            }
        }
    }

    /// As [`cli::read_line`].
    pub fn read(&mut self, terminator: u8, line: &mut Vec<u8>) -> Result<Option<bool>> {
        self.is_at_end()?;
        let Some((name, input)) = &mut self.input else { return Ok(None) };
        self.name.clone_from(name);
        self.line_number += 1;
        Ok(cli::read_line(input, terminator, line)?)
    }
}

pub struct Sink {
    writer: BufWriter<Box<dyn Write>>,
    terminator: u8,
    /// The last line had no terminator, and gets one only if more follows.
    is_unterminated: bool,
}

impl Sink {
    pub fn new(writer: impl Write + 'static, terminator: u8) -> Self {
        let writer = BufWriter::with_capacity(cli::BUFFER_BYTES, Box::new(writer) as Box<dyn Write>);
        Self { writer, terminator, is_unterminated: false }
    }

    pub fn text(&mut self, text: &[u8]) -> io::Result<()> {
        if std::mem::take(&mut self.is_unterminated) {
            self.writer.write_all(&[self.terminator])?;
        }
        self.writer.write_all(text)
    }

    pub fn line(&mut self, text: &[u8], is_terminated: bool) -> io::Result<()> {
        self.text(text)?;
        self.is_unterminated = !is_terminated;
        if is_terminated { self.writer.write_all(&[self.terminator]) } else { Ok(()) }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// The new text of a file that is edited in place. The file stays as it was unless `commit` is called.
pub struct Draft {
    path: String,
    draft_path: String,
}

impl Draft {
    pub fn create(path: &str, options: &Options) -> Result<(Self, Sink)> {
        ensure!(fs::metadata(path)?.is_file(), "not a regular file");
        let path = if options.follow_links { cli::string(fs::canonicalize(path)?) } else { path.to_owned() };
        let folder = path.strip_suffix(cli::files::base_name(&path)).unwrap_or_default();
        let mut attempt = 0;
        loop {
            let draft_path = format!("{folder}sed{attempt:06}");
            match File::create_new(&draft_path) {
                Ok(file) => return Ok((Self { path, draft_path }, Sink::new(file, options.terminator))),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => attempt += 1,
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// In the suffix of the backup, `*` stands for the file's name.
    pub fn commit(self, suffix: &str) -> Result<()> {
        metadata::set_mode(&self.draft_path, metadata::mode(&self.path)? & 0o777)?;
        if suffix.contains('*') {
            fs::rename(&self.path, suffix.replace('*', &self.path))?;
        } else if !suffix.is_empty() {
            fs::rename(&self.path, format!("{}{suffix}", self.path))?;
        }
        Ok(fs::rename(&self.draft_path, &self.path)?)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // After `commit` there is nothing to remove.
        let _ = fs::remove_file(&self.draft_path);
    }
}
