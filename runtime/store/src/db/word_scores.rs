//! Scores texts by the words that they share with a query, on a scale that can be added to a cosine similarity.
//!
//! A text that alone has all of the query's telling words scores over 1, and so comes before any other. One that
//! shares a part of them, or shares them with many texts, scores little, and leaves the order to meaning.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::db::Db;
use crate::error::Result;
use crate::phrases::{Phrase, Phrases};

/// How many texts are scored, unless more are asked for.
const MIN_SCORED: usize = 200;
/// A name or an id that at most this many texts have comes first, whatever else the query has.
const MAX_TEXTS_OF_NAME: usize = 3;
const NAME_SCORE: f64 = 1.0;
/// Stop words are looked for in this much of a text.
const MAX_TIE_BYTES: usize = 1024;

/// What one text has of a query.
#[derive(Clone, Copy, Default)]
struct Overlap {
    /// From 0 to 1. A word weighs more the fewer texts have it.
    share: f64,
    has_name: bool,
}

/// A full-text table.
pub(crate) struct Terms<'a> {
    pub db: &'a Db<'a>,
    pub table: &'a str,
    /// The rows that count, unless all do.
    pub within: Option<HashSet<i64>>,
}

impl Terms<'_> {
    /// The scores of the best rows. `text_of` gives `None` for a row that is not to be found.
    pub fn scores(
        &self,
        query: &str,
        limit: usize,
        mut text_of: impl FnMut(i64) -> Result<Option<String>>,
    ) -> Result<HashMap<i64, f64>> {
        let Phrases { exact, loose, stop_words } = Phrases::of(query);
        for phrases in [exact, loose] {
            let mut found = Vec::new();
            for (row, overlap) in self.overlaps(&phrases)? {
                found.extend(text_of(row)?.map(|text| (row, overlap, tie_break(&text, &stop_words))));
                if found.len() >= limit.max(MIN_SCORED) {
                    break;
                }
            }
            if !found.is_empty() {
                let score = |&(row, Overlap { share, has_name }, tie_break): &(i64, Overlap, f64)| {
                    let as_good = found.iter().filter(|(_, other, _)| other.share >= share).count();
                    let by_words = share.powi(3) * (2.0 / as_good as f64).min(1.0) + share / 50.0;
                    (row, by_words + if has_name { NAME_SCORE } else { 0.0 } + tie_break)
                };
                return Ok(found.iter().map(score).collect());
            }
        }
        Ok(HashMap::new())
    }

    /// The rows that have any of the phrases, the best first, and of equals the newest.
    fn overlaps(&self, phrases: &BTreeSet<Phrase>) -> Result<Vec<(i64, Overlap)>> {
        let Self { db, table: index, within } = self;
        // The last row's number is near enough to their count, which would take a scan.
        let last: u32 =
            db.value(&format!("SELECT id FROM {index}_docsize ORDER BY id DESC"), [])?.unwrap_or(0);
        let texts = within.as_ref().map_or(last, |rows| rows.len() as u32);
        let matching = format!("SELECT rowid FROM {index} WHERE {index} MATCH ?");
        let (mut all, mut total) = (HashMap::<i64, Overlap>::new(), 0.0);
        for Phrase { expression, is_name } in phrases {
            let mut rows: Vec<i64> = db.rows(&matching, [expression], |row| row.get(0))?;
            rows.retain(|row| within.as_ref().is_none_or(|within| within.contains(row)));
            let weight = ((f64::from(texts) + 2.0) / (rows.len() as f64 + 0.5)).ln();
            total += weight;
            for row in &rows {
                let overlap = all.entry(*row).or_default();
                overlap.share += weight;
                overlap.has_name |= *is_name && rows.len() <= MAX_TEXTS_OF_NAME;
            }
        }
        let mut all = Vec::from_iter(all);
        all.iter_mut().for_each(|(_, overlap)| overlap.share /= total);
        all.sort_unstable_by(|(row_a, a), (row_b, b)| {
            b.has_name.cmp(&a.has_name).then(b.share.total_cmp(&a.share)).then(row_b.cmp(row_a))
        });
        Ok(all)
    }
}

/// The score of a text that has none of the query's words, but has the query inside a word.
pub(crate) fn containing_score(query: &str) -> f64 {
    if query.contains(char::is_numeric) { NAME_SCORE } else { 0.0 }
}

/// Among equals, the text with more of the query's stop words is the better, and then the shorter.
fn tie_break(text: &str, stop_words: &BTreeSet<String>) -> f64 {
    let start = text[..text.floor_char_boundary(MAX_TIE_BYTES)].to_lowercase();
    let shared: HashSet<_> =
        start.split(|c: char| !c.is_alphanumeric()).filter(|word| stop_words.contains(*word)).collect();
    (shared.len() as f64 + 1.0 / (text.len() + 2) as f64) * 1e-6
}
