//! Splits a program into tokens.

const KEYWORDS: &str = "auto break continue define else for halt if print quit return while";
/// Longer symbols come first.
const SYMBOLS: &str = "++ -- += -= *= /= %= ^= == <= >= != && || + - * / % ^ = < > ! ( ) [ ] { } , ; \n";

#[derive(Clone, PartialEq)]
pub enum Token {
    Number(String),
    Text(Vec<u8>),
    Name(String),
    /// A keyword, an operator, or a line break.
    Symbol(&'static str),
    Illegal,
    End,
}

pub fn tokens(mut source: &[u8]) -> Vec<Token> {
    let mut tokens = Vec::new();
    while !source.is_empty() {
        let length_of = |wanted: fn(&u8) -> bool| source.iter().take_while(|byte| wanted(byte)).count();
        let (token, length) = match source {
            [b' ' | b'\t', ..] => (None, 1),
            [b'\\', b'\n', ..] => (None, 2),
            [b'#', ..] => (None, length_of(|byte| *byte != b'\n')),
            [b'/', b'*', rest @ ..] => match rest.windows(2).position(|end| end == b"*/") {
                Some(length) => (None, length + 4),
                None => (Some(Token::Illegal), source.len()),
            },
            [b'"', rest @ ..] => match rest.iter().position(|byte| *byte == b'"') {
                Some(length) => (Some(Token::Text(rest[..length].to_vec())), length + 2),
                None => (Some(Token::Illegal), source.len()),
            },
            [b'0'..=b'9' | b'A'..=b'Z' | b'.', ..] => {
                let (text, length) = number(source);
                (Some(if text == "." { Token::Name("last".into()) } else { Token::Number(text) }), length)
            }
            [b'a'..=b'z', ..] => {
                let length = length_of(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
                let word = String::from_utf8_lossy(&source[..length]).into_owned();
                let keyword = KEYWORDS.split(' ').find(|keyword| *keyword == word);
                (Some(keyword.map_or(Token::Name(word), Token::Symbol)), length)
            }
            _ => match SYMBOLS.split(' ').find(|symbol| source.starts_with(symbol.as_bytes())) {
                Some(symbol) => (Some(Token::Symbol(symbol)), symbol.len()),
                None => (Some(Token::Illegal), 1),
            },
        };
        tokens.extend(token);
        source = &source[length..];
    }
    tokens
}

/// A number may go on after a backslash and a line break, as bc prints long ones.
fn number(source: &[u8]) -> (String, usize) {
    let (mut text, mut length) = (String::new(), 0);
    loop {
        match &source[length..] {
            [b'\\', b'\n', ..] => length += 1,
            [b'.', ..] if !text.contains('.') => text.push('.'),
            [digit @ (b'0'..=b'9' | b'A'..=b'Z'), ..] => text.push(char::from(*digit)),
            _ => return (text, length),
        }
        length += 1;
    }
}
