//! A client for a request of the host's own, to an address that an outside server has named.

use reqwest::Client;
use url::{Host, Url};

use super::address::is_public;
use super::client::Clients;
use super::egress::Egress;
use super::error::BadAddress;

/// Why such a request was not sent.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// The rules for addresses refuse it.
    #[error("it is a private address")]
    Private,
    /// No client could be built.
    #[error("there is no HTTP client; check the proxy's address and the CA certificates")]
    Unavailable,
}

impl ClientError {
    /// The refusal behind a failed request, if the name turned out to have only private addresses.
    pub fn behind(error: &reqwest::Error) -> Option<Self> {
        BadAddress::behind(error).map(|_| Self::Private)
    }
}

/// A client for `url` that follows no redirect and, unless `private`, reaches only what a guest's rule could.
pub async fn checked_client(url: &Url, private: bool, egress: Egress) -> Result<Client, ClientError> {
    let proxy = egress.proxies.for_url(url).filter(|_| egress.use_proxy);
    let (clients, tls) = (Clients { egress, ..Clients::default() }, url.scheme() == "https");
    let is_allowed = match url.host() {
        _ if private => true,
        Some(Host::Ipv4(address)) => is_public(address.into()),
        Some(Host::Ipv6(address)) => is_public(address.into()),
        Some(Host::Domain(name)) => proxy.is_none() || clients.check_for_proxy(name).await.is_ok(),
        None => false,
    };
    if !is_allowed {
        return Err(ClientError::Private);
    }
    let client = match &proxy {
        Some(proxy) => clients.through(proxy, tls).await,
        None => clients.direct(tls, private).await,
    };
    client.cloned().map_err(|_| ClientError::Unavailable)
}
