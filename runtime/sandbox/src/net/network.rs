//! One call's use of the network: the checks that HTTP and WebSockets share, in order.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::header::LOCATION;
use http::{HeaderMap, Method};
use hyper_util::client::proxy::matcher::Intercept;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use wasmtime_wasi_http::Error;

use super::error::{BadAddress, NetError, classify};
use super::gate::{Gate, Request};
use super::headers;
use super::policy::{NetPolicy, Permit, denial};
use super::rate::Rate;
use super::target::{Protocol, Target, normalise};
use crate::denial::{Denial, Denials};
use crate::limits::Limits;
use crate::secrets::Scrubber;
use crate::tape::Tape;
use crate::used::Used;

/// How long a connector's request may wait for `requests_per_minute`, so that a burst does not end a poll.
const MAX_RATE_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NetMode {
    /// Uses its grants without asking.
    Connector,
    /// In these two, every request must pass the [`Gate`].
    ReadOnly,
    Mutating,
}

pub(crate) struct Network(pub(super) Arc<Call>);

pub(super) struct Call {
    pub(super) policy: Arc<NetPolicy>,
    pub(super) scrubber: Scrubber,
    pub(super) max_body_bytes: u64,
    mode: NetMode,
    per_minute: u32,
    /// Set in a call that streams a reply. Until it is cancelled, the call's requests are previews.
    reply_finished: OnceLock<CancellationToken>,
    open: Arc<Semaphore>,
    /// What the call, with its callers and its programs, has used.
    used: Used,
    denials: Denials,
    gate: Box<dyn Gate>,
    pub(super) tape: OnceLock<Arc<Tape>>,
}

/// A request as it is matched and approved, with no secret in it.
pub(super) struct Outgoing {
    pub(super) target: Target,
    pub(super) headers: HeaderMap,
    pub(super) body: Vec<u8>,
}

/// A request that may leave.
pub(super) struct Admitted {
    pub(super) permit: Permit,
    /// What the gate saw of it. A connector's requests do not go there.
    pub(super) request: Option<Request>,
}

impl Network {
    pub(crate) fn new(
        policy: Arc<NetPolicy>,
        mode: NetMode,
        limits: &Limits,
        scrubber: Scrubber,
        denials: Denials,
        used: Used,
        gate: Box<dyn Gate>,
    ) -> Self {
        Self(Arc::new(Call {
            scrubber: scrubber.including(policy.secrets.values()),
            policy,
            max_body_bytes: limits.http_body,
            mode,
            per_minute: limits.requests_per_minute,
            reply_finished: OnceLock::new(),
            open: Arc::new(Semaphore::new((limits.open_requests as usize).min(Semaphore::MAX_PERMITS))),
            used,
            denials,
            gate,
            tape: OnceLock::new(),
        }))
    }

    /// Has its requests recorded, or answered from a recording.
    pub(crate) fn taped(self, tape: Option<&Arc<Tape>>) -> Self {
        if let Some(tape) = tape {
            self.0.tape.get_or_init(|| tape.clone());
        }
        self
    }

    /// Makes this call's requests give way to the addon's others, until `finished` is cancelled.
    pub(crate) fn preview_until(&self, finished: CancellationToken) {
        self.0.reply_finished.get_or_init(|| finished);
    }
}

impl Call {
    pub(super) fn prepare(
        &self,
        protocol: Protocol,
        method: Method,
        url: &str,
        headers: &HeaderMap,
    ) -> Result<Outgoing, NetError> {
        let target = Target::new(protocol, method, url, headers).map_err(|problem| {
            let denial = Denial {
                capability: protocol.grant().to_owned(),
                action: "a request that is not valid".to_owned(),
                remedy: format!("{problem}; no grant can allow it"),
            };
            self.refuse(Error::HttpRequestUriInvalid, denial)
        })?;
        let headers = headers::outgoing(headers, self.policy.secrets.is_sent_to(&target));
        Ok(Outgoing { target, headers, body: Vec::new() })
    }

    /// Counts a request against `open_requests` until the response or socket ends.
    pub(super) fn open(&self, target: &Target) -> Result<OwnedSemaphorePermit, NetError> {
        self.open.clone().try_acquire_owned().map_err(|_| {
            let action = format!("{} while too many requests are open", target.action());
            self.refuse(Error::ConnectionLimitReached, self.policy.over_limit("open_requests", action))
        })
    }

