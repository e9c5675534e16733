//! Keeps the stored vectors filled for one embedding model, and gives queries theirs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use alice_model::{EmbedError, Embedder, ModelStatus};
use alice_store::{Db, Meaning, PendingText, Source, Vector, passages};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use tokio_util::sync::CancellationToken;

use super::encoder::{Encoder, Pace, Result, unstored};
use crate::env::Env;

/// Texts that come one after another share a batch.
const SETTLE: Duration = Duration::from_millis(200);
const MAX_BATCH_TEXTS: u32 = 128;
const MAX_BATCH_BYTES: usize = 8 << 10;
/// How much a search embeds at a time with the local model. A batch that the deadline cuts short is lost.
const MAX_CATCH_UP_BYTES: usize = 1 << 10;
/// With no daemon, no batch is begun after this long.
const MAX_CATCH_UP_TIME: Duration = Duration::from_secs(5);
/// The order in which texts get their vectors. Within each, the newest is first.
const ORDER: [(Source, Option<&str>); 4] = [
    (Source::Notes, Some("owner")),
    (Source::Notes, None),
    (Source::Transcript, Some("owner")),
    (Source::Transcript, None),
];

pub(super) struct Index {
    env: Arc<Env>,
    pub encoder: Encoder,
    min_similarity: f32,
    /// A search has been made, which is reason enough to download the model.
    is_wanted: AtomicBool,
    pub wake: Notify,
    /// Cancelled when the config names another model.
    pub retired: CancellationToken,
}

/// The first of `texts` that fit in `room` bytes together.
fn fitting(texts: impl IntoIterator<Item = PendingText>, mut room: usize) -> Vec<PendingText> {
    let fits = |pending: &PendingText| room.checked_sub(pending.text.len()).map(|left| room = left).is_some();
    texts.into_iter().filter(fits).collect()
}

impl Index {
    pub fn start(env: &Arc<Env>, embedder: Embedder, min_similarity: f32) -> Arc<Self> {
        let index = Arc::new(Self {
            env: env.clone(),
            encoder: Encoder::new(env, embedder),
            min_similarity,
            is_wanted: AtomicBool::new(false),
            wake: Notify::new(),
            retired: CancellationToken::new(),
        });
        if env.is_daemon {
            index.wake.notify_one();
        }
        env.tasks
            .spawn_background(index.retired.clone().run_until_cancelled_owned(index.clone().keep_filled()));
        index
    }

    fn read<T>(&self, query: impl FnOnce(&Db) -> alice_store::Result<T>) -> Result<T> {
        self.env.store.read(query).map_err(unstored)
    }

    async fn keep_filled(self: Arc<Self>) {
        loop {
            self.wake.notified().await;
            sleep(SETTLE).await;
            while let Err(error) = self.fill().await {
                self.note(&error);
                sleep_until(self.encoder.outage().map_or(Instant::now() + SETTLE, |outage| outage.until))
                    .await;
                let mut switch = self.env.switch.state.subscribe();
                while self.env.switch.is_killed() && switch.changed().await.is_ok() {}
            }
        }
    }

    async fn fill(&self) -> Result<()> {
        let embedder = &self.encoder.embedder;
        if embedder.status() != ModelStatus::Ready {
            if !self.is_wanted.load(Ordering::Relaxed)
                && !self.read(|db| db.has_texts(Source::Notes, None))?
            {
                return Ok(());
            }
            self.encoder.install().await?;
        }
        if self.read(|db| db.vector_model())?.is_some_and(|stored| stored.id != embedder.id()) {
            self.encoder.model().await?;
        }
        while let Some(batch) = self.next_batch()? {
            self.store(batch, Pace::Background).await?;
        }
        Ok(())
    }

    fn next_batch(&self) -> Result<Option<Vec<PendingText>>> {
        for (source, scope) in ORDER {
            let pending = self.read(|db| db.pending_texts(source, scope, MAX_BATCH_TEXTS))?;
            if let Some(room) = pending.first().map(|newest| MAX_BATCH_BYTES.max(newest.text.len())) {
                return Ok(Some(fitting(pending, room)));
            }
        }
        Ok(None)
    }

