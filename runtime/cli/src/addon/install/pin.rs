//! The keys of `[addons.NAME]` that installing writes. The others, and all comments, are left alone.

use std::path::PathBuf;

use alice_agent::Home;
use alice_agent::config::OCI;
use alice_sandbox::Grants;
use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use toml_edit::{DocumentMut, Item, RawString, Table, TableLike};

use super::source::{BUNDLED, Component};
use crate::home::settings;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pin {
    pub source: String,
    pub sha256: Option<String>,
    pub origin: Option<String>,
    pub channel: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub prefixed: Vec<String>,
    pub grants: Grants,
    pub settings: Map<String, Value>,
    pub env: Map<String, Value>,
    /// Where each comes from and where it may go, never its value.
    pub secrets: Map<String, Value>,
}

impl Pin {
    pub fn read(home: &Home, name: &str) -> Result<Option<Self>> {
        Self::in_document(&settings::read_document(home)?, name)
    }

    pub fn in_document(document: &DocumentMut, name: &str) -> Result<Option<Self>> {
        let table = document.get("addons").and_then(|addons| addons.get(name)).cloned();
        let table = table.and_then(|table| table.into_value().ok());
        let pin = table.map(|table| Self::deserialize(to_json(&table))).transpose();
        pin.map_err(|error| anyhow!("[addons.{name}] in alice.toml is not valid: {error}"))
    }

    /// Where an update looks.
    pub fn origin(&self) -> Option<&str> {
        if is_own_origin(&self.source) { Some(&self.source) } else { self.origin.as_deref() }
    }

    /// Where the home has its component, unless that is bundled.
    pub fn file(&self, home: &Home, name: &str) -> PathBuf {
        if self.source.starts_with(OCI) {
            return home.addon_file(name, self.sha256.as_deref().unwrap_or_default());
        }
        home.resolve(self.source.as_ref())
    }

    pub fn point_at(&mut self, component: &Component, home: &Home, name: &str) {
        (self.source, self.origin) = match component.origin.clone() {
            Some(origin) if is_own_origin(&origin) => (origin, None),
            origin => {
                let file = home.addon_file(name, &component.digest);
                (file.strip_prefix(home.path()).unwrap_or(&file).to_string_lossy().into_owned(), origin)
            }
        };
        self.sha256 = (!self.source.starts_with(BUNDLED)).then(|| component.digest.clone());
    }

    /// Touches only the keys in which it differs from what the document has.
    pub fn write(&self, document: &mut DocumentMut, name: &str) -> Result<()> {
        let old = Self::in_document(document, name)?.unwrap_or_default();
        let (old, new) = (json!(old), json!(self));
        let table = settings::table_at(document, &["addons", name])?;
        for (key, value) in new.as_object().into_iter().flatten() {
            let Value::Object(fields) = value else {
                put(table, key, old.get(key), value)?;
                continue;
            };
            if old[key] == *value {
                continue;
            }
            if !table.contains_key(key) {
                let mut dotted = Table::new();
                dotted.set_dotted(true);
                table.insert(key, Item::Table(dotted));
            }
            let inner = table.get_mut(key).and_then(Item::as_table_like_mut);
            let inner = inner.ok_or_else(|| anyhow!("addons.{name}.{key} in alice.toml is not a table"))?;
            for (field, was) in old[key].as_object().into_iter().flatten() {
                put(inner, field, Some(was), fields.get(field).unwrap_or(&Value::Null))?;
            }
            for (field, value) in fields.iter().filter(|(field, _)| old[key].get(field).is_none()) {
                put(inner, field, None, value)?;
            }
        }
        if self.prefixed.is_empty() {
            table.remove("prefixed");
        }
        Ok(())
    }
}

