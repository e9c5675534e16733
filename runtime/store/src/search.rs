//! Turns texts and queries into the terms of a full-text index, in any script.
//!
//! In most scripts a term is a word. Where words are not set apart by spaces, or carry their articles and
//! particles with them, each character is a term, and a query looks for its characters side by side.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup, Script};
use unicode_normalization::UnicodeNormalization;

/// How many of the words that a text shares with a query choose its excerpt.
const MAX_EXCERPT_WORDS: usize = 64;
/// How much of its query [`every_word`] reads.
const MAX_FILTER_BYTES: usize = 4096;
const MAX_FILTER_WORDS: usize = 64;
const PASSAGE_BYTES: usize = 600;
const SENTENCE_ENDS: &[&str] = &["\n", ". ", "? ", "! ", "。", "？", "！", "। "];
const SPACES: &[&str] = &[" ", "\n"];
/// Ends a run of single characters, so that no phrase matches across a space or a full stop.
const RUN_END: char = '·';
/// An excerpt is three pieces of about this many bytes.
const PIECE_BYTES: usize = 120;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Class {
    Separator,
    Word,
    /// Indexed by character. A loose query looks for any `window` of its characters in a row.
    Unspaced {
        window: usize,
    },
}

fn class(c: char) -> Class {
    let category = CodePointMapData::<GeneralCategory>::new().get(c);
    if !c.is_alphanumeric() && !GeneralCategoryGroup::Mark.contains(category) {
        return Class::Separator;
    }
    match CodePointMapData::<Script>::new().get(c) {
        Script::Han | Script::Hangul | Script::Yi | Script::Bopomofo => Class::Unspaced { window: 2 },
        Script::Hiragana | Script::Katakana => Class::Unspaced { window: 2 },
        // The two kinds of kana share their mark for a long vowel.
        _ if c == 'ー' => Class::Unspaced { window: 2 },
        Script::Thai | Script::Lao | Script::Khmer | Script::Myanmar => Class::Unspaced { window: 4 },
        Script::Arabic | Script::Hebrew | Script::Ethiopic => Class::Unspaced { window: 4 },
        Script::Javanese | Script::Balinese | Script::TaiTham => Class::Unspaced { window: 4 },
        _ => Class::Word,
    }
}

/// Accents, Hebrew and Arabic vowel signs, and invisible characters, all of which a query may leave out.
fn is_optional(c: char) -> bool {
    let is_mark = || CodePointMapData::<GeneralCategory>::new().get(c) == GeneralCategory::NonspacingMark;
    matches!(c, '\u{ad}' | '\u{640}' | '\u{200c}' | '\u{200d}' | '\u{fe00}'..='\u{fe0f}')
        || matches!(c, '\u{300}'..='\u{36f}' | '\u{591}'..='\u{6ed}') && is_mark()
}

/// Removes the differences of case, accent and width.
pub(crate) fn fold(text: &str) -> String {
    // Going through upper case also makes ß equal ss, and a final sigma equal the other.
    let plain = text.nfkd().filter(|&c| !is_optional(c));
    plain.flat_map(char::to_uppercase).flat_map(char::to_lowercase).nfc().collect()
}

/// The longest stretches of one class in folded text.
pub(crate) fn runs(mut text: &str) -> impl Iterator<Item = (Class, &str)> {
    let all = std::iter::from_fn(move || {
        let first = class(text.chars().next()?);
        let (run, rest) = text.split_at(text.find(|c| class(c) != first).unwrap_or(text.len()));
        text = rest;
        Some((first, run))
    });
    all.filter(|(class, _)| *class != Class::Separator)
}

pub(crate) fn spaced(chars: impl Iterator<Item = char>) -> String {
    chars.flat_map(|c| [c, ' ']).collect()
}

/// What is indexed for a text.
pub(crate) fn terms(text: &str) -> String {
    let mut terms = String::new();
    for (class, run) in runs(&fold(text)) {
        if class == Class::Word {
            terms += run;
        } else {
            terms += &spaced(run.chars());
            terms.push(RUN_END);
        }
        terms.push(' ');
    }
    terms
}

