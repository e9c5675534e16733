//! The fields of `--csv`, read as gawk reads them.

use std::ops::Range;

/// Passes each field's place to `field`, with its quotes.
pub fn split(text: &[u8], mut field: impl FnMut(Range<usize>)) {
    let mut start = 0;
    while start <= text.len() {
        let end = start + read_field(&text[start..], |_| {});
        field(start..end);
        start = end + 1;
    }
}

pub fn unquote(field: &[u8]) -> Vec<u8> {
    let mut value = Vec::with_capacity(field.len());
    read_field(field, |piece| value.extend_from_slice(piece));
    value
}

/// Passes the value of the first field to `piece`, and returns how many bytes the field takes.
fn read_field(text: &[u8], mut piece: impl FnMut(&[u8])) -> usize {
    if !text.starts_with(b"\"") {
        let end = memchr::memchr(b',', text).unwrap_or(text.len());
        piece(&text[..end]);
        return end;
    }
    let mut at = 1;
    loop {
        let length = match text[at..] {
            [] => return at,
            [b'"'] | [b'"', b',', ..] => return at + 1,
            [b'"', b'"', ..] => 2,
            _ => 1,
        };
        piece(&text[at..=at]);
        at += length;
    }
}
