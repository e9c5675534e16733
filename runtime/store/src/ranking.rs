//! Ranks texts that are kept elsewhere, by the rules that rank notes.

use rusqlite::{Connection, params};

use crate::error::Result;
use crate::memory::any_word;

/// The indexes of the `(title, text)` pairs that match, the best first. When no whole word
/// matches, as in scripts without spaces, it gives those that contain the query.
pub fn rank(entries: &[(&str, &str)], query: &str) -> Result<Vec<usize>> {
    let words = any_word(query);
    let mut found = Vec::new();
    if !words.is_empty() {
        let index = Connection::open_in_memory()?;
        index.execute_batch(
            "BEGIN; CREATE VIRTUAL TABLE entries USING fts5 (title, text, tokenize = 'porter unicode61')",
        )?;
        let mut insert = index.prepare("INSERT INTO entries (rowid, title, text) VALUES (?, ?, ?)")?;
        for (row, (title, text)) in (0_u32..).zip(entries) {
            insert.execute(params![row, title, text])?;
        }
        let mut ranked = index
            .prepare("SELECT rowid FROM entries WHERE entries MATCH ? ORDER BY bm25(entries, 3, 1), rowid")?;
        for row in ranked.query_map([words], |row| row.get::<_, u32>(0))? {
            found.push(row? as usize);
        }
    }
    if found.is_empty() {
        let query = query.trim().to_lowercase();
        let contains =
            |(title, text): (&str, &str)| format!("{title} {text}").to_lowercase().contains(&query);
        found.extend((0..entries.len()).filter(|&row| contains(entries[row])));
    }
    Ok(found)
}
