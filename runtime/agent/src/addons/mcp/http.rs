//! The transport to an MCP server over streamable HTTP, and the redirects that it may follow.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderName, HeaderValue, StatusCode};
use parking_lot::Mutex;
use reqwest::redirect::Policy;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use url::Url;

use super::error::RequestError;
use super::http_client::HttpClient;
use crate::addons::oauth::Bearer;

/// A stream of notices may be silent for long.
const READ_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
pub(super) const MAX_REDIRECTS: usize = 5;

/// Where the server has redirected a request to.
///
/// The client follows no redirect itself: it would turn a POST into a GET after a 301, and it could
/// send a call twice. The handshake starts again at the new address instead.
#[derive(Clone, Default)]
pub(super) struct Redirect(Arc<Mutex<Option<Url>>>);

impl Redirect {
    /// The address to try after `from`, if there was a redirect. Secrets never go to another origin.
    pub fn target(&self, from: &Url, addon: &str) -> Result<Option<Url>, RequestError> {
        match self.0.lock().take() {
            Some(to) if to.origin() != from.origin() => Err(RequestError::failed(format!(
                "it redirects to another origin, {}{:.200}. If you trust that, make it the `url` under [addons.{addon}.mcp]",
                to.origin().ascii_serialization(),
                to.path()
            ))),
            to => Ok(to),
        }
    }
}

pub(super) fn transport(
    url: &Url,
    headers: &HashMap<HeaderName, HeaderValue>,
    bearer: &Arc<Bearer>,
    redirect: Redirect,
) -> reqwest::Result<StreamableHttpClientTransport<HttpClient>> {
    let note_target = Policy::custom(move |attempt| {
        // A 303 names a page about the request, and not the server's new address.
        if attempt.status() != StatusCode::SEE_OTHER {
            *redirect.0.lock() = Some(attempt.url().clone());
        }
        attempt.stop()
    });
    let client = alice_model::http_client(url, READ_TIMEOUT).redirect(note_target).build()?;
    // The SDK would otherwise send a call again by itself, to a server whose tools have not been checked.
    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(headers.clone())
        .reinit_on_expired_session(false);
    Ok(StreamableHttpClientTransport::with_client(HttpClient { client, bearer: bearer.clone() }, config))
}
