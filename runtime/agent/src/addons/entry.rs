//! One addon under one config, and the status that the operator sees of it.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use alice_documents::Manifest;
use alice_sandbox::Grants;
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::mcp::{Offer, Server};
use super::problem::Problem;
use super::schema::Offered;
use super::{Component, HostTool};
use crate::advice::Advice;
use crate::config::{AddonConfig, AddonSource, ApprovalRule};
use crate::error::{AgentError, Result};
use crate::home::Home;

/// An edit to the addon's config replaces its entry.
pub struct Entry {
    pub config: AddonConfig,
    pub mcp: Option<Server>,
    pub problem: Arc<Problem>,
    pub(super) first_load: OnceCell<()>,
    pub(super) component: RwLock<Option<Arc<Component>>>,
    /// The manifest of an addon that is off, once it has been asked for.
    pub(super) manifest: OnceCell<Manifest>,
    pub(super) crashes_in_a_row: AtomicU32,
    /// Cancelled when the entry is replaced. Its connector stops, but running calls finish.
    pub retired: CancellationToken,
    /// Cancelled when something that it was granted is taken away. Running calls stop too.
    pub revoked: CancellationToken,
    /// Cancelled when it is disabled or removed. Running calls finish, but can send no more changes.
    pub withdrawn: CancellationToken,
}

/// What runs a tool.
#[derive(Clone)]
pub enum Provider {
    Component(Arc<Component>),
    Mcp(Arc<Offer>),
    Host(HostTool),
}

impl Provider {
    pub(super) fn tools(&self) -> &[Arc<Offered>] {
        match self {
            Self::Component(component) => &component.tools,
            Self::Mcp(offer) => &offer.tools,
            Self::Host(_) => &[],
        }
    }

    /// The digest of the component, or of the server's accepted list of tools. The host has none.
    pub(super) fn digest(&self) -> &str {
        match self {
            Self::Component(component) => &component.addon.digest,
            Self::Mcp(offer) => &offer.digest,
            Self::Host(_) => "",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AddonState {
    Disabled,
    Loading,
    Ready,
    /// Some or all of an MCP server's tools wait for the operator to accept them.
    Held,
    Failed,
    Killed,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AddonStatus {
    pub name: String,
    pub state: AddonState,
    pub cause: Option<String>,
    pub kinds: Vec<String>,
    pub version: Option<String>,
    pub description: Option<String>,
    pub digest: Option<String>,
    pub channel: Option<String>,
    pub approval: ApprovalRule,
    pub requested: Option<Grants>,
    /// What its connector asks for, apart from its tools.
    pub connector_requested: Option<Grants>,
    pub granted: Grants,
    /// Rules for what it may send private data to unasked, besides its grants `as trusted`.
    pub trusted: Vec<String>,
    /// The keys of `granted` that it has used since it was loaded.
    pub used: Vec<String>,
    pub tools: Vec<String>,
    /// The tools of an MCP server, or functions of an ordinary component, that cannot be offered, and why.
    pub skipped: Vec<String>,
}

impl Entry {
    pub fn name(&self) -> &str {
        &self.config.name
    }

    pub fn component(&self) -> Option<Arc<Component>> {
        self.component.read().clone()
    }

    pub fn server(&self) -> Result<&Server> {
        let other = || AgentError::Invalid(format!("the addon `{}` is not an MCP server", self.name()));
        self.mcp.as_ref().ok_or_else(other)
    }

    pub(super) fn provider(&self) -> Option<Provider> {
        match &self.mcp {
            Some(server) => Some(Provider::Mcp(server.offer())),
            None => self.component().map(Provider::Component),
        }
    }

    /// `kill_cause` is why its own kill switch is engaged.
    pub(super) fn status(&self, kill_cause: Option<String>, is_daemon: bool, reader: &Home) -> AddonStatus {
        let (config, component, provider) = (&self.config, self.component(), self.provider());
        let addon = component.as_ref().map(|component| &component.addon);
        let offer = self.mcp.as_ref().map(Server::offer);
        let (kinds, is_loading) = match (addon, &offer) {
            (Some(addon), _) => (addon.exports.kinds(), false),
            (_, Some(offer)) => {
                // Only a daemon connects to a server before its first call.
                let is_connecting = is_daemon && offer.listed.is_none() && !offer.digest.is_empty();
                (vec!["mcp"], !self.first_load.initialized() || is_connecting)
            }
            _ if config.source == AddonSource::Native => (vec!["connector"], false),
            _ => (Vec::new(), true),
        };
        let (state, cause) = match (kill_cause, self.problem.get()) {
            _ if !config.enabled => (AddonState::Disabled, None),
            (Some(cause), _) => {
                let advice = Advice::new(cause + "; ", format!("resume {}", config.name), " releases it");
                (AddonState::Killed, Some(advice))
            }
            (None, Some(cause)) => (AddonState::Failed, Some(cause)),
            (None, None) if is_loading => (AddonState::Loading, None),
            (None, None) => match offer.as_ref().and_then(|offer| offer.notice(&config.name)) {
                Some(notice) => (AddonState::Held, Some(notice)),
                None => (AddonState::Ready, None),
            },
        };
        let used =
            |own: &Arc<Component>| &own.authority.used().list() | &own.connector_authority.used().list();
        AddonStatus {
            name: config.name.clone(),
            state,
            cause: cause.map(|cause| cause.for_reader(reader)),
            kinds: kinds.into_iter().map(str::to_owned).collect(),
            version: addon
                .map(|addon| addon.manifest.version.clone())
                .or_else(|| self.mcp.as_ref()?.version()),
            description: addon.map(|addon| addon.manifest.description.clone()),
            digest: provider.as_ref().map(|own| own.digest().to_owned()).filter(|digest| !digest.is_empty()),
            channel: config.connector.as_ref().map(|(channel, _)| channel.clone()),
            approval: config.approval,
            requested: addon.map(|addon| addon.grantable().clone()),
            connector_requested: component.as_ref().map(|component| component.connector_requests.clone()),
            granted: config.grants.clone(),
            trusted: match (&self.mcp, &component) {
                (Some(server), _) => server.trusted().to_vec(),
                (_, Some(component)) if component.addon.exports.tools || component.addon.exports.program => {
                    component.trusted.clone()
                }
                _ => Vec::new(),
            },
            used: component.iter().flat_map(used).map(str::to_owned).collect(),
            tools: provider.iter().flat_map(Provider::tools).map(|tool| tool.spec.name.clone()).collect(),
            skipped: (offer.map(|offer| offer.skipped.clone()))
                .or_else(|| Some(addon?.ordinary.as_ref()?.skipped.clone()))
                .unwrap_or_default(),
        }
    }
}
