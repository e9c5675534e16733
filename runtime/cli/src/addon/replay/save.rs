//! `alice addon replay --save`: shows what a recorded call holds, and writes it into a project.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use alice_agent::recordings::{Replayer, Verdict, test_text};
use alice_agent::text::{head, visible_line};
use alice_sandbox::recording::{Asked, File, FileKind, Recording};
use anyhow::{Result, anyhow, bail};

use super::{Saving, Trial, list};
use crate::embedded::PROGRAMS;
use crate::home::leftovers::write_private;
use crate::terminal::{self, NOTICE, paint};

/// Where a project keeps its saved calls.
pub const TESTS: &str = "tests/replay";
const MAX_LINE_BYTES: usize = 200;

pub async fn save(trial: &Trial<'_>, id: &str, saving: &Saving) -> Result<()> {
    let (home, name, project) =
        (&trial.config.home, trial.name, saving.into.as_deref().unwrap_or(Path::new(".")));
    if !project.is_dir() {
        bail!("{} is not a folder; name the addon's project with --into", project.display());
    }
    let listed = list(home, name).await?.into_iter().find(|listed| listed.id == id).ok_or_else(|| {
        anyhow!(
            "`{name}` has no recorded call {id}; {} lists them",
            home.command(&format!("addon replay {name}"))
        )
    })?;
    let mut call =
        listed.read().map_err(|error| anyhow!("{} was not saved: {error}", listed.path.display()))?;
    call.mask(trial.config);
    let mut recording =
        call.recording.map_err(|reason| anyhow!("the call {id} cannot be saved: {reason}"))?;
    let replayer = Replayer::new(trial.sandbox, PROGRAMS).masking(trial.config);
    let mut replayed = replayer.run(&recording, trial.addon).await;
    if replayer.mask(&mut replayed) {
        bail!("the call {id} cannot be saved: the addon can decode a secret from what it holds");
    }
    if call.digest == trial.addon.digest {
        if let Verdict::Skipped(reason) = replayer.judge(&recording, trial.addon, Some(trial.addon)).await {
            bail!("the call {id} would make no test: {reason}");
        }
        if recording.is_masked {
            // The test expects what the addon makes of the mask, and not what it made of the secret.
            Arc::make_mut(&mut recording).outcome = replayed.outcome;
        }
    }

    say!("The call {id} holds:");
    for line in contents(&recording) {
        let cut =
            if line.len() > MAX_LINE_BYTES { format!("… ({} bytes)", line.len()) } else { String::new() };
        say!("  {}{cut}", visible_line(head(&line, MAX_LINE_BYTES)));
    }
    let path = project.join(TESTS).join(alice_store::file_name(&format!("{}-{id}.json", call.tool)));
    tell!(
        "{}",
        paint(NOTICE, "Whoever gets the project can read all of this. Only the home's secrets are masked.")
    );
    if !saving.yes {
        if !terminal::is_interactive() {
            bail!("nothing was saved, since there is no terminal to ask in; pass --yes to agree");
        }
        let answer =
            terminal::ask(&format!("Save it as {}? [y/N]", path.display())).await.unwrap_or_default();
        if !["y", "yes"].contains(&answer.to_lowercase().as_str()) {
            bail!("nothing was saved");
        }
    }
    let folder = project.join(TESTS);
    fs::create_dir_all(&folder).map_err(|error| anyhow!("{} cannot be made: {error}", folder.display()))?;
    write_private(&path, test_text(&recording)?.as_bytes())?;
    tell!("Saved {}. `alice addon test` runs it.", path.display());
    Ok(())
}

/// A line for each thing in a recording that may be private.
fn contents(Recording { call, setup, inputs, outcome, .. }: &Recording) -> Vec<String> {
    let mut lines = vec![match call {
        Asked::Tool { name, arguments } => format!("call: {name} {arguments}"),
        Asked::Program(command) => format!(
            "run: {:?} with {} bytes of input and the variables {:?}",
            command.arguments,
            command.input.len(),
            command.environment
        ),
    }];
    lines.push(format!("settings: {}", setup.settings));
    lines.extend(setup.variables.iter().map(|(name, value)| format!("variable: {name}={value}")));
    lines.push(format!("context: {}", serde_json::json!(setup.context)));
    lines.push(format!("grants: {}", serde_json::json!(setup.grants)));
    lines.extend(inputs.files.iter().map(|(path, file)| format!("file: {path} ({})", describe(file))));
    lines.extend(inputs.excluded.keys().map(|path| format!("file: {path} (refused; only its name)")));
    for response in &inputs.responses {
        let (line, bytes) = (&response.request.line, response.body.len());
        lines.push(format!("response: {line} ({} headers, {bytes} bytes)", response.headers.len()));
    }
    lines.extend(
        inputs
            .answers
            .iter()
            .map(|kept| format!("answer: {} {} {}", kept.service, kept.request, kept.answer)),
    );
    for run in &inputs.runs {
        let bytes = run.command.input.len() + run.streams.stdout.len() + run.streams.stderr.len();
        let written: Vec<_> = run.left.writes.keys().collect();
        lines.push(format!(
            "program: {:?} ({bytes} bytes through its streams; wrote {written:?})",
            run.command.arguments
        ));
    }
    lines.push(format!(
        "clocks: {} readings, and the seed of its random numbers",
        inputs.clocks.values().flatten().count()
    ));
    lines.extend(outcome.output.iter().map(|output| format!("output: {}", serde_json::json!(output))));
    lines.extend(outcome.streams.iter().map(|streams| format!("output: {}", serde_json::json!(streams))));
    lines.extend(outcome.error.iter().map(|error| format!("error: {error}")));
    lines.extend(outcome.files.iter().map(|(path, file)| format!("staged: {path} ({})", describe(file))));
    lines.extend(outcome.store.keys().map(|key| format!("staged: the store's key {key:?}")));
    lines.extend(outcome.changes.iter().map(|change| format!("staged: {change}")));
    for request in &outcome.requests {
        let (headers, bytes) = (&request.headers, request.body.len());
        lines.push(format!("request: {} ({bytes} bytes, headers {headers:?})", request.line));
    }
    lines.extend(outcome.denials.iter().map(ToString::to_string));
    lines
}

fn describe(file: &File) -> String {
    match file {
        File { content: Some(content), .. } => format!("its content, {} bytes", content.len()),
        File { entries: Some(entries), hidden, .. } => {
            format!("its listing, {} names", entries.len() + hidden.len())
        }
        File { parts, .. } if !parts.is_empty() => {
            format!("{} bytes of its content", parts.iter().map(|(_, part)| part.len()).sum::<usize>())
        }
        File { kind: FileKind::Absent, .. } => "not there".into(),
        File { target: Some(target), .. } => format!("a link to {target}"),
        _ => "only its name, size, mode and time".into(),
    }
}
