//! Edits the config on the owner's behalf. Comments are kept, and an edit that does not load is undone.

use std::io::Write;
use std::path::Path;

use alice_agent::Home;
use alice_agent::config::{Config, MCP_ASK, WEB};
use anyhow::{Result, anyhow, bail};
use parking_lot::Mutex;
use toml_edit::{DocumentMut, Item, TableLike, Value};

/// Two edits at once would lose one.
static EDITING: Mutex<()> = Mutex::new(());

fn edit_file(home: &Home, path: &Path, edit: impl FnOnce(&str) -> Result<String>) -> Result<()> {
    let _editing = EDITING.lock();
    let failed = |error: std::io::Error| anyhow!("{} cannot be changed: {error}", path.display());
    // A link stays a link, and its target gets the edit.
    let path = path.canonicalize().map_err(failed)?;
    let replace = |text: &str| -> std::io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        file.write_all(text.as_bytes())?;
        file.as_file().set_permissions(path.metadata()?.permissions())?;
        file.as_file().sync_all()?;
        file.persist(&path).map(drop).map_err(|failed| failed.error)
    };
    let before = std::fs::read_to_string(&path).map_err(failed)?;
    replace(&edit(&before)?).map_err(failed)?;
    if let Err(problem) = Config::load(home) {
        replace(&before).map_err(failed)?;
        bail!("nothing was changed: {problem}");
    }
    Ok(())
}

/// Edits one table of `alice.toml`, which is added if it is missing.
pub fn edit_table(home: &Home, keys: &[&str], edit: impl FnOnce(&mut dyn TableLike)) -> Result<()> {
    edit_file(home, &home.config_file(), |text| {
        let mut document: DocumentMut = text.parse()?;
        let mut table: &mut dyn TableLike = document.as_table_mut();
        for key in keys {
            let item = table.entry(key).or_insert(toml_edit::table());
            table =
                item.as_table_like_mut().ok_or_else(|| anyhow!("`{key}` in alice.toml is not a table"))?;
        }
        edit(table);
        Ok(document.to_string())
    })
}

/// Sets a key, and keeps the comments around it.
pub fn set(table: &mut dyn TableLike, key: &str, new: impl Into<Value>) {
    let mut new = new.into();
    if let Some(old) = table.get_mut(key).and_then(Item::as_value_mut) {
        *new.decor_mut() = old.decor().clone();
        *old = new;
    } else {
        table.insert(key, Item::Value(new));
    }
}

/// A connector is switched in `connectors.json`, and any other addon in `alice.toml`.
pub fn switch_addon(home: &Home, name: &str, enabled: bool) -> Result<()> {
    let config = Config::load(home)?;
    let addon = config.addons.iter().find(|addon| addon.name == name);
    let in_toml = || edit_table(home, &["addons", name], |table| set(table, "enabled", enabled));
    match &addon.ok_or_else(|| anyhow!("alice.toml has no addon `{name}`"))?.connector {
        None => in_toml(),
        Some((channel, _)) if channel == WEB => bail!("`{name}` is always on, so that you keep control"),
        Some((_, entry)) if entry.enabled && enabled => in_toml(),
        Some((channel, _)) => edit_file(home, &home.connectors_file(), |text| {
            let key = if channel == MCP_ASK { "mcpAsk" } else { channel.as_str() };
            let mut connectors: serde_json::Value = serde_json::from_str(text).map_err(|_| {
                anyhow!("connectors.json has comments or other JSON5 that would be lost; set {key}.enabled there by hand")
            })?;
            connectors[key]["enabled"] = enabled.into();
            Ok(format!("{connectors:#}\n"))
        }),
    }
}
