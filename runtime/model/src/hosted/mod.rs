//! Hosted models: Anthropic, and any server that speaks OpenAI's chat completions or Responses API.

mod address;
mod catalog;
mod connection;
mod convert;
mod embeddings;
mod failure;
#[cfg(test)]
mod fuzz;
mod limits;
mod ollama;
mod plain;
mod rate_limit;
mod refusal;
mod reply_size;
mod schema;
mod shape;
mod tools;
mod transcriptions;
mod transport;
mod truncation;
mod vendors;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use async_trait::async_trait;
pub use convert::is_signed;
pub use embeddings::Embeddings;
use parking_lot::{Mutex, MutexGuard};
use rig_core::completion::FinishReason;
pub use transcriptions::Transcriptions;

use self::catalog::Listing;
use self::connection::Connection;
use self::failure::{Action, Failure};
use self::limits::{Limits, PromptSize};
use self::ollama::Ollama;
use self::rate_limit::{RateLimit, with_jitter};
use self::shape::{Change, Shape};
use self::tools::WireTools;
use self::truncation::Truncation;
use crate::markup::{self, Sieve};
use crate::{
    Model, ModelError, ModelInfo, ModelOptions, ModelStatus, Progress, Provider, Request, Response, http,
};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// A provider that asks for a longer wait counts as down.
const MAX_PAUSE: Duration = Duration::from_secs(120);
/// How often one request may be sent, whatever the reasons.
const MAX_ATTEMPTS: u32 = 40;
/// What was learned from failures is dropped after this long, since servers and accounts change.
const LEARNED_FOR: Duration = Duration::from_secs(3600);
/// A refusal never makes the window smaller than this, so that a wrong one cannot jam every chat.
const MIN_STATED_WINDOW: u64 = 1024;
const MIN_GUESSED_WINDOW: u64 = 8192;

/// What has been learned from this server's failures.
struct Learned {
    shape: Shape,
    window: Option<u64>,
    at: Instant,
}

pub struct Hosted {
    options: ModelOptions,
    name: String,
    images: bool,
    connection: Connection,
    limits: Limits,
    /// The shape that the vendor's table gives.
    first_shape: Shape,
    learned: Mutex<Learned>,
    ollama: Ollama,
    truncation: Truncation,
    rate_limit: RateLimit,
    /// Once a server is known to have calls of its own, text that looks like one is only text.
    has_native_calls: AtomicBool,
}

impl Hosted {
    pub fn new(options: ModelOptions) -> Result<Self, ModelError> {
        let config = |key, problem: &str| ModelError::Config { key, problem: problem.into() };
        let name = options.name.as_deref().map(str::trim).filter(|name| !name.is_empty());
        let name =
            name.ok_or_else(|| config("name", "is missing. Set it to the provider's name for the model"))?;
        let is_anthropic = options.provider == Provider::Anthropic;
        if is_anthropic && options.api.is_some() {
            return Err(config("api", "is only for `provider = \"openai\"`. Leave it out"));
        }
        let connection = Connection::new(&options)?;
        let vendor = connection.address.vendor;
        let listing = Listing::of(name, vendor);
        let mut shape = Shape::new(connection.address.api);
        for change in vendor.needs.iter().chain(listing.maker.into_iter().flat_map(|maker| maker.models_need))
        {
            shape.apply(change);
        }
        Ok(Self {
            name: name.into(),
            images: options.images.unwrap_or(listing.images),
            connection,
            limits: Limits::new(&options, listing)?,
            learned: Mutex::new(Learned { shape: shape.clone(), window: None, at: Instant::now() }),
            first_shape: shape,
            ollama: Ollama::new(vendor.is_self_hosted()),
            truncation: Truncation::default(),
            rate_limit: RateLimit::default(),
            has_native_calls: AtomicBool::new(is_anthropic || !vendor.is_self_hosted()),
            options,
        })
    }

