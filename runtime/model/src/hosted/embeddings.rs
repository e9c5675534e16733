//! Embeds through a server's `/embeddings`.

use std::time::Duration;

use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::json;

use super::connection::Connection;
use super::plain::{self, Reply};
use crate::{EmbedError, ModelOptions, embedding::Embedded};

const DEFAULT_NAME: &str = "text-embedding-3-small";
const MAX_TEXTS: usize = 32;
const MAX_REPLY_BYTES: usize = 16 << 20;
const MAX_DIMENSIONS: usize = 16_384;

#[derive(Deserialize)]
struct List {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    /// Gemini leaves out a 0.
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

pub struct Embeddings {
    connection: Connection,
    pub(crate) name: String,
    timeout: Duration,
}

impl Embeddings {
    pub(crate) fn new(options: &ModelOptions) -> Result<Self, EmbedError> {
        let name = options.name.as_deref().unwrap_or(DEFAULT_NAME).into();
        Ok(Self { connection: Connection::new(options)?, name, timeout: options.timeout })
    }

    pub(crate) fn host(&self) -> &str {
        self.connection.address.url.host_str().unwrap_or_default()
    }

    /// A refusal may be of one text or of their number, so it tries again with half as many.
    pub(crate) async fn embed_some(&self, texts: &[&str]) -> Result<Embedded, EmbedError> {
        let mut count = texts.len().min(MAX_TEXTS);
        loop {
            match self.send(&texts[..count]).await {
                Err(EmbedError::Refused(_)) if count > 1 => count /= 2,
                ended => return ended,
            }
        }
    }

    async fn send(&self, texts: &[&str]) -> Result<Embedded, EmbedError> {
        let body = json!({"model": self.name, "input": texts, "encoding_format": "float"});
        let request = plain::post(&self.connection, "/embeddings").await?.timeout(self.timeout).json(&body);
        let reply = Reply::to(request, MAX_REPLY_BYTES)
            .await
            .map_err(|error| EmbedError::Failed(error.to_string()))?;
        let failure = || reply.failure("no vector came for each text");
        match reply.status {
            StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE | StatusCode::UNPROCESSABLE_ENTITY => {
                return Err(EmbedError::Refused(failure()));
            }
            status if !status.is_success() => return Err(EmbedError::Failed(failure())),
            _ => {}
        }
        let List { mut data } =
            serde_json::from_slice(&reply.body).map_err(|_| EmbedError::Failed(failure()))?;
        data.sort_by_key(|item| item.index);
        let is_vector = |item: &Item| {
            (1..=MAX_DIMENSIONS).contains(&item.embedding.len())
                && item.embedding.iter().all(|number| number.is_finite())
        };
        if data.len() != texts.len() || !data.iter().all(is_vector) {
            return Err(EmbedError::Failed(failure()));
        }
        Ok(data.into_iter().map(|item| item.embedding).enumerate().collect())
    }
}
