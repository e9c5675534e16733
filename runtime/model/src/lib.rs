//! The model trait, hosted providers and the embedded model.

mod error;
mod message;
mod model;

use std::{process::ExitCode, sync::Arc};

pub use error::ModelError;
pub use message::{Block, Message, Request, Response, Role, Tool, Usage};
pub use model::{Model, ModelInfo, ModelOptions, ModelStatus, Progress, Provider};

/// Checks the options and returns their model. It touches no network and starts no download.
pub fn connect(_options: ModelOptions) -> Result<Arc<dyn Model>, ModelError> {
    Err(ModelError::NotConfigured)
}

/// The body of the child process that runs the embedded model.
pub fn worker_main() -> ExitCode {
    ExitCode::FAILURE
}