    /// Checks the rules and the rate, and waits for any approval. Nothing leaves the machine before this
    /// returns, not even a name look-up.
    pub(super) async fn admit(&self, request: &Outgoing) -> Result<Admitted, NetError> {
        let Outgoing { target, headers, body } = request;
        let denied = |denial| self.refuse(Error::HttpRequestDenied, denial);
        let permit = self.policy.judge(target, self.mode != NetMode::Connector).map_err(denied)?;

        let is_plain_read = [Method::GET, Method::HEAD].contains(&target.method)
            && body.is_empty()
            && !target.overrides_method;
        let writes = target.protocol == Protocol::WebSocket || !(is_plain_read || permit.marked_read);
        if writes && self.mode == NetMode::ReadOnly {
            return Err(denied(self.policy.read_only(target)));
        }
        self.spend_request(target).await?;
        self.policy.used.note(if permit.ask { "ask_hosts" } else { target.protocol.grant() });

        if self.mode == NetMode::Connector {
            return Ok(Admitted { permit, request: None });
        }
        let method = if target.protocol == Protocol::Http { target.method.as_str() } else { "CONNECT" };
        let request = Request {
            headers: headers::as_text(headers),
            is_write: writes,
            is_plain: !writes && is_plain_read && headers::are_constant(headers),
            is_new_host: permit.ask,
            ..self.write_of(method, target, permit, body)
        };
        self.pass(target, &request).await?;
        Ok(Admitted { permit, request: Some(request) })
    }

    /// Waits for any approval of a frame on a socket that was opened with `permit`.
    pub(super) async fn admit_frame(
        &self,
        target: &Target,
        permit: Permit,
        content: &[u8],
    ) -> Result<(), NetError> {
        if self.mode == NetMode::Connector {
            return Ok(());
        }
        self.pass(target, &self.write_of("SEND", target, permit, content)).await
    }

    /// Describes a write with no headers.
    fn write_of(&self, method: &str, target: &Target, permit: Permit, body: &[u8]) -> Request {
        Request {
            method: method.to_owned(),
            url: target.url.clone(),
            headers: Vec::new(),
            body: body.to_vec(),
            is_write: true,
            is_trusted: permit.trusted,
            is_plain: false,
            has_read_private: self.used.has_read_private(),
            is_new_host: false,
            how_to_trust: self.policy.how_to_trust(target),
        }
    }

    async fn pass(&self, target: &Target, request: &Request) -> Result<(), NetError> {
        let passed = self.gate.pass(request).await;
        passed.map_err(|failure| self.refuse(Error::HttpRequestDenied, denial(target, failure.message)))
    }

    /// Tells the gate where a response leads, before the guest can follow it.
    pub(super) fn note_redirect(&self, request: &Request, response: &reqwest::Response) {
        if response.status().is_redirection()
            && let Some(location) = response.headers().get(LOCATION)
            && let Ok(location) = request.url.join(&String::from_utf8_lossy(location.as_bytes()))
            && let Ok(location) = normalise(location.as_str())
        {
            self.gate.redirected(request, location);
        }
    }

    /// Adds the secrets and sends an admitted request, once.
    pub(super) async fn transmit(
        &self,
        request: Outgoing,
        permit: Permit,
        timeout: Duration,
    ) -> Result<reqwest::Response, NetError> {
        // Nothing leaves a replay, by whichever way it came here.
        if self.tape.get().is_some_and(|tape| tape.recorded().is_some()) {
            return Err(NetError::Failed(Error::HttpRequestDenied));
        }
        let Outgoing { target, mut headers, body } = request;
        let mut url = self.policy.secrets.fill_request(&target, &mut headers);
        url.set_scheme(if target.is_secure() { "https" } else { "http" })
            .map_err(|()| NetError::Failed(Error::HttpRequestUriInvalid))?;
        let clients = &self.policy.clients;
        let proxy = clients.egress.proxies.for_url(&url);
        let client = match proxy.as_ref().filter(|_| clients.egress.use_proxy) {
            Some(proxy) => {
                self.admit_to_proxy(&target, permit, proxy).await?;
                clients.through(proxy, target.is_secure()).await
            }
            None => clients.direct(target.is_secure(), permit.private).await,
        };
        let client = client.map_err(NetError::Failed)?;

        let sending = client.request(target.method.clone(), url).headers(headers).body(body).send();
        let answer = tokio::time::timeout(timeout, sending)
            .await
            .map_err(|_| NetError::Failed(Error::HttpResponseTimeout))?;
        let response = answer.map_err(|error| self.explain(&error, &target, proxy.as_ref()))?;
        // A host that is given a secret answers with what is the owner's. A redirect only says where that is.
        if self.policy.secrets.is_sent_to(&target) && !response.status().is_redirection() {
            self.used.note_private();
        }
        Ok(response)
    }

