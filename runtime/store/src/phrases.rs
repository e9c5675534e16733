//! Turns a query into what to look for in a full-text index.

use std::collections::BTreeSet;

use crate::search::{Class, fold, runs, spaced, stem};
use crate::telling_words::is_stop_word_in;

/// A longer run of single characters is looked for in parts.
const MAX_PHRASE_CHARS: usize = 64;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Phrase {
    /// The FTS5 query that finds it.
    pub expression: String,
    /// It has a capital in the middle of the query, or a digit.
    pub is_name: bool,
}

/// What to look for to answer a query.
#[derive(Default)]
pub(crate) struct Phrases {
    /// Each whole word.
    pub exact: BTreeSet<Phrase>,
    /// If those find nothing: the start of a word, and each part of a question that was written without spaces.
    pub loose: BTreeSet<Phrase>,
    /// The words that were left out. None is if the query has no others.
    pub stop_words: BTreeSet<String>,
}

impl Phrases {
    pub fn of(query: &str) -> Self {
        let (folded, mut phrases) = (fold(query), Self::default());
        let capitalised =
            query.split_whitespace().skip(1).filter(|word| word.starts_with(char::is_uppercase));
        let capitalised = fold(&Vec::from_iter(capitalised).join(" "));
        let capitalised: BTreeSet<_> = runs(&capitalised).map(|(_, run)| run).collect();
        let is_stop_word = is_stop_word_in(&folded);
        let has_others = runs(&folded).any(|(_, run)| !is_stop_word(run));
        // Terms hold no quotation mark, so none can be taken for an operator.
        for (class, run) in runs(&folded) {
            let chars: Vec<_> = run.chars().collect();
            let is_name = chars.len() >= 3 && (capitalised.contains(run) || run.contains(char::is_numeric));
            let phrase = |expression| Phrase { expression, is_name };
            let in_a_row = |chars: &[char]| phrase(format!("\"{}\"", spaced(chars.iter().copied())));
            match class {
                _ if has_others && is_stop_word(run) => drop(phrases.stop_words.insert(run.into())),
                Class::Unspaced { window } => {
                    phrases.exact.extend(chars.chunks(MAX_PHRASE_CHARS).map(in_a_row));
                    phrases.loose.extend(chars.windows(window.min(chars.len())).map(in_a_row));
                }
                _ => {
                    phrases.exact.insert(phrase(format!("\"{run}\"")));
                    // The index knows only English endings, so a word of another language may have any.
                    let has_ending = !run.is_ascii() && chars.len() >= 3;
                    phrases.loose.extend(has_ending.then(|| phrase(format!("\"{}\"*", stem(run)))));
                }
            }
        }
        phrases
    }
}
