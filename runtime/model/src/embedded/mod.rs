//! The starter model, which runs on this machine and needs no account.

mod catalog;
mod child;
mod download;
mod install;
mod prompt;
mod protocol;
mod ranking;
mod room;
mod worker;

use std::{fmt::Display, path::PathBuf};

use async_trait::async_trait;
use candle_transformers::models::quantized_llama::MAX_SEQ_LEN;
pub use worker::worker_main;

use self::{catalog::RELEASES, child::Child, install::Installer, prompt::Conversation, protocol::Order};
use crate::{
    Model, ModelError, ModelInfo, ModelOptions, ModelStatus, Progress, Request, Response, Usage,
    markup::{self, Sieve},
};

enum Source {
    Hub(Installer),
    File(PathBuf),
}

pub struct Embedded {
    info: ModelInfo,
    source: Source,
    child: Child,
}

impl Embedded {
    pub fn new(options: ModelOptions) -> Result<Self, ModelError> {
        let (name, source) = match &options.file {
            Some(file) if file.is_file() => {
                (file.file_stem().unwrap_or_default().to_string_lossy().into(), Source::File(file.clone()))
            }
            Some(file) => {
                let problem = format!("names {}, which is not a file", file.display());
                return Err(ModelError::Config { key: "file", problem });
            }
            None => {
                let name = options.name.as_deref().unwrap_or(RELEASES[0].name);
                let release = RELEASES.iter().find(|release| release.name == name).ok_or_else(|| {
                    let names = RELEASES.each_ref().map(|release| release.name).join(", ");
                    let problem = format!(
                        "is \"{name}\", but the embedded models are {names}. For any other, set `provider`"
                    );
                    ModelError::Config { key: "name", problem }
                })?;
                (name.into(), Source::Hub(Installer::new(release, options.clone())?))
            }
        };
        let info = ModelInfo {
            provider: "embedded".into(),
            name,
            context_window: options.context_window.unwrap_or(MAX_SEQ_LEN as u64),
            max_output_tokens: options.max_output_tokens.unwrap_or(512),
            images: false,
            starter: true,
        };
        Ok(Self { info, source, child: Child::new(&options) })
    }
}

#[async_trait]
impl Model for Embedded {
    fn info(&self) -> ModelInfo {
        self.info.clone()
    }

    fn status(&self) -> ModelStatus {
        match &self.source {
            Source::Hub(installer) => installer.status(),
            Source::File(_) => ModelStatus::Ready,
        }
    }

    async fn complete(
        &self,
        request: &Request,
        progress: &(dyn Fn(Progress) + Send + Sync),
    ) -> Result<Response, ModelError> {
        let model = match &self.source {
            Source::Hub(installer) => installer.ensure(progress).await?,
            Source::File(file) => file.clone(),
        };
        let order = |prompt| Order::Generate {
            model: model.clone(),
            prompt,
            max_tokens: self.info.max_output_tokens,
        };
        let conversation = Conversation::new(request);
        let mut usage = Usage::default();
        if let Some(errand) = conversation.next_errand() {
            let mut written = String::new();
            usage = self.child.run(order(errand.prompt()), |text| written.push_str(text)).await?.usage;
            if let Some((name, input)) = errand.read_call(&written)
                && !conversation.has_called(&name, &input)
            {
                return Ok(Response {
                    content: vec![markup::tool_use(name, input)],
                    usage,
                    truncated: false,
                });
            }
            tracing::debug!(written, "the starter model made no call");
        }
        let mut sieve = Sieve::new(progress);
        let summary = self.child.run(order(conversation.talk_prompt()), |text| sieve.push(text)).await?;
        usage.input_tokens += summary.usage.input_tokens;
        usage.output_tokens += summary.usage.output_tokens;
        Ok(Response { content: sieve.finish(|_| None), usage, truncated: summary.truncated })
    }

    fn stop(&self) {
        self.child.stop();
        if let Source::Hub(installer) = &self.source {
            installer.stop();
        }
    }
}

fn unusable(detail: impl Display) -> ModelError {
    ModelError::Embedded { detail: detail.to_string() }
}
