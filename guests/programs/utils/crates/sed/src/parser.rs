//! Reads a script.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use cli::text::{Case, chars};
use pattern::{Dialect, Regex, Syntax, sed_escape};

use crate::Options;
use crate::script::{Action, Address, Command, Condition, Part, Substitution};

pub fn parse(source: &[u8], options: &Options) -> Result<Vec<Command>> {
    let mut parser = Parser { rest: source, options };
    parser.commands().with_context(|| format!("char {} of the script", source.len() - parser.rest.len()))
}

struct Parser<'a> {
    rest: &'a [u8],
    options: &'a Options,
}

impl<'a> Parser<'a> {
    fn commands(&mut self) -> Result<Vec<Command>> {
        let mut commands: Vec<Command> = Vec::new();
        let (mut open_blocks, mut branches, mut labels) = (Vec::new(), Vec::new(), HashMap::new());
        loop {
            self.take_while(|byte| byte.is_ascii_whitespace() || byte == b';');
            if self.rest.is_empty() {
                break;
            }
            let (first, last) = self.addresses()?;
            let negated = self.eat_after_blanks(b'!');
            self.skip_blanks();
            let letter = self.next().filter(|letter| *letter != b'\n').context("missing command")?;
            ensure!(first.is_none() || !b"#:}".contains(&letter), "{} takes no address", char::from(letter));
            ensure!(last.is_none() || !b"qQ".contains(&letter), "command only uses one address");
            let is_zero_range = matches!(last, Some(Address::Matches(_)));
            ensure!(
                !matches!(first, Some(Address::Line(0))) || is_zero_range,
                "invalid usage of line address 0"
            );
            let action = match letter {
                b'#' => {
                    self.rest_of_line();
                    continue;
                }
                b':' => {
                    let label = self.label();
                    ensure!(!label.is_empty(), "\":\" lacks a label");
                    labels.insert(label, commands.len());
                    continue;
                }
                b'}' => {
                    let start: usize = open_blocks.pop().context("unexpected `}'")?;
                    commands[start].action = Action::Block(commands.len());
                    self.end_of_command()?;
                    continue;
                }
                b'{' => {
                    open_blocks.push(commands.len());
                    Action::Block(0)
                }
                b'b' | b't' | b'T' => {
                    let condition = match letter {
                        b'b' => Condition::Always,
                        b't' => Condition::Replaced,
                        _ => Condition::NotReplaced,
                    };
                    branches.push((commands.len(), condition, self.label()));
                    Action::Branch(condition, 0)
                }
                _ => {
                    let action = self.action(letter)?;
                    self.end_of_command()?;
                    action
                }
            };
            commands.push(Command { first, last, negated, action });
        }
        ensure!(open_blocks.is_empty(), "unmatched `{{'");
        labels.insert(b"", commands.len());
        for (index, condition, label) in branches {
            let missing = || format!("can't find label for jump to `{}'", label.escape_ascii());
            commands[index].action = Action::Branch(condition, *labels.get(label).with_context(missing)?);
        }
        Ok(commands)
    }

    fn action(&mut self, letter: u8) -> Result<Action> {
        Ok(match letter {
            b'a' => Action::Append(self.text()?),
            b'i' => Action::Insert(self.text()?),
            b'c' => Action::Change(self.text()?),
            b'd' => Action::Delete,
            b'D' => Action::DeleteFirstLine,
            b'e' => Action::Execute(self.outside_argument()?),
            b'F' => Action::PrintFileName,
            b'=' => Action::PrintLineNumber,
            b'g' => Action::Get,
            b'G' => Action::GetAppend,
            b'h' => Action::Hold,
            b'H' => Action::HoldAppend,
            b'x' => Action::Exchange,
            b'l' => Action::List(self.number()),
            b'n' => Action::Next,
            b'N' => Action::NextAppend,
            b'p' => Action::Print,
            b'P' => Action::PrintFirstLine,
            b'q' | b'Q' => Action::Quit { status: self.number().unwrap_or(0), print: letter == b'q' },
            b'r' => Action::ReadFile(self.path()?),
            b'R' => Action::ReadLine(self.path()?),
            b'w' => Action::Write(self.path()?),
            b'W' => Action::WriteFirstLine(self.path()?),
            b's' => Action::Substitute(Box::new(self.substitution()?)),
            b'y' => self.transliteration()?,
            b'z' => Action::Clear,
            _ => bail!("unknown command: `{}'", letter.escape_ascii()),
        })
    }

    fn addresses(&mut self) -> Result<(Option<Address>, Option<Address>)> {
        let first = self.address()?;
        if first.is_none() || !self.eat_after_blanks(b',') {
            return Ok((first, None));
        }
        let last = if self.eat_after_blanks(b'+') {
            self.number().map(Address::Following)
        } else if self.eat_after_blanks(b'~') {
            self.number().map(Address::Multiple)
        } else {
            self.address()?
        };
        Ok((first, Some(last.context("unexpected `,'")?)))
    }

