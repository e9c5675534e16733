//! MCP in the config: outside servers in `alice.toml`, and Alice's own two in `connectors.json`.

use std::collections::BTreeMap;

use alice_sandbox::{Grants, Limits};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::addons::{AddonConfig, AddonSource, ApprovalRule};
use super::connectors::ConnectorConfig;
use super::error::{ConfigError, Source};
use crate::text::suggestion;

/// The channel of the server that offers the tools.
pub const MCP: &str = "mcp";
/// The channel of MCP Ask, and its name in the registry.
pub const MCP_ASK: &str = "mcp-ask";
const MCP_ASK_KEY: &str = "mcpAsk";

/// `[addons.NAME.mcp]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpConfig {
    /// The program and its arguments.
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Where the program runs, if not in the home.
    pub cwd: Option<String>,
    pub unsandboxed: bool,
    pub url: Option<String>,
    /// The tools that run without asking, by the server's own names.
    pub read_only: Vec<String>,
    /// The tools that reach addresses which their caller chooses.
    pub open_world: Vec<String>,
    /// Network rules for the addresses that those tools may be given unasked.
    pub trusted: Vec<String>,
    /// Headers that are no secret, for a `url`.
    pub headers: BTreeMap<String, String>,
    pub oauth: OAuthConfig,
    /// The plugin that it came with.
    pub plugin: Option<String>,
    /// The folders that a plugin's server may name as `${NAME}`.
    #[serde(skip)]
    pub(crate) folders: BTreeMap<String, String>,
    /// The id of the stored sign-in for this `url`. A login or a logout changes it, and so restarts the addon.
    #[serde(skip)]
    pub(super) sign_in: Option<String>,
}

/// `[addons.NAME.mcp.oauth]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OAuthConfig {
    /// For a server that does not register clients.
    pub client_id: Option<String>,
    pub redirect_uri: Option<String>,
    /// In place of those that the server asks for.
    pub scopes: Option<Vec<String>>,
    /// The issuer to accept, for a server whose metadata does not name the one that was asked.
    pub issuer: Option<String>,
    /// The hosts at private addresses that the server may name for a sign-in.
    pub private_hosts: Vec<String>,
}

impl OAuthConfig {
    /// The code must come back to this machine.
    pub(super) fn has_local_redirect(&self) -> bool {
        self.redirect_uri.as_ref().is_none_or(|text| {
            url::Url::parse(text).is_ok_and(|url| {
                url.scheme() == "http" && matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
            })
        })
    }
}

/// What `connectors.json` says of Alice's own servers.
pub(super) struct OwnServers {
    pub mcp_is_owner: bool,
    pub ask: Option<AddonConfig>,
}

impl OwnServers {
    /// Takes their entries out, since no addon in `alice.toml` carries them.
    pub fn take(entries: &mut BTreeMap<String, ConnectorConfig>, json: &Source) -> Result<Self, ConfigError> {
        if entries.contains_key(MCP_ASK) {
            return Err(json.error_at_keys(&[MCP_ASK], format!("write `{MCP_ASK_KEY}` for MCP Ask")));
        }
        let mcp_is_owner = is_owner(MCP, &entries.remove(MCP).unwrap_or_default(), json)?;
        let Some(entry) = entries.remove(MCP_ASK_KEY) else { return Ok(Self { mcp_is_owner, ask: None }) };
        let ask = AddonConfig {
            name: MCP_ASK.into(),
            source: AddonSource::Native,
            origin: None,
            prefixed: Vec::new(),
            enabled: entry.enabled,
            approval: ApprovalRule::Ask,
            grants: Grants { owner: is_owner(MCP_ASK_KEY, &entry, json)?, ..Grants::default() },
            secrets: Vec::new(),
            limits: Limits::default(),
            network: Default::default(),
            store_quota: 0,
            settings: Map::new(),
            env: BTreeMap::new(),
            connector: Some((MCP_ASK.into(), entry)),
        };
        Ok(Self { mcp_is_owner, ask: Some(ask) })
    }
}

/// Reads `owner`. Any other key is refused, since a typo would leave the server with the owner's powers.
fn is_owner(name: &str, entry: &ConnectorConfig, json: &Source) -> Result<bool, ConfigError> {
    let mut owner = true;
    for (key, value) in &entry.settings {
        let mistake = match (key.as_str(), value) {
            ("owner", Value::Bool(value)) => {
                owner = *value;
                continue;
            }
            ("owner", _) => format!("{name}.owner must be true or false"),
            ("port", _) => format!("`{name}` is served on web.port; remove {name}.port"),
            _ => format!("unknown key `{key}` under \"{name}\".{}", suggestion(key, ["enabled", "owner"])),
        };
        return Err(json.error_at_keys(&[&format!("{name}\""), key], mistake));
    }
    Ok(owner)
}
