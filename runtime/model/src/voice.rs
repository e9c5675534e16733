//! Turns a recording into text, with Whisper on this machine or through a provider.

use std::{path::Path, time::Duration};

use alice_audio::Format;
use serde::{Deserialize, Serialize};

use crate::{ModelError, ModelOptions, Progress, Provider, embedded, hosted};

/// Each says why, and then what to do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum TranscribeError {
    #[error("it has no sound. Record it again, or type your message")]
    NoSound,
    #[error("I can make out no words in it. Record it again, or type your message")]
    NoSpeech,
    #[error("it is longer than {minutes} minutes. Send it in shorter parts")]
    TooLong { minutes: u64 },
    #[error(
        "it cannot be read ({0}). Record it again, or send it as Ogg, WebM, M4A, MP3, WAV or FLAC, or type \
         your message"
    )]
    Unreadable(String),
    #[error("transcription is switched off under [voice] in alice.toml. Type your message instead")]
    Off,
    #[error(
        "the speech model could not be downloaded: {0}. Send it again to retry, or set `base_url` under \
         [voice] in alice.toml to a mirror, or `provider` to \"openai\""
    )]
    Download(String),
    #[error("the speech model failed: {0}. Send it again, or check [voice] in alice.toml")]
    Whisper(String),
    #[error("the provider failed ({0}). Try again later, or check `base_url` under [voice] in alice.toml")]
    Unavailable(String),
    #[error(
        "the provider refused it ({0}). Check `api_key`, `name` and `base_url` under [voice] in alice.toml"
    )]
    Refused(String),
    #[error("`{key}` under [voice] in alice.toml {problem}")]
    Config { key: String, problem: String },
}

impl TranscribeError {
    /// Whether the recording is the cause, and not the machine, the config or the provider.
    pub fn blames_recording(&self) -> bool {
        matches!(self, Self::NoSound | Self::NoSpeech | Self::TooLong { .. } | Self::Unreadable(_))
    }
}

impl From<ModelError> for TranscribeError {
    fn from(error: ModelError) -> Self {
        match error {
            ModelError::Config { key, problem } => Self::Config { key: key.into(), problem },
            ModelError::Unavailable { detail } => Self::Unavailable(detail),
            other => Self::Whisper(other.cause()),
        }
    }
}

/// A stored file that starts as a recording does.
pub struct Recording<'a> {
    pub path: &'a Path,
    pub format: Format,
    /// A longer one is refused.
    pub max_length: Duration,
}

enum Engine {
    Embedded(embedded::Whisper),
    Hosted(Box<hosted::Transcriptions>),
}

/// Dropping one of its futures ends the child process or the request.
pub struct Transcriber {
    options: ModelOptions,
    language: Option<String>,
    engine: Engine,
}

impl Transcriber {
    /// Without a `language`, such as `de`, it is detected. This touches no network.
    pub fn new(options: ModelOptions, language: Option<String>) -> Result<Self, TranscribeError> {
        let engine = match options.provider {
            Provider::Embedded => Engine::Embedded(embedded::Whisper::new(&options)?),
            Provider::Openai => Engine::Hosted(Box::new(hosted::Transcriptions::new(&options)?)),
            Provider::Anthropic => {
                let problem = "is \"anthropic\", which does not transcribe. Use \"embedded\" or \"openai\"";
                return Err(TranscribeError::Config { key: "provider".into(), problem: problem.into() });
            }
            Provider::None => return Err(TranscribeError::Off),
        };
        Ok(Self { options, language, engine })
    }

    /// The recording's length, if it can be read and has speech. This needs no model.
    pub async fn inspect(&self, recording: &Recording<'_>) -> Result<Duration, TranscribeError> {
        embedded::inspect(&self.options, recording).await
    }

    /// The size of what [`Self::prepare`] has yet to download, in words.
    pub fn pending_download(&self) -> Option<String> {
        if let Engine::Embedded(whisper) = &self.engine { whisper.pending_download() } else { None }
    }

    /// Waits until the model is here. The download goes on if the future is dropped.
    pub async fn prepare(&self, progress: &(dyn Fn(Progress) + Send + Sync)) -> Result<(), TranscribeError> {
        let Engine::Embedded(whisper) = &self.engine else { return Ok(()) };
        whisper.folder(progress).await.map(drop)
    }

    /// The words of a recording that has passed [`Self::inspect`], on one line.
    pub async fn transcribe(&self, recording: &Recording<'_>) -> Result<String, TranscribeError> {
        let language = self.language.as_deref();
        let text = match &self.engine {
            Engine::Embedded(whisper) => whisper.transcribe(&self.options, recording, language).await?,
            Engine::Hosted(provider) => provider.transcribe(recording, language).await?,
        };
        let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
        if line.is_empty() { Err(TranscribeError::NoSpeech) } else { Ok(line) }
    }

    /// For the kill switch. It ends a download.
    pub fn stop(&self) {
        if let Engine::Embedded(whisper) = &self.engine {
            whisper.stop();
        }
    }
}
