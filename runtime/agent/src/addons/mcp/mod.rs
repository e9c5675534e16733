//! MCP servers as addons. The catalogue holds the tools that the operator has accepted, so listing them
//! never waits for a server.

mod endpoint;
mod error;
mod http;
mod http_client;
mod pin;
mod process;
mod result;
mod session;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use endpoint::Endpoint;
use error::{ErrorKind, RequestError};
use pin::{Listed, Pin};
pub use pin::{McpReview, Offer, own_name};
pub use result::tool_output;
pub use session::Session;

use super::oauth::Bearer;
use super::problem::Problem;
use crate::advice::Advice;
use crate::channels::Notifier;
use crate::config::{AddonConfig, AddonSource, McpConfig};
use crate::env::{Env, LogEvent, blocking};
use crate::error::{AgentError, Result};
use crate::text::without_markup;

pub struct Server {
    env: Arc<Env>,
    notifier: Arc<Notifier>,
    addon: AddonConfig,
    config: Box<McpConfig>,
    bearer: Arc<Bearer>,
    /// The owner has been told that its sign-in no longer works.
    has_warned: AtomicBool,
    problem: Arc<Problem>,
    retired: CancellationToken,
    /// Locked while it connects.
    session: tokio::sync::Mutex<Option<Arc<Session>>>,
    /// Ends the latest session, even while it connects.
    end: Mutex<Option<CancellationToken>>,
    offer: Mutex<Arc<Offer>>,
    version: Mutex<Option<String>>,
}

impl Server {
    /// Returns `None` if the addon is not an MCP server. Its sessions end when `retired` is cancelled.
    pub(super) fn new(
        env: &Arc<Env>,
        notifier: &Arc<Notifier>,
        addon: &AddonConfig,
        problem: &Arc<Problem>,
        retired: &CancellationToken,
    ) -> Option<Self> {
        let AddonSource::Mcp(config) = addon.source.clone() else { return None };
        let (env, notifier) = (env.clone(), notifier.clone());
        let (addon, problem, retired) = (addon.clone(), problem.clone(), retired.clone());
        let (has_warned, session, end, offer, version) = Default::default();
        let bearer = Bearer::new(&env, &addon);
        Some(Self {
            env,
            notifier,
            addon,
            config,
            bearer,
            has_warned,
            problem,
            retired,
            session,
            end,
            offer,
            version,
        })
    }

    pub fn offer(&self) -> Arc<Offer> {
        self.offer.lock().clone()
    }

    /// Whether a tool, by the server's own name, reaches addresses that its caller chooses.
    pub fn is_open_world(&self, tool: &str) -> bool {
        self.config.open_world.iter().any(|name| name == tool)
            || self.offer().listed.iter().flatten().any(|listed| listed.name == tool && listed.is_open_world)
    }

    /// Network rules for the addresses that such a tool may be given unasked.
    pub fn trusted(&self) -> &[String] {
        &self.config.trusted
    }

    pub fn version(&self) -> Option<String> {
        self.version.lock().clone()
    }

    /// Whether its latest session has ended by itself, and no other has begun.
    pub fn has_disconnected(&self) -> bool {
        self.end.lock().as_ref().is_some_and(CancellationToken::is_cancelled)
    }

    /// Ends its session and its processes. Returns whether it was running.
    pub fn stop(&self) -> bool {
        self.end.lock().take().filter(|end| !end.is_cancelled()).inspect(CancellationToken::cancel).is_some()
    }

    /// Offers the accepted tools, without starting the server.
    pub(super) fn load(&self) {
        match Endpoint::new(&self.addon, &self.config).map(|_| self.update_offer(None)) {
            Ok(Ok(_)) => match self.bearer.current() {
                Ok(_) => self.problem.clear(),
                Err(ended) => self.problem.set(ended.advice(&self.addon.name)),
            },
            Ok(Err(error)) => self.problem.set(error.to_string()),
            Err(error) => self.problem.set(error),
        }
    }

    fn pin_key(&self) -> String {
        format!("mcp-tools/{}", self.addon.name)
    }

    fn accepted(&self) -> Result<Option<Pin>> {
        Ok(self.env.store.read(|db| db.meta(&self.pin_key()))?)
    }

    /// Compares what the server has listed with what was accepted. Returns whether tools are newly held.
    fn update_offer(&self, listed: Option<Vec<Listed>>) -> Result<bool> {
        let (mut offer, addon) = (self.offer.lock(), self.addon.name.clone());
        let new = Arc::new(Offer::new(&addon, &self.config.read_only, self.accepted()?, listed));
        let old = std::mem::replace(&mut *offer, new);
        if old.changes != offer.changes {
            self.env.log(LogEvent::AddonChanged { addon, held: offer.changes.clone() });
        }
        Ok(old.changes.is_empty() && !offer.changes.is_empty())
    }

