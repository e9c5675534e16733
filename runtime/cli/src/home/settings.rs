//! Edits the config on the owner's behalf. Comments and line ends are kept, and an edit that does not load is undone.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use alice_agent::config::{Config, MCP_ASK, WEB, read_text};
use alice_agent::{AgentError, Home};
use anyhow::{Result, anyhow, bail};
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::{Map, Value as Json};
use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Locks the config against other processes, because two edits at once would lose one.
pub fn lock(home: &Home) -> std::io::Result<File> {
    let folder = File::open(home.path())?;
    // Not every file system has locks.
    let _ = folder.lock();
    Ok(folder)
}

/// The refusal to write over `what`, which is no longer as the owner saw it.
pub fn edited_meanwhile(what: &str) -> anyhow::Error {
    AgentError::Conflict(format!("{what} was edited meanwhile; look at it and try again")).into()
}

/// A path as it was typed, in which `~` is the user's own folder.
pub fn expand_tilde(typed: &str) -> PathBuf {
    match (Path::new(typed).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(own)) => own.join(rest),
        _ => typed.into(),
    }
}

fn edit_file(home: &Home, path: &Path, edit: impl FnOnce(&str) -> Result<String>) -> Result<()> {
    let failed = |error: std::io::Error| anyhow!("{} cannot be changed: {error}", path.display());
    let _lock = lock(home).map_err(failed)?;
    // A link stays a link, and its target gets the edit.
    let path = path.canonicalize().map_err(failed)?;
    let folder = path.parent().unwrap_or(&path);
    let replace = |bytes: &[u8]| -> std::io::Result<()> {
        let mut file = alice_sandbox::temporary::builder().tempfile_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().set_permissions(path.metadata()?.permissions())?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        File::open(folder)?.sync_all()
    };
    let before = std::fs::read(&path).map_err(failed)?;
    let text = read_text(&path)?;
    let mut after = edit(&text)?;
    if after == text {
        return Ok(());
    }
    // An editor takes no lock.
    if std::fs::read(&path).map_err(failed)? != before {
        return Err(edited_meanwhile(&path.to_string_lossy()));
    }
    if before.contains(&b'\r') {
        after = after.replace('\n', "\r\n");
    }
    if before.starts_with(BYTE_ORDER_MARK.as_bytes()) {
        after.insert_str(0, BYTE_ORDER_MARK);
    }
    replace(after.as_bytes()).map_err(failed)?;
    if let Err(problem) = Config::load(home) {
        replace(&before).map_err(failed)?;
        bail!("nothing was changed: {problem}");
    }
    Ok(())
}

pub fn read_document(home: &Home) -> Result<DocumentMut> {
    let path = home.config_file();
    let unreadable = |cause: &str| anyhow!("{} cannot be read: {cause}", path.display());
    read_text(&path)?.parse().map_err(|error: toml_edit::TomlError| unreadable(error.message()))
}

/// Edits `alice.toml`. An edit that would not load never reaches the disk.
pub fn edit_document(home: &Home, edit: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<()> {
    edit_file(home, &home.config_file(), |text| {
        let mut document: DocumentMut = text.parse()?;
        edit(&mut document)?;
        let text = document.to_string();
        Config::draft(home, &text).map_err(|problem| anyhow!("nothing was changed: {problem}"))?;
        Ok(text)
    })
}

/// The table under these keys, which is added if it is missing.
pub fn table_at<'a>(document: &'a mut DocumentMut, keys: &[&str]) -> Result<&'a mut dyn TableLike> {
    let mut table: &mut dyn TableLike = document.as_table_mut();
    for key in keys {
        if !table.contains_key(key) {
            let mut new = Table::new();
            new.set_implicit(true);
            table.insert(key, Item::Table(new));
        }
        let inner = table.get_mut(key).and_then(Item::as_table_like_mut);
        table = inner.ok_or_else(|| anyhow!("`{key}` in alice.toml is not a table"))?;
    }
    Ok(table)
}

/// Edits one table of `alice.toml`.
pub fn edit_table(home: &Home, keys: &[&str], edit: impl FnOnce(&mut dyn TableLike)) -> Result<()> {
    edit_document(home, |document| table_at(document, keys).map(edit))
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
        Some((channel, _)) => switch_connector(home, channel, enabled),
    }
}

/// Sets `enabled` in a connector's entry, which is added if it is missing.
pub fn switch_connector(home: &Home, channel: &str, enabled: bool) -> Result<()> {
    let keys = Map::from_iter([("enabled".to_owned(), enabled.into())]);
    edit_connectors(home, |text| with_connector_keys(text, channel, &keys))
}

/// Edits `connectors.json`. An edit that would not load never reaches the disk.
pub fn edit_connectors(home: &Home, edit: impl FnOnce(&str) -> Result<String>) -> Result<()> {
    let path = home.connectors_file();
    File::options()
        .append(true)
        .create(true)
        .open(&path)
        .map_err(|error| anyhow!("{}: {error}", path.display()))?;
    edit_file(home, &path, |text| {
        let text = edit(text)?;
        Config::draft_both(home, &read_text(&home.config_file())?, &text)
            .map_err(|problem| anyhow!("nothing was changed: {problem}"))?;
        Ok(text)
    })
}

/// The text of `connectors.json` with these keys in a connector's entry. Null removes a key, and the rest stays as written.
pub fn with_connector_keys(text: &str, channel: &str, keys: &Map<String, Json>) -> Result<String> {
    let root = CstRootNode::parse(text, &Default::default())
        .map_err(|error| anyhow!("connectors.json cannot be read: {error}"))?;
    let name = if channel == MCP_ASK { "mcpAsk" } else { channel };
    let entry = root.object_value_or_set().object_value_or_set(name);
    for (key, value) in keys {
        match (entry.get(key), value) {
            (Some(old), Json::Null) => old.remove(),
            (None, Json::Null) => {}
            (Some(old), value) => old.set_value(to_input(value)),
            (None, value) => drop(entry.append(key, to_input(value))),
        }
    }
    Ok(root.to_string())
}

fn to_input(value: &Json) -> CstInputValue {
    match value {
        Json::Null => CstInputValue::Null,
        Json::Bool(switch) => CstInputValue::Bool(*switch),
        Json::Number(number) => CstInputValue::Number(number.to_string()),
        Json::String(text) => CstInputValue::String(text.clone()),
        Json::Array(values) => CstInputValue::Array(values.iter().map(to_input).collect()),
        Json::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, value)| (key.clone(), to_input(value))).collect())
        }
    }
}

/// What was typed is taken as JSON if it is JSON and the setting's default is not text, and otherwise as text.
pub fn setting_value(spec: &alice_documents::Setting, typed: &str) -> Json {
    let is_text = spec.default.as_ref().is_some_and(Json::is_string);
    match serde_json::from_str::<Json>(typed) {
        // An id such as 1e5, or one of twenty digits, must not be rounded.
        Ok(Json::Number(number)) if number.is_u64() && !number.is_i64() || format!("{number}") != typed => {
            typed.into()
        }
        Ok(value) if !is_text && !value.is_null() => value,
        _ => typed.into(),
    }
}
