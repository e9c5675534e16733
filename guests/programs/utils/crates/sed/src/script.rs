//! A parsed script.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::Result;
use cli::text::Case;
use pattern::Regex;

pub struct Command {
    pub first: Option<Address>,
    pub last: Option<Address>,
    pub negated: bool,
    pub action: Action,
}

pub enum Address {
    Line(u64),
    Step {
        first: u64,
        step: u64,
    },
    LastLine,
    /// `None` stands for the last expression that was used.
    Matches(Option<Regex>),
    /// `+N`, which only ends a range.
    Following(u64),
    /// `~N`, which only ends a range.
    Multiple(u64),
}

/// When a branch is taken.
#[derive(Clone, Copy)]
pub enum Condition {
    Always,
    Replaced,
    NotReplaced,
}

pub enum Action {
    /// Holds the index of the command after the block.
    Block(usize),
    Branch(Condition, usize),
    Append(Vec<u8>),
    Insert(Vec<u8>),
    Change(Vec<u8>),
    Delete,
    DeleteFirstLine,
    /// Runs this command, or the pattern space if it is empty.
    Execute(String),
    PrintFileName,
    PrintLineNumber,
    Get,
    GetAppend,
    Hold,
    HoldAppend,
    Exchange,
    List(Option<usize>),
    Next,
    NextAppend,
    Print,
    PrintFirstLine,
    Quit {
        status: u8,
        print: bool,
    },
    ReadFile(String),
    ReadLine(String),
    Write(String),
    WriteFirstLine(String),
    Substitute(Box<Substitution>),
    Transliterate(HashMap<Vec<u8>, Vec<u8>>),
    Clear,
}

#[derive(Default)]
pub struct Substitution {
    pub regex: Option<Regex>,
    pub replacement: Vec<Part>,
    /// How many matches are left as they are.
    pub skip: usize,
    pub global: bool,
    pub print: bool,
    pub execute: bool,
    pub write: Option<String>,
}

pub enum Part {
    Text(Vec<u8>),
    Group(usize),
    /// `\U`, `\L` and `\E`.
    Case(Option<Case>),
    /// `\u` and `\l`.
    NextCase(Case),
}

impl Substitution {
    /// The text after the replacements, if there were any.
    pub fn apply(&self, regex: &Regex, text: &[u8]) -> Result<Option<Vec<u8>>> {
        let (mut result, mut done) = (Vec::new(), None);
        for (index, found) in regex.matches(text).enumerate() {
            let found = found?;
            if index < self.skip {
                continue;
            }
            result.reserve(text.len().saturating_sub(result.len()));
            result.extend_from_slice(&text[done.unwrap_or(0)..found.start]);
            done = Some(found.end);
            self.expand(regex, text, found, &mut result)?;
            if !self.global {
                break;
            }
        }
        Ok(done.map(|done| {
            result.extend_from_slice(&text[done..]);
            result
        }))
    }

    fn expand(&self, regex: &Regex, text: &[u8], found: Range<usize>, result: &mut Vec<u8>) -> Result<()> {
        let (mut case, mut next_case, mut groups) = (None, None, Vec::new());
        for part in &self.replacement {
            let mut piece = match part {
                Part::Text(piece) => &piece[..],
                Part::Group(0) => &text[found.clone()],
                Part::Group(index) => {
                    if groups.is_empty() {
                        groups = regex.groups(text, found.clone())?;
                    }
                    &text[groups.get(*index).cloned().flatten().unwrap_or_default()]
                }
                Part::Case(new) => {
                    case = *new;
                    continue;
                }
                Part::NextCase(new) => {
                    next_case = Some(*new);
                    continue;
                }
            };
            if let Some(next_case) = next_case.take_if(|_| !piece.is_empty()) {
                let (first, rest) = piece.split_at(cli::text::char_length(piece));
                result.extend(next_case.convert(first));
                piece = rest;
            }
            match case {
                Some(case) => result.extend(case.convert(piece)),
                None => result.extend_from_slice(piece),
            }
        }
        Ok(())
    }
}
