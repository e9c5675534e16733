//! What the agent's callers can be told.

use alice_sandbox::{Failure, FileError, LoadError};
use alice_store::StoreError;

use crate::config::ConfigError;

pub type Result<T, E = AgentError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum AgentError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Sandbox(#[from] LoadError),
    #[error(transparent)]
    Files(#[from] FileError),
    #[error("the kill switch is engaged; release it with `alice resume`")]
    Killed,
    #[error("Alice is stopping; try again in a moment")]
    Stopping,
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Denied(String),
    /// It has already happened, or can no longer happen.
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    Quota(String),
    #[error("{0}")]
    Unavailable(String),
}

impl AgentError {
    /// The code of the WIT's `failure`.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Config(_) | Self::Invalid(_) => "invalid",
            Self::Store(_) | Self::Killed | Self::Stopping | Self::Unavailable(_) => "unavailable",
            Self::Sandbox(_) | Self::Files(_) => "failed",
            Self::NotFound(_) => "not-found",
            Self::Denied(_) => "denied",
            Self::Conflict(_) => "conflict",
            Self::Quota(_) => "quota",
        }
    }
}

impl From<AgentError> for Failure {
    fn from(error: AgentError) -> Self {
        Self::new(error.code(), error)
    }
}

impl From<serde_json::Error> for AgentError {
    fn from(error: serde_json::Error) -> Self {
        Self::Invalid(format!("the document is not valid: {error}"))
    }
}
