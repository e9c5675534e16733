//! The starter model, which runs on this machine and needs no account.
//!
//! A model this small cannot steer a turn. So a message is sorted by its meaning, a plan for its kind makes the
//! calls, and the model only fills in their arguments, answers from a text, or talks.

mod catalog;
mod child;
mod claims;
mod conversation;
mod download;
mod granite;
mod install;
mod intent;
mod models;
mod plans;
mod prompt;
mod protocol;
mod reply;
mod room;
mod schema;
mod spoken;
mod table;
mod when;
mod whisper;
mod words;
mod worker;

use std::{
    fmt::Display,
    path::PathBuf,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use candle_transformers::models::quantized_llama::MAX_SEQ_LEN;
pub use granite::Granite;
use parking_lot::Mutex;
pub use whisper::{Whisper, inspect};
pub use worker::worker_main;

use self::{
    catalog::{ENCODER, RELEASES},
    child::Child,
    conversation::Conversation,
    install::Installer,
    models::{Memos, Models},
    plans::{Stop, Task},
    reply::Reply,
};
use crate::{
    Block, Model, ModelError, ModelInfo, ModelOptions, ModelStatus, Progress, Request, Response, Usage,
    markup,
};

/// How long she does without the embedding model after its download has failed.
const ENCODER_RETRY: Duration = Duration::from_secs(10 * 60);

enum Source {
    Hub(Installer),
    File(PathBuf),
}

pub struct Embedded {
    info: ModelInfo,
    source: Source,
    encoder: Installer,
    encoder_failed_at: Mutex<Option<Instant>>,
    child: Child,
    memos: Memos,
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
        let (child, encoder) = (Child::new(&options), Installer::new(&ENCODER, options)?);
        Ok(Self {
            info,
            source,
            encoder,
            encoder_failed_at: Mutex::default(),
            child,
            memos: Memos::default(),
        })
    }

    /// The embedding model's folder. Without one, messages are sorted by their words, so that a model that is
    /// already here keeps working offline. A local `file` never causes a download.
    async fn encoder(
        &self,
        progress: &(dyn Fn(Progress) + Send + Sync),
    ) -> Result<Option<PathBuf>, ModelError> {
        let failed_lately = self.encoder_failed_at.lock().is_some_and(|at| at.elapsed() < ENCODER_RETRY);
        if failed_lately || matches!(self.source, Source::File(_)) {
            return Ok(self.encoder.installed());
        }
        match self.encoder.ensure(progress).await {
            Err(ModelError::Embedded { detail }) => {
                *self.encoder_failed_at.lock() = Some(Instant::now());
                tracing::warn!(detail, "the embedding model is missing");
                let notice =
                    "The embedding model could not be downloaded, so for now I will misunderstand more often";
                progress(Progress::Status(notice.into()));
                Ok(None)
            }
            ready => ready.map(Some),
        }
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
        let language = match &self.source {
            Source::Hub(installer) => installer.ensure(progress).await?,
            Source::File(file) => file.clone(),
        };
        let mut models = Models {
            child: &self.child,
            memos: &self.memos,
            language,
            encoder: self.encoder(progress).await?,
            max_tokens: request.max_output(self.info.max_output_tokens),
            usage: Usage::default(),
        };
        let conversation = Conversation::new(&request.messages);
        let mut task = Task {
            models: &mut models,
            system: &request.system,
            tools: &request.tools,
            conversation: &conversation,
            now: jiff::Zoned::now(),
            message: String::new(),
            earlier: conversation.past.last().map(|turn| turn.answer.into()).unwrap_or_default(),
            replayed: 0,
        };
        let (content, truncated) = match plans::serve(&mut task).await {
            (_, Some(Stop::Error(error))) => return Err(error),
            (_, Some(Stop::Call(tool, input))) => (vec![markup::tool_use(tool, input)], false),
            (answers, stop) => {
                let mut reply = Reply::new(progress);
                reply.write(&mut task, answers, stop).await?;
                (vec![Block::Text { text: reply.text }], reply.truncated)
            }
        };
        Ok(Response { content, usage: models.usage, truncated })
    }

    fn stop(&self) {
        self.child.stop();
        self.encoder.stop();
        if let Source::Hub(installer) = &self.source {
            installer.stop();
        }
    }
}

fn unusable(detail: impl Display) -> ModelError {
    ModelError::Embedded { detail: detail.to_string() }
}
