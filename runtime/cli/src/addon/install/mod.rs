//! Looking at components, pinning them and publishing them.

use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {}

pub async fn run(_home: Option<PathBuf>, command: Command) -> anyhow::Result<ExitCode> {
    match command {}
}
