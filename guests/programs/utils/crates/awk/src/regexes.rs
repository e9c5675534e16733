//! Regular expressions, and the ways to split text into fields.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use anyhow::{Context, Result};
use pattern::{Dialect, Regex, Syntax};
use rustc_hash::FxHashMap;

use crate::value::{Text, Value};

const MAX_CACHED: usize = 1000;

/// In awk `.` matches any byte of text that is not UTF-8, so such text has an expression of its own.
pub struct Pattern {
    source: Text,
    for_utf8: Regex,
    for_bytes: OnceCell<Regex>,
    ignores_case: bool,
}

impl Pattern {
    pub fn new(source: &[u8]) -> Result<Self> {
        Self::with_case(source, false)
    }

    fn with_case(source: &[u8], ignores_case: bool) -> Result<Self> {
        let for_utf8 = compile(source, false, ignores_case)?;
        Ok(Self { source: source.into(), for_utf8, for_bytes: OnceCell::new(), ignores_case })
    }

    pub fn regex_for(&self, text: &[u8]) -> Result<&Regex> {
        if text.is_ascii() || str::from_utf8(text).is_ok() { Ok(&self.for_utf8) } else { self.for_bytes() }
    }

    pub fn for_bytes(&self) -> Result<&Regex> {
        if let Some(regex) = self.for_bytes.get() {
            return Ok(regex);
        }
        let regex = compile(&self.source, true, self.ignores_case)?;
        Ok(self.for_bytes.get_or_init(|| regex))
    }

    pub fn is_match(&self, text: &[u8]) -> Result<bool> {
        self.regex_for(text)?.is_match(text)
    }
}

fn compile(source: &[u8], bytes: bool, ignore_case: bool) -> Result<Regex> {
    let options = pattern::Options {
        syntax: Syntax::Extended,
        dialect: Dialect::Awk,
        bytes,
        ignore_case,
        ..Default::default()
    };
    Regex::new(source, options).with_context(|| format!("/{}/", String::from_utf8_lossy(source)))
}

/// The expressions that were compiled while the program ran.
#[derive(Default)]
pub struct Cache {
    /// Those that respect case, and those that ignore it.
    patterns: [FxHashMap<Text, Rc<Pattern>>; 2],
    /// Whether `IGNORECASE` is set.
    pub ignores_case: bool,
}

impl Cache {
    pub fn get(&mut self, source: &[u8]) -> Result<Rc<Pattern>> {
        let patterns = &mut self.patterns[usize::from(self.ignores_case)];
        if let Some(pattern) = patterns.get(source) {
            return Ok(pattern.clone());
        }
        if patterns.len() == MAX_CACHED {
            patterns.clear();
        }
        let pattern = Rc::new(Pattern::with_case(source, self.ignores_case)?);
        patterns.insert(source.into(), pattern.clone());
        Ok(pattern)
    }

    /// An expression from the program's text, as `IGNORECASE` now has it.
    pub fn literal(&mut self, pattern: &Rc<Pattern>) -> Result<Rc<Pattern>> {
        if self.ignores_case { self.get(&pattern.source) } else { Ok(pattern.clone()) }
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
    Csv,
}

impl Splitter {
    /// The value of a field that `split` found.
    pub fn value(&self, field: &[u8]) -> Value {
        match (self, field) {
            (Self::Csv, [b'"', ..]) => Value::input(crate::csv::unquote(field)),
            _ => Value::input(field),
        }
    }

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
            Self::Csv => crate::csv::split(text, field),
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
