//! A turn while it is being answered.

use std::sync::Arc;

use alice_model::{Block, Request};
use alice_sandbox::Mount;
use alice_store::{Approval, Record, RecordKind, Turn, TurnState, Tx};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::agent::Agent;
use crate::connectors::{ReplyStream, Standing};
use crate::error::Result;
use crate::registry::Tool;
use crate::reload::Live;

/// A message that has brought her down this often is not tried again.
const MOST_ATTEMPTS: u32 = 5;

/// How a turn ends, or pauses.
pub(super) enum Ending {
    /// The model's last message.
    Answered {
        draft: String,
        content: Vec<Block>,
    },
    /// A command's answer.
    Said(String),
    Waiting(Box<Approval>),
    Failed(String),
    Cancelled,
}

pub(super) struct Answering {
    pub agent: Arc<Agent>,
    pub turn: Turn,
    /// The config and the model, fixed for this pass.
    pub live: Arc<Live>,
    pub cancel: CancellationToken,
    pub mounts: Vec<Mount>,
    pub tools: Vec<Tool>,
    /// The active history, with what this turn has added.
    pub history: Vec<Record>,
    /// The system prompt and the tools. The messages are filled in at each step.
    pub request: Request,
    pub stream: Option<ReplyStream>,
    pub ending: Option<Ending>,
}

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
    /// Marks a turn as running. `None` if it has been cancelled meanwhile.
    pub async fn take_up(agent: &Arc<Agent>, id: String) -> Result<Option<Self>> {
        let in_tx = agent.clone();
        let taken = agent.store.write(move |tx| {
            let runnable = |turn: &Turn| matches!(turn.state, TurnState::Queued | TurnState::Running);
            let Some(mut turn) = tx.turn(&id)?.filter(runnable) else { return Ok(None) };
            turn.attempts += u32::from(!in_tx.turns.has_taken_up(&id));
            let cancel = in_tx.turns.cancel_token(&id);
            if in_tx.is_killed() {
                cancel.cancel();
            }
            turn.state = TurnState::Running;
            in_tx.save_turn(tx, &mut turn)?;
            Ok(Some((turn, cancel)))
        });
        Ok(taken.await?.map(|(turn, cancel)| Self {
            agent: agent.clone(),
            turn,
            live: agent.live(),
            cancel,
            mounts: Vec::new(),
            tools: Vec::new(),
            history: Vec::new(),
            request: Request::default(),
            stream: None,
            ending: None,
        }))
    }

    /// Fixes what this chat is offered. Its session, memory scope and reply address came with the turn.
    pub fn fix_context(&mut self) -> Result<()> {
        if self.has_lost_standing()? {
            self.fail("this chat is no longer the owner's");
            return Ok(());
        }
        let conversation = &mut self.turn.conversation;
        conversation.workspace =
            conversation.workspace.take().or_else(|| self.agent.options.workspace.clone());
        match self.live.config.mounts_for(conversation) {
            _ if self.turn.attempts > MOST_ATTEMPTS => {
                self.fail(format!("this message was interrupted {MOST_ATTEMPTS} times, so I gave it up"))
            }
            Ok(mounts) => self.mounts = mounts,
            Err(error) => self.fail(error),
        }
        Ok(())
    }

    /// The owner may have been unpaired, or the config edited, while the turn was queued or waiting.
    fn has_lost_standing(&self) -> Result<bool> {
        let channel = &self.turn.chat().connector;
        let Some(connector) = self
            .agent
            .center
            .get(channel)
            .filter(|_| self.turn.conversation.owner && self.turn.job.is_none())
        else {
            return Ok(false);
        };
        let admission = &connector.info().admission;
        let caller = admission.owner.then_some("owner");
        Ok(self.agent.store.read(|db| admission.standing(db, channel, caller, &self.turn.message))?
            != Standing::Owner)
    }

    pub fn fail(&mut self, cause: impl ToString) {
        self.ending = Some(Ending::Failed(cause.to_string()));
    }

    /// `None` if the turn is cancelled first.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.cancel.cancelled() => None,
            () = self.agent.stopped.cancelled() => None,
            done = work => Some(done),
        }
    }

    /// Tells followers, and the connector's stream, of something that is not stored.
    pub fn show(&self, mut event: Value) {
        event["turn"] = json!(self.turn.id);
        if let Some(stream) = &self.stream {
            stream.push(event.clone());
        }
        self.agent.feeds.publish(self.turn.chat(), event);
    }

    /// Appends records of this turn to the session, in one transaction with the turn's progress and `also`.
    pub async fn append(
        &mut self,
        records: Vec<Record>,
        also: impl FnOnce(&mut Tx) -> alice_store::Result<()> + Send + 'static,
    ) -> Result<()> {
        let (agent, mut turn) = (self.agent.clone(), self.turn.clone());
        let appended = self.agent.store.write(move |tx| {
            tx.save_turn(&mut turn)?;
            also(tx)?;
            let own =
                |record: Record| Record { turn: record.turn.or_else(|| Some(turn.id.clone())), ..record };
            records
                .into_iter()
                .map(|record| agent.record(tx, turn.chat(), own(record)))
                .collect::<alice_store::Result<Vec<_>>>()
        });
        self.history.extend(appended.await?);
        Ok(())
    }

    /// Puts the message in the session, the first time that the turn runs.
    pub async fn record_message(&mut self, kind: RecordKind) -> Result<()> {
        if std::mem::replace(&mut self.turn.recorded, true) {
            return Ok(());
        }
        let (conversation, text) = (self.turn.conversation.clone(), self.turn.message.text.clone());
        let index = move |tx: &mut Tx| {
            if kind == RecordKind::User { tx.index_message(&conversation, "user", &text) } else { Ok(()) }
        };
        self.append(vec![message_record(&self.turn, kind)], index).await
    }
}
