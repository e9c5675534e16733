//! The shape of `alice.toml`. `docs/config.md` describes every key.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

use super::addons::AddonFile;
use super::model::ModelFile;
use super::mounts::MountEntry;
use super::values::{Size, Span};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct File {
    pub identity: Identity,
    pub model: ModelFile,
    pub fallback: Option<ModelFile>,
    pub search: super::search::SearchFile,
    pub voice: super::voice::VoiceFile,
    pub gateway: Gateway,
    pub policy: Policy,
    pub undo: UndoConfig,
    pub budget: Budget,
    pub heartbeat: super::Heartbeat,
    pub sandbox: SandboxConfig,
    pub network: super::NetworkConfig,
    pub recordings: super::RecordingsConfig,
    pub mounts: BTreeMap<Spanned<String>, MountEntry>,
    pub strangers: Reach,
    pub chats: BTreeMap<String, Reach>,
    pub addons: BTreeMap<Spanned<String>, AddonFile>,
    pub plugins: BTreeMap<Spanned<String>, super::plugins::PluginFile>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Identity {
    pub id: String,
    pub handle: String,
}

impl Default for Identity {
    fn default() -> Self {
        Self { id: "alice".into(), handle: "alice".into() }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Gateway {
    pub bind: IpAddr,
    pub public_url: Option<String>,
    pub max_connections: u32,
    pub client_timeout: Span,
}

impl Default for Gateway {
    fn default() -> Self {
        Self {
            bind: Ipv4Addr::LOCALHOST.into(),
            public_url: None,
            max_connections: 2048,
            client_timeout: Span(Duration::from_secs(30)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub always_ask: bool,
    pub approval_timeout: Span,
    pub max_pending: usize,
    pub max_pending_per_chat: usize,
    pub max_steps: u32,
    pub max_bot_turns: u32,
    pub max_message: Size,
    pub max_upload: Size,
    pub max_draft: Size,
    pub max_stranger_change: Size,
    pub max_queued_per_chat: u32,
    pub max_queued_per_connector: u32,
    pub messages_per_minute: u32,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            always_ask: false,
            approval_timeout: Span(Duration::from_secs(3600)),
            max_pending: 64,
            max_pending_per_chat: 8,
            max_steps: 24,
            max_bot_turns: 6,
            max_message: Size(64 << 10),
            max_upload: Size(64 << 20),
            max_draft: Size(256 << 20),
            max_stranger_change: Size(1 << 20),
            max_queued_per_chat: 32,
            max_queued_per_connector: 1024,
            messages_per_minute: 30,
        }
    }
}

/// How long the reverses of applied changes are kept, and how much room they may take.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UndoConfig {
    pub max_age: Span,
    pub max_size: Size,
    /// For all strangers' chats together, besides `max_size`.
    pub max_stranger_size: Size,
}

impl Default for UndoConfig {
    fn default() -> Self {
        let max_age = Span(Duration::from_secs(30 * 24 * 3600));
        Self { max_age, max_size: Size(1 << 30), max_stranger_size: Size(64 << 20) }
    }
}

/// Limits in tokens. All but `turn` are for a day.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    pub turn: u64,
    pub chat: u64,
    pub stranger_chat: u64,
    pub day: u64,
    /// In the currency of the models' prices.
    pub cost: Option<f64>,
    /// This and the next two are percentages of `day` and of `cost`.
    pub strangers: u8,
    pub jobs: u8,
    pub heartbeat: u8,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            turn: 2_000_000,
            chat: 10_000_000,
            stranger_chat: 1_000_000,
            day: 20_000_000,
            cost: None,
            strangers: 15,
            jobs: 20,
            heartbeat: 5,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    pub cache_dir: PathBuf,
    pub max_memory: Size,
    pub connectors: u32,
    pub running: u32,
    pub waiting: u32,
}

impl Default for SandboxConfig {
    fn default() -> Self {
        let alice_sandbox::Slots { connectors, running, waiting, .. } = Default::default();
        Self { cache_dir: "cache/compiled".into(), max_memory: Size(1 << 30), connectors, running, waiting }
    }
}

/// What a chat that is not the owner's may use.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reach {
    pub addons: Vec<String>,
    pub mounts: Vec<String>,
    pub standing_approvals: bool,
}
