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
        "the prompt is too long for the model ({detail}). Give the model a larger window, with \
         `context_window` under [model] in alice.toml to match, or switch some addons off"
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
    #[error("the model's server failed ({detail}). Try again later")]
    ServerFault { detail: String },
    #[error("the model's reply did not end ({detail}). Try again")]
    Endless { detail: String },
    #[error("the model provider has no such model ({detail}). Check `name` under [model] in alice.toml")]
    UnknownModel { detail: String },
    #[error(
        "no model answers at that address ({detail}). Check `base_url` and `provider` under [model] in \
         alice.toml"
    )]
    WrongAddress { detail: String },
    #[error(
        "the model reached its limit of {tokens} tokens for one reply before it had finished. Ask for less \
         at a time, or raise `max_output_tokens` under [model] in alice.toml"
    )]
    OutputLimit { tokens: u64 },
    #[error(
        "the model provider refused the request ({detail}). If it refuses the next one too, check `name`, \
         `base_url` and `dialect` under [model] in alice.toml"
    )]
    Refused { detail: String },
    #[error(
        "the embedded model cannot run: {detail}. To use a hosted model instead, set `provider` and \
         `api_key` under [model] in alice.toml"
    )]
    Embedded { detail: String },
    #[error("`{key}` under [model] in alice.toml {problem}")]
    Config { key: &'static str, problem: String },
    #[error("the model provider's content filter refused the request or its reply. Try other words")]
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

    /// What went wrong, without the advice about `[model]`, for a model that has another job.
    pub fn cause(&self) -> String {
        match self {
            Self::Embedded { detail } => detail.clone(),
            Self::Timeout { seconds } => format!("it sent nothing for {seconds} s"),
            other => other.to_string(),
        }
    }

    pub fn is_auth(&self) -> bool {
        matches!(self, Self::Auth { .. })
    }

    pub fn is_context_too_long(&self) -> bool {
        matches!(self, Self::ContextTooLong { .. })
    }

    /// Whether every request will fail until the owner changes a setting.
    pub fn needs_owner(&self) -> bool {
        matches!(
            self,
            Self::Auth { .. } | Self::UnknownModel { .. } | Self::WrongAddress { .. } | Self::Config { .. }
        )
    }

    /// Whether something in the conversation may be the cause.
    pub fn blames_content(&self) -> bool {
        matches!(self, Self::Refused { .. } | Self::Filtered | Self::ServerFault { .. })
    }

    /// Whether a fallback model should take over.
    pub fn is_down(&self) -> bool {
        matches!(
            self,
            Self::Timeout { .. }
                | Self::ServerFault { .. }
                | Self::Endless { .. }
                | Self::Unavailable { .. }
                | Self::Embedded { .. }
        )
    }
}
