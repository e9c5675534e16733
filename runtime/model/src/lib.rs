//! The model trait, hosted providers and the embedded model.

mod error;
mod hosted;
mod http;
mod markup;
mod message;
mod model;
mod none;

use std::{process::ExitCode, sync::Arc};

pub use error::ModelError;
pub use message::{Block, Message, Request, Response, Role, Tool, Usage};
pub use model::{Model, ModelInfo, ModelOptions, ModelStatus, Progress, Provider};

/// Checks the options and returns their model. It touches no network and starts no download.
pub fn connect(options: ModelOptions) -> Result<Arc<dyn Model>, ModelError> {
    Ok(match options.provider {
        Provider::Openai | Provider::Anthropic => Arc::new(hosted::Hosted::new(options)?),
        Provider::Embedded | Provider::None => Arc::new(none::NoModel),
    })
}

/// The body of the child process that runs the embedded model.
pub fn worker_main() -> ExitCode {
    ExitCode::FAILURE
}