    fn address(&mut self) -> Result<Option<Address>> {
        if let Some(first) = self.number() {
            let step = if self.eat_after_blanks(b'~') { self.number().unwrap_or(0) } else { 0 };
            return Ok(Some(if step == 0 { Address::Line(first) } else { Address::Step { first, step } }));
        }
        if self.eat_after_blanks(b'$') {
            return Ok(Some(Address::LastLine));
        }
        if !self.eat_after_blanks(b'\\') && !self.rest.starts_with(b"/") {
            return Ok(None);
        }
        let delimiter = self.delimiter()?;
        let source = self.delimited(delimiter, true).context("unterminated address regex")?;
        let flags = self.take_while(|byte| b"IM ".contains(&byte));
        Ok(Some(Address::Matches(self.regex(&source, flags.contains(&b'I'), flags.contains(&b'M'))?)))
    }

    fn regex(&self, source: &[u8], ignore_case: bool, multi_line: bool) -> Result<Option<Regex>> {
        if source.is_empty() {
            ensure!(!ignore_case && !multi_line, "cannot specify modifiers on empty regexp");
            return Ok(None);
        }
        let syntax = if self.options.extended { Syntax::Extended } else { Syntax::Basic };
        let options =
            pattern::Options { syntax, dialect: Dialect::Sed, ignore_case, multi_line, ..Default::default() };
        Regex::new(source, options).map(Some)
    }

    fn substitution(&mut self) -> Result<Substitution> {
        let delimiter = self.delimiter()?;
        let source = self.delimited(delimiter, true).context("unterminated `s' command")?;
        let replacement = replacement(&self.delimited(delimiter, false).context("unterminated `s' command")?);
        let mut substitution = Substitution { replacement, ..Substitution::default() };
        let (mut ignore_case, mut multi_line) = (false, false);
        loop {
            if let Some(number) = self.number::<usize>() {
                substitution.skip =
                    number.checked_sub(1).context("number option to `s' command may not be zero")?;
            }
            if self.is_at_end_of_command() {
                break;
            }
            match self.next() {
                Some(b'g') => substitution.global = true,
                Some(b'p') => substitution.print = true,
                Some(b'i' | b'I') => ignore_case = true,
                Some(b'm' | b'M') => multi_line = true,
                Some(b'e') if !self.options.sandbox => substitution.execute = true,
                Some(b'w') => substitution.write = Some(self.path()?),
                _ => bail!("unknown option to `s'"),
            }
        }
        substitution.regex = self.regex(&source, ignore_case, multi_line)?;
        for part in &substitution.replacement {
            if let (Part::Group(index), Some(regex)) = (part, &substitution.regex) {
                ensure!(*index <= regex.group_count(), "invalid reference \\{index} on `s' command's RHS");
            }
        }
        Ok(substitution)
    }

    fn transliteration(&mut self) -> Result<Action> {
        let delimiter = self.delimiter()?;
        let mut side = || -> Result<Vec<Vec<u8>>> {
            let text = unescape(&self.delimited(delimiter, false).context("unterminated `y' command")?);
            Ok(chars(&text).map(<[u8]>::to_vec).collect())
        };
        let (from, to) = (side()?, side()?);
        ensure!(from.len() == to.len(), "strings for `y' command are different lengths");
        Ok(Action::Transliterate(from.into_iter().zip(to).rev().collect()))
    }

    fn delimiter(&mut self) -> Result<u8> {
        let is_valid = |byte: &u8| byte.is_ascii() && !b"\n\\".contains(byte);
        self.next().filter(is_valid).context("the delimiter is missing, or is not a single-byte character")
    }

