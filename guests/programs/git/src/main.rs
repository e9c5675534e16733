//! The commands of Git that only read. Their output is Git's, and what they do not support is an error.
//!
//! The host's `repository` interface serves commits, trees and the index. The working tree is read as ordinary
//! files, so changes that are still staged show.

mod args;
mod commands;
mod diff;
mod error;
mod history;
mod paths;
mod repo;
mod worktree;

use std::io::{self, BufWriter, StdoutLock, Write};
use std::process::ExitCode;

use crate::args::Args;
use crate::commands::COMMANDS;
use crate::error::{Error, Result, fatal};
use crate::repo::Repo;

pub type Output = BufWriter<StdoutLock<'static>>;

const WRITING: &str = "add am apply bisect checkout cherry-pick clean clone commit fetch gc init merge mv pull \
    push rebase reset restore revert rm stash submodule switch update-index update-ref worktree";

fn main() -> ExitCode {
    alice_program::start();
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let result = run(std::env::args().skip(1), &mut out);
    let flushed = out.flush();
    ExitCode::from(result.and_then(|status| Ok(flushed.map(|()| status)?)).unwrap_or_else(|error| {
        eprintln!("fatal: {error}");
        error.status()
    }))
}

fn run(mut words: impl Iterator<Item = String>, out: &mut Output) -> Result<u8> {
    let names = || COMMANDS.map(|(name, _)| name).join(", ");
    let mut quote_path = None;
    let name = loop {
        match words.next().as_deref() {
            Some("-C") => {
                let folder = words.next().ok_or(Error::Usage("no directory given for '-C'".into()))?;
                if let Err(error) = std::env::set_current_dir(&folder) {
                    fatal!("cannot change to '{folder}': {error}");
                }
            }
            Some("-c") => match words.next().unwrap_or_default().to_lowercase().as_str() {
                "core.quotepath=false" | "core.quotepath=off" => quote_path = Some(false),
                "color.ui=never" | "color.ui=false" | "core.pager=cat" | "core.pager=" => {}
                setting => return Err(Error::Usage(format!("the setting '{setting}' is not supported"))),
            },
            Some("--no-pager" | "-P" | "--no-optional-locks") => {}
            Some("--version" | "-v" | "version") => {
                writeln!(out, "git version 2.47.0 (Alice's read-only subset)")?;
                return Ok(0);
            }
            word @ (None | Some("--help" | "-h" | "help")) => {
                writeln!(
                    out,
                    "usage: git [-C <path>] <command> [<args>]\n\nThis git only reads: {}.",
                    names()
                )?;
                return Ok(u8::from(word.is_none()));
            }
            Some(option) if option.starts_with('-') => return Err(args::unsupported(option)),
            Some(name) => break name.to_owned(),
        }
    };
    let Some((_, command)) = COMMANDS.iter().find(|(known, _)| *known == name) else {
        let why = match name.as_str() {
            "config" | "remote" => "a repository's config is never read out, since it may hold credentials",
            name if WRITING.split(' ').any(|writing| writing == name) => "this git only reads",
            _ => "it is not one of this git's commands",
        };
        fatal!("'git {name}' is not available: {why}. There are: {}", names());
    };
    if let Some(name) =
        ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"].iter().find(|name| std::env::var_os(name).is_some())
    {
        fatal!("{name} is not supported; use git -C");
    }
    let mut repo = Repo::open(&std::env::current_dir()?.to_string_lossy())?;
    repo.summary.quote_path = quote_path.unwrap_or(repo.summary.quote_path);
    let status = command(&repo, Args::new(words), out)?;

    out.flush()?;
    let omissions = repo.take_omissions();
    for (path, why) in &omissions {
        eprintln!("error: '{path}' is left out, because {why}");
    }
    Ok(if omissions.is_empty() { status } else { status.max(1) })
}
