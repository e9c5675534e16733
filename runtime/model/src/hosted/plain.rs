//! Requests to the endpoints beside a server's chat, whose replies are not streamed.

use reqwest::{RequestBuilder, StatusCode};
use serde_json::Value;

use super::{connection::Connection, shape::Shape};
use crate::{Api, ModelError, http::root_cause};

const MAX_DETAIL_CHARS: usize = 300;

/// A request with the key to `endpoint`, such as `/embeddings`.
pub async fn post(connection: &Connection, endpoint: &str) -> Result<RequestBuilder, ModelError> {
    let Connection { address, key, .. } = connection;
    let mut shape = Shape::new(Api::Chat);
    shape.adds_path = address.is_bare();
    let target = address.target(&shape);
    let base_url = target.base_url.trim_end_matches(endpoint);
    let query = target.query.map(|query| format!("?{query}")).unwrap_or_default();
    Ok(match connection.client().await?.post(format!("{base_url}{endpoint}{query}")) {
        request if key.is_empty() => request,
        request if connection.has_key_header() => request.header("api-key", key),
        request => request.bearer_auth(key),
    })
}

#[derive(Debug, thiserror::Error)]
pub enum NoReply {
    #[error("{0}")]
    Broke(String),
    #[error("its reply is over {0} bytes")]
    TooLarge(usize),
}

impl From<reqwest::Error> for NoReply {
    fn from(error: reqwest::Error) -> Self {
        Self::Broke(root_cause(&error))
    }
}

pub struct Reply {
    pub status: StatusCode,
    pub body: Vec<u8>,
}

impl Reply {
    pub async fn to(request: RequestBuilder, max_bytes: usize) -> Result<Self, NoReply> {
        let mut response = request.send().await?;
        let (status, mut body) = (response.status(), Vec::new());
        while let Some(chunk) = response.chunk().await? {
            body.extend_from_slice(&chunk);
            if body.len() > max_bytes {
                return Err(NoReply::TooLarge(max_bytes));
            }
        }
        Ok(Self { status, body })
    }

    /// The status with the server's message, or with `otherwise`.
    pub fn failure(&self, otherwise: &str) -> String {
        let reply: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        // A long message is left out and not cut, since half a key in it would not be redacted.
        let message = reply["error"]["message"].as_str().or(reply["error"].as_str());
        let message = message.filter(|message| message.chars().count() <= MAX_DETAIL_CHARS);
        format!("HTTP {}: {}", self.status.as_u16(), message.unwrap_or(otherwise))
    }
}
