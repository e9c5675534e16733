//! Gets one response: within the window and the budget, and from the fallback while the model is down.

mod attachments;
mod compaction;
mod images;
mod marks;
mod request;
pub mod sizes;
mod summary;
mod withheld;

use std::sync::Arc;

use alice_model::{Block, Message, ModelError, Request};
use jiff::SignedDuration;

use compaction::Compactor;
pub(super) use marks::Marks;
pub(super) use request::Answer;
use request::{AskError, Choice, Requester};
use withheld::Withheld;

use super::Budget;
use super::pass::{Halt, Pass};
use crate::channels::Notifier;
use crate::env::{Env, LogEvent};
use crate::models::ModelSet;
use crate::text::fenced;

/// How long the fallback is asked first, once the model has been down.
const OUTAGE: SignedDuration = SignedDuration::from_mins(5);
/// The owner's jobs share a session, and each run pays for all of it. A run starts with at most this many tokens.
const MAX_JOB_HISTORY: usize = 12_000;
/// Every step pays for the whole history, so it is compacted at this size however large the window is.
const MAX_HISTORY: usize = 150_000;
/// A history this small is not why a prompt is too long.
const MIN_HISTORY: usize = 500;

const CUT: &str = "(That was too long for my model's window, so I saw only its start and its end.)";
const WITHHELD: &str = "(My provider refused some earlier messages, so I no longer see them.)";

/// Replaces each image by a note. Returns whether there were any.
fn withhold_images(messages: &mut [Message]) -> bool {
    let blocks = messages.iter_mut().flat_map(|message| &mut message.content);
    let text = "[An image that you cannot see, because your provider refused it]";
    let images = blocks.filter(|block| matches!(block, Block::Image { .. }));
    images.fold(false, |_, image| {
        *image = Block::Text { text: text.into() };
        true
    })
}

/// What one pass asks its models, from step to step.
pub(super) struct Question {
    pub models: Arc<ModelSet>,
    /// The system prompt and the tools. The messages are filled in at each step.
    pub request: Request,
}

pub struct Asker {
    env: Arc<Env>,
    notifier: Arc<Notifier>,
    requester: Arc<Requester>,
    compactor: Compactor,
}

impl Asker {
    pub fn new(env: &Arc<Env>, notifier: &Arc<Notifier>, budget: &Arc<Budget>) -> Self {
        let requester = Arc::new(Requester { env: env.clone(), budget: budget.clone() });
        Self {
            env: env.clone(),
            notifier: notifier.clone(),
            compactor: Compactor::new(env, &requester),
            requester,
        }
    }

    pub(super) async fn ask(&self, pass: &mut Pass, question: &mut Question) -> Result<Answer, Halt> {
        if pass.transcript.reread_notes()? {
            Marks::restore(&self.env, &mut pass.transcript, &question.request).await?;
        }
        let (models, mut causes) = (question.models.clone(), Vec::new());
        causes.extend(models.main.model.as_ref().err().map(ToString::to_string));
        for choice in self.choices(&models) {
            match self.ask_around_refusals(pass, question, &choice).await {
                Ok(answer) => {
                    if !choice.is_fallback && models.outage.lock().take().is_some() {
                        self.env.log(LogEvent::ModelRecovered {});
                    }
                    return Ok(answer);
                }
                Err(AskError::Halt(halt)) => return Err(halt),
                Err(AskError::Model(error)) if choice.is_fallback => {
                    causes.push(format!(
                        "as for the fallback, {}",
                        error.to_string().replace("[model]", "[fallback]")
                    ));
                }
                Err(AskError::Model(error)) => {
                    causes.insert(0, error.to_string());
                    if error.is_down() || error.needs_owner() {
                        self.note_outage(pass, &models, &error);
                    }
                    if !error.is_down() {
                        break;
                    }
                }
            }
        }
        let cause = causes.join("; ");
        if pass.turn().conversation.owner {
            return Err(Halt::failed(cause));
        }
        // A stranger is not told the cause, because a provider's words can name the owner's account.
        tracing::warn!(chat = %pass.turn().chat(), "the model failed: {}", self.env.scrub(&cause));
        Err(Halt::failed("my model failed, and my owner's log says why"))
    }

    /// The models in the order to ask them. A fallback does not stand in for a model that is not set up.
    fn choices(&self, models: &ModelSet) -> Vec<Choice> {
        let Some(main) = Choice::of(&models.main, false) else { return Vec::new() };
        let mut choices = vec![main];
        choices.extend(models.fallback.as_ref().and_then(|fallback| Choice::of(fallback, true)));
        let outage = models.outage.lock().clone();
        if outage
            .is_some_and(|(error, at)| error.is_down() && self.env.now().duration_since(at).abs() < OUTAGE)
        {
            choices.reverse();
        }
        choices
    }

