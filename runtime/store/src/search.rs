//! Turns texts and queries into the terms of a full-text index, in any script.
//!
//! In most scripts a term is a word. Where words are not set apart by spaces, or carry their articles and
//! particles with them, each character is a term, and a query looks for its characters side by side.

use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup, Script};
use unicode_normalization::UnicodeNormalization;

const MAX_QUERY_BYTES: usize = 4096;
const MAX_QUERY_PHRASES: usize = 64;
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

/// FTS5 queries to try in turn until one finds something. The first matches any whole word of `query`. The
/// second also matches the start of a word, and part of a question that was written without spaces.
pub(crate) fn expressions(query: &str) -> Vec<String> {
    let (mut exact, mut loose) = (Vec::new(), Vec::new());
    // Terms hold no quotation mark, so none can be taken for an operator.
    for (class, run) in runs(&fold(&query[..query.floor_char_boundary(MAX_QUERY_BYTES)])) {
        let chars: Vec<_> = run.chars().collect();
        let phrase = |chars: &[char]| format!("\"{}\"", spaced(chars.iter().copied()));
        match class {
            Class::Unspaced { window } => {
                exact.push(phrase(&chars));
                loose.extend(chars.windows(window.min(chars.len())).map(phrase));
            }
            // The index knows only English endings, so a word of another language may have any.
            _ if !run.is_ascii() && chars.len() >= 3 => {
                exact.push(format!("\"{run}\""));
                loose.push(format!("\"{}\"*", stem(run)));
            }
            _ => exact.push(format!("\"{run}\"")),
        }
    }
    let sets = [exact, loose].into_iter().filter(|phrases| !phrases.is_empty());
    sets.map(|phrases| phrases[..phrases.len().min(MAX_QUERY_PHRASES)].join(" OR ")).collect()
}

/// A word without its last three characters, but at least four of them.
pub(crate) fn stem(word: &str) -> &str {
    let kept = word.chars().count().saturating_sub(3).max(4);
    word.char_indices().nth(kept).map_or(word, |(end, _)| &word[..end])
}

/// Cuts a text into pieces, after a space where one is near.
fn pieces(mut text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let most = text.floor_char_boundary(PIECE_BYTES);
        let space = text[..most].rfind([' ', '\n']).filter(|&at| at > PIECE_BYTES / 2 && most < text.len());
        let (piece, rest) = text.split_at(space.map_or(most, |at| at + 1));
        pieces.push(piece);
        text = rest;
    }
    pieces
}

/// The part of `text` that has the most of `query`.
pub(crate) fn excerpt(text: &str, query: &str) -> String {
    let pieces = pieces(text);
    if pieces.len() <= 3 {
        return text.to_owned();
    }
    let mut wanted = Vec::new();
    for (class, run) in runs(&fold(&query[..query.floor_char_boundary(MAX_QUERY_BYTES)])) {
        wanted.extend([run.to_owned(), stem(run).to_owned()]);
        if let Class::Unspaced { window } = class {
            wanted.extend(run.chars().collect::<Vec<_>>().windows(window).map(String::from_iter));
        }
    }
    wanted.truncate(MAX_QUERY_PHRASES);
    let score = |first: &usize| {
        let shown = fold(&pieces[*first..first + 2].concat());
        wanted.iter().filter(|part| shown.contains(part.as_str())).map(String::len).sum::<usize>()
    };
    // Of equals this gives the earliest, whose match is then in the middle piece.
    let first = (0..pieces.len() - 1).rev().max_by_key(score).unwrap_or(0);
    let end = pieces.len().min(first + 3);
    let dots = |is_cut: bool| if is_cut { "…" } else { "" };
    format!("{}{}{}", dots(first > 0), pieces[first..end].concat().trim(), dots(end < pieces.len()))
}
