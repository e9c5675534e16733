//! What a guest asks to reach, in the one spelling that is both matched and sent.

use http::{HeaderMap, Method};
use percent_encoding::percent_decode;
use url::{Host, Url};

use super::{address, headers};

const MAX_URL_BYTES: usize = 16 * 1024;

/// It never repeats the URL, which may hold a password.
#[derive(Debug, thiserror::Error)]
pub(super) enum TargetError {
    #[error("the URL is longer than 16 KiB")]
    TooLong,
    #[error("the scheme must be https or http")]
    NotHttp,
    #[error("the scheme must be wss or ws")]
    NotWebSocket,
    #[error("CONNECT and TRACE are never sent")]
    ForbiddenMethod,
    #[error("the host or port is not valid")]
    BadAuthority,
    #[error("a URL cannot hold a user name or password")]
    HasUserInfo,
    #[error("the host is not a valid name")]
    BadHost,
    #[error("the path hides a `..` segment, which servers read in different ways")]
    HiddenClimb,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Protocol {
    Http,
    WebSocket,
}

impl Protocol {
    /// Its key under `grants`.
    pub(super) fn grant(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::WebSocket => "websocket",
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Target {
    pub(super) protocol: Protocol,
    pub(super) method: Method,
    pub(super) url: Url,
    /// The request tells the server to act as if it had another method.
    pub(super) overrides_method: bool,
}

impl Target {
    pub(super) fn new(
        protocol: Protocol,
        method: Method,
        url: &str,
        headers: &HeaderMap,
    ) -> Result<Self, TargetError> {
        let url = normalise(url)?;
        match (protocol, url.scheme()) {
            (Protocol::Http, "http" | "https") | (Protocol::WebSocket, "ws" | "wss") => {}
            (Protocol::Http, _) => return Err(TargetError::NotHttp),
            (Protocol::WebSocket, _) => return Err(TargetError::NotWebSocket),
        }
        if ["CONNECT", "TRACE"].iter().any(|refused| method.as_str().eq_ignore_ascii_case(refused)) {
            return Err(TargetError::ForbiddenMethod);
        }
        let overrides_method = headers.keys().any(headers::overrides_method)
            || url.query_pairs().any(|(key, _)| key.eq_ignore_ascii_case("_method"));
        Ok(Self { protocol, method, url, overrides_method })
    }

    pub(super) fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    pub(super) fn is_secure(&self) -> bool {
        matches!(self.url.scheme(), "https" | "wss")
    }

    /// Whether the host is private on its face. Other names are checked when they are resolved.
    pub(super) fn is_private(&self) -> bool {
        match self.url.host() {
            Some(Host::Ipv4(ip)) => !address::is_public(ip.into()),
            Some(Host::Ipv6(ip)) => !address::is_public(ip.into()),
            Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
            None => true,
        }
    }

    pub(super) fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// The rule that covers this origin and no other.
    pub(super) fn origin_rule(&self) -> String {
        let origin = self.origin();
        match origin.split_once("://") {
            Some((_, rest)) if self.is_secure() => rest.to_owned(),
            _ => origin,
        }
    }

    /// The narrowest rule that covers this request.
    pub(super) fn exact_rule(&self) -> String {
        // A rule's path cannot hold `*`.
        let segments: Vec<_> = self.url.path().split('/').take_while(|name| !name.contains('*')).collect();
        let prefix = format!("{}{}", self.origin_rule(), segments.join("/").trim_end_matches('/'));
        if self.protocol == Protocol::WebSocket || self.overrides_method {
            return prefix;
        }
        format!("{} {prefix}", self.method)
    }

    /// Describes the request for a denial. The query is left out, since it may hold the user's words.
    pub(super) fn action(&self) -> String {
        let verb = if self.protocol == Protocol::Http { self.method.as_str() } else { "WebSocket" };
        format!("{verb} {}{:.200}", self.origin(), self.url.path())
    }
}

/// A URL in the one spelling in which a request for it is matched and sent.
pub fn exact_url(url: &str) -> Result<String, impl std::error::Error + use<>> {
    normalise(url).map(String::from)
}

/// Parsing settles case, dot segments, default ports and the many spellings of an IP address.
pub(super) fn normalise(url: &str) -> Result<Url, TargetError> {
    if url.len() > MAX_URL_BYTES {
        return Err(TargetError::TooLong);
    }
    let mut url = Url::parse(url).map_err(|_| TargetError::BadAuthority)?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(TargetError::HasUserInfo);
    }
    if let Some(name) = url.domain() {
        let name = name.trim_end_matches('.').to_owned();
        let is_label = |label: &str| {
            !label.is_empty()
                && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        if !name.split('.').all(is_label) || url.set_host(Some(&name)).is_err() {
            return Err(TargetError::BadHost);
        }
    }
    if hides_a_climb(url.path()) {
        return Err(TargetError::HiddenClimb);
    }
    url.set_fragment(None);
    Ok(url)
}

/// Some servers decode a path, even twice, or drop `;parameters`, before they
/// resolve `..`. That would take `/api/..%2Fadmin` out from under `/api`.
fn hides_a_climb(path: &str) -> bool {
    let mut path = path.as_bytes().to_vec();
    for _ in 0..3 {
        path = percent_decode(&path).collect();
    }
    path.split(|byte| b"/\\".contains(byte)).any(|segment| {
        segment.split(|byte| b";\0?#".contains(byte)).next().is_some_and(|name| name.trim_ascii() == b"..")
    })
}