/// The FTS5 query that matches a text with every word of `query`. A word may be unfinished, as while it is typed.
pub(crate) fn every_word(query: &str) -> Option<String> {
    let folded = fold(&query[..query.floor_char_boundary(MAX_FILTER_BYTES)]);
    let phrases = runs(&folded).take(MAX_FILTER_WORDS).map(|(class, run)| match class {
        Class::Unspaced { .. } => format!("\"{}\"", spaced(run.chars())),
        _ => format!("\"{run}\"*"),
    });
    Some(phrases.collect::<Vec<_>>().join(" AND ")).filter(|expression| !expression.is_empty())
}

/// A word without its last three characters, but at least four of them.
pub(crate) fn stem(word: &str) -> &str {
    let kept = word.chars().count().saturating_sub(3).max(4);
    word.char_indices().nth(kept).map_or(word, |(end, _)| &word[..end])
}

/// Cuts a text into pieces of at most `bytes`, after the first kind of `ends` of which one is near.
fn cut<'a>(mut text: &'a str, bytes: usize, ends: &[&[&str]]) -> Vec<&'a str> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let most = text.floor_char_boundary(bytes);
        let last = |kind: &&[&str]| {
            let after = kind.iter().filter_map(|end| Some(text[..most].rfind(end)? + end.len()));
            after.max().filter(|&at| at > bytes / 2 && most < text.len())
        };
        let (piece, rest) = text.split_at(ends.iter().find_map(last).unwrap_or(most));
        pieces.push(piece);
        text = rest;
    }
    pieces
}

/// The parts of a text that get a vector each, with their offsets. None is blank.
pub fn passages(text: &str) -> Vec<(u32, &str)> {
    let mut end = 0;
    let placed = cut(text, PASSAGE_BYTES, &[SENTENCE_ENDS, SPACES]).into_iter().map(|passage| {
        end += passage.len();
        ((end - passage.len()) as u32, passage)
    });
    placed.filter(|(_, passage)| !passage.trim().is_empty()).collect()
}

/// The passage that starts at `start`.
pub(crate) fn passage_at(text: &str, start: usize) -> String {
    let start = text.floor_char_boundary(start);
    let passage = passages(&text[start..]).first().map_or("", |first| first.1);
    with_dots(start > 0, passage, start + passage.len() < text.len())
}

fn with_dots(is_start_cut: bool, part: &str, is_end_cut: bool) -> String {
    let dots = |is_cut: bool| if is_cut { "…" } else { "" };
    format!("{}{}{}", dots(is_start_cut), part.trim(), dots(is_end_cut))
}

/// The part of `text` that has the most of `query`.
pub(crate) fn excerpt(text: &str, query: &str) -> String {
    let pieces = cut(text, PIECE_BYTES, &[SPACES]);
    if pieces.len() <= 3 {
        return text.to_owned();
    }
    let mut wanted = BTreeSet::new();
    for (class, run) in runs(&fold(query)) {
        wanted.extend([run.to_owned(), stem(run).to_owned()]);
        if let Class::Unspaced { window } = class {
            wanted.extend(run.chars().collect::<Vec<_>>().windows(window).map(String::from_iter));
        }
    }
    let folded = fold(text);
    let mut wanted: Vec<_> = wanted.into_iter().filter(|part| folded.contains(part.as_str())).collect();
    wanted.sort_by_key(|part| Reverse(part.len()));
    wanted.truncate(MAX_EXCERPT_WORDS);
    let score = |first: &usize| {
        let shown = fold(&pieces[*first..first + 2].concat());
        wanted.iter().filter(|part| shown.contains(part.as_str())).map(String::len).sum::<usize>()
    };
    // Of equals this gives the earliest, whose match is then in the middle piece.
    let first = (0..pieces.len() - 1).rev().max_by_key(score).unwrap_or(0);
    let end = pieces.len().min(first + 3);
    with_dots(first > 0, &pieces[first..end].concat(), end < pieces.len())
}
