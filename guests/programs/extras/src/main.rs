//! Small commands that belong to no suite. Each has the options in daily use, and refuses the others.

mod column;
mod hex;
mod table;
mod text;
mod tree;
mod yq;

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;
use std::process::ExitCode;

use alice_program::process::{self, Command};
use lexopt::prelude::*;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    let name = alice_program::start();
    let command = match name.as_str() {
        "column" => column::column,
        "envsubst" => text::envsubst,
        "hexdump" => hex::hexdump,
        "rev" => text::rev,
        "shasum" => shasum,
        "strings" => text::strings,
        "summarise-table" => table::summarise,
        "tree" => tree::tree,
        "uuidgen" => uuidgen,
        "which" => which,
        "xxd" => hex::xxd,
        "yq" => yq::yq,
        _ => |_: lexopt::Parser, _: &mut dyn Write| Err("no such command".into()),
    };
    let mut output = BufWriter::with_capacity(1 << 16, io::stdout());
    let status = command(lexopt::Parser::from_env(), &mut output);
    let flushed = output.flush();
    match status.and_then(|status| Ok(flushed.map(|()| status)?)) {
        Ok(status) => status.into(),
        Err(error) => {
            eprintln!("{name}: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Opens a file, or standard input for `-`.
fn open(name: &str) -> Result<Box<dyn BufRead>> {
    if name == "-" {
        return Ok(Box::new(io::stdin().lock()));
    }
    let file = File::open(name).map_err(|error| format!("{name}: {error}"))?;
    Ok(Box::new(BufReader::with_capacity(1 << 16, file)))
}

/// The files, or standard input if there are none.
fn or_stdin(files: Vec<String>) -> Vec<String> {
    if files.is_empty() { vec!["-".into()] } else { files }
}

fn read_text(name: &str) -> Result<String> {
    let mut text = String::new();
    open(name)?.read_to_string(&mut text).map_err(|error| format!("{name}: {error}"))?;
    Ok(text)
}

fn which(mut parser: lexopt::Parser, output: &mut dyn Write) -> Result<u8> {
    let (mut all, mut quiet, mut names) = (false, false, Vec::new());
    while let Some(argument) = parser.next()? {
        match argument {
            Short('a') => all = true,
            Short('s') => quiet = true,
            Value(name) => names.push(name.string()?),
            _ => return Err(argument.unexpected().into()),
        }
    }
    let (programs, folders) = (process::names(), std::env::var("PATH").unwrap_or_default());
    let is_command = |path: &String| match path.rsplit_once('/') {
        Some(("/usr/bin" | "/bin", name)) if programs.iter().any(|program| program == name) => true,
        _ => {
            Path::new(path).is_file()
                && alice_program::metadata::mode(path).is_ok_and(|mode| mode & 0o111 != 0)
        }
    };
    let mut status = u8::from(names.is_empty());
    for name in names {
        let in_folder = |folder: &str| format!("{}/{name}", if folder.is_empty() { "." } else { folder });
        let paths =
            if name.contains('/') { vec![name.clone()] } else { folders.split(':').map(in_folder).collect() };
        let found: Vec<_> =
            paths.into_iter().filter(is_command).take(if all { usize::MAX } else { 1 }).collect();
        status |= u8::from(found.is_empty());
        found.iter().filter(|_| !quiet).try_for_each(|path| writeln!(output, "{path}"))?;
    }
    Ok(status)
}

/// Hands the work to `sha1sum` or one of its relatives, whose output is the same.
fn shasum(mut parser: lexopt::Parser, _: &mut dyn Write) -> Result<u8> {
    let (mut bits, mut options, mut files) = (None, Vec::new(), Vec::new());
    while let Some(argument) = parser.next()? {
        match argument {
            Short('a') | Long("algorithm") => bits = Some(parser.value()?.string()?),
            Short('b') | Long("binary") => options.push("-b".into()),
            Short('c') | Long("check") => options.push("-c".into()),
            Short('s') | Long("status") => options.push("--status".into()),
            Short('q') | Long("quiet") => options.push("--quiet".into()),
            Value(file) => files.push(file.string()?),
            _ => return Err(argument.unexpected().into()),
        }
    }
    let bits = bits.unwrap_or("1".into());
    if !["1", "224", "256", "384", "512"].contains(&bits.as_str()) {
        return Err(format!("unknown algorithm {bits}").into());
    }
    Ok(Command::new(format!("sha{bits}sum"), [options, vec!["--".into()], files].concat()).status()?)
}

fn uuidgen(mut parser: lexopt::Parser, output: &mut dyn Write) -> Result<u8> {
    while let Some(argument) = parser.next()? {
        if !matches!(argument, Short('r') | Long("random")) {
            return Err(argument.unexpected().into());
        }
    }
    writeln!(output, "{}", uuid::Uuid::new_v4())?;
    Ok(0)
}
