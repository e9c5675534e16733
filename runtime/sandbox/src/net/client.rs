//! The HTTP clients. Each connects only to addresses that its resolver has checked, or to the proxy.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use hyper_util::client::proxy::matcher::Intercept;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, Proxy, redirect, retry};
use tokio::sync::OnceCell;
use wasmtime_wasi_http::Error;

use super::egress::{Egress, check_address, check_for_proxy};
use super::error::BadAddress;

/// Covers the look-up, the connection and the TLS handshake.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Behind a proxy, a look-up may never be answered.
const PROXIED_LOOKUP_TIMEOUT: Duration = Duration::from_secs(3);
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_IDLE_PER_HOST: usize = 4;

pub(super) type Lookup = Arc<dyn Fn(String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> + Send + Sync>;

pub(super) struct Clients {
    pub(super) lookup: Lookup,
    pub(super) egress: Egress,
    /// Indexed by whether it uses TLS, so that plain HTTP needs no certificates, and by whether it may reach
    /// private addresses, so that a pooled connection to one serves only a rule that allows it.
    pub(super) direct: [[OnceCell<Client>; 2]; 2],
    /// Indexed by whether it uses TLS, which also chooses the proxy.
    pub(super) proxied: [OnceCell<Client>; 2],
}

impl Default for Clients {
    fn default() -> Self {
        Self {
            lookup: Arc::new(|name| Box::pin(system_lookup(name))),
            egress: Egress::default(),
            direct: Default::default(),
            proxied: Default::default(),
        }
    }
}

impl Clients {
    pub(super) async fn direct(&self, tls: bool, private: bool) -> Result<&Client, Error> {
        let cell = &self.direct[usize::from(tls)][usize::from(private)];
        cell.get_or_try_init(|| self.build(tls, private, None)).await
    }

    /// The client for a proxy. It resolves only the proxy's name, which the operator chose and may be private.
    pub(super) async fn through(&self, proxy: &Intercept, tls: bool) -> Result<&Client, Error> {
        let needs_certificates = tls || proxy.uri().scheme_str() == Some("https");
        let cell = &self.proxied[usize::from(tls)];
        cell.get_or_try_init(|| self.build(needs_certificates, true, Some(proxy.clone()))).await
    }

    /// The proxy resolves a name for itself, so it is checked before each request.
    pub(super) async fn check_for_proxy(&self, name: &str) -> Result<(), BadAddress> {
        let answer = tokio::time::timeout(PROXIED_LOOKUP_TIMEOUT, (self.lookup)(name.to_owned())).await;
        let addresses = answer.ok().and_then(Result::ok).unwrap_or_default();
        check_for_proxy(name, &addresses, self.egress.fake_ip_dns)
    }

    async fn build(&self, tls: bool, private: bool, proxy: Option<Intercept>) -> Result<Client, Error> {
        let (lookup, fake_ip_dns) = (self.lookup.clone(), self.egress.fake_ip_dns);
        let resolver = CheckedResolver { lookup, private, fake_ip_dns };
        // Loading the system's certificates reads files.
        let built = tokio::task::spawn_blocking(move || build(tls, resolver, proxy)).await;
        built.map_err(|_| Error::ConfigurationError)?.map_err(|error| {
            tracing::error!(?error, "no HTTP client: install CA certificates or set SSL_CERT_FILE");
            Error::ConfigurationError
        })
    }
}

fn build(tls: bool, resolver: CheckedResolver, proxy: Option<Intercept>) -> reqwest::Result<Client> {
    // This fails only if a provider is installed already.
    #[allow(deprecated, reason = "ring is the one provider in the build; it lacks post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = Client::builder()
        .user_agent(concat!("Alice/", env!("CARGO_PKG_VERSION")))
        .dns_resolver(resolver)
        .no_proxy()
        .redirect(redirect::Policy::none())
        .retry(retry::never())
        .http1_only()
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT)
        .pool_max_idle_per_host(MAX_IDLE_PER_HOST);
    if let Some(proxy) = proxy {
        let all = Proxy::all(proxy.uri().to_string())?;
        builder = builder.proxy(proxy.basic_auth().cloned().into_iter().fold(all, Proxy::custom_http_auth));
    }
    if tls { builder.build() } else { builder.tls_certs_only([]).build() }
}

async fn system_lookup(name: String) -> io::Result<Vec<IpAddr>> {
    Ok(tokio::net::lookup_host((name, 0)).await?.map(|address| address.ip()).collect())
}

/// The only look-up that a connection gets, so a second answer cannot replace the checked one.
pub(super) struct CheckedResolver {
    pub(super) lookup: Lookup,
    pub(super) private: bool,
    pub(super) fake_ip_dns: bool,
}

impl Resolve for CheckedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let (name, private, fake_ip_dns) = (name.as_str().to_owned(), self.private, self.fake_ip_dns);
        let answer = (self.lookup)(name.clone());
        Box::pin(async move {
            let (mut allowed, mut refusal) = (Vec::new(), None);
            for address in answer.await? {
                match check_address(&name, address, fake_ip_dns) {
                    // A fake address has a remedy of its own, so it is the one to name.
                    Err(why) if !private => {
                        refusal = refusal.filter(|seen| *seen == BadAddress::FakeIp).or(Some(why))
                    }
                    _ => allowed.push(address),
                }
            }
            if let Some(why) = refusal.filter(|_| allowed.is_empty()) {
                return Err(why.into());
            }
            Ok(Box::new(allowed.into_iter().map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}
