//! One request to a model: reserved, streamed to whoever follows the chat, and paid for.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use alice_documents::EventKind;
use alice_model::{Block, Model, ModelError, Progress, Request, Response};
use alice_store::{StoreError, is_too_deep, new_id};
use futures_util::future::try_join;
use parking_lot::Mutex;

use super::sizes::{self, BYTES_PER_TOKEN};
use crate::config::Price;
use crate::env::Env;
use crate::models::Configured;
use crate::turns::budget::{Budget, Estimate};
use crate::turns::pass::{Halt, Pass};

/// A model to ask.
pub struct Choice {
    pub model: Arc<dyn Model>,
    price: Price,
    pub is_fallback: bool,
}

impl Choice {
    pub fn of(configured: &Configured, is_fallback: bool) -> Option<Self> {
        let price = configured.config.price.unwrap_or_default();
        Some(Self { model: configured.model.clone().ok()?, price, is_fallback })
    }
}

pub struct Answer {
    /// The uuid that the response was streamed under, and is to be recorded under.
    pub uuid: String,
    pub response: Response,
    /// The limit on output tokens that it had.
    pub max_output: u64,
    /// Whether the budget set that limit, and not the model.
    pub is_capped: bool,
    /// What the chat must be told, because the model did not see everything.
    pub notices: Vec<&'static str>,
}

/// Why there is no response.
pub enum AskError {
    Model(ModelError),
    Halt(Halt),
}

impl From<Halt> for AskError {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

impl From<StoreError> for AskError {
    fn from(error: StoreError) -> Self {
        Self::Halt(error.into())
    }
}

pub struct Requester {
    pub env: Arc<Env>,
    pub budget: Arc<Budget>,
}

impl Requester {
    /// `size` is the prompt's estimated tokens. The chat's followers see the text only if `is_shown`.
    pub async fn send(
        &self,
        pass: &mut Pass,
        choice: &Choice,
        request: &mut Request,
        size: usize,
        is_shown: bool,
    ) -> Result<Answer, AskError> {
        let estimate = Estimate {
            input: size as u64,
            // Some text takes a token for each byte.
            max_input: (size * BYTES_PER_TOKEN) as u64,
            max_output: choice.model.info().max_output_tokens,
            price: choice.price,
        };
        let claim = pass.team.claim(estimate.input);
        let reservation = self.budget.reserve(pass, estimate).await?;
        let cap = Some(reservation.max_output).filter(|max| *max < estimate.max_output);
        request.max_output_tokens = cap;
        let streamed = AtomicUsize::new(0);
        let result = self.stream(pass, &*choice.model, request, &streamed, is_shown).await;
        let (streamed, max_output) =
            (streamed.into_inner(), cap.unwrap_or(choice.model.info().max_output_tokens));
        let or_estimate =
            |reported: u64, estimate: usize| if reported > 0 { reported } else { estimate as u64 };
        let used = match &result {
            Ok((_, Response { usage, content, .. })) => Some((
                or_estimate(usage.input_tokens, size),
                or_estimate(usage.output_tokens, content.iter().map(sizes::of_block).sum()),
            )),
            Err(AskError::Model(error)) if streamed == 0 && is_free(error) => None,
            // The provider charges for the prompt and the text so far, even if the request is cut short.
            Err(_) => Some((estimate.input, max_output.min((streamed / BYTES_PER_TOKEN) as u64))),
        };
        if let Some((input, output)) = used {
            claim.settle(input.saturating_add(output));
            self.budget.spend(&mut pass.transcript.turn, reservation, estimate.spent(input, output));
        }
        let (uuid, response) = result?;
        Ok(Answer {
            uuid,
            response: made_storable(response),
            max_output,
            is_capped: cap.is_some(),
            notices: Vec::new(),
        })
    }

    /// Asks while the turn's last records are being committed. Counts the bytes of text in `streamed`.
    async fn stream(
        &self,
        pass: &mut Pass,
        model: &dyn Model,
        request: &Request,
        streamed: &AtomicUsize,
        is_shown: bool,
    ) -> Result<(String, Response), AskError> {
        let Pass { transcript, cancel, progress, .. } = pass;
        let (scrubber, is_owners) = (self.env.scrubber(), transcript.turn.conversation.owner);
        // A stranger could learn a secret from which guesses are held back, so their text comes by the line.
        let new_text = || (new_id(), if is_owners { scrubber.stream() } else { scrubber.line_stream() });
        let text = Mutex::new(new_text());
        // Events are held until the records are committed, so that followers see a record before its answer.
        let held = Mutex::new(transcript.is_saving().then(Vec::new));
        let show = |event| match &mut *held.lock() {
            _ if !is_shown => {}
            Some(held) => held.push(event),
            None => progress.show(event),
        };
        // A try that fails withdraws its text, but the chat goes on showing that until the next try has some.
        let shown = Mutex::new((String::new(), String::new()));
        let show_text = |draft: &str, text: String| {
            if !text.is_empty() {
                let (shown_draft, so_far) = &mut *shown.lock();
                if shown_draft != draft {
                    (*shown_draft, *so_far) = (draft.to_owned(), String::new());
                }
                so_far.push_str(&text);
                show(EventKind::Delta { draft: draft.into(), text });
            }
        };
        let on_progress = |event: Progress| match event {
            Progress::Text(more) => {
                streamed.fetch_add(more.len(), Ordering::Relaxed);
                let (uuid, scrubbing) = &mut *text.lock();
                show_text(uuid, scrubbing.push_str(&more));
            }
            Progress::Restart => *text.lock() = new_text(),
            Progress::Status(status) => show(EventKind::Status { text: self.env.scrub(&status) }),
        };
        let saved = async {
            transcript.saved().await?;
            held.lock().take().into_iter().flatten().for_each(|event| progress.show(event));
            Ok::<_, StoreError>(())
        };
        let asked = async { Ok(cancel.run(model.complete(request, &on_progress)).await) };
        let response = try_join(saved, asked).await?.1;
        let (uuid, scrubbing) = &mut *text.lock();
        // What is held back of a reply that broke off may be the start of a secret, so it is dropped.
        if matches!(response, Ok(Ok(_))) {
            show_text(uuid, String::from_utf8_lossy(&scrubbing.finish()).into_owned());
        }
        let so_far = std::mem::take(&mut shown.lock().1);
        if is_shown && !so_far.is_empty() {
            transcript.partial = so_far;
        }
        Ok((uuid.clone(), response?.map_err(AskError::Model)?))
    }
}

/// Whether the provider refused the request before the model worked on it.
fn is_free(error: &ModelError) -> bool {
    !matches!(error, ModelError::Timeout { .. } | ModelError::Endless { .. } | ModelError::Filtered)
}

/// Arguments that are nested too deeply become text, which the tool's check then refuses.
fn made_storable(mut response: Response) -> Response {
    response.content.retain_mut(|block| match block {
        Block::ToolUse { input, extra, .. } => {
            if is_too_deep(input) {
                *input = "JSON that is nested too deeply".into();
            }
            extra.take_if(|extra| is_too_deep(extra));
            true
        }
        Block::Reasoning { data, .. } => !is_too_deep(data),
        _ => true,
    });
    response
}
