//! Loads each addon and keeps its connector or MCP server running, until its entry is retired.

mod component;
mod host;
mod routes;

use std::sync::Arc;
use std::time::Duration;

use alice_documents::Receipt;
use alice_sandbox::Failure;
use alice_store::{Delivery, TurnKind};
use async_trait::async_trait;
use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout};

use component::{ComponentConnector, STEADY};
pub use host::ConnectorRuntime;
pub use routes::RouteMatch;

use crate::addons::mcp::Server;
use crate::addons::{Entry, Registry};
use crate::backoff::BackOff;
use crate::caller::Caller;
use crate::channels::{Admission, ChannelState, Channels, Connector, ConnectorInfo, Registration};
use crate::config::{AddonConfig, AddonSource};
use crate::env::Env;
use crate::error::{AgentError, Result};
use crate::turns::Origin;

const RELOAD: BackOff = BackOff { first: Duration::from_secs(1), max: Duration::from_secs(1800) };
const RESTART: BackOff = BackOff { first: Duration::from_millis(500), max: Duration::from_secs(60) };
const RECONNECT: BackOff = BackOff { first: Duration::from_secs(1), max: Duration::from_secs(300) };
/// Not every MCP server says when its tools change, or that it has hung.
const MCP_POLL_INTERVAL: Duration = Duration::from_secs(60);

/// A connector that the binary serves itself. It only answers its callers.
struct Native(ConnectorInfo);

impl Native {
    fn of(addon: &AddonConfig) -> Option<Self> {
        let (channel, config) =
            addon.connector.clone().filter(|_| addon.enabled && addon.source == AddonSource::Native)?;
        let admission = Arc::new(Admission { config, owner: addon.grants.owner, ..Admission::default() });
        Some(Self(ConnectorInfo { channel, push: false, media: false, streams: false, admission }))
    }
}

#[async_trait]
impl Connector for Native {
    fn info(&self) -> &ConnectorInfo {
        &self.0
    }

    async fn send(&self, _: &Delivery) -> Result<Receipt, Failure> {
        Err(Failure::new("rejected", "this connector only answers its callers"))
    }
}

pub struct Supervisor {
    pub(crate) env: Arc<Env>,
    pub(crate) channels: Arc<Channels>,
    pub(crate) registry: Arc<Registry>,
    pub(crate) runtime: Arc<ConnectorRuntime>,
}

impl Supervisor {
    /// Brings the registry in line with the config, and starts the addons that are new or have changed.
    pub(crate) fn reconcile(self: &Arc<Self>) {
        self.registry.reconcile(|entry| {
            let channel = entry.config.connector.as_ref().map(|(channel, _)| self.channels.announce(channel));
            // A single command loads a tool only when it needs it, so that a big one does not delay it.
            if self.env.is_daemon || channel.is_some() {
                let (this, retired) = (self.clone(), entry.retired.clone());
                tokio::spawn(retired.run_until_cancelled_owned(async move {
                    this.supervise(&entry, channel.as_ref()).await;
                    // The channel keeps its last state until the entry is retired.
                    entry.retired.cancelled().await;
                }));
            }
        });
    }

    async fn supervise(&self, entry: &Arc<Entry>, channel: Option<&Registration>) {
        let publish = |state| channel.map(|channel| channel.publish(state));
        if let Some(native) = Native::of(&entry.config) {
            publish(ChannelState::Up(Arc::new(native)));
            return;
        }
        if let Some(server) = &entry.mcp {
            publish(ChannelState::Failed);
            return self.watch_mcp(entry, server).await;
        }
        if channel.is_none() {
            // Connectors load first, so that she takes messages while the tools still compile.
            let entries = self.registry.entries();
            let connectors = entries.iter().filter(|entry| entry.config.connector.is_some());
            join_all(connectors.map(|entry| self.registry.loaded(entry))).await;
        }
        let mut failures = 0;
        let component = loop {
            if let Some(component) = self.registry.loaded(entry).await {
                break component;
            }
            publish(ChannelState::Failed);
            failures += 1;
            sleep(RELOAD.after(failures)).await;
            self.registry.try_load(entry).await;
        };
        let Some(channel) = channel else { return };
        match ComponentConnector::new(&self.runtime, entry, component) {
            Some(connector) => self.keep_listening(entry, Arc::new(connector), channel).await,
            None => {
                entry.problem.set("connectors.json names it, but it is not a connector".to_owned());
                channel.publish(ChannelState::Failed);
            }
        }
    }

