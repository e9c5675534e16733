//! `alice addon test`: replays the calls that a project has saved. It uses no home.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use alice_agent::recordings::{FormatError, Replayer, read_test};
use anyhow::{Result, bail};

use super::replay::{Report, Row, TESTS};
use super::{author, install};
use crate::embedded::PROGRAMS;

#[derive(clap::Args)]
pub struct Test {
    /// The project's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Test this component, and build nothing
    #[arg(long, value_name = "SOURCE")]
    component: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn test(Test { dir, component, json }: Test) -> Result<ExitCode> {
    let folder = dir.join(TESTS);
    let mut paths: Vec<_> =
        fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension() == Some("json".as_ref()));
    paths.sort();
    if paths.is_empty() {
        bail!("{} has no saved calls; `alice addon replay NAME --save CALL` saves one", folder.display());
    }
    let component = match component {
        Some(source) => source,
        None => author::build(&dir).await?.to_string_lossy().into_owned(),
    };
    let candidate = install::examine_without_home(&component).await?;
    let (replayer, addon) = (Replayer::new(&candidate.sandbox, PROGRAMS), &candidate.addon);
    let mut report = Report::new(&candidate.name(), addon);
    for path in paths {
        let mut row = Row::new(&path.file_stem().unwrap_or_default().to_string_lossy(), &path);
        match fs::read(&path).map_err(FormatError::from).and_then(|bytes| read_test(&bytes)) {
            Ok(recording) => {
                row.set_recording(&recording);
                row.set_verdict(replayer.test(&Arc::new(recording), addon).await);
            }
            Err(error) => row.set_damaged(&error),
        }
        report.add(row);
    }
    // A test that cannot run has not passed.
    report.say(json).map(|status| if report.has_skipped() { ExitCode::FAILURE } else { status })
}