    fn note_outage(&self, pass: &Pass, models: &ModelSet, error: &ModelError) {
        let earlier = models.outage.lock().replace((error.clone(), self.env.now()));
        if earlier.is_none() {
            self.env.log(LogEvent::ModelFailed { cause: error.to_string() });
        }
        // The owner's own turns, jobs and heartbeat report their failures, but a stranger's turn does not.
        let owner_knows =
            pass.turn().conversation.owner || earlier.is_some_and(|(earlier, _)| earlier.needs_owner());
        if error.needs_owner() && !owner_knows {
            let cause = fenced("", &self.env.scrub(&error.to_string()));
            self.notifier.warn(format!("I cannot answer anyone until this is mended:\n\n{cause}"));
        }
    }

    /// Asks without the parts of the history that may be why the provider refuses. One that helps stays out.
    async fn ask_around_refusals(
        &self,
        pass: &mut Pass,
        question: &mut Question,
        choice: &Choice,
    ) -> Result<Answer, AskError> {
        let is_refused = |asked: &Result<Answer, AskError>| matches!(asked, Err(AskError::Model(error)) if error.blames_content());
        let first = self.ask_one(pass, question, choice).await;
        if !is_refused(&first) {
            return first;
        }
        let whole = pass.transcript.records.clone();
        for part in Withheld::candidates(&whole, &pass.turn().id) {
            part.apply(&mut pass.transcript.records);
            let asked = self.ask_one(pass, question, choice).await;
            let reduced = std::mem::replace(&mut pass.transcript.records, whole.clone());
            if is_refused(&asked) {
                continue;
            }
            let mut answer = asked?;
            // The provider may only have recovered meanwhile, so the whole history gets one more try.
            let again = self.ask_one(pass, question, choice).await;
            if !is_refused(&again) {
                return again;
            }
            pass.transcript.records = reduced;
            Marks::withhold(&self.env, &mut pass.transcript, part).await?;
            answer.notices.push(WITHHELD);
            return Ok(answer);
        }
        first
    }

    async fn ask_one(
        &self,
        pass: &mut Pass,
        question: &mut Question,
        choice: &Choice,
    ) -> Result<Answer, AskError> {
        pass.cancel.run(choice.model.refresh()).await?;
        let (Question { models, request }, turn) = (question, pass.turn());
        let starts_job = turn.kind.job().is_some() && turn.conversation.owner && turn.steps == 0;
        let max_history = if starts_job { MAX_JOB_HISTORY } else { MAX_HISTORY };
        // `ceiling` is the size to try after the provider has called a prompt too long.
        let (mut ceiling, mut shows_images) = (usize::MAX, true);
        loop {
            let info = choice.model.info();
            let preamble = sizes::of_preamble(request, &info);
            let room = sizes::room(preamble, &info).min(ceiling);
            // A fallback with a small window sees less, but the history is not cut down to it for good.
            let kept = match &models.main.model {
                Ok(main) if choice.is_fallback => sizes::room(preamble, &main.info()),
                _ => room,
            };
            request.messages = self.compactor.messages(pass, choice, kept.min(max_history)).await?;
            if !shows_images {
                withhold_images(&mut request.messages);
            }
            let is_cut = sizes::squeeze(&mut request.messages, room);
            let size = sizes::of_messages(&request.messages);
            // What a sub-turn writes is for its caller, not for the chat.
            let is_shown = pass.transcript.is_stored;
            let error = match self.requester.send(pass, choice, request, preamble + size, is_shown).await {
                Ok(answer) => return Ok(Answer { notices: Vec::from_iter(is_cut.then_some(CUT)), ..answer }),
                Err(AskError::Model(error)) => error,
                Err(halt) => return Err(halt),
            };
            match error {
                // The refusal has told the model's real window.
                ModelError::ContextTooLong { .. }
                    if choice.model.info().context_window < info.context_window => {}
                ModelError::ContextTooLong { .. } if size.min(ceiling) > MIN_HISTORY => {
                    ceiling = size.min(ceiling) / 2
                }
                // One picture that the provider will not take must not block the chat.
                ModelError::Refused { .. } if withhold_images(&mut request.messages) => shows_images = false,
                _ => return Err(AskError::Model(error)),
            }
        }
    }
}