    async fn store(&self, batch: Vec<PendingText>, pace: Pace) -> Result<()> {
        // A secret may have become known since the text was stored.
        let texts: Vec<_> = batch.iter().map(|pending| self.env.scrub(&pending.text)).collect();
        let cut: Vec<_> = texts.iter().map(|text| passages(text)).collect();
        let all: Vec<_> = cut.iter().flatten().map(|(_, passage)| *passage).collect();
        let (model, vectors) = self.encoder.embed(&all, pace).await?;
        let (mut vectors, mut embedded) = (vectors.into_iter(), Vec::new());
        for (pending, passages) in batch.into_iter().zip(&cut) {
            embedded.push((pending, passages.iter().map(|(start, _)| *start).zip(&mut vectors).collect()));
        }
        if self.retired.is_cancelled() {
            return Err(EmbedError::Stopped);
        }
        self.env.store.write(move |tx| tx.store_vectors(&model, embedded)).await.map_err(unstored)
    }

    pub fn note(&self, error: &EmbedError) {
        if *error != EmbedError::Stopped {
            self.encoder.note_failure(&error.to_string());
        }
    }

    /// Whether a search can go by meaning now. Asking starts the download.
    pub fn is_usable(&self) -> bool {
        self.is_wanted.store(true, Ordering::Relaxed);
        self.wake.notify_one();
        self.encoder.embedder.status() == ModelStatus::Ready
            && self.encoder.outage().is_none_or(|outage| outage.until <= Instant::now())
    }

    /// `None` if the model fails or is too slow. A long query has the meaning of its start and its end.
    pub async fn meaning(&self, query: &str, deadline: Instant) -> Option<Meaning> {
        let query = self.env.scrub(query);
        let mut cut = passages(&query).into_iter().map(|(_, passage)| passage);
        let text = cut.next()?.to_owned() + cut.next_back().unwrap_or_default();
        let vector = self.in_time(self.encoder.embed(&[&text], Pace::Now), deadline).await?.1.pop()??;
        Some(Meaning { vector, min_similarity: self.min_similarity })
    }

    /// Embeds a scope's newest texts, so that one which was saved a moment ago is found. It does nothing if more than
    /// `max_pending` wait. With no daemon there is no other time for the work, so it goes on for a few seconds.
    pub async fn catch_up(&self, source: Source, scope: &str, max_pending: usize, deadline: Instant) {
        let usual = if self.encoder.embedder.is_local() { MAX_CATCH_UP_BYTES } else { MAX_BATCH_BYTES };
        let began = Instant::now();
        let work = async {
            loop {
                let pending = self.read(|db| db.pending_texts(source, Some(scope), MAX_BATCH_TEXTS))?;
                let is_few = pending.len() <= max_pending;
                let shortest = pending.iter().map(|pending| pending.text.len()).min().unwrap_or(0);
                let room = if self.env.is_daemon { usual } else { shortest.clamp(usual, MAX_BATCH_BYTES) };
                let batch = fitting(pending, room);
                if batch.is_empty() || !is_few {
                    return Ok(());
                }
                self.store(batch, Pace::Now).await?;
                if self.env.is_daemon || began.elapsed() > MAX_CATCH_UP_TIME {
                    return Ok(());
                }
            }
        };
        if let Ok(Err(error)) = timeout_at(deadline, work).await {
            self.note(&error);
        }
    }

    /// The vector of each text's first passage.
    pub async fn vectors(&self, texts: &[String], pace: Pace) -> Result<Vec<Option<Vector>>> {
        let texts: Vec<_> = texts.iter().map(|text| self.env.scrub(text)).collect();
        let starts: Vec<_> =
            texts.iter().map(|text| passages(text).first().map_or(".", |first| first.1)).collect();
        Ok(self.encoder.embed(&starts, pace).await?.1)
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T>>, deadline: Instant) -> Option<T> {
        let result = timeout_at(deadline, work).await;
        // The local model is only loading, but a provider that is silent would hold up every search.
        if result.is_err() && !self.encoder.embedder.is_local() {
            self.encoder.note_failure("it did not answer in time");
        }
        result.ok()?.inspect_err(|error| self.note(error)).ok()
    }
}