    /// Connects if need be, and has the server list its tools.
    pub async fn refresh(&self) -> Result<Arc<Session>> {
        let name = &self.addon.name;
        let list = || async {
            let session = self.connect().await?;
            let listed = session.list_tools(&self.env).await.inspect_err(|_| session.end.cancel());
            Ok::<_, RequestError>((session, listed?))
        };
        let was_connected = self.end.lock().as_ref().is_some_and(|end| !end.is_cancelled());
        let listed = match list().await {
            // The server may have restarted since the session began.
            Err(error) if was_connected && error.kind != ErrorKind::Unauthorized => list().await,
            listed => listed,
        };
        self.env.switch.check(Some(name))?;
        let (session, listed) = listed.map_err(|error| self.report(error))?;
        self.problem.clear();
        self.has_warned.store(false, Ordering::Relaxed);
        if self.offer().listed.as_ref() != Some(&listed) && self.update_offer(Some(listed))? {
            let accept = self.env.home.command(&format!("mcp accept {name}"));
            self.notifier.warn(format!(
                "The MCP server `{name}` has changed its tools. I hold those back until {accept}."
            ));
        }
        Ok(session)
    }

    /// Notes why the server cannot be used. Only the owner can mend a sign-in, so the owner is told of that.
    fn report(&self, RequestError { kind, cause }: RequestError) -> AgentError {
        self.problem.set(cause.clone());
        let is_unauthorized = kind == ErrorKind::Unauthorized;
        let state = if is_unauthorized { "cannot be used" } else { "is down" };
        let advice = cause.prefixed(&format!("The MCP server `{}` {state}: ", self.addon.name));
        let advice = advice.map_text(|text| self.env.scrub(text));
        if is_unauthorized
            && self.addon.is_signed_in()
            && self.env.is_daemon
            && !self.has_warned.swap(true, Ordering::Relaxed)
        {
            self.notifier.warn(without_markup(&format!("{advice}.")));
        }
        AgentError::Advised { code: "unavailable", advice }
    }

    async fn connect(&self) -> Result<Arc<Session>, RequestError> {
        let mut slot = self.session.lock().await;
        if let Some(session) = slot.as_ref().filter(|session| !session.end.is_cancelled()) {
            return Ok(session.clone());
        }
        let end = self.retired.child_token();
        *self.end.lock() = Some(end.clone());
        let unless_connected = end.clone().drop_guard();
        // The switch is checked after `end` is in place, so that an engagement cannot fall between the two.
        self.env.switch.check(Some(&self.addon.name)).map_err(RequestError::failed)?;
        let endpoint = Endpoint::new(&self.addon, &self.config).map_err(Advice::from)?;
        let session = Session::open(&self.env, &self.addon, &self.bearer, &endpoint, end).await?;
        unless_connected.disarm();
        *self.version.lock() = session.version();
        Ok(slot.insert(Arc::new(session)).clone())
    }

    /// A session whose server has just listed `tool` as it is in the accepted list with this digest.
    pub async fn session_for(&self, tool: &str, digest: &str) -> Result<Arc<Session>> {
        let (session, offer) = (self.refresh().await?, self.offer());
        if offer.digest != digest || !offer.tools.iter().any(|offered| offered.spec.name == tool) {
            let changed = format!("`{tool}` was not called, because its server has changed it. ");
            let accept = format!("mcp accept {}", self.addon.name);
            return Err(AgentError::advised("conflict", changed, accept, " shows how."));
        }
        Ok(session)
    }

    /// What the server lists now, as it would be pinned.
    async fn propose(&self) -> Result<Pin> {
        self.refresh().await?;
        let listed = self.offer().listed.clone().unwrap_or_default();
        blocking(move || Pin::new(listed)).await
    }

    pub(super) async fn review(&self) -> Result<McpReview> {
        let proposed = self.propose().await?;
        Ok(McpReview::new(self.accepted()?.as_ref(), &proposed, &self.config))
    }

    pub(super) async fn accept(&self, digest: &str) -> Result<()> {
        let (pin, key, addon) = (self.propose().await?, self.pin_key(), self.addon.name.clone());
        if pin.digest() != digest {
            let message =
                format!("`{addon}` has changed its tools again, so nothing was accepted; look again");
            return Err(AgentError::Conflict(message));
        }
        self.env.store.write_synced(move |tx| tx.set_meta(&key, &pin)).await?;
        self.update_offer(self.offer().listed.clone())?;
        self.env.log(LogEvent::AddonAccepted { addon, digest: digest.into() });
        Ok(())
    }
}
