//! The tables of bundled connectors, for a home that was made before they were.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::addons::AddonFile;

/// What `alice init` writes.
const NEW_HOME: &str = include_str!("../../../../alpha-config/alice.toml");

#[derive(Deserialize)]
struct Tables {
    addons: BTreeMap<String, AddonFile>,
}

/// The table that a new home has for the chat service of this name.
pub(super) fn connector_table(name: &str) -> Option<AddonFile> {
    let table = toml::from_str::<Tables>(NEW_HOME).ok()?.addons.remove(name)?;
    (table.channel.as_deref() == Some(name)).then_some(table)
}
