//! Reads a request's body within the limits on its size, its shape and its time.

use alice_agent::AgentError;
use alice_documents::json::{self, ShapeError};
use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use futures_util::StreamExt;
use tokio::time::{Instant, timeout_at};

use super::ApiError;
use crate::operator::Operator;

/// A whole body may take this many times `gateway.client_timeout`.
const UPLOAD_TIMEOUT_FACTOR: u32 = 4;

#[derive(Clone, Copy)]
pub struct BodyLimit {
    pub bytes: u64,
    /// What the refusal calls the limit.
    pub name: &'static str,
}

impl BodyLimit {
    pub fn of_uploads(operator: &Operator) -> Self {
        Self { bytes: operator.config().policy.max_upload.0, name: "policy.max_upload" }
    }

    pub fn refusal(self) -> ApiError {
        let message = format!("a body can have at most {} bytes ({})", self.bytes, self.name);
        ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "invalid", message)
    }
}

/// A body that is announced as too large is refused before any of it is read.
pub async fn read(operator: &Operator, body: Body, limit: BodyLimit) -> Result<Bytes, ApiError> {
    if body.size_hint().lower() > limit.bytes {
        return Err(limit.refusal());
    }
    let timeout = operator.config().gateway.client_timeout.0;
    let deadline = Instant::now() + timeout * UPLOAD_TIMEOUT_FACTOR;
    let too_slow = |_| {
        let message = "the body came too slowly (gateway.client_timeout)";
        ApiError::new(StatusCode::REQUEST_TIMEOUT, "invalid", message)
    };
    let (mut chunks, mut whole) = (body.into_data_stream(), Vec::new());
    while let Some(chunk) =
        timeout_at(deadline.min(Instant::now() + timeout), chunks.next()).await.map_err(too_slow)?
    {
        let chunk =
            chunk.map_err(|_| ApiError::new(StatusCode::BAD_REQUEST, "invalid", "the body broke off"))?;
        if (whole.len() + chunk.len()) as u64 > limit.bytes {
            return Err(limit.refusal());
        }
        whole.extend_from_slice(&chunk);
    }
    Ok(whole.into())
}

/// As [`read`], and refuses JSON that would take too much memory to parse.
pub async fn read_json(operator: &Operator, body: Body, limit: BodyLimit) -> Result<Bytes, ApiError> {
    let body = read(operator, body, limit).await?;
    // A shorter body cannot have too many values.
    if body.len() <= json::MAX_VALUES {
        return Ok(body);
    }
    let checked = tokio::task::spawn_blocking(|| json::check_shape(&body, json::MAX_VALUES).map(|()| body));
    checked.await.map_err(|error| AgentError::Unavailable(error.to_string()))?.map_err(|error| {
        let status = match error {
            ShapeError::TooManyValues(_) => StatusCode::PAYLOAD_TOO_LARGE,
            ShapeError::TooDeep => StatusCode::BAD_REQUEST,
        };
        ApiError::new(status, "invalid", error)
    })
}
