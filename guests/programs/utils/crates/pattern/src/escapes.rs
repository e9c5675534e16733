//! The escapes that stand for a byte, such as `\t`, which are replaced before a pattern is parsed.

use crate::Dialect;

/// A character of a pattern. One that an escape produced is `quoted`, and is never an operator.
#[derive(Clone, Copy)]
pub struct Unit {
    pub character: char,
    pub quoted: bool,
}

pub struct Decoded {
    bytes: Vec<u8>,
    quoted: Vec<bool>,
}

impl Decoded {
    pub fn is_utf8(&self) -> bool {
        str::from_utf8(&self.bytes).is_ok()
    }

    pub fn units(&self, unicode: bool) -> Vec<Unit> {
        let unit = |(at, character): (usize, char)| Unit { character, quoted: self.quoted[at] };
        match str::from_utf8(&self.bytes) {
            Ok(text) if unicode => text.char_indices().map(unit).collect(),
            _ => self.bytes.iter().map(|&byte| char::from(byte)).enumerate().map(unit).collect(),
        }
    }
}

pub fn decode(mut pattern: &[u8], dialect: Dialect) -> Decoded {
    let (mut bytes, mut quoted) = (Vec::new(), Vec::new());
    while !pattern.is_empty() {
        let escape = match (pattern, dialect) {
            ([b'\\', rest @ ..], Dialect::Sed) => sed_escape(rest),
            ([b'\\', rest @ ..], Dialect::Awk) => awk_escape(rest),
            _ => None,
        };
        let mut length = if pattern.starts_with(br"\\") { 2 } else { 1 };
        match escape {
            Some((byte, used)) => {
                bytes.push(byte);
                length += used;
            }
            None => bytes.extend(&pattern[..length]),
        }
        quoted.resize(bytes.len(), escape.is_some());
        pattern = &pattern[length..];
    }
    Decoded { bytes, quoted }
}

/// Takes the text after a backslash, and returns the byte that it stands for and how much of it was used.
pub fn sed_escape(text: &[u8]) -> Option<(u8, usize)> {
    match text {
        [b'd', ..] => number(text, 1, 10, 3),
        [b'o', ..] => number(text, 1, 8, 3),
        [b'c', letter, ..] => Some((letter.to_ascii_uppercase() ^ 0x40, 2)),
        _ => common_escape(text),
    }
}

/// As [`sed_escape`], for awk.
pub fn awk_escape(text: &[u8]) -> Option<(u8, usize)> {
    match text {
        [b'b', ..] => Some((8, 1)),
        [b'0'..=b'7', ..] => number(text, 0, 8, 3),
        _ => common_escape(text),
    }
}

fn common_escape(text: &[u8]) -> Option<(u8, usize)> {
    let byte = match text.first()? {
        b'a' => 7,
        b'f' => 12,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'v' => 11,
        b'x' => return number(text, 1, 16, 2),
        _ => return None,
    };
    Some((byte, 1))
}

fn number(text: &[u8], start: usize, radix: u32, max_digits: usize) -> Option<(u8, usize)> {
    let digits = text[start..].iter().take(max_digits).map_while(|&byte| char::from(byte).to_digit(radix));
    let (value, count) = digits.fold((0, 0), |(value, count), digit| (value * radix + digit, count + 1));
    (count > 0).then_some((value as u8, start + count))
}
