//! A turn, and its chat's active history with what the turn has added.

#[cfg(test)]
mod fuzz;
pub mod history;
mod recalled;

use std::pin::Pin;
use std::sync::Arc;

use alice_store::{Record, RecordKind, Result, Turn, Tx};

use crate::chats::{TypedUrls, records};
use crate::env::Env;
pub use recalled::{RECALLED, Recalled};

pub struct Transcript {
    env: Arc<Env>,
    pub turn: Turn,
    pub records: Vec<Record>,
    pub recalled: Recalled,
    /// False for a sub-turn, whose records are kept only in memory.
    pub is_stored: bool,
    /// What the chat has been shown of a reply that is not in the records yet.
    pub partial: String,
    /// A write that is queued, and that nobody has waited for yet.
    saving: Option<Pin<Box<dyn Future<Output = Result<()>> + Send + Sync>>>,
}

impl Transcript {
    pub fn new(env: &Arc<Env>, turn: Turn) -> Self {
        Self {
            env: env.clone(),
            turn,
            records: Vec::new(),
            recalled: Recalled::default(),
            is_stored: true,
            partial: String::new(),
            saving: None,
        }
    }

    /// The transcript of a sub-turn, which neither reads nor writes its chat's session.
    pub fn in_memory(env: &Arc<Env>, turn: Turn) -> Self {
        Self { is_stored: false, ..Self::new(env, turn) }
    }

    pub fn is_own(&self, record: &Record) -> bool {
        record.turn.as_ref() == Some(&self.turn.id)
    }

    /// Appends records to the session, in one transaction with the turn's progress.
    pub async fn append(&mut self, records: Vec<Record>) -> Result<()> {
        self.begin_append(records, |_| Ok(())).await?;
        self.saved().await
    }

    /// As [`Self::append`], with `also` in the same transaction, and without waiting for it. Until
    /// [`Self::saved`] has returned, the turn may do nothing but ask the model.
    pub async fn begin_append(
        &mut self,
        mut added: Vec<Record>,
        also: impl FnOnce(&mut Tx) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        // If the last write failed, this one would leave a gap in the session.
        self.saved().await?;
        for record in &mut added {
            record.turn.get_or_insert_with(|| self.turn.id.clone());
        }
        if added.iter().any(|record| record.kind == RecordKind::Assistant) {
            self.partial.clear();
        }
        self.records.extend_from_slice(&added);
        if !self.is_stored {
            return Ok(());
        }
        let mut turn = self.turn.clone();
        self.saving = Some(Box::pin(self.env.store.write(move |tx| {
            tx.save_turn(&mut turn)?;
            also(tx)?;
            added.into_iter().try_for_each(|record| records::append(tx, turn.chat(), record))
        })));
        Ok(())
    }

    pub fn is_saving(&self) -> bool {
        self.saving.is_some()
    }

    /// Waits until all that the turn has appended is committed.
    pub async fn saved(&mut self) -> Result<()> {
        let Some(saving) = self.saving.take() else { return Ok(()) };
        saving.await
    }

    /// Reads the recalled notes again, and returns whether one has gone or come back since the last time.
    pub fn reread_notes(&mut self) -> Result<bool> {
        let now = Recalled::load(&self.env, &self.turn.conversation, &self.records)?;
        Ok(std::mem::replace(&mut self.recalled, now).gone != self.recalled.gone)
    }

    /// Begins to put the turn's message in the session, with the ids of the `notes` that were recalled for it,
    /// unless an earlier pass has done so.
    pub async fn record_message(&mut self, kind: RecordKind, notes: Vec<String>) -> Result<()> {
        if std::mem::replace(&mut self.turn.recorded, true) {
            return Ok(());
        }
        let (conversation, text) = (self.turn.conversation.clone(), self.turn.message.text.clone());
        let (is_typed_by_owner, whole) = (self.turn.is_typed_by_owner, self.turn.text_with_transcripts());
        let index = move |tx: &mut Tx| {
            if is_typed_by_owner {
                TypedUrls::note(tx, &conversation.id, &text)?;
            }
            if kind == RecordKind::User { tx.index_message(&conversation, "user", &whole) } else { Ok(()) }
        };
        let mut record = records::of_message(&self.turn, kind);
        record.rest.extend((!notes.is_empty()).then(|| (RECALLED.into(), notes.into())));
        self.begin_append(vec![record], index).await
    }
}
