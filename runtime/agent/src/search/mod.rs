//! Search over notes, conversations and lists of texts, by words and by meaning.
//!
//! Whenever the embedding model is off, missing, failing or slow, a search goes by words alone.

mod encoder;
mod index;
mod lists;
mod status;

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use alice_documents::{Excerpt, Note};
use alice_model::{Embedder, ModelOptions, ModelStatus};
use alice_store::{Db, Listener, Meaning, Query, Signal, Source, rank_with};
use parking_lot::RwLock;
use tokio::time::Instant;

use self::index::Index;
use self::lists::Lists;
pub use self::status::SearchStatus;
use crate::config::SearchConfig;
use crate::env::{Env, blocking};
use crate::error::{AgentError, Result};

const MAX_QUERY_BYTES: usize = 16 << 10;
/// Long enough for the local model to load on a slow machine.
const QUERY_TIMEOUT: Duration = Duration::from_secs(12);
/// How long a search waits for the vectors of the texts that it searches.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a turn waits for the local model. That is slow only while it loads, or while the whole machine is.
const LOCAL_TIMEOUT: Duration = Duration::from_secs(45);
/// How long a turn waits for a model that failed the last time.
const RETRY_TIMEOUT: Duration = Duration::from_secs(2);
// These four were chosen on `tests/fixtures/recall/requests.txt`.
/// How far a message's vector is turned towards preferences. They bear on a request without being much like it.
const PREFERENCE_WEIGHT: f32 = 0.5;
/// The share of `min_similarity` that a related note needs. To miss one costs more than a needless line.
const RELATED_SHARE: f32 = 0.7;
/// Among few notes, few are close by chance, so less will do.
const RELATED_SHARE_OF_FEW: f32 = 0.5;
const FEW_NOTES: u32 = 10;
/// With more notes than this waiting for their vectors, a turn leaves them all to the daemon.
const MAX_RELATED_PENDING: usize = 8;

/// What one `[search]` table gives.
#[derive(Clone)]
struct Configured {
    config: Arc<SearchConfig>,
    /// An error says what is wrong with the table.
    index: Result<Option<Arc<Index>>, String>,
    lists: Arc<Lists>,
}

impl Configured {
    fn new(env: &Arc<Env>, worker: &[OsString]) -> Self {
        let config = Arc::new(env.config().search.clone());
        let options = ModelOptions { worker: worker.to_vec(), ..config.model.options.clone() };
        let embedder = match &config.model.missing_key {
            Some(missing) => Err(missing.to_string()),
            None => Embedder::new(options).map_err(|error| error.to_string()),
        };
        let index = embedder.map(|embedder| Some(Index::start(env, embedder?, config.min_similarity)));
        Self { config, index, lists: Arc::default() }
    }

    fn index(&self) -> Option<Arc<Index>> {
        self.index.as_ref().ok()?.clone()
    }
}

pub struct Search {
    env: Arc<Env>,
    /// The command that starts the local model's process.
    worker: Vec<OsString>,
    current: RwLock<Configured>,
}

impl Listener for Search {
    fn on_signal(self: Arc<Self>, signal: &Signal) {
        if let Signal::TextAdded = signal {
            self.index().iter().for_each(|index| index.wake.notify_one());
        }
    }
}

fn check_length(query: &str) -> Result<()> {
    match query.len() {
        ..=MAX_QUERY_BYTES => Ok(()),
        _ => Err(AgentError::Invalid(format!("a query can have at most {MAX_QUERY_BYTES} bytes"))),
    }
}

impl Search {
    pub(crate) fn new(env: &Arc<Env>, worker: Vec<OsString>) -> Arc<Self> {
        let current = RwLock::new(Configured::new(env, &worker));
        env.store.subscribe(Self { env: env.clone(), worker, current })
    }

    fn index(&self) -> Option<Arc<Index>> {
        self.current.read().index()
    }

    /// Keeps the model if its table has not changed.
    pub(crate) fn reload(&self) {
        if *self.current.read().config != self.env.config().search {
            self.index().iter().for_each(|index| index.retired.cancel());
            *self.current.write() = Configured::new(&self.env, &self.worker);
        }
    }

    /// Ends the download and the child process.
    pub(crate) fn stop(&self) {
        self.index().iter().for_each(|index| index.encoder.embedder.stop());
    }

    /// What is wrong with `[search]`.
    pub(crate) fn problem(&self) -> Option<String> {
        self.current.read().index.as_ref().err().cloned()
    }

    pub(crate) fn status(&self) -> SearchStatus {
        let Some(index) = self.index() else { return SearchStatus::default() };
        let embedder = &index.encoder.embedder;
        let model_status = match (embedder.status(), index.encoder.outage()) {
            (ModelStatus::Ready | ModelStatus::Failed { .. }, Some(outage)) => {
                ModelStatus::Failed { cause: outage.cause }
            }
            (status, _) => status,
        };
        let (pending, refused) =
            self.env.store.read(|db| db.count_pending_texts(&embedder.id())).unwrap_or_default();
        SearchStatus {
            model: Some(embedder.name().into()),
            model_status: Some(model_status),
            pending,
            refused,
        }
    }

    /// The best matches first.
    pub async fn notes(&self, scope: &str, query: &str, limit: u32) -> Result<Vec<Note>> {
        self.notes_with(Vec::new(), scope, query, limit).await
    }

