//! `rev`, `strings` and `envsubst`.

use std::io::{BufRead, Read, Write};

use lexopt::prelude::*;

use crate::{Result, open, or_stdin};

pub fn rev(mut parser: lexopt::Parser, output: &mut dyn Write) -> Result<u8> {
    let mut files = Vec::new();
    while let Some(argument) = parser.next()? {
        match argument {
            Value(file) => files.push(file.string()?),
            _ => return Err(argument.unexpected().into()),
        }
    }
    for file in or_stdin(files) {
        let (mut input, mut line) = (open(&file)?, String::new());
        while input.read_line(&mut line)? > 0 {
            let (text, end) = line.split_at(line.trim_end_matches('\n').len());
            write!(output, "{}{end}", text.chars().rev().collect::<String>())?;
            line.clear();
        }
    }
    Ok(0)
}

pub fn strings(mut parser: lexopt::Parser, output: &mut dyn Write) -> Result<u8> {
    let (mut files, mut shortest, mut radix) = (Vec::new(), 4, None);
    while let Some(argument) = parser.next()? {
        match argument {
            Short('a') | Long("all") => {}
            Short('n') | Long("bytes") => shortest = parser.value()?.parse::<std::num::NonZeroUsize>()?.get(),
            Short('t') | Long("radix") => radix = Some(parser.value()?.string()?),
            Value(file) => files.push(file.string()?),
            _ => return Err(argument.unexpected().into()),
        }
    }
    for file in or_stdin(files) {
        let (mut bytes, mut offset) = (Vec::new(), 0);
        open(&file)?.read_to_end(&mut bytes)?;
        for run in bytes.split(|byte| !matches!(byte, b'\t' | b' '..=b'~')) {
            if run.len() >= shortest {
                match radix.as_deref() {
                    None => {}
                    Some("d") => write!(output, "{offset:7} ")?,
                    Some("o") => write!(output, "{offset:7o} ")?,
                    Some("x") => write!(output, "{offset:7x} ")?,
                    Some(other) => return Err(format!("invalid radix '{other}'").into()),
                }
                output.write_all(run)?;
                writeln!(output)?;
            }
            offset += run.len() + 1;
        }
    }
    Ok(0)
}

/// The name in a `$NAME` or `${NAME}` that `text` starts with, and what follows it.
fn reference(text: &[u8]) -> Option<(&str, &[u8])> {
    let text = text.strip_prefix(b"$")?;
    let braced = text.strip_prefix(b"{");
    let text = braced.unwrap_or(text);
    let (name, rest) =
        text.split_at(text.iter().take_while(|c| c.is_ascii_alphanumeric() || **c == b'_').count());
    let name = str::from_utf8(name).ok().filter(|name| name.starts_with(|c: char| !c.is_ascii_digit()))?;
    Some((name, if braced.is_some() { rest.strip_prefix(b"}")? } else { rest }))
}

pub fn envsubst(mut parser: lexopt::Parser, output: &mut dyn Write) -> Result<u8> {
    let (mut format, mut lists) = (None, false);
    while let Some(argument) = parser.next()? {
        match argument {
            Short('v') | Long("variables") => lists = true,
            Value(text) if format.is_none() => format = Some(text.into_encoded_bytes()),
            _ => return Err(argument.unexpected().into()),
        }
    }
    let names: Option<Vec<_>> = format
        .as_ref()
        .map(|text| (0..text.len()).filter_map(|at| Some(reference(&text[at..])?.0)).collect());
    if lists {
        names.ok_or("missing arguments")?.iter().try_for_each(|name| writeln!(output, "{name}"))?;
        return Ok(0);
    }
    let mut bytes = Vec::new();
    open("-")?.read_to_end(&mut bytes)?;
    let mut rest = &bytes[..];
    while let Some((byte, after)) = rest.split_first() {
        match reference(rest).filter(|(name, _)| names.as_ref().is_none_or(|names| names.contains(name))) {
            Some((name, after)) => {
                output.write_all(std::env::var(name).unwrap_or_default().as_bytes())?;
                rest = after;
            }
            None => {
                output.write_all(&[*byte])?;
                rest = after;
            }
        }
    }
    Ok(0)
}
