//! Starts other programs, in place of `std::process::Command`.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};
use std::path::PathBuf;

pub use crate::wit::programs::{Event, Process, names, wait};
use crate::{absolute, wit};

/// The most that one `Process::write` takes.
pub const MAX_WRITE_BYTES: usize = 1 << 20;

pub struct Command {
    pub name: String,
    pub arguments: Vec<String>,
    pub environment: BTreeMap<String, String>,
    pub directory: PathBuf,
}

impl Command {
    /// A command with this program's variables and working folder.
    pub fn new(name: impl Into<String>, arguments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            name: name.into(),
            arguments: arguments.into_iter().map(Into::into).collect(),
            environment: std::env::vars().collect(),
            directory: ".".into(),
        }
    }

    /// A name that is no program's may be a script's, so the shell gets to look for it, and exits with 127 if
    /// there is none.
    pub fn spawn(&self) -> io::Result<Process> {
        let mut command = wit::programs::Command {
            name: self.name.clone(),
            arguments: self.arguments.clone(),
            environment: self.environment.clone().into_iter().collect(),
            directory: Some(absolute(&self.directory)?),
        };
        match wit::programs::spawn(&command) {
            Err(failure) if failure.code == "not-found" => {
                let name = std::mem::replace(&mut command.name, "bash".into());
                command.arguments.splice(..0, ["-c".into(), r#""$@""#.into(), "bash".into(), name]);
                Ok(wit::programs::spawn(&command)?)
            }
            spawned => Ok(spawned?),
        }
    }

    /// Runs it on this program's own streams, and returns its exit status.
    pub fn status(&self) -> io::Result<u8> {
        self.run(&mut io::stdin().lock(), &mut io::stdout())
    }

    /// Runs it from `input` to `output`, and returns its exit status. Its errors go to this program's.
    pub fn run(&self, input: &mut dyn BufRead, output: &mut dyn Write) -> io::Result<u8> {
        let process = self.spawn()?;
        output.flush()?;
        loop {
            match process.next(None) {
                Some(Event::Stdout(bytes)) => output.write_all(&bytes).and_then(|()| output.flush())?,
                Some(Event::Stderr(bytes)) => io::stderr().write_all(&bytes)?,
                Some(Event::WantsInput) => {
                    let ready = input.fill_buf()?;
                    let count = ready.len().min(MAX_WRITE_BYTES);
                    process.write(&ready[..count])?;
                    input.consume(count);
                }
                Some(Event::Exited(status)) => return Ok(status),
                None => {}
            }
        }
    }
}
