//! The process that runs `alice addon` for the console.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::process::Stdio;

use alice_agent::{AgentError, Home, Result};
use alice_sandbox::temporary;
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{ChildStdin, ChildStdout, Command};

use crate::process::own_executable;
use crate::terminal::relay::Message;

fn failed(error: io::Error) -> AgentError {
    AgentError::Unavailable(format!("the installer failed: {error}"))
}

/// Holds the uploaded file and the child's temporary files, so that a child that is killed leaves none.
pub struct Folder {
    root: TempDir,
    _hold: File,
}

impl Folder {
    pub fn new() -> Result<Self> {
        let root = temporary::builder().tempdir().map_err(failed)?;
        let folder = Self { _hold: temporary::hold(root.path()).map_err(failed)?, root };
        fs::create_dir(folder.working()).map_err(failed)?;
        Ok(folder)
    }

    fn working(&self) -> PathBuf {
        self.root.path().join("upload")
    }

    fn stderr(&self) -> PathBuf {
        self.root.path().join("stderr")
    }

    pub fn put(&self, name: &str, content: &[u8]) -> Result<()> {
        fs::write(self.working().join(name), content).map_err(failed)
    }
}

/// Dropping it kills the command, and the compiler that it may have started.
pub struct Child {
    process: tokio::process::Child,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
    folder: Folder,
}

impl Child {
    pub fn start(home: &Home, arguments: &[String], folder: Folder) -> Result<Self> {
        let mut command = Command::new(own_executable().map_err(failed)?);
        command.arg("--home").arg(home.path()).arg("addon").args(arguments);
        command.current_dir(folder.working()).env("TMPDIR", folder.root.path()).process_group(0);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(folder.stderr()).map_err(failed)?);
        let mut process = command.spawn().map_err(failed)?;
        let pipes = process.stdin.take().zip(process.stdout.take());
        let (input, output) = pipes.ok_or_else(|| failed(io::ErrorKind::BrokenPipe.into()))?;
        Ok(Self { process, input, output: BufReader::new(output).lines(), folder })
    }

    /// Gives `None` once it has ended. It is safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Message>> {
        let line = self.output.next_line().await.map_err(failed)?;
        Ok(line.map(|line| serde_json::from_str(&line)).transpose()?)
    }

    pub async fn answer(&mut self, answer: &str) -> Result<()> {
        let line = serde_json::to_string(answer)? + "\n";
        self.input.write_all(line.as_bytes()).await.map_err(failed)
    }

    /// Waits for its end. If it failed, gives the first line of its standard error, where a bad argument is named.
    pub async fn failure(&mut self) -> Result<Option<String>> {
        let status = self.process.wait().await.map_err(failed)?;
        let said = fs::read_to_string(self.folder.stderr()).unwrap_or_default();
        let cause = said.lines().next().map(|line| line.trim_start_matches("error: ").to_owned());
        Ok((!status.success()).then(|| cause.unwrap_or_else(|| format!("the installer ended with {status}"))))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // It has no id once it has been waited for, so this cannot reach a later process.
        if let Some(group) = self.process.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}