    async fn admit_to_proxy(
        &self,
        target: &Target,
        permit: Permit,
        proxy: &Intercept,
    ) -> Result<(), NetError> {
        if !matches!(proxy.uri().scheme_str(), Some("http" | "https")) {
            let remedy = "a SOCKS proxy cannot be used; give HTTPS_PROXY and HTTP_PROXY an http:// address";
            return Err(self.unreachable(Error::ConfigurationError, target, remedy.to_owned()));
        }
        // An address in the URL has been judged with the rules.
        let Some(name) = target.url.domain().filter(|_| !permit.private) else { return Ok(()) };
        self.policy.clients.check_for_proxy(name).await.map_err(|why| self.bad_address(target, why))
    }

    /// Converts a client's error. If a setting may be the cause, it records a denial that names the setting.
    fn explain(&self, error: &reqwest::Error, target: &Target, proxy: Option<&Intercept>) -> NetError {
        if let Some(why) = BadAddress::behind(error) {
            return self.bad_address(target, why);
        }
        let code = classify(error);
        let Some(proxy) = proxy.filter(|_| error.is_connect()) else { return NetError::Failed(code) };
        let remedy = match code {
            _ if !self.policy.clients.egress.use_proxy => {
                "it cannot be reached directly; to use the proxy that \
                the environment names, set proxy_from_env = true under [network] in alice.toml"
                    .to_owned()
            }
            Error::TlsCertificateError => {
                "its certificate is not trusted; if the proxy inspects TLS, add its CA to SSL_CERT_FILE"
                    .to_owned()
            }
            _ => format!(
                "the proxy {} is down or refused it; check the address and password in {}, or list the host in NO_PROXY",
                proxy.uri(),
                if target.is_secure() { "HTTPS_PROXY" } else { "HTTP_PROXY" }
            ),
        };
        self.unreachable(code, target, remedy)
    }

    fn bad_address(&self, target: &Target, why: BadAddress) -> NetError {
        self.refuse(Error::DestinationIpProhibited, self.policy.bad_address(target, why))
    }

    fn unreachable(&self, code: Error, target: &Target, remedy: String) -> NetError {
        NetError::Unreachable(code, self.record(denial(target, remedy)))
    }

    async fn spend_request(&self, target: &Target) -> Result<(), NetError> {
        let rate = &self.policy.request_rate;
        if let Some(finished) = self.reply_finished.get()
            && finished.run_until_cancelled(rate.take_for_preview(self.per_minute)).await.is_some()
        {
            return Ok(());
        }
        let timeout = if self.mode == NetMode::Connector { MAX_RATE_WAIT } else { Duration::ZERO };
        if rate.take_within(self.per_minute, timeout).await { Ok(()) } else { Err(self.too_often(target)) }
    }

    pub(super) fn spend(&self, rate: &Rate, target: &Target) -> Result<(), NetError> {
        if rate.take(self.per_minute) { Ok(()) } else { Err(self.too_often(target)) }
    }

    fn too_often(&self, target: &Target) -> NetError {
        let action = format!("{} more than {} times a minute", target.action(), self.per_minute);
        self.refuse(Error::ConnectionLimitReached, self.policy.over_limit("requests_per_minute", action))
    }

    pub(super) fn too_large(&self, code: fn(Option<u64>) -> Error, what: &str, target: &Target) -> NetError {
        let action = format!("{} with {what} of more than {} bytes", target.action(), self.max_body_bytes);
        self.refuse(code(Some(self.max_body_bytes)), self.policy.over_limit("http_body", action))
    }

    pub(super) fn refuse(&self, code: Error, denial: Denial) -> NetError {
        NetError::Refused(code, self.record(denial))
    }

    fn record(&self, mut denial: Denial) -> Box<Denial> {
        denial.action = self.scrubber.scrub(&denial.action).into_owned();
        denial.remedy = self.scrubber.scrub(&denial.remedy).into_owned();
        self.denials.record(denial.clone());
        Box::new(denial)
    }
}
