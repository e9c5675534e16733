//! How a turn's records reach its session.

use std::pin::Pin;

use alice_store::{Record, RecordKind, Turn, Tx};

use super::turn::Answering;
use crate::error::Result;

/// A write that is queued, and that nobody has waited for yet.
pub(super) type Saving = Pin<Box<dyn Future<Output = alice_store::Result<()>> + Send + Sync>>;

/// The session record of the message that started a turn.
pub(crate) fn message_record(turn: &Turn, kind: RecordKind) -> Record {
    Record {
        turn: Some(turn.id.clone()),
        // In the owner's own chats it would only be noise.
        sender: turn.message.sender.clone().filter(|_| !turn.conversation.owner),
        attachments: turn.message.attachments.clone(),
        ..Record::new(kind, "user", turn.message.text.as_str())
    }
}

impl Answering {
    /// Appends records of this turn to the session, in one transaction with the turn's progress and `also`.
    pub async fn append(
        &mut self,
        records: Vec<Record>,
        also: impl FnOnce(&mut Tx) -> alice_store::Result<()> + Send + 'static,
    ) -> Result<()> {
        self.begin_append(records, also).await?;
        self.saved().await
    }

    /// Likewise, but the turn goes on meanwhile. Until [`Self::saved`], it may do nothing but ask the model.
    pub async fn begin_append(
        &mut self,
        mut records: Vec<Record>,
        also: impl FnOnce(&mut Tx) -> alice_store::Result<()> + Send + 'static,
    ) -> Result<()> {
        // Had the last one failed, this one would leave a gap in the session.
        self.saved().await?;
        for record in &mut records {
            record.turn.get_or_insert_with(|| self.turn.id.clone());
        }
        self.history.extend_from_slice(&records);
        let (agent, mut turn) = (self.agent.clone(), self.turn.clone());
        self.saving = Some(Box::pin(self.agent.store.write(move |tx| {
            tx.save_turn(&mut turn)?;
            also(tx)?;
            records.into_iter().try_for_each(|record| agent.record(tx, turn.chat(), record).map(drop))
        })));
        Ok(())
    }

    /// Waits until all that the turn has appended is committed.
    pub async fn saved(&mut self) -> Result<()> {
        let Some(saving) = self.saving.take() else { return Ok(()) };
        Ok(saving.await?)
    }

    /// Begins to put the message in the session, the first time that the turn runs.
    pub async fn record_message(&mut self, kind: RecordKind) -> Result<()> {
        if std::mem::replace(&mut self.turn.recorded, true) {
            return Ok(());
        }
        let (conversation, text) = (self.turn.conversation.clone(), self.turn.message.text.clone());
        let index = move |tx: &mut Tx| {
            if kind == RecordKind::User { tx.index_message(&conversation, "user", &text) } else { Ok(()) }
        };
        self.begin_append(vec![message_record(&self.turn, kind)], index).await
    }
}