    /// Reads through the next `delimiter` that is not escaped, nor in the brackets of a regular expression.
    fn delimited(&mut self, delimiter: u8, is_regex: bool) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        loop {
            match self.next()? {
                byte if byte == delimiter => return Some(text),
                b'\n' => return None,
                b'\\' => match self.next()? {
                    b'&' if !is_regex => text.extend(br"\&"),
                    byte if byte == delimiter || byte == b'\n' => text.push(byte),
                    byte => text.extend([b'\\', byte]),
                },
                b'[' if is_regex => {
                    let length = bracket_length(self.rest)?;
                    text.push(b'[');
                    text.extend(self.rest.split_off(..length)?);
                }
                byte => text.push(byte),
            }
        }
    }

    /// The text of `a`, `i` or `c`, with its line break. It is empty for a final `a\`.
    fn text(&mut self) -> Result<Vec<u8>> {
        self.skip_blanks();
        ensure!(!self.rest.is_empty(), "expected \\ after `a', `c' or `i'");
        if self.eat_after_blanks(b'\\') {
            if self.rest.is_empty() {
                return Ok(Vec::new());
            }
            self.rest = self.rest.strip_prefix(b"\n").unwrap_or(self.rest);
        }
        let mut is_escaped = false;
        let mut text = unescape(self.take_while(|byte| {
            let goes_on = is_escaped || byte != b'\n';
            is_escaped = !is_escaped && byte == b'\\';
            goes_on
        }));
        text.push(b'\n');
        Ok(text)
    }

    fn label(&mut self) -> &'a [u8] {
        self.skip_blanks();
        self.take_while(|byte| !byte.is_ascii_whitespace() && !b";}".contains(&byte))
    }

    /// The command or file that `e`, `r` or `w` names.
    fn outside_argument(&mut self) -> Result<String> {
        ensure!(!self.options.sandbox, "e/r/w commands disabled in sandbox mode");
        self.skip_blanks();
        Ok(str::from_utf8(self.rest_of_line())?.to_owned())
    }

    fn path(&mut self) -> Result<String> {
        let path = self.outside_argument()?;
        ensure!(!path.is_empty(), "missing filename in r/R/w/W commands");
        Ok(path)
    }

    /// A number that is too large is left unread, and is then refused as a command or a flag.
    fn number<T: std::str::FromStr>(&mut self) -> Option<T> {
        self.skip_blanks();
        let before = self.rest;
        let number = str::from_utf8(self.take_while(|byte| byte.is_ascii_digit())).ok()?.parse().ok();
        if number.is_none() {
            self.rest = before;
        }
        number
    }

    fn is_at_end_of_command(&mut self) -> bool {
        self.skip_blanks();
        self.rest.first().is_none_or(|byte| b"\n;}#".contains(byte))
    }

    fn end_of_command(&mut self) -> Result<()> {
        ensure!(self.is_at_end_of_command(), "extra characters after command");
        Ok(())
    }

    fn next(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn take_while(&mut self, mut wanted: impl FnMut(u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.rest.split_at(self.rest.iter().take_while(|byte| wanted(**byte)).count());
        self.rest = rest;
        taken
    }

    fn rest_of_line(&mut self) -> &'a [u8] {
        self.take_while(|byte| byte != b'\n')
    }

    fn skip_blanks(&mut self) {
        self.take_while(|byte| b" \t\r".contains(&byte));
    }

    fn eat_after_blanks(&mut self, byte: u8) -> bool {
        self.skip_blanks();
        self.rest.first() == Some(&byte) && self.next().is_some()
    }
}

/// How much of the text after a `[` belongs to the bracket expression.
fn bracket_length(text: &[u8]) -> Option<usize> {
    let mut at = usize::from(text.starts_with(b"^"));
    loop {
        at += match text.get(at..)? {
            [b'[', kind @ (b':' | b'.' | b'='), rest @ ..] => {
                rest.windows(2).position(|end| end == [*kind, b']'])? + 4
            }
            _ => 1,
        };
        if *text.get(at)? == b']' {
            return Some(at + 1);
        }
    }
}

/// Takes one byte from the text, or what an escape stands for.
fn take_byte(text: &mut &[u8]) -> Option<u8> {
    let byte = *text.split_off_first()?;
    if byte != b'\\' {
        return Some(byte);
    }
    let (byte, length) = sed_escape(text).or(text.first().map(|byte| (*byte, 1)))?;
    *text = &text[length..];
    Some(byte)
}

fn unescape(mut text: &[u8]) -> Vec<u8> {
    std::iter::from_fn(|| take_byte(&mut text)).collect()
}

fn replacement(mut text: &[u8]) -> Vec<Part> {
    let mut parts = Vec::new();
    loop {
        let (part, length) = match text {
            [b'&', ..] => (Part::Group(0), 1),
            [b'\\', digit @ b'0'..=b'9', ..] => (Part::Group(usize::from(digit - b'0')), 2),
            [b'\\', b'U', ..] => (Part::Case(Some(Case::Upper)), 2),
            [b'\\', b'L', ..] => (Part::Case(Some(Case::Lower)), 2),
            [b'\\', b'E', ..] => (Part::Case(None), 2),
            [b'\\', b'u', ..] => (Part::NextCase(Case::Upper), 2),
            [b'\\', b'l', ..] => (Part::NextCase(Case::Lower), 2),
            _ => {
                let Some(byte) = take_byte(&mut text) else { return parts };
                match parts.last_mut() {
                    Some(Part::Text(literal)) => literal.push(byte),
                    _ => parts.push(Part::Text(vec![byte])),
                }
                continue;
            }
        };
        parts.push(part);
        text = &text[length..];
    }
}
