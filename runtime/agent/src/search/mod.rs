//! Search over notes, conversations and lists of texts.

use std::sync::Arc;
use std::time::Duration;

use alice_documents::Note;

use crate::env::Env;
use crate::error::Result;

pub struct Search {
    env: Arc<Env>,
}

impl Search {
    pub(crate) fn new(env: &Arc<Env>) -> Arc<Self> {
        Arc::new(Self { env: env.clone() })
    }

    /// The best matches first.
    pub async fn notes(&self, scope: &str, query: &str, limit: u32) -> Result<Vec<Note>> {
        Ok(self.env.store.read(|db| db.search_notes(scope, query, limit))?)
    }

    /// The notes that are close to `text` in meaning, the closest first, each with its cosine similarity.
    /// There are none while no embedding model is ready.
    pub async fn related_notes(
        &self,
        _scope: &str,
        _text: &str,
        _limit: u32,
        _timeout: Duration,
    ) -> Result<Vec<(Note, f32)>> {
        Ok(Vec::new())
    }

    /// The indexes of the `(title, text)` pairs that match, the best first.
    pub async fn rank(&self, entries: &[(&str, &str)], query: &str) -> Result<Vec<usize>> {
        Ok(alice_store::rank(entries, query)?)
    }
}
