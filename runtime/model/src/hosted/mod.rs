//! Hosted models: Anthropic, and any server that speaks OpenAI's chat completions.

mod connection;
mod convert;
mod failure;
#[cfg(test)]
mod fuzz;
mod tools;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt;
use parking_lot::Mutex;
use rig_core::{
    catalog::{Catalog, ModelSpec},
    completion::{CompletionRequest, CompletionResponse, FinishReason},
    http_client::DynHttpClient,
    providers::{anthropic::wire::ANTHROPIC, openai::wire as openai},
    streaming::{Item, StreamEvent},
};
use rig_reqwest::ReqwestClient;
use tokio::sync::OnceCell;
use url::Url;

use self::connection::Connection;
use self::failure::Failure;
use crate::{
    Model, ModelError, ModelInfo, ModelOptions, ModelStatus, Progress, Provider, Request, Response, Toolbox,
    http, markup::Sieve,
};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// Keep-alives break a silence, but only this many time-outs in a row.
const KEEP_ALIVE_TIMEOUTS: u32 = 5;
const MOST_CONNECTIONS: usize = 8;

pub struct Hosted {
    options: ModelOptions,
    info: ModelInfo,
    url: Url,
    key: String,
    client: OnceCell<DynHttpClient>,
    /// One for each list of tools that has been in use lately. They share `client`.
    connections: Mutex<Vec<Arc<Connection>>>,
}

impl Hosted {
    pub fn new(options: ModelOptions) -> Result<Self, ModelError> {
        let config = |key, problem: &str| ModelError::Config { key, problem: problem.into() };
        let (provider, default_url, default_window) = match options.provider {
            Provider::Anthropic => ("anthropic", ANTHROPIC.base_url, 200_000),
            _ => ("openai", openai::OPENAI.base_url, 32_768),
        };
        let name = options.name.clone().filter(|name| !name.trim().is_empty());
        let name =
            name.ok_or_else(|| config("name", "is missing. Set it to the provider's name for the model"))?;
        let url = http::parse_base_url(options.base_url.as_deref().unwrap_or(default_url))?;
        let key = options.api_key.as_deref().unwrap_or_default().trim().to_owned();
        if !key.chars().all(|c| c.is_ascii_graphic()) {
            return Err(config(
                "api_key",
                "holds a space or a character that no key has. Copy the key again",
            ));
        }
        // A server of one's own may give a well-known model any window, so only vendors are looked up.
        let spec = vendor(&url).and_then(|vendor| Catalog::builtin().resolve(&format!("{vendor}/{name}")));
        let listed = |field: fn(&ModelSpec) -> Option<u32>| spec.and_then(field).map(u64::from);
        let context_window =
            options.context_window.or(listed(|spec| spec.context_window)).unwrap_or(default_window);
        let default_output = listed(|spec| spec.max_output_tokens).map_or(8192, |most| most.min(16_384));
        let info = ModelInfo {
            provider: provider.into(),
            name,
            context_window,
            max_output_tokens: options.max_output_tokens.unwrap_or(default_output.min(context_window / 4)),
            images: options.images.or(spec.map(|spec| spec.input.image)).unwrap_or(true),
            starter: false,
        };
        Ok(Self { options, info, url, key, client: OnceCell::new(), connections: Mutex::default() })
    }

    async fn build_client(&self) -> Result<DynHttpClient, ModelError> {
        // A redirect would carry the key to another host.
        let mut builder =
            http::client(&self.url, self.options.timeout).redirect(reqwest::redirect::Policy::none());
        if self.url.scheme() == "http" {
            // Plain HTTP must work on a machine with no certificates.
            builder = builder.tls_certs_only([]);
        }
        let client =
            builder.build().map_err(|error| ModelError::Unavailable { detail: http::root_cause(&error) })?;
        Ok(DynHttpClient::new(ReqwestClient::from(client)))
    }

