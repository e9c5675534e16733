//! What an embedding model gives, or why it gives nothing.

use crate::ModelError;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EmbedError {
    /// The provider would not take the first of the texts, even alone.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Failed(String),
    #[error("the embedding model was stopped")]
    Stopped,
}

impl From<ModelError> for EmbedError {
    fn from(error: ModelError) -> Self {
        match error {
            ModelError::Stopped => Self::Stopped,
            ModelError::Config { key, problem } => Self::Failed(format!("`{key}` {problem}")),
            ModelError::Unavailable { detail } => Self::Failed(detail),
            other => Self::Failed(other.cause()),
        }
    }
}

/// Vectors, each with the index of its text.
pub type Embedded = Vec<(usize, Vec<f32>)>;
