//! Turns texts into vectors that can be compared, and remembers when the model last failed.
//!
//! All vectors of one model point much the same way, and by how much differs between models. So that direction is
//! measured on sentences that are about nothing, and taken out. One threshold then suits most models.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use alice_model::{EmbedError, Embedder};
use alice_store::{StoreError, Vector, VectorModel};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::backoff::BackOff;
use crate::env::Env;
use crate::text::sha256;

const ORDINARY: &str = include_str!("ordinary.txt");
const PREFERENCES: &str = include_str!("preferences.txt");
const DOWNLOAD_BACKOFF: BackOff = BackOff { first: Duration::from_secs(2), max: Duration::from_secs(3600) };
const PROVIDER_BACKOFF: BackOff = BackOff { first: Duration::from_secs(1), max: Duration::from_secs(300) };
/// In the background, each step of the local model waits this long at most for the turns to end.
const MAX_YIELD: Duration = Duration::from_secs(10);
const YIELD_POLL: Duration = Duration::from_millis(100);
const MAX_RECENT: usize = 16;

pub(super) type Result<T> = std::result::Result<T, EmbedError>;

pub(super) fn unstored(error: StoreError) -> EmbedError {
    EmbedError::Failed(error.to_string())
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pace {
    /// Someone is waiting.
    Now,
    Background,
}

#[derive(Clone)]
pub(super) struct Outage {
    pub cause: String,
    pub until: Instant,
    failures: u32,
}

pub(super) struct Encoder {
    env: Arc<Env>,
    pub embedder: Embedder,
    model: tokio::sync::Mutex<Option<Arc<VectorModel>>>,
    outage: Mutex<Option<Outage>>,
    /// The local model's vectors of the latest queries, by digest. A message or a new note is first a query.
    recent: Mutex<VecDeque<(String, Vec<f32>)>>,
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn unit(vector: &[f32]) -> Vec<f32> {
    let length = dot(vector, vector).sqrt().max(f32::MIN_POSITIVE);
    vector.iter().map(|number| number / length).collect()
}

/// The direction that is left of `vector` without the direction `centre`.
fn centred(vector: &[f32], centre: &[f32]) -> Vec<f32> {
    let vector = unit(vector);
    let along = dot(&vector, centre);
    // If nothing is left, the errors of rounding must not pass for a direction.
    let kept = if along.abs() > 0.9999 { 0.0 } else { 1.0 };
    unit(&Vec::from_iter(vector.iter().zip(centre).map(|(own, shared)| (own - along * shared) * kept)))
}

impl Encoder {
    pub fn new(env: &Arc<Env>, embedder: Embedder) -> Self {
        Self {
            env: env.clone(),
            embedder,
            model: Default::default(),
            outage: Default::default(),
            recent: Default::default(),
        }
    }

    pub fn outage(&self) -> Option<Outage> {
        self.outage.lock().clone()
    }

    pub fn note_failure(&self, cause: &str) {
        let (cause, mut outage) = (self.env.scrub(cause), self.outage.lock());
        let failures = match &*outage {
            Some(known) if known.until > Instant::now() => return,
            Some(known) => known.failures + 1,
            None => {
                tracing::info!("search goes by words alone for now: {cause}");
                1
            }
        };
        let backoff = if self.embedder.is_local() { DOWNLOAD_BACKOFF } else { PROVIDER_BACKOFF };
        *outage = Some(Outage { cause, until: Instant::now() + backoff.after(failures), failures });
    }

    pub async fn install(&self) -> Result<()> {
        self.unless_killed(self.embedder.install()).await.inspect(|()| *self.outage.lock() = None)
    }

    /// The model as the store knows it. If the stored vectors are another model's, they are queued to be made anew.
    pub async fn model(&self) -> Result<Arc<VectorModel>> {
        let mut known = self.model.lock().await;
        if let Some(model) = &*known {
            return Ok(model.clone());
        }
        let stored = self.env.store.read(|db| db.vector_model()).map_err(unstored)?;
        let model = match stored.filter(|stored| stored.id == self.embedder.id()) {
            Some(same) => Arc::new(same),
            None => self.measure().await?,
        };
        Ok(known.insert(model).clone())
    }

    /// The direction that the lines of `sentences` share.
    async fn direction(&self, sentences: &str) -> Result<Vec<f32>> {
        let mut sum = Vec::new();
        for vector in self.embed_raw(&Vec::from_iter(sentences.lines()), Pace::Now).await?.iter().flatten() {
            sum.resize(vector.len(), 0.0);
            sum.iter_mut().zip(unit(vector)).for_each(|(sum, number)| *sum += number);
        }
        Ok(unit(&sum))
    }

    async fn measure(&self) -> Result<Arc<VectorModel>> {
        let centre = self.direction(ORDINARY).await?;
        let preference = centred(&self.direction(PREFERENCES).await?, &centre);
        let model = Arc::new(VectorModel { id: self.embedder.id(), centre, preference });
        let stored = model.clone();
        self.env.store.write(move |tx| tx.replace_vector_model(&stored)).await.map_err(unstored)?;
        Ok(model)
    }

    /// A vector for each text, or `None` if the provider refuses that one. The texts must have been scrubbed.
    pub async fn embed(&self, texts: &[&str], pace: Pace) -> Result<(Arc<VectorModel>, Vec<Option<Vector>>)> {
        let (mut model, raw) = (self.model().await?, self.embed_raw(texts, pace).await?);
        let fits =
            |model: &VectorModel| raw.iter().flatten().all(|vector| vector.len() == model.centre.len());
        if !fits(&model) {
            // The server has another model under the same name.
            let mut known = self.model.lock().await;
            model = known.insert(self.measure().await?).clone();
        }
        if !fits(&model) {
            return Err(EmbedError::Failed("its vectors differ in length".into()));
        }
        *self.outage.lock() = None;
        let vectors =
            raw.into_iter().map(|vector| Some(Vector::new(&centred(&vector?, &model.centre)))).collect();
        Ok((model, vectors))
    }

    async fn embed_raw(&self, texts: &[&str], pace: Pace) -> Result<Vec<Option<Vec<f32>>>> {
        let mut vectors: Vec<_> = texts.iter().map(|text| self.recent_vector(text)).collect();
        let mut left: Vec<_> = (0..texts.len()).filter(|&index| vectors[index].is_none()).collect();
        while !left.is_empty() {
            if pace == Pace::Background && self.embedder.is_local() {
                self.yield_to_turns().await;
            }
            let asked: Vec<_> = left.iter().map(|&index| texts[index]).collect();
            match self.unless_killed(self.embedder.embed_some(&asked)).await {
                Ok(embedded) => {
                    embedded.into_iter().for_each(|(place, vector)| vectors[left[place]] = Some(vector));
                    left.retain(|&index| vectors[index].is_none());
                }
                Err(EmbedError::Refused(_)) => {
                    // The text is to blame only if the server takes another.
                    self.unless_killed(self.embedder.embed_some(&["Hello."])).await?;
                    left.remove(0);
                }
                Err(error) => return Err(error),
            }
        }
        if let ([text], [Some(vector)], true) = (texts, &vectors[..], self.embedder.is_local()) {
            let mut recent = self.recent.lock();
            recent.truncate(MAX_RECENT - 1);
            recent.push_front((sha256(text.as_bytes()), vector.clone()));
        }
        Ok(vectors)
    }

    fn recent_vector(&self, text: &str) -> Option<Vec<f32>> {
        let digest = sha256(text.as_bytes());
        self.recent.lock().iter().find(|(known, _)| *known == digest).map(|(_, vector)| vector.clone())
    }

    async fn yield_to_turns(&self) {
        let deadline = Instant::now() + MAX_YIELD;
        while !self.env.tasks.is_idle() && Instant::now() < deadline {
            tokio::time::sleep(YIELD_POLL).await;
        }
    }

    async fn unless_killed<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let engaged = self.env.switch.next_engagement();
        if !self.env.switch.is_killed()
            && let Some(result) = engaged.run_until_cancelled(work).await
        {
            return result;
        }
        // The work may have started the child after the sweep had passed.
        self.embedder.stop();
        Err(EmbedError::Stopped)
    }
}