    async fn connection(&self, toolbox: &Toolbox) -> Result<Arc<Connection>, ModelError> {
        let client = self.client.get_or_try_init(|| self.build_client()).await?;
        let mut all = self.connections.lock();
        if let Some(known) = all.iter().find(|known| known.toolbox.digest() == toolbox.digest()) {
            return Ok(known.clone());
        }
        let connection = Arc::new(Connection::new(self, client.clone(), toolbox));
        all.insert(0, connection.clone());
        all.truncate(MOST_CONNECTIONS);
        Ok(connection)
    }

    async fn attempt(
        &self,
        request: CompletionRequest,
        toolbox: &Toolbox,
        sieve: &mut Sieve<'_>,
    ) -> Result<CompletionResponse, Failure> {
        let classify = |error| failure::classify(&error, &self.key, self.options.timeout);
        let connection = self.connection(toolbox).await?;
        let request = request.tools(connection.tools.clone()).max_tokens(self.info.max_output_tokens);
        let mut stream = connection.model.stream(request).map_err(classify)?;
        let patience = self.options.timeout.saturating_mul(KEEP_ALIVE_TIMEOUTS);
        while let Some(item) = tokio::time::timeout(patience, stream.next())
            .await
            .map_err(|_| ModelError::silent_for(patience))?
        {
            if let Item::Event(StreamEvent::Text { text, .. }) = item.map_err(classify)? {
                sieve.push(&text);
            }
        }
        let reply = stream.finish().await.map_err(classify)?;
        let error = match (reply.finish_reason(), &reply.error) {
            (Some(FinishReason::ContentFilter), _) => ModelError::Filtered,
            (_, Some(cause)) => ModelError::Unavailable { detail: failure::tidy(cause, &self.key) },
            (Some(FinishReason::Other(reason)), _) if reason.contains("error") => {
                ModelError::Unavailable { detail: "its reply ended in an error".into() }
            }
            _ => return Ok(reply),
        };
        Err(error.into())
    }
}

#[async_trait]
impl Model for Hosted {
    fn info(&self) -> ModelInfo {
        self.info.clone()
    }

    fn status(&self) -> ModelStatus {
        ModelStatus::Ready
    }

    async fn complete(
        &self,
        request: &Request,
        progress: &(dyn Fn(Progress) + Send + Sync),
    ) -> Result<Response, ModelError> {
        let (mut retries, mut replay) = (0, true);
        loop {
            let mut sieve = Sieve::new(progress);
            let Failure { error, retry_after } = match self
                .attempt(convert::request(request, &self.info, replay), &request.tools, &mut sieve)
                .await
            {
                Ok(reply) => return Ok(convert::response(reply, sieve, request, &self.info)),
                Err(failure) => failure,
            };
            let backoff = (FIRST_PAUSE * (1 << retries.min(7))).min(LONGEST_PAUSE);
            let pause = retry_after.unwrap_or(backoff);
            match &error {
                // Reasoning can be bound to a prompt that compaction or a new tool has since changed.
                ModelError::Refused { detail } if replay && blames_reasoning(detail) => replay = false,
                ModelError::Unavailable { detail }
                    if retries < self.options.retries && pause <= LONGEST_PAUSE =>
                {
                    retries += 1;
                    sieve.retract();
                    let seconds = pause.as_secs_f64().ceil();
                    progress(Progress::Status(format!(
                        "The model is unavailable ({detail}); retrying in {seconds} s"
                    )));
                    tokio::time::sleep(pause).await;
                }
                _ => return Err(error),
            }
            sieve.retract();
        }
    }
}

fn blames_reasoning(detail: &str) -> bool {
    let detail = detail.to_lowercase();
    ["thinking", "signature", "reasoning"].iter().any(|word| detail.contains(word))
}

/// rig's name for the vendor at `url`, which selects its quirks and its catalogue of models.
fn vendor(url: &Url) -> Option<&'static str> {
    match url.host_str()? {
        "api.anthropic.com" => Some(ANTHROPIC.name),
        "api.openai.com" => Some(openai::OPENAI.name),
        "openrouter.ai" => Some(openai::OPENROUTER.name),
        "api.deepseek.com" => Some(openai::DEEPSEEK.name),
        "api.groq.com" => Some(openai::GROQ.name),
        "generativelanguage.googleapis.com" => Some("gcp.gemini"),
        _ => None,
    }
}
