//! The part of `std::process` that `env`, `find` and `xargs` use, on the host's programs.

use std::ffi::OsStr;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use alice_program::process::{self, Event, Process};

/// The longest command line that `try_arg` makes, which is also the default of GNU's `xargs`.
pub const MAX_COMMAND_BYTES: usize = 128 * 1024;
/// The most commands that `Jobs` runs at once. More would risk the host's limit on running programs.
const MAX_JOBS: usize = 8;

pub struct ExitStatus(u8);

impl ExitStatus {
    pub fn success(&self) -> bool {
        self.0 == 0
    }

    pub fn code(&self) -> Option<i32> {
        Some(self.0.into())
    }
}

pub struct Command {
    inner: process::Command,
    argument_bytes: usize,
    /// The host takes only UTF-8, and a name with a byte replaced would be another file's.
    has_invalid_text: bool,
}

impl Command {
    pub fn new(name: impl AsRef<OsStr>) -> Self {
        let name = name.as_ref();
        Self {
            inner: process::Command::new(name.to_string_lossy(), Vec::<String>::new()),
            argument_bytes: name.len() + 1,
            has_invalid_text: name.to_str().is_none(),
        }
    }

    pub fn arg(&mut self, argument: impl AsRef<OsStr>) -> &mut Self {
        let argument = argument.as_ref();
        self.has_invalid_text |= argument.to_str().is_none();
        self.argument_bytes += argument.len() + 1;
        self.inner.arguments.push(argument.to_string_lossy().into_owned());
        self
    }

    pub fn args(&mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> &mut Self {
        arguments.into_iter().fold(self, Self::arg)
    }

    /// Adds an argument unless the command line would grow too long.
    pub fn try_arg(&mut self, argument: impl AsRef<OsStr>) -> io::Result<&mut Self> {
        if self.argument_bytes + argument.as_ref().len() >= MAX_COMMAND_BYTES {
            return Err(ErrorKind::ArgumentListTooLong.into());
        }
        Ok(self.arg(argument))
    }

    pub fn current_dir(&mut self, directory: impl AsRef<Path>) -> &mut Self {
        self.inner.directory = directory.as_ref().into();
        self
    }

    /// Runs it on this program's own streams.
    pub fn status(&self) -> io::Result<ExitStatus> {
        self.checked()?.status().map(ExitStatus)
    }

    /// The name and the arguments.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.inner.name).chain(&self.inner.arguments).map(String::as_str)
    }

    fn checked(&self) -> io::Result<&process::Command> {
        if self.has_invalid_text {
            return Err(io::Error::new(ErrorKind::InvalidData, "an argument is not valid UTF-8"));
        }
        Ok(&self.inner)
    }
}

/// Commands that run side by side, with no input, on this program's standard output and error.
pub struct Jobs {
    limit: usize,
    running: Vec<(String, Process)>,
}

impl Jobs {
    /// A limit of 0 means as many as possible.
    pub fn new(limit: usize) -> Self {
        Self { limit: if limit == 0 { MAX_JOBS } else { limit.min(MAX_JOBS) }, running: Vec::new() }
    }

    /// Starts a command. If that reaches the limit, this waits for any one to end, and returns its status.
    pub fn start(&mut self, command: &Command) -> io::Result<Option<ExitStatus>> {
        self.running.push((command.inner.name.clone(), command.checked()?.spawn()?));
        if self.running.len() < self.limit { Ok(None) } else { self.wait() }
    }

    /// Waits for any command to end. `None` means that none is running.
    pub fn wait(&mut self) -> io::Result<Option<ExitStatus>> {
        while !self.running.is_empty() {
            process::wait(&self.running.iter().map(|(_, process)| process).collect::<Vec<_>>(), None);
            for index in 0..self.running.len() {
                let process = &self.running[index].1;
                match process.next(Some(0)) {
                    Some(Event::Stdout(bytes)) => write_stdout(&bytes)?,
                    Some(Event::Stderr(bytes)) => io::stderr().write_all(&bytes)?,
                    Some(Event::WantsInput) => process.write(&[])?,
                    Some(Event::Exited(status)) => {
                        let (name, _) = self.running.remove(index);
                        return status_if_started(&name, status).map(Some);
                    }
                    None => {}
                }
            }
        }
        Ok(None)
    }
}

pub fn write_stdout(bytes: &[u8]) -> io::Result<()> {
    io::stdout().write_all(bytes)?;
    io::stdout().flush()
}

/// The shell looks for a name that is no program's, and reports that it could not start one as 126 or 127.
/// This tells those from the same statuses of a command that did start.
fn status_if_started(name: &str, status: u8) -> io::Result<ExitStatus> {
    let can_start = || {
        if name.contains('/') {
            Path::new(name).is_file() && crate::fs::has_mode(name, 0o111)
        } else {
            process::names().iter().any(|program| program == name)
        }
    };
    match status {
        126 if !can_start() => Err(ErrorKind::PermissionDenied.into()),
        127 if !can_start() => Err(ErrorKind::NotFound.into()),
        _ => Ok(ExitStatus(status)),
    }
}
