//! The HTTP clients. Each connects only to addresses that its resolver has checked.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, redirect, retry};
use tokio::sync::OnceCell;
use wasmtime_wasi_http::Error;

use super::address::is_public;
use super::error::OnlyPrivate;

/// Covers the look-up, the connection and the TLS handshake.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const IDLE_PER_HOST: usize = 4;

pub(super) type Lookup = Arc<dyn Fn(String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> + Send + Sync>;

pub(super) struct Clients {
    pub(super) lookup: Lookup,
    /// By TLS, so that plain HTTP needs no certificates, and by reach, so that a
    /// pooled connection to a private address serves only a rule that allows one.
    built: [[OnceCell<Client>; 2]; 2],
}

impl Default for Clients {
    fn default() -> Self {
        Self { lookup: Arc::new(|name| Box::pin(system_lookup(name))), built: Default::default() }
    }
}

impl Clients {
    pub(super) async fn get(&self, tls: bool, private: bool) -> Result<&Client, Error> {
        let build = async || {
            let resolver = CheckedResolver { lookup: self.lookup.clone(), private };
            // Loading the system's certificates reads files.
            let built = tokio::task::spawn_blocking(move || build(tls, resolver)).await;
            built.map_err(|_| Error::ConfigurationError)?.map_err(|error| {
                tracing::error!(?error, "no HTTP client: install CA certificates or set SSL_CERT_FILE");
                Error::ConfigurationError
            })
        };
        self.built[usize::from(tls)][usize::from(private)].get_or_try_init(build).await
    }
}

fn build(tls: bool, resolver: CheckedResolver) -> reqwest::Result<Client> {
    // This fails only if a provider is installed already.
    #[allow(deprecated, reason = "ring is the one provider in the build; it lacks post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = Client::builder()
        .user_agent(concat!("Alice/", env!("CARGO_PKG_VERSION")))
        .dns_resolver(resolver)
        .no_proxy()
        .redirect(redirect::Policy::none())
        .retry(retry::never())
        .http1_only()
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT)
        .pool_max_idle_per_host(IDLE_PER_HOST);
    if tls { builder.build() } else { builder.tls_certs_only([]).build() }
}

async fn system_lookup(name: String) -> io::Result<Vec<IpAddr>> {
    Ok(tokio::net::lookup_host((name, 0)).await?.map(|address| address.ip()).collect())
}

/// The only look-up that a connection gets, so a second answer cannot replace the checked one.
pub(super) struct CheckedResolver {
    pub(super) lookup: Lookup,
    pub(super) private: bool,
}

impl Resolve for CheckedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let (answer, private) = ((self.lookup)(name.as_str().to_owned()), self.private);
        Box::pin(async move {
            let (allowed, refused): (Vec<_>, Vec<_>) =
                answer.await?.into_iter().partition(|&address| private || is_public(address));
            if allowed.is_empty() && !refused.is_empty() {
                return Err(OnlyPrivate.into());
            }
            Ok(Box::new(allowed.into_iter().map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}
