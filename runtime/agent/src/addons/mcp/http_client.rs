//! The SDK's HTTP client, with a sign-in's token, and with an error that lacks an id made to fail its request.
//!
//! Many servers answer an unknown session with such an error and status 400, where the protocol says 404.
//! The SDK cannot match it to a request, which would then wait until its time-out.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::stream::BoxStream;
use http::header::AUTHORIZATION;
use http::{HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use sse_stream::Sse;

use super::error::{ErrorKind, RequestError};
use crate::addons::oauth::{Bearer, Unauthorized};
use crate::advice::Advice;

type Headers = HashMap<HeaderName, HeaderValue>;
type Result<T> = std::result::Result<T, StreamableHttpError<reqwest::Error>>;

#[derive(Clone)]
pub(super) struct HttpClient {
    pub client: reqwest::Client,
    pub bearer: Arc<Bearer>,
}

fn is_401<T>(result: &Result<T>) -> bool {
    match result {
        Err(StreamableHttpError::AuthRequired(_)) => true,
        // The SDK has no type for a 401 that comes without a challenge.
        Err(StreamableHttpError::UnexpectedServerResponse(text)) => text.starts_with("HTTP 401"),
        _ => false,
    }
}

fn denied(kind: ErrorKind, cause: Advice) -> StreamableHttpError<reqwest::Error> {
    StreamableHttpError::Io(std::io::Error::other(RequestError { kind, cause }))
}

impl HttpClient {
    fn unauthorized(&self, why: Unauthorized) -> StreamableHttpError<reqwest::Error> {
        // An authorisation server that is out of reach is no reason to ask the owner for a sign-in.
        let is_passing = matches!(why, Unauthorized::NotRenewed(_));
        denied(
            if is_passing { ErrorKind::NotDelivered } else { ErrorKind::Unauthorized },
            why.advice(&self.bearer.addon().name),
        )
    }

    /// An `Authorization` header from the config takes the place of a sign-in.
    async fn token(&self, headers: &Headers) -> Result<Option<String>> {
        if headers.contains_key(&AUTHORIZATION) {
            return Ok(None);
        }
        self.bearer.token().await.map_err(|why| self.unauthorized(why))
    }

    /// Sends a message once more, with a new token, if the server refuses the first.
    async fn post(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse> {
        let Some(token) = self.token(&headers).await? else {
            let answer = self.client.post_message(uri, message, session, None, headers).await;
            return if is_401(&answer) { Err(self.missing_credential()) } else { answer };
        };
        let send = |token| {
            self.client.post_message(
                uri.clone(),
                message.clone(),
                session.clone(),
                Some(token),
                headers.clone(),
            )
        };
        let mut answer = send(token.clone()).await;
        if is_401(&answer) {
            let renewed = self.bearer.replace(token).await.map_err(|why| self.unauthorized(why))?;
            answer = send(renewed).await;
        }
        let why = match &answer {
            Err(StreamableHttpError::InsufficientScope(error)) => {
                Bearer::missing_scopes(&error.www_authenticate_header)
            }
            _ => is_401(&answer).then_some(Unauthorized::Ended),
        };
        why.map_or(answer, |why| Err(self.unauthorized(why)))
    }

    /// The error for a 401 to a request that had no token.
    fn missing_credential(&self) -> StreamableHttpError<reqwest::Error> {
        let addon = self.bearer.addon();
        match addon.secrets.iter().find(|secret| addon.client_secret() != Some(secret)) {
            Some(secret) => {
                let refused = format!("it answered 401 to its secret `{}`; mend that, as with ", secret.name);
                denied(
                    ErrorKind::NotDelivered,
                    Advice::new(refused, format!("secret set {}.{}", addon.name, secret.name), ""),
                )
            }
            None => self.unauthorized(Unauthorized::NotSignedIn),
        }
    }
}

impl StreamableHttpClient for HttpClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse> {
        let has_session = session.is_some();
        match self.post(uri, message, session, headers).await? {
            StreamableHttpPostResponse::Json(ServerJsonRpcMessage::Error(refusal), _)
                if has_session && refusal.id.is_none() =>
            {
                let cause = refusal.error.message;
                Err(if cause.to_lowercase().contains("session") {
                    StreamableHttpError::SessionExpired
                } else {
                    StreamableHttpError::UnexpectedServerResponse(cause)
                })
            }
            response => Ok(response),
        }
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<()> {
        // Ending a session is not worth a refresh.
        let tokens = self.bearer.current().ok().flatten().filter(|_| !headers.contains_key(&AUTHORIZATION));
        self.client.delete_session(uri, session, tokens.map(|tokens| tokens.access), headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<BoxStream<'static, std::result::Result<Sse, SseError>>> {
        let token = self.token(&headers).await?;
        self.client.get_stream(uri, session, last_event, token, headers).await
    }
}
