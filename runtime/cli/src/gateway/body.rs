//! Bodies: a request's is read within its limits, and a response's holds what its request was given.

use std::pin::Pin;
use std::task::{Context, Poll};

use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use futures_util::StreamExt;
use hyper::body::{Frame, SizeHint};
use tokio::time::{Instant, timeout_at};

use super::{ApiError, Gateway};

/// A whole body may take this many times `gateway.client_timeout`.
const SILENCES_TO_UPLOAD: u32 = 4;

/// `limit` says where `largest` comes from.
pub(super) fn too_large(largest: u64, limit: &str) -> ApiError {
    let message = format!("a body can have at most {largest} bytes ({limit})");
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "invalid", message)
}

impl Gateway {
    /// One that is announced as too large is refused before any of it is read.
    pub async fn read_body(&self, body: Body, largest: u64, limit: &str) -> Result<Bytes, ApiError> {
        if body.size_hint().lower() > largest {
            return Err(too_large(largest, limit));
        }
        let patience = self.agent.config().gateway.client_timeout.0;
        let deadline = Instant::now() + patience * SILENCES_TO_UPLOAD;
        let too_slow = |_| {
            let message = "the body came too slowly (gateway.client_timeout)";
            ApiError::new(StatusCode::REQUEST_TIMEOUT, "invalid", message)
        };
        let (mut chunks, mut whole) = (body.into_data_stream(), Vec::new());
        while let Some(chunk) =
            timeout_at(deadline.min(Instant::now() + patience), chunks.next()).await.map_err(too_slow)?
        {
            let chunk =
                chunk.map_err(|_| ApiError::new(StatusCode::BAD_REQUEST, "invalid", "the body broke off"))?;
            if (whole.len() + chunk.len()) as u64 > largest {
                return Err(too_large(largest, limit));
            }
            whole.extend_from_slice(&chunk);
        }
        Ok(whole.into())
    }
}

/// The same body, which drops `kept` when it has been sent or given up.
pub(super) fn keeping(body: Body, kept: impl Send + Unpin + 'static) -> Body {
    Body::new(Keeping { body, _kept: kept })
}

struct Keeping<T> {
    body: Body,
    _kept: T,
}

impl<T: Unpin> HttpBody for Keeping<T> {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
