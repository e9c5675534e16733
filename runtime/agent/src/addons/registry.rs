//! The entry of each addon in the config. One that fails to load leaves the rest alone.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use alice_documents::Manifest;
use alice_sandbox::Addon;
use futures_util::future::join_all;
use parking_lot::RwLock;

use super::error::AddonError;
use super::mcp::{McpReview, Server};
use super::problem::Problem;
use super::{AddonState, AddonStatus, Component, Entry, Loader};
use crate::channels::Notifier;
use crate::config::{AddonConfig, AddonSource};
use crate::env::{Env, LogEvent};
use crate::error::{AgentError, Result};
use crate::home::Home;
use crate::text::{head, suggestion};

/// This many crashes in a row engage an addon's own kill switch.
const MAX_CRASHES: u32 = 5;

pub struct Registry {
    env: Arc<Env>,
    notifier: Arc<Notifier>,
    loader: Loader,
    entries: RwLock<Arc<[Arc<Entry>]>>,
    host: OnceLock<Arc<Entry>>,
}

impl Registry {
    pub(crate) fn new(env: &Arc<Env>, notifier: &Arc<Notifier>, loader: Loader) -> Arc<Self> {
        let (env, notifier) = (env.clone(), notifier.clone());
        Arc::new(Self { env, notifier, loader, entries: RwLock::default(), host: OnceLock::new() })
    }

    /// The entry of Alice's own tools, which is not among [`Self::entries`].
    pub(super) fn host(&self) -> Arc<Entry> {
        self.host.get_or_init(|| self.new_entry(&AddonConfig::of_host(), None)).clone()
    }

    /// In the order of the config.
    pub(crate) fn entries(&self) -> Arc<[Arc<Entry>]> {
        self.entries.read().clone()
    }

    pub(crate) fn require(&self, name: &str) -> Result<Arc<Entry>> {
        let entries = self.entries();
        entries.iter().find(|entry| entry.name() == name).cloned().ok_or_else(|| {
            let hint = suggestion(name, entries.iter().map(|entry| entry.name()));
            AgentError::NotFound(format!("alice.toml has no addon `{name}`.{hint}"))
        })
    }

    /// Replaces the entries whose config has changed, and gives each new one that is enabled to `start`.
    pub(crate) fn reconcile(&self, start: impl FnMut(Arc<Entry>)) {
        let (earlier, mut added) = (self.entries(), Vec::new());
        let entry_for = |config: &AddonConfig| match earlier.iter().find(|old| old.name() == config.name) {
            Some(old) if old.config == *config => old.clone(),
            old => {
                let entry = self.new_entry(config, old);
                added.push(entry.clone());
                entry
            }
        };
        let entries: Arc<[_]> = self.env.config().addons.iter().map(entry_for).collect();
        *self.entries.write() = entries.clone();
        // This comes before the old ones are retired, so that a channel is never seen as off in between.
        added.into_iter().filter(|entry| entry.config.enabled).for_each(start);
        for old in earlier.iter().filter(|old| !entries.iter().any(|entry| Arc::ptr_eq(entry, old))) {
            old.retired.cancel();
            if !entries.iter().any(|entry| entry.name() == old.name()) {
                old.withdrawn.cancel();
            }
            self.env.log(LogEvent::AddonStopped { addon: old.name().into() });
        }
    }

    /// The new entry shares the tokens of the old that still hold, so that a later edit reaches its calls too.
    fn new_entry(&self, config: &AddonConfig, old: Option<&Arc<Entry>>) -> Arc<Entry> {
        if let Some(old) = old.filter(|old| old.config.is_narrowed_by(config)) {
            old.revoked.cancel();
        }
        let revoked = old.map(|old| old.revoked.clone()).filter(|token| !token.is_cancelled());
        let withdrawn =
            old.filter(|old| old.config.enabled).map(|old| old.withdrawn.clone()).unwrap_or_default();
        if !config.enabled {
            withdrawn.cancel();
        }
        let (problem, retired) =
            (Problem::new(&self.env, &config.name), self.env.tasks.stopped.child_token());
        Arc::new(Entry {
            config: config.clone(),
            mcp: Server::new(&self.env, &self.notifier, config, &problem, &retired),
            problem,
            first_load: Default::default(),
            component: RwLock::default(),
            manifest: Default::default(),
            crashes_in_a_row: 0.into(),
            retired,
            revoked: revoked.unwrap_or_default(),
            withdrawn,
        })
    }

    /// Waits for the first try at loading it. Returns `None` if it is disabled, has failed or is no component.
    pub(crate) async fn loaded(&self, entry: &Entry) -> Option<Arc<Component>> {
        if entry.config.enabled {
            entry.first_load.get_or_init(|| Box::pin(self.try_load(entry))).await;
        }
        entry.component()
    }

