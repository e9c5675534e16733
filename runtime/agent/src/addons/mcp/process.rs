//! A stdio server's processes: one group, with a clean environment, that cannot outlive Alice.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use alice_sandbox::Scrubber;
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

use crate::home::Home;

const MAX_TAIL_BYTES: usize = 600;

/// The end of a server's standard error, scrubbed.
pub(super) type StderrTail = Arc<Mutex<Vec<u8>>>;

pub(super) struct Launch<'a> {
    pub home: &'a Home,
    pub addon: &'a str,
    pub program: &'a str,
    pub arguments: &'a [String],
    pub env: &'a BTreeMap<String, String>,
    pub cwd: &'a str,
    pub scrubber: Scrubber,
}

/// Dropping it kills the whole group.
pub(super) struct Group {
    /// It leads the group, and kills it when its input closes, as it does however Alice ends.
    watchdog: Child,
    pub server: Child,
}

impl Drop for Group {
    fn drop(&mut self) {
        // The watchdog is never waited for before this, so its id cannot have passed to another process.
        if let Some(group) = self.watchdog.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

impl Launch<'_> {
    pub fn start(self, tail: StderrTail) -> io::Result<(Group, (ChildStdout, ChildStdin))> {
        let own_home = self.home.mcp_home(self.addon);
        alice_store::create_private_dir(&own_home).map_err(io::Error::other)?;
        let watchdog = Command::new("/bin/sh")
            .args(["-c", "trap '' HUP INT TERM; read line; kill -s KILL 0"])
            .env_clear()
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let lost = || io::Error::other("the process ended at once");
        // Not `Home::resolve`: a virtual environment's interpreter is a link that must not be followed.
        let program = match self.program.contains('/') {
            true => self.home.path().join(self.program),
            false => PathBuf::from(self.program),
        };
        let server = Command::new(program)
            .args(self.arguments)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into()))
            .env("HOME", own_home)
            .envs(self.env)
            .current_dir(self.home.path().join(self.cwd).components().as_path())
            .process_group(watchdog.id().ok_or_else(lost)?.cast_signed())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let mut group = Group { watchdog, server };
        let pipes = group.server.stdout.take().zip(group.server.stdin.take()).ok_or_else(lost)?;
        tokio::spawn(keep_tail(group.server.stderr.take().ok_or_else(lost)?, self.scrubber, tail));
        Ok((group, pipes))
    }
}

async fn keep_tail(mut pipe: ChildStderr, scrubber: Scrubber, tail: StderrTail) {
    let keep = |more: Vec<u8>| {
        let mut kept = tail.lock();
        kept.extend(more);
        let excess = kept.len().saturating_sub(MAX_TAIL_BYTES);
        kept.drain(..excess);
    };
    // Scrubbed before it is cut, or half a secret could stay.
    let (mut scrubbing, mut chunk) = (scrubber.stream(), vec![0; 8192]);
    while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
        keep(scrubbing.push(&chunk[..length]));
    }
    keep(scrubbing.finish());
}
