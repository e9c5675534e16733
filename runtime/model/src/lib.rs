//! The model trait, hosted providers and the embedded model.

mod embedded;
mod embedder;
mod embedding;
mod error;
#[cfg(test)]
mod fuzz;
#[cfg(test)]
#[path = "../../../tests/fuzz/fuzzer.rs"]
mod fuzzer;
mod hosted;
mod http;
mod markup;
mod message;
mod model;
mod none;
mod probe;
mod text_calls;
mod voice;

use std::sync::Arc;

pub use alice_audio::Format as AudioFormat;
pub use embedded::worker_main;
pub use embedder::Embedder;
pub use embedding::EmbedError;
pub use error::ModelError;
pub use hosted::is_signed;
pub use http::client as http_client;
pub use message::{Block, Message, Request, Response, Role, Tool, Usage};
pub use model::{Api, Model, ModelInfo, ModelOptions, ModelStatus, Progress, Provider};
pub use probe::{Probed, probe};
pub use voice::{Recording, TranscribeError, Transcriber};

/// Checks the options and returns their model. It touches no network and starts no download.
pub fn connect(options: ModelOptions) -> Result<Arc<dyn Model>, ModelError> {
    Ok(match options.provider {
        Provider::Openai | Provider::Anthropic => Arc::new(hosted::Hosted::new(options)?),
        Provider::Embedded => Arc::new(embedded::Embedded::new(options)?),
        Provider::None => Arc::new(none::NoModel),
    })
}
