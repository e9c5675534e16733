//! Splits a program into tokens.

use anyhow::{Context, Result, bail};

use crate::value::number_prefix;

const KEYWORDS: &str = "BEGIN END function func if else while for do break continue next nextfile exit return delete in getline print printf";
/// Longer symbols come first.
const SYMBOLS: &str =
    "**= ** += -= *= /= %= ^= == <= >= != !~ ++ -- && || >> { } ( ) [ ] ; , + - * / % ^ ! > < | ? : ~ $ =";

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Number(f64),
    Text(Vec<u8>),
    Regex(Vec<u8>),
    Name(String),
    /// A name with `(` directly after it.
    Call(String),
    /// A keyword, an operator, or a line break.
    Symbol(&'static str),
    End,
}

/// The tokens, each with the offset at which it starts.
pub fn tokens(source: &[u8]) -> Result<Vec<(Token, usize)>> {
    let mut tokens: Vec<(Token, usize)> = Vec::new();
    let mut at = 0;
    while let Some(&first) = source.get(at) {
        let rest = &source[at..];
        let length_of = |wanted: fn(&u8) -> bool| rest.iter().take_while(|byte| wanted(byte)).count();
        let previous = tokens.last().map(|(token, _)| token);
        let follows_operand = match previous {
            Some(Token::Symbol(")")) => !closes_condition(&tokens),
            Some(Token::Symbol(symbol)) => ["]", "++", "--"].contains(symbol),
            other => other.is_some(),
        };
        let goes_on =
            matches!(previous, Some(Token::Symbol("," | "&&" | "||" | "?" | ":" | "{" | "do" | "else")));
        let (token, length) = match rest {
            [b' ' | b'\t' | b'\r', ..] => (None, 1),
            [b'\\', b'\n', ..] => (None, 2),
            [b'\\', b'\r', b'\n', ..] => (None, 3),
            [b'#', ..] => (None, length_of(|byte| *byte != b'\n')),
            [b'\n', ..] => ((!goes_on).then_some(Token::Symbol("\n")), 1),
            [b'"', text @ ..] => {
                let length = quoted_length(text, b'"').context("runaway string constant")?;
                (Some(Token::Text(unescape(&text[..length]))), length + 2)
            }
            [b'/', text @ ..] if !follows_operand => {
                let length = quoted_length(text, b'/').context("runaway regular expression")?;
                (Some(Token::Regex(text[..length].to_vec())), length + 2)
            }
            [b'0', b'x' | b'X', digit, ..] if digit.is_ascii_hexdigit() => {
                let length = 2 + rest[2..].iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
                (
                    Some(Token::Number(u64::from_str_radix(str::from_utf8(&rest[2..length])?, 16)? as f64)),
                    length,
                )
            }
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
                let (number, length) = number_prefix(rest);
                (Some(Token::Number(number)), length)
            }
            [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
                let length = length_of(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
                let word = str::from_utf8(&rest[..length])?;
                let token = match KEYWORDS.split(' ').find(|keyword| *keyword == word) {
                    Some(keyword) => Token::Symbol(keyword),
                    None if rest.get(length) == Some(&b'(') => Token::Call(word.to_owned()),
                    None => Token::Name(word.to_owned()),
                };
                (Some(token), length)
            }
            _ => match SYMBOLS.split(' ').find(|symbol| rest.starts_with(symbol.as_bytes())) {
                Some(symbol) => (Some(Token::Symbol(symbol)), symbol.len()),
                None => bail!("unexpected character '{}'", first.escape_ascii()),
            },
        };
        tokens.extend(token.map(|token| (token, at)));
        at += length;
    }
    tokens.push((Token::End, at));
    Ok(tokens)
}

/// Whether the last token is the `)` of `if (...)` or a loop, after which a statement starts.
fn closes_condition(tokens: &[(Token, usize)]) -> bool {
    let mut depth = 0;
    let mut before = tokens.iter().rev().map(|(token, _)| token).skip_while(|token| {
        depth += i32::from(**token == Token::Symbol(")")) - i32::from(**token == Token::Symbol("("));
        depth > 0
    });
    matches!(before.nth(1), Some(Token::Symbol("if" | "while" | "for")))
}

/// The length of the text before the closing quote. A `/` in brackets closes no regular expression.
fn quoted_length(text: &[u8], quote: u8) -> Option<usize> {
    let (mut at, mut in_brackets) = (0, false);
    loop {
        at += match text.get(at..)? {
            [] | [b'\n', ..] => return None,
            [b'\\', ..] => 2,
            [b'[', b':', rest @ ..] if in_brackets => {
                rest.windows(2).position(|end| end == b":]").map_or(1, |end| end + 4)
            }
            [b'[', rest @ ..] if quote == b'/' && !in_brackets => {
                in_brackets = true;
                1 + [&b"^]"[..], b"]"]
                    .iter()
                    .find(|start| rest.starts_with(start))
                    .map_or(0, |start| start.len())
            }
            [byte, ..] if *byte == quote && !in_brackets => return Some(at),
            [byte, ..] => {
                in_brackets &= *byte != b']';
                1
            }
        };
    }
}

/// An unknown escape keeps its backslash, so that `"\."` works as a regular expression.
pub fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    while let Some(&first) = text.first() {
        let (byte, length) = match text {
            [b'\\', b'\n', ..] => (None, 2),
            [b'\\', byte @ (b'\\' | b'"'), ..] => (Some(*byte), 2),
            [b'\\', rest @ ..] => {
                pattern::awk_escape(rest).map_or((Some(first), 1), |(byte, used)| (Some(byte), used + 1))
            }
            _ => (Some(first), 1),
        };
        bytes.extend(byte);
        text = &text[length..];
    }
    bytes
}
