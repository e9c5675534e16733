//! Finds the notes that bear on a message, by its rare words or by its meaning.

use std::collections::{HashMap, HashSet};

use alice_documents::Note;
use rusqlite::params;

use crate::db::Db;
use crate::db::memory::note;
use crate::db::vectors::{Closest, Searched, Source};
use crate::error::Result;
use crate::query::Meaning;
use crate::telling_words::TellingWords;

/// A word that this many notes have tells nothing.
const MAX_NOTES_OF_WORD: u32 = 500;
/// How many of a word's latest notes, of every scope, are looked at. It bounds the time that a message takes.
const MAX_ROWS_OF_WORD: u32 = 5000;
const MAX_CANDIDATES: usize = 30;
/// One word is enough if at most 20 notes have it.
const MIN_SCORE: f64 = 1.75;
/// A message with more telling words than this shares one with some note by chance, so it needs two.
const LONG_MESSAGE: usize = 24;
/// Notes that have many like them would fill the few places, so their penalty counts this many more times.
const EXTRA_CROWDING: f32 = 3.0;

/// What a word counts for if this many notes have it.
fn weight(notes: usize) -> f64 {
    (100.0 / notes as f64).ln_1p()
}

impl Db<'_> {
    fn note_at(&self, seq: i64) -> Result<Option<Note>> {
        Ok(self.rows("SELECT id, text, saved_at FROM notes WHERE seq = ?", [seq], note)?.pop())
    }

    /// The notes that are close enough in meaning, the best first, and of equals the latest.
    pub fn related_notes(&self, scope: &str, meaning: &Meaning, limit: u32) -> Result<Vec<Note>> {
        let searched = Searched { source: Source::Notes, scope, only: None };
        let mut close = Vec::from_iter(self.closest(searched, &meaning.vector, &HashSet::new())?);
        close.retain(|(_, closest)| closest.similarity >= meaning.min_similarity);
        let score = |closest: &Closest| closest.similarity - closest.penalty * EXTRA_CROWDING;
        close.sort_by(|a, b| score(&b.1).total_cmp(&score(&a.1)).then(b.0.cmp(&a.0)));
        close.iter().take(limit as usize).filter_map(|(seq, _)| self.note_at(*seq).transpose()).collect()
    }

    /// The notes that share rare words with `message`, the best first, and of equals the latest.
    pub fn notes_sharing_words(&self, scope: &str, message: &str, limit: usize) -> Result<Vec<Note>> {
        let query = "SELECT seq FROM (
                         SELECT rowid AS hit FROM notes_index WHERE notes_index MATCH ? ORDER BY rowid DESC LIMIT ?
                     ) CROSS JOIN notes ON seq = hit WHERE scope = ? LIMIT ?";
        let (telling, mut shared) = (TellingWords::of(message), HashMap::<i64, Vec<_>>::new());
        for word in &telling.words {
            let values = params![word.expression, MAX_ROWS_OF_WORD, scope, MAX_NOTES_OF_WORD];
            let notes: Vec<i64> = self.rows(query, values, |row| row.get(0))?;
            for seq in notes.iter().filter(|_| notes.len() < MAX_NOTES_OF_WORD as usize) {
                shared.entry(*seq).or_default().push((word, weight(notes.len())));
            }
        }
        let total = |words: &[(_, f64)]| words.iter().map(|(_, weight)| weight).sum::<f64>();
        let mut candidates: Vec<_> = shared.into_iter().collect();
        candidates.sort_by(|a, b| total(&b.1).total_cmp(&total(&a.1)).then(b.0.cmp(&a.0)));

        let (min_words, mut found) = (if telling.words.len() > LONG_MESSAGE { 2 } else { 1 }, Vec::new());
        for (seq, mut words) in candidates.into_iter().take(MAX_CANDIDATES) {
            let Some(note) = self.note_at(seq)? else { continue };
            let is_telling = telling.is_telling_in(&note.text);
            words.retain(|(word, _)| is_telling(word));
            found.extend((words.len() >= min_words).then(|| (total(&words), note)));
        }
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        let needed = found.first().map_or(MIN_SCORE, |(best, _)| MIN_SCORE.max(best / 4.0));
        Ok(found
            .into_iter()
            .filter(|(score, _)| *score >= needed)
            .take(limit)
            .map(|(_, note)| note)
            .collect())
    }
}
