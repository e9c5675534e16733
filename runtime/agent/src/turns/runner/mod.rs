//! The stages that answer a stored turn.

mod agent_loop;
mod agents_md;
mod deferred;
mod host_tools;
mod masks;
mod offer;
mod prompt;
mod recall;
pub(super) mod reply;
mod sub_turn;
mod tool_search;
mod tool_step;

use std::collections::HashSet;
use std::sync::Arc;

use alice_sandbox::Mount;
use alice_store::{Delivery, Record, RecordKind, Turn, TurnKind, new_id};

use agent_loop::AgentLoop;
pub use host_tools::OwnTools;
pub use offer::Offers;
use prompt::Prompt;
pub use prompt::Prompts;
pub use recall::Recall;
pub use reply::Replies;
pub use sub_turn::SubTurns;
use tool_step::ToolStep;

use super::asking::{Asker, Question};
use super::inbox::TakenUp;
use super::pass::{Cancel, Ending, Halt, Pass, Progress};
use super::transcript::{Transcript, history};
use super::voice::{self, Voice};
use super::{Budget, Commands, Inbox};
use crate::calls::Calls;
use crate::channels::{Channels, deliveries};
use crate::chats::Feeds;
use crate::env::Env;
use crate::error::Result;
use crate::jobs::Jobs;
use crate::models::Models;

/// A message that has been interrupted by this many crashes is not tried again.
const MAX_ATTEMPTS: u32 = 5;
/// The subtype of the record that tells a chat to set `ownerIds`.
const OWNER_ADVICE: &str = "owner_advice";
const BACK_IN_TASK: &str = "[You are back in this task, which you had begun. Finish it, and no other.]";

#[derive(Clone, Copy, Debug)]
pub(super) enum Stage {
    ConversationContext,
    /// Only for a turn that has answered, and has a draft to settle.
    Offer,
    Command,
    Budget,
    Voice,
    History,
    Prompt,
    AgentLoop,
}

pub(super) const STAGES: [Stage; 8] = [
    Stage::ConversationContext,
    Stage::Offer,
    Stage::Command,
    Stage::Budget,
    Stage::Voice,
    Stage::History,
    Stage::Prompt,
    Stage::AgentLoop,
];

pub struct TurnRunner {
    pub env: Arc<Env>,
    pub models: Arc<Models>,
    pub feeds: Arc<Feeds>,
    pub channels: Arc<Channels>,
    pub jobs: Arc<Jobs>,
    pub calls: Arc<Calls>,
    pub inbox: Arc<Inbox>,
    pub budget: Arc<Budget>,
    pub voice: Voice,
    pub recall: Recall,
    pub offers: Offers,
    pub commands: Commands,
    pub prompts: Arc<Prompts>,
    pub asker: Asker,
    pub replies: Arc<Replies>,
}

impl TurnRunner {
    /// Takes a stored turn as far as it can go. An error leaves it in the inbox, to be tried again.
    pub(super) async fn run(&self, id: String) -> Result<()> {
        let Some(TakenUp { turn, cancel, is_new, running: _running }) = self.inbox.take_up(id).await? else {
            return Ok(());
        };
        let mut is_first_pass = is_new && !turn.recorded;
        let mut pass = Pass {
            progress: Progress {
                feeds: self.feeds.clone(),
                chat: turn.chat().clone(),
                turn: turn.id.clone(),
                stream: None,
            },
            transcript: Transcript::new(&self.env, turn),
            config: self.env.config(),
            cancel: Cancel { turn: cancel, shutdown: self.env.tasks.stopped.clone() },
            team: Arc::default(),
        };
        let ending = loop {
            let ending = match self.run_stages(&mut pass, std::mem::take(&mut is_first_pass)).await {
                Ok(ending) | Err(Halt::Ended(ending)) => ending,
                Err(Halt::Error(error)) => return Err(error),
            };
            // An answer that comes with a draft goes round again, to the stage that offers it.
            if let Some(ending) = self.offers.begin(&mut pass, ending).await? {
                break ending;
            }
        };
        // A shutdown leaves the turn open for the next start.
        if pass.cancel.shutdown.is_cancelled() { Ok(()) } else { self.replies.commit(pass, ending).await }
    }

    /// Any stage can end the turn, and the later ones then do not run.
    async fn run_stages(&self, pass: &mut Pass, is_first_pass: bool) -> Result<Ending, Halt> {
        let (mut mounts, mut prompt) = (Vec::new(), Prompt::default());
        let mut tools = ToolStep::new(&self.env, &self.calls, &self.prompts.catalog, is_first_pass);
        for stage in STAGES {
            match stage {
                Stage::ConversationContext => mounts = self.conversation_context(pass).await?,
                Stage::Offer => self.offers.follow(pass).await?,
                Stage::Command => self.commands.run(pass).await?,
                Stage::Budget => self.budget.check(pass)?,
                Stage::Voice => self.voice.transcribe(pass, |pass| self.open_stream(pass)).await?,
                Stage::History => self.load_history(pass, &mut tools).await?,
                Stage::Prompt => prompt = self.prompts.of_turn(pass, &mounts).await?,
                Stage::AgentLoop => {
                    self.open_stream(pass);
                    let Prompt { request, deferred, tools: offered } = prompt;
                    tools.offered = offered;
                    let question = Question { models: self.models.current(), request };
                    let agent_loop = AgentLoop::new(&self.env, &self.asker, question, deferred, tools);
                    let mut ending = agent_loop.run(pass).await?;
                    voice::add_problems(pass.turn(), &mut ending);
                    return Ok(ending);
                }
            }
        }
        unreachable!("the last stage ends the turn")
    }