    fn learned(&self) -> MutexGuard<'_, Learned> {
        let mut learned = self.learned.lock();
        if learned.at.elapsed() > LEARNED_FOR {
            *learned = Learned { shape: self.first_shape.clone(), window: None, at: Instant::now() };
        }
        learned
    }

    fn learn(&self, lesson: impl FnOnce(&mut Learned)) {
        let mut learned = self.learned();
        lesson(&mut learned);
        learned.at = Instant::now();
    }

    fn info_for(&self, shape: &Shape) -> ModelInfo {
        let shown = self.learned().window;
        let (context_window, max_output) = self.limits.effective(self.ollama.window(), shown);
        ModelInfo {
            provider: if self.options.provider == Provider::Anthropic { "anthropic" } else { "openai" }
                .into(),
            name: self.name.clone(),
            context_window,
            max_output_tokens: shape.max_output.map_or(max_output, |most| most.min(max_output)),
            images: self.images,
            starter: false,
        }
    }

    /// Whether the config and the address allow `change`.
    fn allows(&self, change: &Change) -> bool {
        let is_openai = self.options.provider == Provider::Openai;
        match change {
            Change::UseApi(_) => is_openai && self.options.api.is_none(),
            Change::AddPath => is_openai && self.connection.address.is_bare(),
            _ => true,
        }
    }

    async fn attempt(
        &self,
        request: &Request,
        size: PromptSize,
        shape: &Shape,
        progress: &(dyn Fn(Progress) + Send + Sync),
    ) -> Result<Response, Failure> {
        let (info, tools) = (self.info_for(shape), WireTools::new(&request.tools, shape));
        let mut sieve = Sieve::new(progress);
        let sent = async {
            let reply = self.connection.send(request, &tools, (&info, shape), &mut sieve).await?;
            self.check_ollamas_window(size, &info).await?;
            self.check_usage(request, &tools, (&info, shape), reply.usage.input_tokens).await.map(|()| reply)
        };
        let reply = sent.await.inspect_err(|_| sieve.retract())?;

        if reply.finish_reason() == Some(FinishReason::Length) {
            sieve.drop_unfinished_reasoning();
        }
        self.has_native_calls.fetch_or(reply.tool_calls().next().is_some(), Ordering::Relaxed);
        let written = sieve.finish(|mut call| {
            let is_call = !self.has_native_calls.load(Ordering::Relaxed) && !call.is_quoted_from(request);
            let name = tools.decode_call(&call.name, &mut call.input).filter(|_| is_call)?;
            Some(markup::tool_use(name.into(), call.input))
        });
        Ok(convert::response(reply, written, &tools, &info))
    }

    /// Ollama tells its window only once the model is loaded. Fails if the prompt just sent may not have fitted.
    async fn check_ollamas_window(&self, size: PromptSize, assumed: &ModelInfo) -> Result<(), ModelError> {
        if self.ollama.window().is_none() {
            self.refresh().await;
        }
        let window =
            self.ollama.window().filter(|window| *window < assumed.context_window.min(size.at_most()));
        window.map_or(Ok(()), |window| Err(cut_to(window)))
    }

    /// Fails if the tokens that the server `read` show that it cut the prompt.
    async fn check_usage(
        &self,
        request: &Request,
        tools: &WireTools<'_>,
        (info, shape): (&ModelInfo, &Shape),
        read: Option<u64>,
    ) -> Result<(), Failure> {
        // A gateway may leave cached tokens out of its count, so only a server on this machine is judged by it.
        let address = &self.connection.address;
        let is_judged = address.vendor.is_self_hosted()
            && http::is_loopback(&address.url)
            && self.ollama.window().is_none();
        let Some(read) = read.filter(|_| is_judged) else { return Ok(()) };
        let Some(window) = self.truncation.suspect(PromptSize::of(request), read) else { return Ok(()) };
        let (padded, brief) =
            (Truncation::padded(request, read, window), ModelInfo { max_output_tokens: 16, ..info.clone() });
        let reply = self.connection.send(&padded, tools, (&brief, shape), &mut Sieve::new(&|_| {})).await;
        if self.truncation.confirms(window, reply.ok().and_then(|reply| reply.usage.input_tokens)) {
            return Err(Failure { action: Action::TooLong(Some(window)), error: cut_to(window) });
        }
        Ok(())
    }

    fn learn_window(&self, stated: Option<u64>, size: PromptSize) {
        let window = match stated {
            Some(stated) if stated < MIN_STATED_WINDOW => return,
            Some(stated) => stated,
            None if size.likely() < MIN_GUESSED_WINDOW => return,
            None => size.likely(),
        };
        self.learn(|learned| learned.window = Some(learned.window.map_or(window, |known| known.min(window))));
    }
}

