//! Ranks texts that are kept elsewhere, by the rules that rank notes.

use std::collections::HashMap;
use std::path::Path;

use rusqlite::{Connection, params};

use crate::db::Db;
use crate::db::word_scores::{Terms, containing_score};
use crate::error::Result;
use crate::query::{Query, score};
use crate::search::{fold, terms};
use crate::vector::Vector;

/// How much the words of a title add to those of the whole entry.
const TITLE_WEIGHT: f64 = 0.5;

/// The indexes of the `(title, text)` pairs that match by words, the best first. When no term matches, it gives those
/// that contain the query.
pub fn rank(entries: &[(&str, &str)], query: &str) -> Result<Vec<usize>> {
    Ok(rank_with(entries, &Query::by_words(query), &[])?.into_iter().map(|(index, _)| index).collect())
}

/// As [`rank`], with each score, and also by meaning for the entries that have their place in `vectors`.
pub fn rank_with(
    entries: &[(&str, &str)],
    query: &Query,
    vectors: &[Option<Vector>],
) -> Result<Vec<(usize, f64)>> {
    let (by_words, meaning) = (scores(entries, &query.text)?, query.meaning.as_ref());
    let scored = |index: usize| {
        let both = vectors.get(index).and_then(Option::as_ref).zip(meaning);
        let similarity = both.map(|(own, meaning)| own.similarity(&meaning.vector));
        Some((index, score(by_words.get(&(index as i64)).copied(), meaning, similarity)?))
    };
    let mut ranked: Vec<_> = (0..entries.len()).filter_map(scored).collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    Ok(ranked)
}

fn scores(entries: &[(&str, &str)], query: &str) -> Result<HashMap<i64, f64>> {
    let db = Db { sql: &Connection::open_in_memory()?, data: Path::new("") };
    db.sql.execute_batch("BEGIN")?;
    let scores_in = |index: &str, texts: &[String]| {
        db.sql.execute_batch(&format!(
            "CREATE VIRTUAL TABLE {index} USING fts5 (terms, tokenize = 'porter ascii')"
        ))?;
        let mut insert = db.sql.prepare(&format!("INSERT INTO {index} (rowid, terms) VALUES (?, ?)"))?;
        for (row, text) in (0_u32..).zip(texts) {
            insert.execute(params![row, terms(text)])?;
        }
        Terms { db: &db, table: index, within: None }
            .scores(query, texts.len(), |row| Ok(texts.get(row as usize).cloned()))
    };
    let whole: Vec<_> = entries.iter().map(|(title, text)| format!("{title} {text}")).collect();
    let mut scores = scores_in("entries", &whole)?;
    if scores.is_empty() {
        let wanted = fold(query.trim());
        let containing = (0..).zip(&whole).filter(|(_, text)| fold(text).contains(&wanted));
        return Ok(containing.map(|(row, _)| (row, containing_score(query))).collect());
    }
    let titles: Vec<_> = entries.iter().map(|(title, _)| (*title).to_owned()).collect();
    for (row, in_title) in scores_in("titles", &titles)? {
        scores.entry(row).and_modify(|score| *score += in_title * TITLE_WEIGHT);
    }
    Ok(scores)
}
