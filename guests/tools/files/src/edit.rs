//! Replacing text in a file, and leaving every other byte as it was.

use std::ops::Range;

use alice_sdk::{Failure, Result, fs, tool};
use encoding_rs::UTF_8;
use memchr::{memchr, memmem, memrchr};

use crate::output::{count, size};
use crate::text::{Format, with_line_ends};

const LARGEST: u64 = 16_000_000;

/// Replaces text in a file.
#[tool]
pub fn edit_file(
    path: &str,
    /// The exact text to replace.
    old_text: &str,
    new_text: &str,
    /// Replace every occurrence.
    replace_all: Option<bool>,
) -> Result<String> {
    let invalid = |problem: &str| Failure::invalid(format!("{path}: {problem}"));
    if old_text.is_empty() {
        return Err(invalid("oldText is empty. To create a file or add to its end, use write_file."));
    }
    if old_text == new_text {
        return Err(invalid("oldText and newText are the same, so there is nothing to change."));
    }
    if fs::metadata(path)?.size > LARGEST {
        return Err(Failure::quota(format!("{path} is over {}, too large to edit.", size(LARGEST))));
    }
    let stored = fs::read(path)?;
    let format = Format::detect(&stored).ok_or_else(|| invalid("it is a binary file, not text."))?;
    let (mark, body) = stored.split_at(format.mark);
    let encoding = format.encoding.name();
    let text = to_utf8(format, body)
        .ok_or_else(|| invalid(&format!("it is not valid {encoding}, so an edit would damage it.")))?;

    let places = find(&text, old_text);
    let lines = places.iter().take(10).map(|place| line_at(&text, place.start).to_string());
    let (times, lines) = (count(places.len(), "time"), lines.collect::<Vec<_>>().join(", "));
    match places.len() {
        0 => return Err(invalid(&not_found(&text, old_text))),
        2.. if replace_all != Some(true) => {
            let advice = "Add some of the text around it, or set replaceAll";
            return Err(invalid(&format!("oldText occurs {times}, first at lines {lines}. {advice}.")));
        }
        _ => {}
    }
    let edited = from_utf8(format, replace(&text, &places, new_text)).ok_or_else(|| {
        invalid(&format!("its encoding, {encoding}, lacks a character of newText. Leave that one out."))
    })?;
    fs::write(path, [mark, &edited].concat())?;
    Ok(match places.len() {
        1 => format!("Edited {path} at line {lines}."),
        many => format!("Edited {path} in {many} places."),
    })
}

/// `None` unless it converts back to the same bytes. UTF-8 is left alone, damage and all.
fn to_utf8(format: Format, body: &[u8]) -> Option<Vec<u8>> {
    if format.encoding == UTF_8 {
        return Some(body.into());
    }
    let (text, _) = format.encoding.decode_without_bom_handling(body);
    (format.encode(&text)? == body).then(|| text.as_bytes().into())
}

fn from_utf8(format: Format, text: Vec<u8>) -> Option<Vec<u8>> {
    if format.encoding == UTF_8 { Some(text) } else { format.encode(str::from_utf8(&text).ok()?) }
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
