//! Why a request to an MCP server failed, and whether the server can have acted on it.

use std::error::Error;

use rmcp::ServiceError;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

use crate::advice::Advice;
use crate::text::{visible_line, whole_words};

type HttpError = StreamableHttpError<reqwest::Error>;

/// How the SDK's own errors start when the stream of an answer breaks off. They have no type.
const BROKEN_STREAM: [&str; 2] = ["streamable HTTP response stream closed", "Session expired"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorKind {
    /// No connection was made, or the server did not take the session or the secret. It has not acted.
    NotDelivered,
    /// The connection ended before the answer. The server may have acted.
    Disconnected,
    /// The server wants a sign-in, or another. It has not acted.
    Unauthorized,
    /// The server refused, or did not answer in time.
    Failed,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
pub struct RequestError {
    pub kind: ErrorKind,
    pub cause: Advice,
}

impl RequestError {
    pub(super) fn new(kind: ErrorKind, cause: impl AsRef<str>) -> Self {
        Self { kind, cause: visible_line(whole_words(cause.as_ref(), 2000)).into() }
    }

    pub(super) fn failed(cause: impl ToString) -> Self {
        Self::new(ErrorKind::Failed, cause.to_string())
    }

    pub fn may_have_acted(&self) -> bool {
        matches!(self.kind, ErrorKind::Disconnected | ErrorKind::Failed)
    }

    /// Whether sending the call again could help, and could not repeat an effect.
    pub fn allows_retry(&self, mutates: bool) -> bool {
        self.kind == ErrorKind::NotDelivered || self.kind == ErrorKind::Disconnected && !mutates
    }
}

impl From<Advice> for RequestError {
    fn from(cause: Advice) -> Self {
        Self { kind: ErrorKind::Failed, cause }
    }
}

impl From<ServiceError> for RequestError {
    fn from(error: ServiceError) -> Self {
        let kind = match &error {
            ServiceError::TransportSend(cause) => return cause.into(),
            ServiceError::TransportClosed => ErrorKind::Disconnected,
            ServiceError::McpError(data)
                if BROKEN_STREAM.iter().any(|text| data.message.starts_with(text)) =>
            {
                ErrorKind::Disconnected
            }
            _ => ErrorKind::Failed,
        };
        Self::new(kind, error.to_string())
    }
}

impl From<ClientInitializeError> for RequestError {
    fn from(error: ClientInitializeError) -> Self {
        match &error {
            ClientInitializeError::TransportError { error, .. } => error.into(),
            _ => Self::failed(error),
        }
    }
}

impl From<&DynamicTransportError> for RequestError {
    fn from(DynamicTransportError { error, .. }: &DynamicTransportError) -> Self {
        // Our own client passes its errors through the SDK in this way.
        if let Some(HttpError::Io(error)) = error.downcast_ref()
            && let Some(own) = error.get_ref().and_then(|error| error.downcast_ref::<Self>())
        {
            return own.clone();
        }
        let kind = match error.downcast_ref::<HttpError>() {
            Some(HttpError::Client(client)) => {
                let kind =
                    if client.is_connect() { ErrorKind::NotDelivered } else { ErrorKind::Disconnected };
                let causes = std::iter::successors(Some(client as &dyn Error), |&cause| cause.source());
                return Self::new(kind, causes.map(ToString::to_string).collect::<Vec<_>>().join(": "));
            }
            Some(HttpError::SessionExpired) => ErrorKind::NotDelivered,
            Some(HttpError::UnexpectedEndOfStream | HttpError::TransportChannelClosed) | None => {
                ErrorKind::Disconnected
            }
            Some(_) => ErrorKind::Failed,
        };
        Self::new(kind, error.to_string())
    }
}
