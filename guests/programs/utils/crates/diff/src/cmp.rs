//! cmp.

use std::fs;
use std::io::{self, BufRead, Read, Write};

use anyhow::{Result, bail};
use cli::Values;
use lexopt::Arg::{Long, Short, Value};

pub fn run(_: &str, mut parser: lexopt::Parser) -> Result<u8> {
    let (mut silent, mut list, mut show_bytes) = (false, false, false);
    let (mut limit, mut skips, mut operands) = (u64::MAX, [0u64; 2], Vec::new());
    while let Some(argument) = parser.next()? {
        match argument {
            Short('s') | Long("silent" | "quiet") => silent = true,
            Short('l') | Long("verbose") => list = true,
            Short('b') | Long("print-bytes") => show_bytes = true,
            Short('n') | Long("bytes") => limit = parser.number()?,
            Short('i') | Long("ignore-initial") => {
                let text = parser.text()?;
                let (first, second) = text.split_once(':').unwrap_or((&text, &text));
                skips = [first.parse()?, second.parse()?];
            }
            Value(operand) => operands.push(cli::string(operand)),
            _ => return Err(argument.unexpected().into()),
        }
    }
    let names = match &operands[..] {
        _ if silent && list => bail!("options -l and -s are incompatible"),
        [only] => [only.as_str(), "-"],
        [first, second, rest @ ..] if rest.len() <= 2 => {
            for (skip, text) in skips.iter_mut().zip(rest) {
                *skip = text.parse()?;
            }
            [first.as_str(), second.as_str()]
        }
        _ => bail!("expected one or two files"),
    };
    if names == ["-", "-"] {
        return Ok(0);
    }
    let open = |side: usize| -> Result<_> {
        let mut input = cli::open(names[side])?;
        io::copy(&mut input.by_ref().take(skips[side]), &mut io::sink())?;
        Ok(input.take(limit))
    };
    let (mut first, mut second) = match (open(0), open(1)) {
        (Err(_), _) | (_, Err(_)) if silent => return Ok(2),
        (first, second) => (first?, second?),
    };
    let size = |side: usize| {
        Some(fs::metadata(names[side]).ok().filter(fs::Metadata::is_file)?.len().saturating_sub(skips[side]))
    };
    let width = (0..2).filter_map(size).fold(limit.min(i64::MAX as u64), u64::min).to_string().len();
    let (mut output, mut offset, mut line, mut status) = (cli::stdout(), 0u64, 1, 0);
    loop {
        let (old, new) = (first.fill_buf()?, second.fill_buf()?);
        let count = old.len().min(new.len());
        if count == 0 {
            output.flush()?;
            if old.len() != new.len() && !silent {
                cli::warn(format!("EOF on {} after byte {offset}", names[usize::from(new.is_empty())]));
            }
            return Ok(status | u8::from(old.len() != new.len()));
        }
        for (&a, &b) in old.iter().zip(new) {
            offset += 1;
            if a == b {
                line += u64::from(a == b'\n');
                continue;
            }
            status = 1;
            match (list, show_bytes) {
                _ if silent => {}
                (true, false) => writeln!(output, "{offset:width$} {a:3o} {b:3o}")?,
                (true, true) => {
                    writeln!(output, "{offset:width$} {a:3o} {:4} {b:3o} {}", shown(a), shown(b))?
                }
                (false, _) => {
                    let bytes = format!(" is {a:3o} {} {b:3o} {}", shown(a), shown(b));
                    let bytes = if show_bytes { &*bytes } else { "" };
                    writeln!(output, "{} {} differ: byte {offset}, line {line}{bytes}", names[0], names[1])?;
                }
            }
            if !list {
                output.flush()?;
                return Ok(status);
            }
        }
        first.consume(count);
        second.consume(count);
    }
}

/// A byte as `cat -t` shows it.
fn shown(byte: u8) -> String {
    match byte {
        128.. => format!("M-{}", shown(byte - 128)),
        ..32 | 127 => format!("^{}", char::from(byte ^ 0x40)),
        _ => char::from(byte).to_string(),
    }
}
