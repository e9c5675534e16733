//! The `bash` tool: runs the program `bash`, and words what it did for the model.

mod report;

use alice_sdk::programs::{Command, Event};
use alice_sdk::{Capability, Result, ToolOutput, config, export, fs, manifest, tool};

use report::Output;

/// Runs a bash command in the workspace, with coreutils, grep, sed, awk, jq, find, zip, python3 (with pytest,
/// openpyxl, docx and pypdf), js, curl and read-only git. Files sent in this chat are in /uploads.
#[tool]
fn bash(command: &str) -> Result<ToolOutput> {
    let (time_zone, workspace) = (config::context()?.time_zone, fs::current_dir().unwrap_or("/tmp".into()));
    let variables = [
        ("HOME", "/home/alice"),
        ("USER", "alice"),
        ("PATH", "/usr/local/bin:/usr/bin:/bin"),
        ("LANG", "C.UTF-8"),
        ("TZ", &time_zone),
        ("WORKSPACE", &workspace),
    ];
    let environment = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    let shell = Command { environment, ..Command::new("bash", ["-c", command]) }.spawn()?;

    let mut output = Output::default();
    let status = loop {
        match shell.next(None) {
            Some(Event::Stdout(bytes)) => output.stdout.add(&bytes),
            Some(Event::Stderr(bytes)) => output.stderr.add(&bytes),
            Some(Event::WantsInput) => shell.write(&[])?,
            Some(Event::Exited(status)) => break status,
            None => {}
        }
    };
    Ok(ToolOutput { is_error: status != 0, ..ToolOutput::new(output.report(status)) })
}

export! {
    manifest: manifest!().request([
        Capability::Read("*"),
        Capability::Write("*"),
        Capability::Http("*"),
        Capability::Tool("*"),
        Capability::Program("*"),
    ]),
    tools: [bash],
}
