//! Runs a toolchain's programs. `install` is what to do about a missing one, as a sentence.

use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use anyhow::{Error, Result, anyhow};

/// Whatever the program prints goes to standard error.
pub fn run(command: &mut Command, install: &str) -> Result<()> {
    let status = command.stdin(Stdio::null()).stdout(std::io::stderr()).status();
    if !status.map_err(|error| not_started(command, &error, install))?.success() {
        return Err(failed(command));
    }
    Ok(())
}

/// Returns the program's standard output, trimmed. Its standard error is shown.
pub fn read(command: &mut Command, install: &str) -> Result<String> {
    let output = output(command.stderr(Stdio::inherit()), install)?;
    if !output.status.success() {
        return Err(failed(command));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Shows nothing, and fails only if the program does not start.
pub fn output(command: &mut Command, install: &str) -> Result<Output> {
    command.stdin(Stdio::null()).output().map_err(|error| not_started(command, &error, install))
}

fn name(command: &Command) -> std::ffi::os_str::Display<'_> {
    Path::new(command.get_program()).file_name().unwrap_or_default().display()
}

fn failed(command: &Command) -> Error {
    anyhow!("{} failed; its own messages are above", name(command))
}

fn not_started(command: &Command, error: &std::io::Error, install: &str) -> Error {
    match error.kind() {
        ErrorKind::NotFound => anyhow!("{} was not found. {install}", command.get_program().display()),
        _ => anyhow!("{} cannot be started: {error}", command.get_program().display()),
    }
}
