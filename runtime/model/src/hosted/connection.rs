//! Makes one request to a server through rig, and reads its stream to the end.

use std::time::Duration;

use futures_util::StreamExt;
use rig_core::{
    DynModel,
    completion::{CompletionResponse, ReplayTarget},
    http_client::DynHttpClient,
    message::Origin,
    operation::Completion,
    providers::{
        anthropic::wire::AnthropicConfig,
        openai::wire::{Auth, Dialect, OpenAIConfig, OutputCap},
    },
    streaming::{Item, StreamEvent},
};
use serde_json::json;
use tokio::{sync::OnceCell, time::timeout};

use super::address::Address;
use super::convert::Encoder;
use super::failure::{Failure, Sent};
use super::limits::PromptSize;
use super::reply_size::ReplySize;
use super::shape::Shape;
use super::tools::WireTools;
use super::transport::Transport;
use crate::{Api, Block, ModelError, ModelInfo, ModelOptions, Provider, Request, http, markup::Sieve};

/// A server may send only keep-alives for this many time-outs in a row.
const KEEP_ALIVE_TIMEOUTS: u32 = 5;
/// A whole reply may take this many time-outs.
const REPLY_TIMEOUTS: u32 = 15;

pub struct Connection {
    pub address: Address,
    pub key: String,
    is_anthropic: bool,
    timeout: Duration,
    client: OnceCell<reqwest::Client>,
}

fn origin_of(wire: &impl ReplayTarget) -> Origin {
    Origin::new(wire.api(), wire.provider(), wire.model())
}

impl Connection {
    pub fn new(options: &ModelOptions) -> Result<Self, ModelError> {
        let key = options.api_key.as_deref().unwrap_or_default().trim().to_owned();
        if !key.chars().all(|c| c.is_ascii_graphic()) {
            let problem = "holds a space or a character that no key has. Copy the key again".into();
            return Err(ModelError::Config { key: "api_key", problem });
        }
        Ok(Self {
            address: Address::new(options)?,
            key,
            is_anthropic: options.provider == Provider::Anthropic,
            timeout: options.timeout,
            client: OnceCell::new(),
        })
    }

    /// Built at first use, because loading the system's certificates would slow the start.
    pub async fn client(&self) -> Result<&reqwest::Client, ModelError> {
        let url = &self.address.url;
        let build = || async {
            // A redirect would carry the key to another host.
            let builder = http::client(url, self.timeout).redirect(reqwest::redirect::Policy::none());
            // Plain HTTP must work on a machine with no certificates.
            let builder = if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder };
            builder.build().map_err(|error| ModelError::Unavailable { detail: http::root_cause(&error) })
        };
        self.client.get_or_try_init(build).await
    }

    /// Azure takes a key in a header of its own, and a sign-in's JSON web token as a bearer.
    pub fn has_key_header(&self) -> bool {
        self.address.vendor.key_header && !self.key.starts_with("eyJ")
    }

    async fn model(&self, name: &str, shape: &Shape) -> Result<(DynModel<Completion>, Origin), ModelError> {
        let (target, vendor) = (self.address.target(shape), self.address.vendor);
        let client = DynHttpClient::new(Transport {
            client: self.client().await?.clone(),
            query: target.query.map(Into::into),
            shape: (!self.is_anthropic && shape.edits_body()).then(|| shape.clone()),
        });
        if self.is_anthropic {
            let config = AnthropicConfig::new(self.key.as_str()).with_base_url(&target.base_url);
            let mut model = config.connect(client).completion(name);
            model.wire = model.wire.with_prompt_caching();
            let origin = origin_of(&model.wire);
            return Ok((model.erase(), origin));
        }
        let mut dialect = vendor.rig_dialect.copied().unwrap_or(Dialect::gateway("compatible", "", ""));
        dialect.quirks.output_cap = OutputCap::OpenAiReasoningFamilies;
        let config = OpenAIConfig::with_key(&dialect, self.key.as_str())
            .with_base_url(target.base_url)
            .with_auth(if self.has_key_header() { Auth::ApiKeyHeader } else { Auth::OptionalBearer });
        let (server, name) = (config.connect(client), target.deployment.unwrap_or(name));
        Ok(match shape.api {
            Api::Chat => {
                let model = server.chat(name);
                let origin = origin_of(&model.wire);
                (model.erase(), origin)
            }
            Api::Responses => {
                let model = server.responses(name);
                let origin = origin_of(&model.wire);
                (model.erase(), origin)
            }
        })
    }

    /// Sends `request` once. `sieve` gets the reply's text as it comes.
    pub async fn send(
        &self,
        request: &Request,
        tools: &WireTools<'_>,
        (info, shape): (&ModelInfo, &Shape),
        sieve: &mut Sieve<'_>,
    ) -> Result<CompletionResponse, Failure> {
        let (model, origin) = self.model(&info.name, shape).await?;
        let uses_responses = !self.is_anthropic && shape.api == Api::Responses;
        let replays = (!shape.drops_reasoning).then_some(&origin);
        let encoded = Encoder { tools, shows_images: info.images, replays }
            .request(request)
            .max_tokens(request.max_output(info.max_output_tokens))
            // Without this, OpenAI keeps every conversation.
            .additional_params(uses_responses.then(|| json!({"store": false})));
        let mut blocks = request.messages.iter().flat_map(|message| &message.content);
        let sent = Sent {
            api: (!self.is_anthropic).then_some(shape.api),
            prompt: PromptSize::of(request),
            max_output: info.max_output_tokens,
            tools,
            has_images: blocks.any(|block| matches!(block, Block::Image { .. })),
            key: &self.key,
            timeout: self.timeout,
        };

        let read = async {
            let mut stream = model.stream(encoded).map_err(|error| sent.classify(&error))?;
            let silence = self.timeout.saturating_mul(KEEP_ALIVE_TIMEOUTS);
            let (mut size, mut last_part) = (ReplySize::default(), None);
            while let Some(item) =
                timeout(silence, stream.next()).await.map_err(|_| ModelError::silent_for(silence))?
            {
                let Item::Event(event) = item.map_err(|error| sent.classify(&error))? else { continue };
                size.add(&event)?;
                if let StreamEvent::Text { part, text } = event {
                    // In the Responses API each part is a message of its own.
                    if last_part.replace(part).is_some_and(|last| last != part) && uses_responses {
                        sieve.push("\n\n");
                    }
                    sieve.push(&text);
                }
            }
            let reply = stream.finish().await.map_err(|error| sent.classify(&error))?;
            sent.check_ending(&reply).map(|()| reply)
        };
        let limit = self.timeout.saturating_mul(REPLY_TIMEOUTS);
        timeout(limit, read).await.map_err(|_| ModelError::Endless {
            detail: format!(
                "it took {} s, which is {REPLY_TIMEOUTS} times `timeout` under [model]",
                limit.as_secs()
            ),
        })?
    }
}