/// Sets `name.KEY` for each key of `values`, and leaves the other keys under `name`. Null removes one.
pub fn set_keys(table: &mut dyn TableLike, name: &str, values: &Value) -> Result<()> {
    if !table.contains_key(name) {
        let mut dotted = Table::new();
        dotted.set_dotted(true);
        table.insert(name, Item::Table(dotted));
    }
    let inner = table.get_mut(name).and_then(Item::as_table_like_mut);
    let inner = inner.ok_or_else(|| anyhow!("`{name}` in alice.toml is not a table"))?;
    values.as_object().into_iter().flatten().try_for_each(|(key, value)| put(inner, key, None, value))
}

fn is_own_origin(source: &str) -> bool {
    source.starts_with(BUNDLED) || source.starts_with(OCI)
}

/// Null removes the key.
fn put(table: &mut dyn TableLike, key: &str, old: Option<&Value>, new: &Value) -> Result<()> {
    match (new, table.get_mut(key).and_then(Item::as_array_mut)) {
        _ if old == Some(new) => {}
        (Value::Null, _) => drop(table.remove(key)),
        // Entries that stay keep their lines and comments.
        (Value::Array(values), Some(list)) if stays_in_order(list, values) => {
            list.retain(|entry| values.contains(&to_json(entry)));
            for value in &values[list.len()..] {
                list.push(to_toml(value)?);
            }
        }
        _ => settings::set(table, key, to_toml(new)?),
    }
    Ok(())
}

fn stays_in_order(list: &toml_edit::Array, values: &[Value]) -> bool {
    let staying: Vec<_> = list.iter().map(to_json).filter(|entry| values.contains(entry)).collect();
    values.starts_with(&staying)
}

pub fn to_json(value: &toml_edit::Value) -> Value {
    use toml_edit::Value as Toml;
    match value {
        Toml::String(text) => json!(text.value()),
        Toml::Integer(number) => json!(number.value()),
        Toml::Float(number) => json!(number.value()),
        Toml::Boolean(switch) => json!(switch.value()),
        Toml::Datetime(time) => json!(time.value().to_string()),
        Toml::Array(values) => values.iter().map(to_json).collect(),
        Toml::InlineTable(table) => table.iter().map(|(key, value)| (key, to_json(value))).collect(),
    }
}

fn to_toml(value: &Value) -> Result<toml_edit::Value> {
    Ok(match value {
        Value::Null => anyhow::bail!("alice.toml cannot hold a null"),
        Value::Bool(switch) => (*switch).into(),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into)
        }
        Value::String(text) => text.into(),
        Value::Array(values) => values.iter().map(to_toml).collect::<Result<_>>()?,
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| Ok((key.as_str(), to_toml(value)?))).collect::<Result<_>>()?
        }
    })
}

/// Takes out an addon's table and the comment that stands directly above it, and no other comment.
pub fn erase(document: &mut DocumentMut, name: &str) {
    let addons = document.get_mut("addons").and_then(Item::as_table_like_mut);
    let Some(Item::Table(table)) = addons.and_then(|addons| addons.remove(name)) else { return };
    let text = |raw: Option<&RawString>| raw.and_then(RawString::as_str).unwrap_or_default().to_owned();
    let above = text(table.decor().prefix());
    let Some((apart, _)) = above.rsplit_once("\n\n").filter(|(apart, _)| apart.contains('#')) else { return };
    let mut later = Vec::new();
    headings(document.as_table_mut(), &mut |next| later.push(next.position()));
    match later.into_iter().filter(|position| *position > table.position()).min() {
        Some(position) => headings(document.as_table_mut(), &mut |next| {
            if next.position() == position {
                let above = format!("{apart}\n{}", text(next.decor().prefix()));
                next.decor_mut().set_prefix(above);
            }
        }),
        None => {
            let trailing = format!("{apart}\n{}", text(Some(document.trailing())));
            document.set_trailing(trailing);
        }
    }
}

/// Visits every table that has a `[heading]`.
fn headings(table: &mut Table, visit: &mut dyn FnMut(&mut Table)) {
    for inner in table.iter_mut().filter_map(|(_, item)| item.as_table_mut()) {
        if !inner.is_implicit() && !inner.is_dotted() {
            visit(inner);
        }
        headings(inner, visit);
    }
}
