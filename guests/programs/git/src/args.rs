//! A command's options and operands.

use std::str::FromStr;

use lexopt::{Arg, Parser};

use crate::error::{Error, Result};

pub struct Args {
    parser: Parser,
    /// The operands before any `--`, as far as they have been read.
    pub operands: Vec<String>,
    /// Those after `--`, if there is one.
    pub paths: Option<Vec<String>>,
}

impl Args {
    pub fn new(words: impl Iterator<Item = String>) -> Self {
        let mut words: Vec<_> = words.collect();
        let paths = words.iter().position(|word| word == "--").map(|at| words.drain(at..).skip(1).collect());
        let mut parser = Parser::from_args(words);
        parser.set_short_equals(false);
        Self { parser, operands: Vec::new(), paths }
    }

    /// The next option with its dashes, such as `-s` or `--short`.
    pub fn option(&mut self) -> Result<Option<String>> {
        while let Some(arg) = self.parser.next()? {
            match arg {
                Arg::Short(letter) => return Ok(Some(format!("-{letter}"))),
                Arg::Long(name) => return Ok(Some(format!("--{name}"))),
                Arg::Value(word) => self.operands.push(word.to_string_lossy().into_owned()),
            }
        }
        Ok(None)
    }

    /// The option's value, which may be the next word.
    pub fn value(&mut self) -> Result<String> {
        Ok(self.parser.value()?.to_string_lossy().into_owned())
    }

    /// The option's value, if it is in the same word.
    pub fn attached(&mut self) -> Option<String> {
        self.parser.optional_value().map(|value| value.to_string_lossy().into_owned())
    }

    /// Accepts the options that ask for no colour, and refuses any other.
    pub fn only_plain(&mut self, option: &str) -> Result<()> {
        match (option, self.attached().as_deref()) {
            ("--no-color", None) | ("--color", Some("never" | "auto")) => Ok(()),
            _ => Err(unsupported(option)),
        }
    }

    /// All operands, on either side of `--`.
    pub fn into_operands(self) -> Vec<String> {
        [self.operands, self.paths.unwrap_or_default()].concat()
    }
}

pub fn unsupported(option: &str) -> Error {
    Error::Usage(format!(
        "'{option}' is not supported by this git, which has only the common options that read"
    ))
}

pub fn number<T: FromStr>(text: &str) -> Result<T> {
    text.parse().map_err(|_| Error::Usage(format!("'{text}' is not a number that fits here")))
}
