//! Hands a request to the connector that was granted its path, after the host's own checks.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use alice_agent::AgentError;
use alice_documents::Access;
use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderValue, Method, header};
use axum::response::Response;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::holding;
use crate::http::body::{self, BodyLimit};
use crate::http::{ApiError, auth};
use crate::operator::Operator;
use crate::operator::tokens::{Bearer, PUBLIC_NAME};

const CALLER: &str = "x-alice-caller";
/// A copy of `Host`, which WASI takes out of the headers.
const HOST: &str = "x-alice-host";
const PUBLIC_BODY_LIMIT: BodyLimit = BodyLimit { bytes: 1 << 20, name: "the limit without a token" };
const QUEUE_TIMEOUT: Duration = Duration::from_secs(2);

/// Shares out the connectors' instances, of which each open request holds one. The owner's streams and all
/// other callers get a quarter each, so that they cannot crowd out deliveries or the owner's messages.
pub struct InstanceQuota {
    owner_streams: Arc<Semaphore>,
    others: Arc<Semaphore>,
    /// One token gets half of `others`, so that it cannot shut out the rest.
    tokens: Mutex<HashMap<Bearer, Arc<Semaphore>>>,
    max_per_token: usize,
}

impl InstanceQuota {
    pub fn new(instances: u32) -> Self {
        let quarter = || Arc::new(Semaphore::new(instances.div_ceil(4) as usize));
        let max_per_token = instances.div_ceil(8) as usize;
        Self { owner_streams: quarter(), others: quarter(), tokens: Mutex::default(), max_per_token }
    }

    fn acquire_for_token(&self, token: &Bearer) -> Result<OwnedSemaphorePermit, AgentError> {
        let max = self.max_per_token;
        let own =
            self.tokens.lock().entry(token.clone()).or_insert_with(|| Arc::new(Semaphore::new(max))).clone();
        own.try_acquire_owned().map_err(|_| {
            AgentError::Quota(format!("a token can have {max} requests open (sandbox.connectors); close one"))
        })
    }

    async fn acquire(
        &self,
        is_owner: bool,
        is_stream: bool,
    ) -> Result<Option<OwnedSemaphorePermit>, AgentError> {
        let quarter = match (is_owner, is_stream) {
            (true, false) => return Ok(None),
            (true, true) => &self.owner_streams,
            (false, _) => &self.others,
        };
        let acquired = tokio::time::timeout(QUEUE_TIMEOUT, quarter.clone().acquire_owned()).await;
        let full = |_| {
            AgentError::Quota("too many requests are open; close some, or raise sandbox.connectors".into())
        };
        Ok(acquired.map_err(full)?.ok())
    }
}

pub async fn serve(
    operator: Operator,
    quota: Arc<InstanceQuota>,
    request: Request,
) -> Result<Response, ApiError> {
    let (mut head, body) = request.into_parts();
    let route = operator.connector_at(head.uri.path()).await?;
    let bearer = match route.access {
        Access::Owner => Some(auth::admit(&operator, &head.headers, None)?),
        Access::Token => Some(auth::admit(&operator, &head.headers, Some(route.channel()))?),
        Access::Public => None,
    };
    operator.check_not_killed()?;
    let is_owner = bearer == Some(Bearer::Owner);
    let token = bearer.as_ref().filter(|_| !is_owner);
    let token_permit = token.map(|token| quota.acquire_for_token(token)).transpose()?;

    let limit = match bearer {
        Some(_) => BodyLimit::of_uploads(&operator),
        None => PUBLIC_BODY_LIMIT,
    };
    let body = body::read(&operator, body, limit).await?;

    for credential in [header::AUTHORIZATION, header::PROXY_AUTHORIZATION, header::COOKIE] {
        head.headers.remove(credential);
    }
    let name = HeaderValue::from_str(bearer.as_ref().map_or(PUBLIC_NAME, Bearer::name));
    head.headers.insert(CALLER, name.unwrap_or(HeaderValue::from_static(PUBLIC_NAME)));
    let host = head.headers.get(header::HOST).cloned();
    head.headers.insert(HOST, host.unwrap_or(HeaderValue::from_static("localhost")));

    let permit = quota.acquire(is_owner, head.method == Method::GET).await?;
    let caller = bearer.map(Bearer::caller);
    let response = route.serve(caller, Request::from_parts(head, body)).await?;
    let mut response = response.map(|body| holding(Body::new(body), (permit, token_permit)));
    // Whatever a connector serves shares the console's origin, so none of it may run or keep state there.
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox; default-src 'none'"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.remove(header::SET_COOKIE);
    headers.remove("service-worker-allowed");
    let media_type =
        headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    if media_type.is_empty()
        || ["script", "css", "wasm"].iter().any(|active| media_type.to_lowercase().contains(active))
    {
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    }
    Ok(response)
}
