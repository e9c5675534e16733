//! `alice addon`: writing addons, and installing them.

mod author;
mod install;
mod replay;
mod test;

use std::path::PathBuf;
use std::process::ExitCode;

use crate::operator::Start;

#[derive(clap::Subcommand)]
pub enum Command {
    #[command(flatten)]
    Author(author::Command),
    /// Build a project, and replay the calls that are saved in it. This needs no home
    #[command(after_help = "Example: alice addon test weather")]
    Test(test::Test),
    #[command(flatten)]
    Install(Box<install::Command>),
}

/// `home` is as the user gave it, because a command that needs no instance must not make one.
pub async fn run(home: Option<PathBuf>, command: Command, start: Start) -> anyhow::Result<ExitCode> {
    match command {
        Command::Author(command) => author::run(home, command).await,
        Command::Test(command) => test::test(command).await,
        Command::Install(command) => install::run(home, *command, start).await,
    }
}
