//! One pass over a turn: from being taken up until it ends, or pauses for an approval.

use std::sync::Arc;

use alice_documents::EventKind;
use alice_model::Block;
use alice_store::{Approval, ChatId, Outcome, Record, RecordKind, StoreError, Turn};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::transcript::Transcript;
use super::transcript::history::text_of;
use crate::calls::{CallRequest, CallState, Calls, Team};
use crate::channels::ReplyStream;
use crate::chats::Feeds;
use crate::config::Config;
use crate::env::Env;
use crate::error::AgentError;

/// How a turn ends, or pauses.
pub enum Ending {
    /// The model's last message, and the uuid that it was streamed under.
    Answered {
        uuid: String,
        content: Vec<Block>,
    },
    /// A command's answer.
    Said(String),
    Waiting(Box<Approval>),
    /// Its answer is recorded, and its draft is dealt with. `said` tells how, and goes with the answer unless the draft
    /// was applied whole.
    Settled {
        said: Option<String>,
        is_whole: bool,
    },
    Failed(String),
    Cancelled,
}

impl Ending {
    pub fn redact(&mut self, env: &Env) {
        let scrub = |text: &mut String| *text = env.scrub(text);
        match self {
            Self::Answered { content, .. } => {
                for block in content {
                    if let Block::Text { text } = block {
                        scrub(text);
                    }
                }
            }
            Self::Said(text) | Self::Failed(text) | Self::Settled { said: Some(text), .. } => scrub(text),
            Self::Waiting(_) | Self::Settled { .. } | Self::Cancelled => {}
        }
    }

    /// The record of the model's or a command's answer, and its text.
    pub fn answer(&self, turn: &Turn) -> Option<(Record, String)> {
        let (record, text) = match self {
            Self::Answered { uuid, content } => {
                let record = Record::new(RecordKind::Assistant, "assistant", json!(content));
                (Record { uuid: uuid.clone(), ..record }, text_of(content))
            }
            Self::Said(text) => (Record::new(RecordKind::Command, "assistant", &**text), text.clone()),
            _ => return None,
        };
        Some((
            Record { turn: Some(turn.id.clone()), attachments: turn.reply.attachments.clone(), ..record },
            text,
        ))
    }
}

/// Why a stage does not hand on to the next.
pub enum Halt {
    Ended(Ending),
    /// The turn stays in the inbox, and is tried again.
    Error(AgentError),
}

impl Halt {
    pub fn failed(cause: impl ToString) -> Self {
        Self::Ended(Ending::Failed(cause.to_string()))
    }
}

impl From<AgentError> for Halt {
    fn from(error: AgentError) -> Self {
        Self::Error(error)
    }
}

impl From<StoreError> for Halt {
    fn from(error: StoreError) -> Self {
        Self::Error(error.into())
    }
}

pub struct Pass {
    pub transcript: Transcript,
    /// The config when the pass began.
    pub config: Arc<Config>,
    pub cancel: Cancel,
    pub progress: Progress,
    /// That of the latest step's calls. A sub-turn has its caller's.
    pub team: Arc<Team>,
}

impl Pass {
    pub fn turn(&self) -> &Turn {
        &self.transcript.turn
    }

    /// `id` is the one that the model gave the call.
    pub fn call_request(&self, id: &str, tool: &str, arguments: Value) -> CallRequest {
        let turn = self.turn();
        CallRequest {
            reader: None,
            typed_urls: Default::default(),
            conversation: turn.conversation.clone(),
            tool: tool.to_owned(),
            arguments,
            sender: turn.message.sender.clone(),
            turn: Some((turn.id.clone(), id.to_owned())),
            draft: Some(turn.draft_key()),
            cancel: self.cancel.turn.clone(),
            steps: turn.steps,
            team: self.team.clone(),
            parent: None,
        }
    }

    /// The outcome of a stored call. If the call needs an approval, the turn pauses.
    pub async fn outcome_of(&self, calls: &Calls, call: &str) -> Result<Outcome, Halt> {
        match self.cancel.run(calls.await_in_turn(call)).await?? {
            CallState::Done { outcome } => Ok(outcome),
            CallState::Waiting { approval } => Err(Halt::Ended(Ending::Waiting(approval))),
        }
    }
}

/// The two things that interrupt a pass.
pub struct Cancel {
    pub turn: CancellationToken,
    pub shutdown: CancellationToken,
}

impl Cancel {
    /// Does `work`, unless the pass is interrupted first.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> Result<T, Halt> {
        tokio::select! {
            biased;
            () = self.turn.cancelled() => Err(Halt::Ended(Ending::Cancelled)),
            () = self.shutdown.cancelled() => Err(Halt::Ended(Ending::Cancelled)),
            done = work => Ok(done),
        }
    }
}

/// Tells a chat's followers, and its connector's stream, of what is not stored.
pub struct Progress {
    pub feeds: Arc<Feeds>,
    pub chat: ChatId,
    pub turn: String,
    pub stream: Option<ReplyStream>,
}

impl Progress {
    pub fn show(&self, event: EventKind) {
        if let Some(stream) = &self.stream {
            stream.push(Some(self.turn.clone()), event.clone());
        }
        self.feeds.publish(&self.chat, Some(self.turn.clone()), event);
    }
}
