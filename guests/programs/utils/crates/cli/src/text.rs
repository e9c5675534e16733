//! Characters in bytes that may not be UTF-8.

use std::sync::LazyLock;

/// Whether a character is a UTF-8 sequence. In the locales `C` and `POSIX` it is a byte.
pub fn is_utf8_locale() -> bool {
    static UTF8: LazyLock<bool> = LazyLock::new(|| {
        let mut values = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().flat_map(std::env::var);
        values.find(|value| !value.is_empty()).is_none_or(|value| value != "C" && value != "POSIX")
    });
    *UTF8
}

/// The length of the character that `text` starts with. A byte that is not UTF-8 is a character of its own.
pub fn char_length(text: &[u8]) -> usize {
    match text.first() {
        Some(0xc2..) if is_utf8_locale() => {
            let chunk = text[..text.len().min(4)].utf8_chunks().next();
            chunk.and_then(|chunk| chunk.valid().chars().next()).map_or(1, char::len_utf8)
        }
        _ => 1,
    }
}

pub fn chars(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (first, rest) = text.split_at_checked(char_length(text))?;
        text = rest;
        Some(first)
    })
}

pub fn char_count(text: &[u8]) -> usize {
    if text.is_ascii() { text.len() } else { chars(text).count() }
}

/// Where the character with this index starts, or the end of the text.
pub fn char_offset(text: &[u8], index: usize) -> usize {
    let end = index.min(text.len());
    if text[..end].is_ascii() { end } else { chars(text).take(index).map(<[u8]>::len).sum() }
}

#[derive(Clone, Copy)]
pub enum Case {
    Upper,
    Lower,
}

impl Case {
    /// As in C, a character that would become several, such as `ß`, stays as it is.
    pub fn convert(self, text: &[u8]) -> Vec<u8> {
        if text.is_ascii() || !is_utf8_locale() {
            return match self {
                Self::Upper => text.to_ascii_uppercase(),
                Self::Lower => text.to_ascii_lowercase(),
            };
        }
        let mut converted = Vec::with_capacity(text.len());
        for chunk in text.utf8_chunks() {
            for old in chunk.valid().chars() {
                let new = match self {
                    Self::Upper => old.to_uppercase().next().filter(|_| old.to_uppercase().len() == 1),
                    Self::Lower => old.to_lowercase().next(),
                };
                converted.extend(new.unwrap_or(old).encode_utf8(&mut [0; 4]).as_bytes());
            }
            converted.extend(chunk.invalid());
        }
        converted
    }
}
