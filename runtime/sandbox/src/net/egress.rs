//! The operator's way out of the machine: directly, through a proxy, or behind DNS with fake addresses.

use std::net::IpAddr;
use std::sync::Arc;

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use url::{Host, Url};

use super::address::{is_fake_ip, is_local_name, is_public};
use super::error::BadAddress;

/// The proxy for each destination, as `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY` give it.
#[derive(Clone, Default)]
pub struct Proxies(pub(super) Option<Arc<Matcher>>);

impl Proxies {
    /// Reads this process's environment.
    pub fn from_env() -> Self {
        Self(Some(Arc::new(Matcher::from_env())))
    }

    /// The proxy for an http or https URL. Loopback is never proxied, since it would be the proxy's own machine.
    pub(super) fn for_url(&self, url: &Url) -> Option<Intercept> {
        let is_loopback = match url.host()? {
            Host::Ipv4(address) => address.is_loopback(),
            Host::Ipv6(address) => address.is_loopback(),
            Host::Domain(name) => name == "localhost" || name.ends_with(".localhost"),
        };
        let matcher = self.0.as_ref().filter(|_| !is_loopback)?;
        matcher.intercept(&url.origin().ascii_serialization().parse().ok()?)
    }
}

/// The default connects directly, and only to public addresses.
#[derive(Clone, Default)]
pub struct Egress {
    /// Without `use_proxy`, they only explain why a connection failed.
    pub proxies: Proxies,
    /// Whether requests go through `proxies`.
    pub use_proxy: bool,
    /// A name that resolves into 198.18.0.0/15 stands for a public host, which a tunnel reaches.
    pub fake_ip_dns: bool,
}

/// Whether a rule without `as private` may reach `name` at this address.
pub(super) fn check_address(name: &str, address: IpAddr, fake_ip_dns: bool) -> Result<(), BadAddress> {
    match is_fake_ip(address) && !is_local_name(name) {
        true if fake_ip_dns => Ok(()),
        true => Err(BadAddress::FakeIp),
        false if is_public(address) => Ok(()),
        false => Err(BadAddress::Private),
    }
}

/// Whether a rule without `as private` may hand `name` to a proxy, given the addresses that it has on this machine.
pub(super) fn check_for_proxy(name: &str, addresses: &[IpAddr], fake_ip_dns: bool) -> Result<(), BadAddress> {
    // Behind many proxies no outside name resolves, and then only the name itself can be judged.
    if addresses.is_empty() && is_local_name(name) {
        return Err(BadAddress::Private);
    }
    // Fake-IP DNS may add a fake IPv6 address, from a private range.
    let has_fake = addresses.iter().copied().any(is_fake_ip);
    // The proxy may choose any of them, so all must pass.
    let mut judged = addresses.iter().filter(|address| !has_fake || address.is_ipv4());
    judged.try_for_each(|&address| check_address(name, address, fake_ip_dns))
}