    /// Waits until every addon has loaded or failed.
    pub async fn load_all(&self) {
        join_all(self.entries().iter().map(|entry| self.loaded(entry))).await;
    }

    /// Asks each MCP server with a `url` for its tools, so that its status says whether it can be used now.
    pub(crate) async fn check_remote_servers(&self) {
        let entries = self.entries();
        let remote = entries.iter().filter(|entry| entry.config.enabled && entry.config.remote().is_some());
        join_all(remote.filter_map(|entry| entry.mcp.as_ref()).map(Server::refresh)).await;
    }

    pub(crate) async fn try_load(&self, entry: &Entry) {
        let config = &entry.config;
        let addon = match &config.source {
            AddonSource::Bundled(name) => self.loader.bundled(name).await,
            AddonSource::File { path, sha256 } => self.loader.file(config, path, sha256.as_deref()).await,
            AddonSource::Mcp(_) | AddonSource::Native => return entry.mcp.iter().for_each(Server::load),
        };
        let component = addon.and_then(|addon| -> Result<_, AddonError> {
            self.env.config().check_settings(config, &addon)?;
            Component::bind(addon, config)
        });
        match component {
            Ok(component) => {
                if self.env.is_daemon {
                    let digest = component.addon.digest.clone();
                    self.env.log(LogEvent::AddonLoaded { addon: config.name.clone(), digest });
                }
                *entry.component.write() = Some(Arc::new(component));
                entry.problem.clear();
            }
            Err(error) => entry.problem.set(error),
        }
    }

    /// Loads an addon's component, on or off, without granting it anything.
    pub async fn inspect(&self, config: &AddonConfig) -> Result<Arc<Addon>> {
        let addon = match &config.source {
            AddonSource::Bundled(name) => self.loader.bundled(name).await,
            AddonSource::File { path, sha256 } => self.loader.file(config, path, sha256.as_deref()).await,
            _ => return Err(AgentError::Invalid(format!("`{}` is not a component", config.name))),
        };
        Ok(addon?)
    }

    /// An addon's manifest, even if it is off.
    pub async fn manifest(&self, name: &str) -> Result<Manifest> {
        let entry = self.require(name)?;
        if let Some(component) = entry.component() {
            return Ok(component.addon.manifest.clone());
        }
        let inspect = || async { self.inspect(&entry.config).await.map(|addon| addon.manifest.clone()) };
        entry.manifest.get_or_try_init(inspect).await.cloned()
    }

    /// `reader` is the home that the commands in the causes are for.
    pub fn statuses(&self, reader: &Home) -> Vec<AddonStatus> {
        let status = |entry: &Arc<Entry>| {
            let status = entry.status(self.env.switch.cause(entry.name()), self.env.is_daemon, reader);
            let is_stopped = status.state == AddonState::Ready && self.env.switch.is_killed();
            if is_stopped { AddonStatus { state: AddonState::Killed, ..status } } else { status }
        };
        self.entries().iter().map(status).collect()
    }

    pub(crate) fn note_success(&self, entry: &Entry) {
        entry.crashes_in_a_row.store(0, Ordering::Relaxed);
    }

    /// Engages the addon's own kill switch when it keeps crashing.
    pub(crate) async fn note_crash(&self, entry: &Entry, cause: &str) {
        if entry.crashes_in_a_row.fetch_add(1, Ordering::Relaxed) + 1 != MAX_CRASHES {
            return;
        }
        self.note_success(entry);
        let (name, last) = (entry.name(), head(cause.lines().next().unwrap_or_default(), 200));
        let cause = self.env.scrub(&format!("it crashed {MAX_CRASHES} times in a row, last with: {last}"));
        self.env.switch.trip(name, &cause).await;
        let resume = self.env.home.command(&format!("resume {name}"));
        self.notifier.warn(format!("I stopped the addon `{name}`: {cause}. {resume} releases it."));
    }

    /// What the operator reads before accepting an MCP server's tools.
    pub async fn review_mcp(&self, addon: &str) -> Result<McpReview> {
        self.loaded_server(&*self.require(addon)?).await?.review().await
    }

    /// Accepts an MCP server's tools, if they are still those of the review with this digest.
    pub async fn accept_mcp(&self, addon: &str, digest: &str) -> Result<()> {
        self.loaded_server(&*self.require(addon)?).await?.accept(digest).await
    }

    async fn loaded_server<'a>(&self, entry: &'a Entry) -> Result<&'a Server> {
        let server = entry.server()?;
        if !entry.config.enabled {
            return Err(AgentError::Invalid(format!("`{}` has enabled = false in alice.toml", entry.name())));
        }
        self.loaded(entry).await;
        Ok(server)
    }
}
