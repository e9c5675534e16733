//! Replays an addon's recorded calls, and saves one as a test.

mod report;
mod save;

use std::path::PathBuf;

use alice_agent::Home;
use alice_agent::config::Config;
use alice_agent::recordings::{Listed, RecordingFolder, Replayer};
use alice_sandbox::{Addon, Sandbox};
use anyhow::Result;

pub use report::{Report, Row};
pub use save::{TESTS, save};

use crate::embedded::PROGRAMS;
use crate::operator::Client;
use crate::operator::calls::FLUSH_RECORDINGS;

#[derive(clap::Args)]
pub struct Saving {
    /// Replay nothing, but save this call as a test for `alice addon test`
    #[arg(long, value_name = "CALL", conflicts_with_all = ["source", "from_home", "sha256", "json"])]
    pub save: Option<String>,
    /// The project to save it in [default: this folder]
    #[arg(long, value_name = "DIR", requires = "save")]
    into: Option<PathBuf>,
    /// Save it without asking
    #[arg(long, short, requires = "save")]
    yes: bool,
}

/// Has a running Alice write the calls that have only just ended.
pub async fn flush(home: &Home) -> Result<()> {
    let client = Client::new(home, None)?;
    // With none running, every call is written already.
    let _ = client.send(FLUSH_RECORDINGS, &()).await;
    client.close().await;
    Ok(())
}

async fn list(home: &Home, name: &str) -> Result<Vec<Listed>> {
    flush(home).await?;
    let config = Config::load(home).map(|config| config.recordings).unwrap_or_default();
    Ok(RecordingFolder::of(home).list(name, &config)?)
}

/// The version of an addon that is tried, and the one that is pinned if that still loads.
pub struct Trial<'a> {
    pub config: &'a Config,
    pub name: &'a str,
    /// It runs both.
    pub sandbox: &'a Sandbox,
    pub addon: &'a Addon,
    pub pinned: Option<&'a Addon>,
}

impl Trial<'_> {
    /// Replays this home's calls, and then those of the home that the version comes from.
    pub async fn run(&self, other: Option<&Home>) -> Result<Report> {
        let (replayer, mut report) =
            (Replayer::new(self.sandbox, PROGRAMS).masking(self.config), Report::new(self.name, self.addon));
        for (home, is_other) in [(&self.config.home, false)].into_iter().chain(other.map(|home| (home, true)))
        {
            for listed in list(home, self.name).await? {
                let mut row = Row::new(&listed.id, &listed.path);
                (row.at, row.stranger) = (Some(listed.at), !listed.is_owners);
                row.home = is_other.then(|| home.path().to_owned());
                match listed.read() {
                    // A running Alice has pruned it meanwhile.
                    Err(_) if !listed.path.exists() => continue,
                    Err(error) => row.set_damaged(&error),
                    Ok(mut call) => {
                        call.mask(self.config);
                        let mut versions = [self.addon].into_iter().chain(self.pinned);
                        let recorded = versions.find(|version| version.digest == call.digest);
                        row.set_call(&call);
                        if let Ok(recording) = &call.recording {
                            row.set_verdict(replayer.judge(recording, self.addon, recorded).await);
                        }
                    }
                }
                report.add(row);
            }
        }
        Ok(report)
    }
}