fn cut_to(window: u64) -> ModelError {
    let detail =
        format!("its server cuts a prompt to {window} tokens; for Ollama, raise OLLAMA_CONTEXT_LENGTH");
    ModelError::ContextTooLong { detail }
}

#[async_trait]
impl Model for Hosted {
    fn info(&self) -> ModelInfo {
        let shape = self.learned().shape.clone();
        self.info_for(&shape)
    }

    fn status(&self) -> ModelStatus {
        ModelStatus::Ready
    }

    async fn refresh(&self) {
        self.ollama.ask(&self.connection, &self.name).await;
    }

    async fn complete(
        &self,
        request: &Request,
        progress: &(dyn Fn(Progress) + Send + Sync),
    ) -> Result<Response, ModelError> {
        let size = PromptSize::of(request);
        self.limits.check(size, self.ollama.window())?;
        let mut shape = self.learned().shape.clone();
        let (mut tried, mut retries, mut attempts) = (Vec::new(), 0, 0);
        let mut answered = self.rate_limit.answered();
        loop {
            self.rate_limit.pass(progress).await;
            attempts += 1;
            let Failure { action, error } = match self.attempt(request, size, &shape, progress).await {
                Ok(response) => {
                    self.rate_limit.count_answer();
                    // A change is kept only once it has helped. Dropped reasoning concerns only this chat.
                    if tried.iter().any(|change| *change != Change::DropReasoning) {
                        shape.drops_reasoning = false;
                        self.learn(|learned| learned.shape = shape);
                    }
                    return Ok(response);
                }
                Err(failure) => failure,
            };
            let backoff = FIRST_PAUSE * (1 << retries.min(7));
            let may_retry = retries < self.options.retries && attempts < MAX_ATTEMPTS;
            match action {
                Action::Retry if may_retry => {
                    tracing::warn!("{error}");
                    retries += 1;
                    let pause = with_jitter(backoff);
                    let seconds = pause.as_secs_f64().ceil();
                    progress(Progress::Status(format!("The model did not answer; retrying in {seconds} s")));
                    tokio::time::sleep(pause).await;
                }
                Action::Wait(wait) if wait.is_none_or(|wait| wait <= MAX_PAUSE) => {
                    self.rate_limit.hold(wait.unwrap_or(backoff));
                    if !may_retry {
                        return Err(error);
                    }
                    // While other chats are answered, this one is only queueing, which uses up no retry.
                    let before = std::mem::replace(&mut answered, self.rate_limit.answered());
                    retries += u32::from(before == answered);
                }
                Action::TooLong(stated) => {
                    self.learn_window(stated, size);
                    return Err(error);
                }
                Action::Change(changes) if attempts < MAX_ATTEMPTS => {
                    let mut open =
                        changes.into_iter().filter(|change| self.allows(change) && !tried.contains(change));
                    let change = open.find(|change| shape.apply(change)).ok_or(error)?;
                    tracing::debug!(
                        ?change,
                        "the provider refused a request, which is sent again with a change"
                    );
                    tried.push(change);
                }
                _ => return Err(error),
            }
        }
    }
}