    fn open_stream(&self, pass: &mut Pass) {
        let stream = pass.progress.stream.take();
        pass.progress.stream = stream.or_else(|| self.replies.open_stream(pass.turn()));
    }

    /// Checks that the chat still has the authority that it had at intake, and returns its mounts.
    async fn conversation_context(&self, pass: &mut Pass) -> Result<Vec<Mount>, Halt> {
        pass.cancel.run(self.channels.started(Some(&pass.turn().chat().connector))).await?;
        let turn = &mut pass.transcript.turn;
        if turn.conversation.owner && !self.is_still_owners(turn)? {
            return Err(Halt::failed("this chat is no longer the owner's"));
        }
        if turn.attempts > MAX_ATTEMPTS {
            return Err(Halt::failed(format!(
                "this message was interrupted {MAX_ATTEMPTS} times, so I gave it up"
            )));
        }
        turn.conversation.workspace =
            turn.conversation.workspace.take().or_else(|| self.env.workspace.clone());
        pass.config.mounts_for(&turn.conversation).map_err(Halt::failed)
    }

    /// The owner may have been unpaired, or the config edited, while the turn was queued or waiting.
    fn is_still_owners(&self, turn: &Turn) -> Result<bool> {
        let Some(id) = turn.kind.job() else {
            return self.channels.is_still_owners(&turn.chat().connector, &turn.message);
        };
        let job = self.env.store.read(|db| db.job(id))?;
        job.map_or(Ok(true), |job| Ok(self.jobs.lost_authority(&job)?.is_none()))
    }

    /// Loads the chat's active history, and adds the turn's message to it.
    async fn load_history(&self, pass: &mut Pass, tools: &mut ToolStep) -> Result<(), Halt> {
        // A turn that is stopped meanwhile still records its message, and ends at the next stage.
        let notes = match pass.turn().recorded {
            true => Vec::new(),
            false => pass.cancel.run(self.recall.of_turn(pass.turn())).await.unwrap_or_default(),
        };
        let transcript = &mut pass.transcript;
        if transcript.turn.kind == TurnKind::Heartbeat && !transcript.turn.recorded {
            // Each beat has a context of its own.
            transcript.append(vec![Record::boundary("", None)]).await?;
        }
        tools.follow_draft(transcript).await?;
        transcript.records = self.env.store.active_history(transcript.turn.chat())?;
        let is_job = transcript.turn.kind.job().is_some();
        if is_job && transcript.turn.conversation.owner {
            forget_unanswered_runs(transcript);
        }
        tools.close_other_turns_calls(transcript).await?;
        if is_job {
            hide_waiting_runs(transcript, self.env.store.read(|db| db.open_turns(transcript.turn.chat()))?);
        }
        if is_job && transcript.turn.recorded {
            return_to_own_job(transcript).await?;
        }
        transcript.record_message(RecordKind::User, notes).await?;
        self.advise_on_owner(transcript).await
    }

    /// Says once in a conversation why a listed private chat is not the owner's. The model does not see it.
    async fn advise_on_owner(&self, transcript: &mut Transcript) -> Result<(), Halt> {
        let turn = &transcript.turn;
        let is_said =
            || transcript.records.iter().any(|record| record.subtype.as_deref() == Some(OWNER_ADVICE));
        let Some(advice) =
            self.channels.owner_advice(turn).filter(|_| !turn.message.subscribed && !is_said())
        else {
            return Ok(());
        };
        let record = Record::new(RecordKind::Command, "assistant", advice.as_str());
        let record = Record { subtype: Some(OWNER_ADVICE.into()), ..record };
        let (channel, delivery) =
            (turn.chat().connector.clone(), Delivery { id: new_id(), ..deliveries::reply(turn, advice) });
        transcript
            .begin_append(vec![record], move |tx| deliveries::enqueue(tx, &channel, delivery, Vec::new()))
            .await?;
        Ok(transcript.saved().await?)
    }
}

/// Leaves out the runs that got no answer, whose prompts would otherwise read as a part of this one's.
fn forget_unanswered_runs(Transcript { records, turn, .. }: &mut Transcript) {
    let answers = records.iter().filter(|record| record.kind == RecordKind::Assistant);
    let mut kept: HashSet<_> = answers.map(|record| record.turn.clone()).collect();
    kept.extend([None, Some(turn.id.clone())]);
    records.retain(|record| record.is_boundary() || kept.contains(&record.turn));
}

/// Leaves out the other runs that have not ended, whose drafts would otherwise read as done.
fn hide_waiting_runs(Transcript { records, turn, .. }: &mut Transcript, open: Vec<Turn>) {
    let others = open.into_iter().filter(|other| other.id != turn.id && other.kind.job().is_some());
    let hidden: HashSet<_> = others.map(|other| Some(other.id)).collect();
    records.retain(|record| record.is_boundary() || !hidden.contains(&record.turn));
}

/// Repeats the job's prompt if other jobs have run while it waited, because the model is told to do the latest.
async fn return_to_own_job(transcript: &mut Transcript) -> alice_store::Result<()> {
    // What the host says of a draft is no task, although it has the role of a user.
    let is_message = |record: &&Record| {
        let is_task = |text: &str| record.subtype.is_none() || text.starts_with(BACK_IN_TASK);
        record.kind == RecordKind::User && record.message.content.as_str().is_some_and(is_task)
    };
    if transcript.records.iter().rfind(is_message).is_some_and(|last| transcript.is_own(last)) {
        return Ok(());
    }
    let task = &transcript.turn.message.text;
    let text = format!("{BACK_IN_TASK}\n{task}");
    transcript.append(vec![history::note(text)]).await
}
