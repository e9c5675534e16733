//! The vectors of texts that the store does not have, such as the descriptions of skills and tools.

use std::collections::HashMap;
use std::sync::Arc;

use alice_store::Vector;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use super::encoder::Pace;
use super::index::Index;
use crate::env::Env;
use crate::text::sha256;

/// Past this many, those of other lists are dropped.
const MAX_KEPT: usize = 4096;
const BATCH_TEXTS: usize = 16;

#[derive(Default)]
pub(super) struct Lists {
    /// By the digest of the text. `None` for one that the provider refused.
    kept: Mutex<HashMap<String, Option<Vector>>>,
    /// Held while a batch is embedded, so that no text is embedded twice.
    turn: tokio::sync::Mutex<()>,
}

impl Lists {
    /// The vectors that are there by the deadline. The others are made in the background, for the next time.
    pub async fn vectors(
        self: &Arc<Self>,
        env: &Env,
        index: &Arc<Index>,
        texts: Vec<String>,
        deadline: Instant,
    ) -> Vec<Option<Vector>> {
        let keys: Vec<_> = texts.iter().map(|text| sha256(text.as_bytes())).collect();
        let missing: Vec<_> = {
            let mut kept = self.kept.lock();
            if kept.len() > MAX_KEPT {
                *kept = keys.iter().filter_map(|key| kept.remove_entry(key)).collect();
            }
            keys.iter().cloned().zip(texts).filter(|(key, _)| !kept.contains_key(key)).collect()
        };
        if !missing.is_empty() {
            let (done, filled) = oneshot::channel();
            let fill = self.clone().fill(index.clone(), missing, done);
            env.tasks.spawn_background(index.retired.clone().run_until_cancelled_owned(fill));
            let _ = timeout_at(deadline, filled).await;
        }
        let kept = self.kept.lock();
        keys.iter().map(|key| kept.get(key).cloned().flatten()).collect()
    }

    /// `done` is dropped at the end.
    async fn fill(
        self: Arc<Self>,
        index: Arc<Index>,
        missing: Vec<(String, String)>,
        done: oneshot::Sender<()>,
    ) {
        for batch in missing.chunks(BATCH_TEXTS) {
            let _turn = self.turn.lock().await;
            let (keys, texts): (Vec<_>, Vec<_>) =
                batch.iter().filter(|(key, _)| !self.kept.lock().contains_key(key)).cloned().unzip();
            let pace = if done.is_closed() { Pace::Background } else { Pace::Now };
            match index.vectors(&texts, pace).await {
                Ok(vectors) => self.kept.lock().extend(keys.into_iter().zip(vectors)),
                Err(error) => return index.note(&error),
            }
        }
    }
}
