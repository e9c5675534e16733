//! Tells whether two notes may be about the same thing.

use std::collections::BTreeSet;

/// A word counts by this many of its first letters, so that its ending does not matter.
const STEM: usize = 4;
const COMMON: &str = "the and are but for from had has have her his its not now our she that their them they this \
    was were will with you your owner user";
/// From Thai on, few scripts set their words apart by spaces.
const FIRST_UNSPACED: char = '\u{e00}';

fn pieces(text: &str) -> BTreeSet<String> {
    let mut pieces = BTreeSet::new();
    for word in text.to_lowercase().split(|c: char| !c.is_alphanumeric()) {
        let chars: Vec<_> = word.chars().collect();
        if chars.iter().all(|c| *c >= FIRST_UNSPACED) {
            pieces.extend(chars.windows(2).map(String::from_iter));
        } else if chars.len() > 2 && !COMMON.split(' ').any(|common| common == word) {
            pieces.insert(chars.iter().take(STEM).collect());
        }
    }
    pieces
}

/// Whether a third of the shorter one's words are in the other.
pub fn is_close(one: &str, other: &str) -> bool {
    let (one, other) = (pieces(one), pieces(other));
    one.intersection(&other).count() * 3 >= one.len().min(other.len()).max(1)
}
