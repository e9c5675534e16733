//! Regular expressions, and the ways to split text into fields.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use anyhow::{Context, Result};
use pattern::{Dialect, Regex, Syntax};
use rustc_hash::FxHashMap;

use crate::value::Text;

const MAX_CACHED: usize = 1000;

/// In awk `.` matches any byte of text that is not UTF-8, so such text has an expression of its own.
pub struct Pattern {
    source: Text,
    for_utf8: Regex,
    for_bytes: OnceCell<Regex>,
}

impl Pattern {
    pub fn new(source: &[u8]) -> Result<Self> {
        Ok(Self { source: source.into(), for_utf8: compile(source, false)?, for_bytes: OnceCell::new() })
    }

    pub fn regex_for(&self, text: &[u8]) -> Result<&Regex> {
        if text.is_ascii() || str::from_utf8(text).is_ok() { Ok(&self.for_utf8) } else { self.for_bytes() }
    }

    pub fn for_bytes(&self) -> Result<&Regex> {
        if let Some(regex) = self.for_bytes.get() {
            return Ok(regex);
        }
        let regex = compile(&self.source, true)?;
        Ok(self.for_bytes.get_or_init(|| regex))
    }

    pub fn is_match(&self, text: &[u8]) -> Result<bool> {
        self.regex_for(text)?.is_match(text)
    }
}

fn compile(source: &[u8], bytes: bool) -> Result<Regex> {
    let options =
        pattern::Options { syntax: Syntax::Extended, dialect: Dialect::Awk, bytes, ..Default::default() };
    Regex::new(source, options).with_context(|| format!("/{}/", String::from_utf8_lossy(source)))
}

/// The expressions that were made from strings.
#[derive(Default)]
pub struct Cache(FxHashMap<Text, Rc<Pattern>>);

impl Cache {
    pub fn get(&mut self, source: &[u8]) -> Result<Rc<Pattern>> {
        if let Some(pattern) = self.0.get(source) {
            return Ok(pattern.clone());
        }
        if self.0.len() == MAX_CACHED {
            self.0.clear();
        }
        let pattern = Rc::new(Pattern::new(source)?);
        self.0.insert(source.into(), pattern.clone());
        Ok(pattern)
    }

    /// `in_paragraph` makes a line break separate fields too.
    pub fn splitter(&mut self, separator: &[u8], in_paragraph: bool) -> Result<Splitter> {
        Ok(match separator {
            b" " => Splitter::Blanks,
            b"" => Splitter::Characters,
            [byte] => Splitter::Bytes(*byte, if in_paragraph { b'\n' } else { *byte }),
            _ if in_paragraph => Splitter::Between(self.get(&[separator, b"|\n"].concat())?),
            _ => Splitter::Between(self.get(separator)?),
        })
    }
}

#[derive(Clone, Default)]
pub enum Splitter {
    #[default]
    Blanks,
    Characters,
    Bytes(u8, u8),
    Between(Rc<Pattern>),
    /// gawk's `FPAT`, which describes the fields themselves.
    Matches(Rc<Pattern>),
}

impl Splitter {
    pub fn split(&self, text: &[u8], mut field: impl FnMut(Range<usize>)) -> Result<()> {
        let mut start = 0;
        match self {
            _ if text.is_empty() => {}
            Self::Blanks => {
                for end in memchr::memchr3_iter(b' ', b'\t', b'\n', text).chain([text.len()]) {
                    if start < end {
                        field(start..end);
                    }
                    start = end + 1;
                }
            }
            Self::Characters => {
                for character in cli::text::chars(text) {
                    field(start..start + character.len());
                    start += character.len();
                }
            }
            Self::Bytes(one, other) => {
                for end in memchr::memchr2_iter(*one, *other, text).chain([text.len()]) {
                    field(start..end);
                    start = end + 1;
                }
            }
            Self::Between(pattern) => {
                for found in pattern.regex_for(text)?.matches(text) {
                    let found = found?;
                    if !found.is_empty() {
                        field(start..found.start);
                        start = found.end;
                    }
                }
                field(start..text.len());
            }
            Self::Matches(pattern) => {
                for found in pattern.regex_for(text)?.matches(text) {
                    field(found?);
                }
            }
        }
        Ok(())
    }
}
