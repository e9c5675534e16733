//! `connectors.json`: which connectors are on, whom they admit, and their settings.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::error::{ConfigError, Source};
use super::values::Id;
use crate::text::suggestion;

/// The connector that is always on.
pub const WEB: &str = "web";
const CORE: [&str; 2] = [WEB, "mcp"];

/// When a message needs `@handle` to be answered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mention {
    #[default]
    Groups,
    Always,
    Never,
}

/// The keys that the host reads. The rest are the connector's own settings.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ConnectorConfig {
    pub enabled: bool,
    pub chat_ids: Vec<Id>,
    pub owner_ids: Option<Vec<Id>>,
    pub mention: Mention,
    /// The chat that notifications go to before the owner has spoken on it.
    pub to: Option<Id>,
    #[serde(flatten)]
    pub settings: Map<String, Value>,
}

impl ConnectorConfig {
    pub const KEYS: [&str; 5] = ["enabled", "chatIds", "ownerIds", "mention", "to"];
}

impl Default for ConnectorConfig {
    fn default() -> Self {
        Self {
            enabled: true,
            chat_ids: Vec::new(),
            owner_ids: None,
            mention: Mention::Groups,
            to: None,
            settings: Map::new(),
        }
    }
}

pub(super) struct Connectors {
    pub port: u16,
    pub entries: BTreeMap<String, ConnectorConfig>,
}

impl Connectors {
    pub(super) fn parse(source: &Source) -> Result<Self, ConfigError> {
        let text = if source.text.trim().is_empty() { "{}" } else { &source.text };
        let document: Value = super::shape::check_json(text)
            .and_then(|()| json5::from_str(text))
            .map_err(|error| ConfigError {
                line: error.position().map(|position| position.line + 1),
                ..source.error(None, error)
            })
            .map_err(|error| source.with_paste_hint(error))?;
        let mut entries: BTreeMap<String, ConnectorConfig> = serde_path_to_error::deserialize(document)
            .map_err(|error| {
                let path = error.path().to_string();
                let keys: Vec<_> = path.split(['.', '[']).filter(|key| !key.ends_with(']')).collect();
                let mut found = source.error_at_keys(&keys, error.into_inner());
                found.message = format!("{path}: {}", found.message);
                found
            })?;
        if let Some(core) = CORE.iter().find(|core| entries.get(**core).is_some_and(|entry| !entry.enabled)) {
            let message =
                format!("`{core}` is always on, so that the owner keeps control; remove \"enabled\": false");
            return Err(source.error_at_keys(&[core, "enabled"], message));
        }
        let port = match entries.entry(WEB.to_owned()).or_default().settings.remove("port") {
            None => 3002,
            Some(port) => {
                Id::deserialize(port).ok().and_then(|port| port.0.parse().ok()).ok_or_else(|| {
                    source.error_at_keys(&[WEB, "port"], "web.port must be a whole number from 0 to 65535")
                })?
            }
        };
        // This is checked here, and not when the addon loads, so that a typo cannot take the web chat down.
        if let Some(unknown) = entries[WEB].settings.keys().next() {
            let hint = suggestion(unknown, ConnectorConfig::KEYS.into_iter().chain(["port"]));
            return Err(source
                .error_at_keys(&[WEB, unknown], format!("unknown key `{unknown}` under \"web\".{hint}")));
        }
        Ok(Self { port, entries })
    }
}
