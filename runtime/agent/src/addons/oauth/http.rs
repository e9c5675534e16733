//! The requests of a sign-in. A server names their addresses, so each is checked as a guest's would be.

use std::error::Error;
use std::time::Duration;

use alice_sandbox::{ClientError, Egress, Proxies, checked_client};
use http::header::{ACCEPT, LOCATION};
use http::{HeaderMap, Method, StatusCode};
use reqwest::{RequestBuilder, Response};
use serde::de::DeserializeOwned;
use url::{Host, Url};

use super::error::{OAuthError, quote};

const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_ANSWER_BYTES: usize = 256 << 10;
const MAX_REDIRECTS: usize = 5;

pub(super) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

pub(super) fn host_of(url: &Url) -> String {
    quote(url.host_str().unwrap_or_default())
}

pub(super) struct Http {
    /// The address in the config, which is the operator's own choice.
    pub server: Url,
    private_hosts: Vec<String>,
}

impl Http {
    pub fn new(server: &str, private_hosts: &[String]) -> Result<Self, OAuthError> {
        let server = Url::parse(server).map_err(|_| OAuthError::NotRemote)?;
        Ok(Self { server, private_hosts: private_hosts.to_vec() })
    }

    /// Only a server on this machine may name an address that is not https, and only one on this machine.
    pub fn address(&self, text: &str) -> Result<Url, OAuthError> {
        let url = Url::parse(text).ok().filter(|url| url.username().is_empty() && url.password().is_none());
        match url {
            Some(url) if url.scheme() == "https" || url.scheme() == "http" && self.is_beside(&url) => Ok(url),
            Some(url) if url.scheme() == "http" => {
                Err(OAuthError::InClear(url.origin().ascii_serialization()))
            }
            _ => Err(OAuthError::BadAddress(quote(text))),
        }
    }

    fn is_beside(&self, url: &Url) -> bool {
        is_loopback(&self.server) && is_loopback(url)
    }

    /// It follows no redirect.
    pub async fn send(
        &self,
        method: Method,
        url: &Url,
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, OAuthError> {
        let is_listed = |host: &String| url.host_str().is_some_and(|own| own.eq_ignore_ascii_case(host));
        let private = url.host() == self.server.host()
            || self.is_beside(url)
            || self.private_hosts.iter().any(is_listed);
        // As for the server itself, neither a proxy nor fake-IP DNS needs a setting.
        let egress = Egress { proxies: Proxies::from_env(), use_proxy: true, fake_ip_dns: true };
        let client = checked_client(url, private, egress).await.map_err(|error| match error {
            ClientError::Private => OAuthError::Private(host_of(url)),
            other => OAuthError::Unreachable { host: host_of(url), cause: other.to_string() },
        })?;
        let sent = fill(client.request(method, url.clone()).timeout(TIMEOUT)).send().await;
        sent.map_err(|error| failure(url, error))
    }

    /// A metadata document, or `None` if there is none at this address.
    pub async fn document<T: DeserializeOwned>(&self, address: &str) -> Result<Option<T>, OAuthError> {
        let mut url = self.address(address)?;
        for _ in 0..=MAX_REDIRECTS {
            let response =
                self.send(Method::GET, &url, |request| request.header(ACCEPT, "application/json")).await?;
            match (response.status(), redirect(&url, response.status(), response.headers())) {
                (_, Some(next)) => url = self.address(next.as_str())?,
                (StatusCode::OK, _) => {
                    // Many sites answer every path with a page.
                    return Ok(body(response).await.ok().and_then(|body| serde_json::from_slice(&body).ok()));
                }
                (status, _) if is_passing(status) => {
                    return Err(OAuthError::Status { host: host_of(&url), status });
                }
                _ => break,
            }
        }
        Ok(None)
    }
}

pub(super) fn redirect(from: &Url, status: StatusCode, headers: &HeaderMap) -> Option<Url> {
    from.join(headers.get(LOCATION).filter(|_| status.is_redirection())?.to_str().ok()?).ok()
}

/// Whether the same request may succeed later.
pub(super) fn is_passing(status: StatusCode) -> bool {
    status.is_server_error() || [StatusCode::TOO_MANY_REQUESTS, StatusCode::REQUEST_TIMEOUT].contains(&status)
}

pub(super) async fn body(mut response: Response) -> Result<Vec<u8>, OAuthError> {
    let (url, mut body) = (response.url().clone(), Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(|error| failure(&url, error))? {
        if body.len() + chunk.len() > MAX_ANSWER_BYTES {
            return Err(OAuthError::BadAnswer(host_of(&url)));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

fn failure(url: &Url, error: reqwest::Error) -> OAuthError {
    if ClientError::behind(&error).is_some() {
        return OAuthError::Private(host_of(url));
    }
    let error = error.without_url();
    let cause = std::iter::successors(Some(&error as &dyn Error), |&cause| cause.source()).last();
    OAuthError::Unreachable { host: host_of(url), cause: cause.map(ToString::to_string).unwrap_or_default() }
}
