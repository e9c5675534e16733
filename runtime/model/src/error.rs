//! Why a model gave no answer, and what to do about it.

use std::time::Duration;

/// No variant holds the key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ModelError {
    #[error(
        "the model provider refused the key ({detail}). Check `api_key` under [model] in alice.toml, \
         and the account's credit"
    )]
    Auth { detail: String },
    #[error(
        "the conversation is too long for the model ({detail}). Start a new one, or set \
         `context_window` under [model] in alice.toml to the model's real limit"
    )]
    ContextTooLong { detail: String },
    #[error(
        "the model sent nothing for {seconds} s. Try again, or raise `timeout` under [model] in alice.toml"
    )]
    Timeout { seconds: u64 },
    #[error(
        "the model is unavailable ({detail}). Try again later, or check `base_url` under [model] in alice.toml"
    )]
    Unavailable { detail: String },
    #[error(
        "the model provider refused the request ({detail}). Check `name` and `base_url` under [model] in \
         alice.toml"
    )]
    Refused { detail: String },
    #[error(
        "the embedded model cannot run: {detail}. To use a hosted model instead, set `provider` and \
         `api_key` under [model] in alice.toml"
    )]
    Embedded { detail: String },
    #[error("`{key}` under [model] in alice.toml {problem}")]
    Config { key: &'static str, problem: String },
    #[error("the model provider's content filter withheld the reply. Try other words, or a new conversation")]
    Filtered,
    #[error("the model was stopped")]
    Stopped,
    #[error("no model is configured. Set `provider` under [model] in alice.toml")]
    NotConfigured,
}

impl ModelError {
    pub(crate) fn silent_for(silence: Duration) -> Self {
        Self::Timeout { seconds: silence.as_secs().max(1) }
    }

    pub fn is_auth(&self) -> bool {
        matches!(self, Self::Auth { .. })
    }

    pub fn is_context_too_long(&self) -> bool {
        matches!(self, Self::ContextTooLong { .. })
    }

    /// Whether a fallback model should take over.
    pub fn is_down(&self) -> bool {
        matches!(self, Self::Timeout { .. } | Self::Unavailable { .. } | Self::Embedded { .. })
    }
}
