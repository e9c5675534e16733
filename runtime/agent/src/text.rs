//! Small jobs on text that people will read.

use std::borrow::Cow;
use std::fmt::Write;

pub use alice_documents::markdown::fenced;
use charset::{Charset, WESTERN};
use sha2::{Digest, Sha256};

pub struct Decoded<'a> {
    pub text: Cow<'a, str>,
    /// The encoding's name, if it is a guess.
    pub guess: Option<&'static str>,
    /// Some bytes were invalid, and show as U+FFFD.
    pub is_damaged: bool,
}

/// The one place where the host turns a person's file into text, as the bundled tools do. `None` if it is binary.
pub fn decode(bytes: &[u8]) -> Option<Decoded<'_>> {
    let charset = Charset::of(bytes, None, WESTERN)?;
    let (text, is_damaged) = charset.decode(bytes);
    let guess = charset.is_guess.then(|| charset.encoding.name());
    (!text.contains('\0')).then_some(Decoded { text, guess, is_damaged })
}

/// The candidate that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let likeness = |name: &str| match strsim::damerau_levenshtein(&word, name) {
        // One slip in a short word scores too low otherwise.
        0 | 1 => 1.0,
        _ => strsim::jaro_winkler(&word, name),
    };
    let scored = candidates.into_iter().map(|name| (likeness(&name.to_lowercase()), name));
    scored.filter(|(score, _)| *score > 0.7).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

/// `" Did you mean `x`?"`, or nothing.
pub fn suggestion<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(word, candidates).map(|name| format!(" Did you mean `{name}`?")).unwrap_or_default()
}

/// At most `bytes` of `text`, cut between characters.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// As [`head`], for text that is yet to be scrubbed. Half a secret would get through, so no word is cut.
pub fn whole_words(text: &str, bytes: usize) -> &str {
    if text.len() <= bytes { text } else { head(text, bytes).trim_end_matches(|c: char| !c.is_whitespace()) }
}

/// The words of `text`, with one space between each two.
pub fn single_spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// `text` with every kind of line end as `\n`.
pub fn unix_lines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Spells out every character that could hide, move or reorder other text.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_disguise(c) {
            let _ = write!(shown, "⟨U+{:04X}⟩", c as u32);
        } else {
            shown.push(c);
        }
    }
    shown
}

/// As [`visible`], for a value that must not start a line of its own.
pub fn visible_line(text: &str) -> String {
    visible(text).replace('\n', "⟨U+000A⟩")
}

/// Markdown for a sentence that names files. It goes in a code block if any of it could be read as markup, since
/// chat services show some backslash escapes. A code span does not count: it can neither link nor hide anything.
pub fn without_markup(text: &str) -> String {
    let is_in_word = |at: usize| {
        text[..at].ends_with(char::is_alphanumeric) && text[at + 1..].starts_with(char::is_alphanumeric)
    };
    let has_markup = text.contains(['\\', '*', '[', '<', '~', '|', '&'])
        || text.match_indices('_').any(|(at, _)| !is_in_word(at));
    if has_markup { fenced("", text) } else { text.to_owned() }
}

/// Controls, line separators and Unicode's default-ignorable characters.
fn is_disguise(c: char) -> bool {
    c.is_control() && !matches!(c, '\n' | '\t')
        || matches!(c,
            '\u{AD}' | '\u{34F}' | '\u{61C}' | '\u{115F}' | '\u{1160}' | '\u{17B4}' | '\u{17B5}'
            | '\u{180B}'..='\u{180F}' | '\u{200B}'..='\u{200F}' | '\u{2028}'..='\u{202E}'
            | '\u{2060}'..='\u{206F}' | '\u{3164}' | '\u{FE00}'..='\u{FE0F}' | '\u{FEFF}' | '\u{FFA0}'
            | '\u{FFF0}'..='\u{FFFB}' | '\u{1BCA0}'..='\u{1BCA3}' | '\u{1D173}'..='\u{1D17A}'
            | '\u{E0000}'..='\u{E0FFF}')
}

/// Random characters that are hard to mistake for each other, 5 bits each.
pub fn random_code(length: usize) -> String {
    const LETTERS: &[u8; 32] = b"abcdefghijkmnpqrstuvwxyz23456789";
    (0..length).map(|_| char::from(LETTERS[rand::random_range(0..LETTERS.len())])).collect()
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}
