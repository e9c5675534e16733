//! Chooses the notes that go with a turn's message.

use std::sync::Arc;

use alice_store::{Heard, Note, Turn, has_telling_words};

use crate::env::{Env, blocking};
use crate::error::Result;
use crate::search::Search;

const MAX_NOTES: usize = 5;

pub struct Recall {
    pub env: Arc<Env>,
    pub search: Arc<Search>,
}

impl Recall {
    /// The ids of the notes that bear on the turn's message. A failure is logged, and the turn goes on without.
    pub(super) async fn of_turn(&self, turn: &Turn) -> Vec<String> {
        self.find(turn).await.unwrap_or_else(|error| {
            tracing::warn!("no notes were recalled: {error}");
            Vec::new()
        })
    }

    async fn find(&self, Turn { conversation, message, transcriptions, .. }: &Turn) -> Result<Vec<String>> {
        let scope = conversation.scope();
        if !self.env.may_recall(conversation) || self.env.store.read(|db| db.count_notes(&scope, 1))? == 0 {
            return Ok(Vec::new());
        }
        let spoken = transcriptions.iter().filter_map(|recording| match &recording.heard {
            Heard::Words(words) => Some(words),
            Heard::Problem(_) => None,
        });
        let said = spoken.fold(message.text.clone(), |said, words| format!("{said}\n{words}"));
        // A greeting is about nothing, so it does not wait for the embedding model either.
        if !has_telling_words(&said) {
            return Ok(Vec::new());
        }
        let (env, own, text) = (self.env.clone(), scope.clone(), said.clone());
        let (by_words, by_meaning) = tokio::join!(
            blocking(move || env.store.read(|db| db.notes_sharing_words(&own, &text, MAX_NOTES))),
            self.search.related_notes(&scope, &said, MAX_NOTES as u32),
        );
        let (by_words, by_meaning) = (by_words??, by_meaning?);
        // The two ways take turns, since their scores cannot be compared.
        let ranked = (0..MAX_NOTES).flat_map(|place| [by_words.get(place), by_meaning.get(place)]).flatten();
        let mut ids = Vec::new();
        for Note { id, .. } in ranked {
            if ids.len() < MAX_NOTES && !ids.contains(id) {
                ids.push(id.clone());
            }
        }
        Ok(ids)
    }
}