    /// Runs a connector's receive loop, and restarts it when it fails.
    async fn keep_listening(
        &self,
        entry: &Entry,
        connector: Arc<ComponentConnector>,
        channel: &Registration,
    ) {
        let (mut failures, mut last_run) = (0, Duration::ZERO);
        loop {
            channel.publish(ChannelState::Up(connector.clone()));
            self.env.switch.released(entry.name()).await;
            let started = Instant::now();
            let Err(failure) = connector.receive(last_run).await else {
                return connector.watch_health(Duration::ZERO).await;
            };
            if self.env.switch.is_addon_killed(entry.name()) || failure.code == "killed" {
                continue;
            }
            channel.publish(ChannelState::Down(connector.clone()));
            entry.problem.set(failure.message);
            if failure.code == "rejected" {
                return;
            }
            last_run = started.elapsed();
            failures = if last_run > STEADY { 1 } else { failures + 1 };
            sleep(RESTART.after(failures)).await;
        }
    }

    /// Keeps an MCP server connected, so that health shows how it is.
    async fn watch_mcp(&self, entry: &Entry, server: &Server) {
        self.registry.loaded(entry).await;
        let mut failures = 0;
        loop {
            self.env.switch.released(entry.name()).await;
            if let Ok(session) = server.refresh().await {
                let changed = timeout(MCP_POLL_INTERVAL, session.tools_changed());
                if session.end.run_until_cancelled(changed).await.is_some() {
                    failures = 0;
                    // A server that announces changes without end must not keep us busy.
                    sleep(Duration::from_millis(200)).await;
                    continue;
                }
                let cause = session.explain("the connection ended".into()).await;
                // The kill switch may have ended it, or a call may have connected again meanwhile.
                if server.has_disconnected() {
                    entry.problem.set(cause);
                }
            }
            if !self.env.switch.is_addon_killed(entry.name()) {
                failures += 1;
                sleep(RECONNECT.after(failures)).await;
            }
        }
    }

    /// Asks an addon's connector now what is wrong with it.
    pub(crate) async fn connector_fault(&self, entry: &Arc<Entry>) -> Option<String> {
        ComponentConnector::new(&self.runtime, entry, entry.component()?)?.fault().await
    }

    /// Waits until an addon has loaded, and says what keeps its connector from working.
    pub async fn check_connector(&self, name: &str) -> Result<Option<String>> {
        let entry = self.registry.require(name)?;
        self.registry.loaded(&entry).await;
        let fault = self.connector_fault(&entry).await;
        let fault = fault.or_else(|| entry.problem.get().map(|problem| problem.to_string()));
        Ok(fault.map(|fault| self.env.scrub(&fault)))
    }

    /// The origin of a message on a native connector, if that is on. The config, and not the caller's
    /// token, says whether it is one of the owner's surfaces.
    pub fn native_origin(&self, name: &str) -> Result<Origin> {
        let Some(Native(info)) = self.registry.require(name).ok().and_then(|entry| Native::of(&entry.config))
        else {
            return Err(AgentError::NotFound(format!("`{name}` is off; connectors.json switches it on")));
        };
        self.env.switch.check(Some(name))?;
        let (connector, admission, caller) = (info.channel, info.admission, Some(Caller::Owner));
        Ok(Origin { connector, admission, caller, workspace: None, kind: TurnKind::Chat })
    }

    /// The connector that serves an HTTP path. It is an error if that connector is down.
    pub async fn route(&self, path: &str) -> Result<Option<RouteMatch>> {
        for entry in self.registry.entries().iter() {
            let is_granted = entry.config.enabled && routes::any_covers(&entry.config.grants.routes, path);
            let Some((channel, _)) = entry.config.connector.as_ref().filter(|_| is_granted) else { continue };
            self.channels.started(Some(channel)).await;
            let component = entry.component().ok_or_else(|| {
                AgentError::advised(
                    "unavailable",
                    format!("the addon `{}` is down; ", entry.name()),
                    "status",
                    " says why",
                )
            })?;
            if let Some(found) = ComponentConnector::new(&self.runtime, entry, component)
                .and_then(|connector| RouteMatch::of(connector, path))
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}
