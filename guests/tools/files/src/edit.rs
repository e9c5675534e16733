//! Replacing text in a file, and leaving every other byte as it was.

use std::ops::Range;

use alice_sdk::{Failure, Result, fs, tool};
use charset::{Charset, UTF_8, WESTERN};
use memchr::{memchr, memmem, memrchr};

use crate::output::{count, size};
use crate::text::{self, IF_UTF16, with_line_ends};

const MAX_FILE_BYTES: u64 = 16_000_000;

/// Replaces text in a file.
#[tool]
pub fn edit_file(
    path: &str,
    /// The exact text to replace.
    old_text: &str,
    new_text: &str,
    /// Replace every occurrence.
    replace_all: Option<bool>,
    /// Only to correct a wrong guess.
    encoding: Option<String>,
) -> Result<String> {
    let invalid = |problem: &str| Failure::invalid(format!("{path}: {problem}"));
    if old_text.is_empty() {
        return Err(invalid("oldText is empty. To create a file or add to its end, use write_file."));
    }
    if old_text == new_text {
        return Err(invalid("oldText and newText are the same, so there is nothing to change."));
    }
    if fs::metadata(path)?.size > MAX_FILE_BYTES {
        return Err(Failure::quota(format!("{path} is over {}, too large to edit.", size(MAX_FILE_BYTES))));
    }
    let stored = fs::read(path)?;
    if viewer::is_document(&stored) {
        return Err(text::would_damage(path));
    }
    let charset = Charset::of(&stored, text::given(encoding)?, WESTERN)
        .ok_or_else(|| invalid(&format!("it is a binary file, not text. {IF_UTF16}")))?;
    let (encoding, note) = (charset.encoding.name(), text::note(charset.caveat(false)));
    let text = to_utf8(charset, &stored, new_text)
        .ok_or_else(|| invalid(&format!("it is not valid {encoding}, so an edit would damage it.{note}")))?;

    let places = find(&text, old_text);
    let lines = places.iter().take(10).map(|place| line_at(&text, place.start).to_string());
    let (times, lines) = (count(places.len(), "time"), lines.collect::<Vec<_>>().join(", "));
    match places.len() {
        0 => return Err(invalid(&(not_found(&text, old_text) + &note))),
        2.. if replace_all != Some(true) => {
            let advice = "Add some of the text around it, or set replaceAll";
            return Err(invalid(&format!("oldText occurs {times}, first at lines {lines}. {advice}.")));
        }
        _ => {}
    }
    let edited = from_utf8(charset, replace(&text, &places, new_text)).ok_or_else(|| {
        invalid(&format!("its encoding, {encoding}, lacks a character of newText. Leave that one out.{note}"))
    })?;
    fs::write(path, [&stored[..charset.bom_len], &edited].concat())?;
    Ok(match places.len() {
        1 => format!("Edited {path} at line {lines}.{note}"),
        many => format!("Edited {path} in {many} places.{note}"),
    })
}

/// `None` unless it converts back to the same bytes. Damaged UTF-8 may really be another encoding,
/// so it is left as it is and takes only ASCII.
fn to_utf8(charset: Charset, stored: &[u8], new_text: &str) -> Option<Vec<u8>> {
    let body = &stored[charset.bom_len..];
    if charset.encoding == UTF_8 {
        return (new_text.is_ascii() || str::from_utf8(body).is_ok()).then(|| body.into());
    }
    let (text, _) = charset.decode(stored);
    (charset.encode(&text)? == body).then(|| text.as_bytes().into())
}

fn from_utf8(charset: Charset, text: Vec<u8>) -> Option<Vec<u8>> {
    if charset.encoding == UTF_8 { Some(text) } else { charset.encode(str::from_utf8(&text).ok()?) }
}

/// Where `wanted` is, with LF and CRLF taken as the same.
fn find(text: &[u8], wanted: &str) -> Vec<Range<usize>> {
    let mut plain = Vec::with_capacity(text.len());
    // The places in `plain` at which a CR was left out.
    let mut gaps = Vec::new();
    for at in memmem::find_iter(text, "\r\n") {
        plain.extend(&text[plain.len() + gaps.len()..at]);
        gaps.push(plain.len());
    }
    plain.extend(&text[plain.len() + gaps.len()..]);
    let in_text = |at: usize| at + gaps.partition_point(|gap| *gap < at);
    let wanted = with_line_ends(wanted, false);
    memmem::find_iter(&plain, &wanted).map(|at| in_text(at)..in_text(at + wanted.len())).collect()
}

/// Each replacement takes the line end of the line that it starts on.
fn replace(text: &[u8], places: &[Range<usize>], new_text: &str) -> Vec<u8> {
    let (lf, crlf) = (with_line_ends(new_text, false), with_line_ends(new_text, true));
    let is_crlf = |at: usize| {
        let end = memchr(b'\n', &text[at..]).map(|end| at + end).or_else(|| memrchr(b'\n', text));
        end.is_some_and(|end| text[..end].ends_with(b"\r"))
    };
    let (mut edited, mut done) = (Vec::with_capacity(text.len()), 0);
    for place in places {
        edited.extend(&text[done..place.start]);
        edited.extend(if lf != crlf && is_crlf(place.start) { &crlf } else { &lf }.as_bytes());
        done = place.end;
    }
    edited.extend(&text[done..]);
    edited
}

fn line_at(text: &[u8], offset: usize) -> usize {
    bytecount::count(&text[..offset], b'\n') + 1
}

fn not_found(text: &[u8], wanted: &str) -> String {
    let start = wanted.lines().map(str::trim).find(|line| !line.is_empty());
    match start.and_then(|start| memmem::find(text, start.as_bytes())) {
        Some(at) => format!(
            "oldText is not in the file, though its first line is, at line {}. \
             Read from there and copy the text exactly, with its spaces and tabs.",
            line_at(text, at)
        ),
        None => "oldText is not in the file. Read the file and copy the text exactly.".into(),
    }
}