    /// As [`Self::notes`], among the stored notes and some that are `staged`.
    pub(crate) async fn notes_with(
        &self,
        staged: Vec<Note>,
        scope: &str,
        query: &str,
        limit: u32,
    ) -> Result<Vec<Note>> {
        let stored = move |db: &Db, scope: &str, query: &Query| db.search_notes(scope, query, limit);
        let mut found = self.find(Source::Notes, scope, query, stored).await?;
        found.retain(|(note, _)| staged.iter().all(|own| own.id != note.id));
        let entries: Vec<_> = staged.iter().map(|note| ("", note.text.as_str())).collect();
        let scored = self.scores(&entries, query).await?;
        found.splice(..0, scored.into_iter().map(|(index, score)| (staged[index].clone(), score)));
        found.sort_by(|a, b| b.1.total_cmp(&a.1));
        Ok(found.into_iter().take(limit as usize).map(|(note, _)| note).collect())
    }

    /// What was said, the best match first. With `only`, other connectors' conversations are left out.
    pub async fn sessions(
        &self,
        scope: &str,
        only: Option<&'static str>,
        query: &str,
        limit: u32,
    ) -> Result<Vec<Excerpt>> {
        self.find(Source::Transcript, scope, query, move |db, scope, query| {
            db.search_sessions(scope, only, query, limit)
        })
        .await
    }

    async fn find<T: Send + 'static>(
        &self,
        source: Source,
        scope: &str,
        query: &str,
        search: impl FnOnce(&Db, &str, &Query) -> alice_store::Result<T> + Send + 'static,
    ) -> Result<T> {
        check_length(query)?;
        let mut meaning = None;
        if let Some(index) = self.index_for(source, scope)? {
            meaning = index.meaning(query, Instant::now() + QUERY_TIMEOUT).await;
            if meaning.is_some() {
                index.catch_up(source, scope, usize::MAX, Instant::now() + CATCH_UP_TIMEOUT).await;
            }
        }
        let (env, scope, query) = (self.env.clone(), scope.to_owned(), Query { text: query.into(), meaning });
        Ok(blocking(move || env.store.read(|db| search(db, &scope, &query))).await??)
    }

    /// The index, if it can be used and the scope has anything to find.
    fn index_for(&self, source: Source, scope: &str) -> Result<Option<Arc<Index>>> {
        let Some(index) = self.index().filter(|index| index.is_usable()) else { return Ok(None) };
        Ok(self.env.store.read(|db| db.has_texts(source, Some(scope)))?.then_some(index))
    }

    /// The notes that may bear on a message by their meaning, the likeliest first. There are none while no embedding
    /// model is ready, or if it is too slow.
    pub(crate) async fn related_notes(&self, scope: &str, message: &str, limit: u32) -> Result<Vec<Note>> {
        let Some(index) = self.index_for(Source::Notes, scope)? else { return Ok(Vec::new()) };
        let timeout = match index.encoder.outage() {
            Some(_) => RETRY_TIMEOUT,
            None if index.encoder.embedder.is_local() => LOCAL_TIMEOUT,
            None => QUERY_TIMEOUT,
        };
        let deadline = Instant::now() + timeout;
        let Some(meaning) = index.meaning(message, deadline).await else { return Ok(Vec::new()) };
        let max_pending = if self.env.is_daemon { MAX_RELATED_PENDING } else { usize::MAX };
        index.catch_up(Source::Notes, scope, max_pending, deadline).await;
        let Ok(model) = index.encoder.model().await else { return Ok(Vec::new()) };
        let (env, scope) = (self.env.clone(), scope.to_owned());
        let find = move |db: &Db| {
            let is_few = db.count_notes(&scope, FEW_NOTES + 1)? <= FEW_NOTES;
            let meaning = Meaning {
                vector: meaning.vector.turned_towards(&model.preference, PREFERENCE_WEIGHT),
                min_similarity: meaning.min_similarity
                    * if is_few { RELATED_SHARE_OF_FEW } else { RELATED_SHARE },
            };
            db.related_notes(&scope, &meaning, limit)
        };
        Ok(blocking(move || env.store.read(find)).await??)
    }

    /// The indexes of the `(title, text)` pairs that match, the best first.
    pub async fn rank(&self, entries: &[(&str, &str)], query: &str) -> Result<Vec<usize>> {
        Ok(self.scores(entries, query).await?.into_iter().map(|(index, _)| index).collect())
    }

    async fn scores(&self, entries: &[(&str, &str)], query: &str) -> Result<Vec<(usize, f64)>> {
        check_length(query)?;
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        let (current, mut meanings) = (self.current.read().clone(), None);
        if let Some(index) = current.index().filter(|index| index.is_usable())
            && let Some(meaning) = index.meaning(query, Instant::now() + QUERY_TIMEOUT).await
        {
            let texts = entries
                .iter()
                .map(|(title, text)| format!("{} {text}", title.replace('_', " ")).trim().to_owned());
            let vectors =
                current.lists.vectors(&self.env, &index, texts.collect(), Instant::now() + CATCH_UP_TIMEOUT);
            meanings = Some((meaning, vectors.await));
        }
        let entries: Vec<_> =
            entries.iter().map(|&(title, text)| (title.to_owned(), text.to_owned())).collect();
        let query =
            Query { text: query.into(), meaning: meanings.as_ref().map(|(meaning, _)| meaning.clone()) };
        let rank = move || {
            let entries: Vec<_> =
                entries.iter().map(|(title, text)| (title.as_str(), text.as_str())).collect();
            rank_with(&entries, &query, &meanings.map(|(_, vectors)| vectors).unwrap_or_default())
        };
        Ok(blocking(rank).await??)
    }
}
