//! Runs programs. The bundled ones need no grant, and those that the operator added need `programs`.

use crate::Result;
use crate::bindings::imports::programs;
pub use crate::bindings::imports::programs::{Command, Event, Process, names, wait};

/// The most that one [`Process::write`] takes.
const MAX_WRITE_BYTES: usize = 1 << 20;

/// What a program wrote, and its exit status.
#[derive(Debug, Default)]
pub struct Output {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub status: u8,
}

impl Command {
    /// A command with no variables, in this addon's working folder.
    pub fn new(name: &str, arguments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let arguments = arguments.into_iter().map(Into::into).collect();
        Self { name: name.into(), arguments, environment: Vec::new(), directory: None }
    }

    pub fn spawn(&self) -> Result<Process> {
        Ok(programs::spawn(self)?)
    }

    /// Runs it to its end on `input`, and keeps all that it writes.
    pub fn output(&self, input: &[u8]) -> Result<Output> {
        let (process, mut output) = (self.spawn()?, Output::default());
        let mut input = input.chunks(MAX_WRITE_BYTES);
        loop {
            match process.next(None) {
                Some(Event::Stdout(bytes)) => output.stdout.extend(bytes),
                Some(Event::Stderr(bytes)) => output.stderr.extend(bytes),
                Some(Event::WantsInput) => process.write(input.next().unwrap_or_default())?,
                Some(Event::Exited(status)) => return Ok(Output { status, ..output }),
                None => {}
            }
        }
    }
}
