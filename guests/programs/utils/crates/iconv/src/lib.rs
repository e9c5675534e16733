//! A command line for encoding_rs.

mod charset;
mod transliterate;

use std::fs;
use std::io::{self, Write};

use anyhow::{Context, Result, bail};
use cli::Values;
use lexopt::Arg::{Long, Short, Value};

use crate::charset::Charset;

pub const ICONV: cli::Command = cli::Command {
    run,
    failure: 1,
    usage: "[-cl] [-f CHARSET] [-t CHARSET[//TRANSLIT][//IGNORE]] [-o FILE] [FILE...]",
};

struct Converter {
    from: Charset,
    to: Charset,
    transliterates: bool,
    skips: bool,
    has_skipped: bool,
}

fn run(_: &str, mut parser: lexopt::Parser) -> Result<u8> {
    let (mut from, mut to, mut omits) = (String::new(), String::new(), false);
    let (mut target, mut paths) = (None, Vec::new());
    while let Some(argument) = parser.next()? {
        match argument {
            Short('f') | Long("from-code") => from = parser.text()?.to_uppercase(),
            Short('t') | Long("to-code") => to = parser.text()?.to_uppercase(),
            Short('o') | Long("output") => target = Some(parser.text()?).filter(|path| path != "-"),
            Short('c') => omits = true,
            Short('l') | Long("list") => {
                charset::NAMES.split(' ').for_each(|name| println!("{name}//"));
                return Ok(0);
            }
            Value(path) => paths.push(cli::string(path)),
            _ => return Err(argument.unexpected().into()),
        }
    }
    let charset = |text: &str| {
        let name = text.split('/').next().unwrap_or_default();
        Charset::find(name)
            .with_context(|| format!("the charset {name} is not supported; -l lists those that are"))
    };
    let mut converter = Converter {
        from: charset(&from)?,
        to: charset(&to)?,
        transliterates: to.contains("TRANSLIT"),
        skips: omits || to.contains("IGNORE"),
        has_skipped: false,
    };
    if paths.is_empty() {
        paths.push("-".into());
    }
    let mut output = Vec::new();
    let result = paths.iter().try_for_each(|path| converter.convert(&cli::read(path)?, &mut output));
    match target {
        // Half of a conversion must not replace its own source.
        Some(path) if result.is_err() && paths.contains(&path) => {}
        Some(path) => fs::write(&path, output).context(path)?,
        None => io::stdout().write_all(&output).and_then(|()| io::stdout().flush())?,
    }
    result?;
    if converter.has_skipped && !omits {
        bail!("some characters could not be converted, and were left out");
    }
    Ok(0)
}

impl Converter {
    fn convert(&mut self, input: &[u8], output: &mut Vec<u8>) -> Result<()> {
        let (from, mut at) = self.from.by_mark(input);
        if at < input.len() {
            output.extend_from_slice(self.to.mark());
        }
        while at < input.len() {
            let Some((character, length)) = from.decode(&input[at..]) else {
                bail!("incomplete character or shift sequence at end of buffer");
            };
            if !character.is_some_and(|character| self.encode(character, output)) {
                anyhow::ensure!(self.skips, "illegal input sequence at position {at}");
                self.has_skipped = true;
            }
            at += length;
        }
        Ok(())
    }

    fn encode(&self, character: char, output: &mut Vec<u8>) -> bool {
        self.to.encode(character, output)
            || (self.transliterates
                && transliterate::ascii(character).chars().all(|plain| self.to.encode(plain, output)))
    }
}
