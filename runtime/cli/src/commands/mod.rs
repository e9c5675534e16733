//! The commands. All but a few are clients of the operator API.

pub mod access;
pub mod approvals;
pub mod attachments;
pub mod call;
pub mod changes;
pub mod cron;
pub mod data;
pub mod doctor;
pub mod environment;
pub mod events;
pub mod init;
pub mod kill;
pub mod lists;
pub mod login;
pub mod mcp_accept;
pub mod memory;
pub mod notify;
pub mod prompt;
pub mod status;
pub mod talk;

use std::path::PathBuf;

use alice_agent::Status;
use alice_agent::text::visible;

use crate::operator::Client;
use crate::operator::status::{NOW, STATUS};
use crate::terminal::{NOTICE, paint};

/// The exit status of a command whose turn waits for an approval.
const WAITS_FOR_APPROVAL: u8 = 3;

#[derive(clap::Args)]
pub struct Json {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct Workspace {
    /// Point the files and the shell at this folder
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
}

impl Workspace {
    /// The absolute path, since the daemon has another working folder.
    pub fn path(&self) -> anyhow::Result<Option<PathBuf>> {
        let real = |path: &PathBuf| {
            path.canonicalize().map_err(|error| anyhow::anyhow!("--workspace {}: {error}", path.display()))
        };
        self.workspace.as_ref().map(real).transpose()
    }
}

async fn current_status(client: &Client) -> anyhow::Result<Status> {
    Ok(client.send(STATUS, &NOW).await?.instance)
}

async fn show_problems(client: &Client) -> anyhow::Result<()> {
    for problem in current_status(client).await?.problems {
        tell!("{}", paint(NOTICE, visible(&problem)));
    }
    Ok(())
}

/// Whether it can be the id of an approval or a job, and so one segment of a route's path.
fn is_id(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric())
}
