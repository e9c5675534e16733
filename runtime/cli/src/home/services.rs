//! The chat services that the console can connect. Each one's form is made from its connector's manifest.

use std::collections::BTreeMap;
use std::sync::Arc;

use alice_agent::config::{
    AddonConfig, Config, ConnectorConfig, Mention, SecretConfig, SecretError, SecretValue, WEB, read_text,
};
use alice_agent::text::{head, sha256};
use alice_agent::{AgentError, Home, vet};
use alice_documents::{Manifest, Setting};
use alice_sandbox::Addon;
use anyhow::{Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use toml_edit::{DocumentMut, Item};

use super::settings::{self, edited_meanwhile, setting_value, with_connector_keys};
use crate::embedded::ALPHA_CONFIG;

/// A connector in `alice.toml`, or a bundled one that an older home has no table for.
pub struct Service {
    pub name: String,
    pub channel: String,
    /// The table that a new home has for it, if this one has none.
    missing_table: Option<Item>,
}

fn carriers(document: &DocumentMut) -> impl Iterator<Item = (&str, &str, &Item)> {
    let addons =
        document.get("addons").and_then(Item::as_table_like).into_iter().flat_map(|addons| addons.iter());
    addons.filter_map(|(name, table)| {
        Some((name, table.get("channel")?.as_str().filter(|channel| *channel != WEB)?, table))
    })
}

pub fn list(home: &Home) -> Result<Vec<Service>> {
    let own = settings::read_document(home)?;
    let usual = ALPHA_CONFIG.iter().find(|(path, _)| *path == "alice.toml").map(|(_, bytes)| &bytes[..]);
    let usual: DocumentMut = String::from_utf8_lossy(usual.unwrap_or_default()).parse()?;
    let service = |name: &str, channel: &str, missing_table| Service {
        name: name.into(),
        channel: channel.into(),
        missing_table,
    };
    let mut all: Vec<_> = carriers(&own).map(|(name, channel, _)| service(name, channel, None)).collect();
    for (name, channel, table) in carriers(&usual) {
        let is_taken = own.get("addons").and_then(|addons| addons.get(name)).is_some();
        if !is_taken && all.iter().all(|other| other.channel != channel) {
            all.push(service(name, channel, Some(table.clone())));
        }
    }
    Ok(all)
}

impl Service {
    /// Gives it a table that is switched on.
    fn enable_in(&self, document: &mut DocumentMut) -> Result<()> {
        if let Some(mut table) = self.missing_table.clone() {
            table.as_table_mut().into_iter().for_each(|table| table.set_position(Some(isize::MAX)));
            settings::table_at(document, &["addons"])?.insert(&self.name, table);
        }
        let table = settings::table_at(document, &["addons", &self.name])?;
        if table.contains_key("enabled") {
            settings::set(table, "enabled", true);
        }
        Ok(())
    }
}

#[derive(Serialize)]
pub struct Form {
    description: String,
    secrets: Vec<SecretField>,
    settings: Vec<SettingField>,
    mention: Mention,
    version: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SecretField {
    name: String,
    description: String,
    required: bool,
    is_set: bool,
    /// Whether the config takes it from a variable or a file, so that a stored value would not count.
    is_elsewhere: bool,
}

#[derive(Serialize)]
struct SettingField {
    name: String,
    description: String,
    required: bool,
    default: Option<String>,
    value: Option<String>,
}

/// A form that has been filled in. Not `Debug`, because it holds secrets.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Filled {
    version: String,
    /// One that is left out keeps its value.
    #[serde(default)]
    secrets: BTreeMap<String, String>,
    /// An empty one goes back to its default.
    #[serde(default)]
    settings: BTreeMap<String, String>,
    mention: Option<Mention>,
}

/// A service's config as it is on disk.
pub struct Connection {
    home: Home,
    service: Service,
    toml: String,
    json: String,
    pub addon: AddonConfig,
}

fn as_typed(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn addon_in(home: &Home, name: &str, toml: &str, json: &str) -> Result<AddonConfig> {
    let addon = Config::draft_both(home, toml, json)?.addons.into_iter().find(|addon| addon.name == name);
    addon.ok_or_else(|| anyhow!("`{name}` cannot be written into alice.toml as it is laid out"))
}

fn own_settings(manifest: &Manifest) -> impl Iterator<Item = &Setting> {
    manifest.settings.iter().filter(|spec| !ConnectorConfig::KEYS.contains(&spec.name.as_str()))
}

impl Connection {
    pub fn read(home: &Home, name: &str) -> Result<Self> {
        let service = list(home)?.into_iter().find(|service| service.name == name);
        let service = service
            .ok_or_else(|| AgentError::NotFound(format!("there is no chat service `{}`", head(name, 40))))?;
        let mut document = settings::read_document(home)?;
        service.enable_in(&mut document)?;
        let json =
            if home.connectors_file().exists() { read_text(&home.connectors_file())? } else { String::new() };
        let toml = document.to_string();
        Ok(Self { addon: addon_in(home, name, &toml, &json)?, home: home.clone(), service, toml, json })
    }

    /// Changes with any edit that the form could overwrite, or that moves a secret.
    fn version(&self) -> String {
        let AddonConfig { source, settings, connector, secrets, .. } = &self.addon;
        let places: Vec<_> = secrets.iter().map(|secret| &secret.places).collect();
        let mention = connector.as_ref().map(|(_, entry)| entry.mention);
        sha256(format!("{source:?} {settings:?} {mention:?} {places:?}"))
    }

    fn secret_name(&self, key: &str) -> String {
        format!("{}.{key}", self.service.name)
    }

    fn is_elsewhere(&self, secret: &SecretConfig) -> bool {
        let stored = read_text(&self.home.secret_file(&self.secret_name(&secret.name))).unwrap_or_default();
        match &secret.value.0 {
            Ok(value) => value != stored.trim(),
            Err(error) => matches!(error, SecretError::NoFile(_)),
        }
    }

    pub fn form(&self, manifest: &Manifest) -> Form {
        let secrets = manifest.secrets.iter().filter_map(|spec| {
            let secret = self.addon.secrets.iter().find(|secret| secret.name == spec.name)?;
            Some(SecretField {
                name: spec.name.clone(),
                description: spec.description.clone(),
                required: spec.required,
                is_set: secret.value.0.is_ok(),
                is_elsewhere: self.is_elsewhere(secret),
            })
        });
        let settings = own_settings(manifest).map(|spec| SettingField {
            name: spec.name.clone(),
            description: spec.description.clone(),
            required: spec.required && spec.default.is_none(),
            default: spec.default.as_ref().map(as_typed),
            value: self.addon.settings.get(&spec.name).map(as_typed),
        });
        // A new home wants a mention even in private, which would leave a first "hello" unanswered.
        let was_used = self.addon.secrets.iter().any(|secret| secret.value.0.is_ok());
        let entry = self.addon.connector.as_ref().filter(|(_, entry)| entry.enabled || was_used);
        Form {
            description: manifest.description.clone(),
            secrets: secrets.collect(),
            settings: settings.collect(),
            mention: entry.map(|(_, entry)| entry.mention).unwrap_or_default(),
            version: self.version(),
        }
    }

    /// The keys of its entry in `connectors.json` that the form changes.
    fn keys(&self, manifest: &Manifest, filled: &Filled) -> Result<Map<String, Value>> {
        let mut keys = Map::from_iter([("enabled".to_owned(), json!(true))]);
        keys.extend(filled.mention.map(|mention| ("mention".to_owned(), json!(mention))));
        for (name, typed) in filled.settings.iter().map(|(name, typed)| (name, typed.trim())) {
            let spec = own_settings(manifest).find(|spec| spec.name == *name);
            let spec = spec.ok_or_else(|| anyhow!("it has no setting `{}`", head(name, 40)))?;
            if self.addon.settings.get(name).map(as_typed).unwrap_or_default() == typed {
                continue;
            }
            let value = if typed.is_empty() { Value::Null } else { setting_value(spec, typed) };
            let is_of_its_type =
                |default: &Value| std::mem::discriminant(default) == std::mem::discriminant(&value);
            if let Some(default) = spec.default.as_ref().filter(|it| !value.is_null() && !is_of_its_type(it))
            {
                bail!("`{name}` takes a value such as {default}");
            }
            keys.insert(name.clone(), value);
        }
        Ok(keys)
    }

    /// The secrets to store, by their full names. `moves` says whether a secret would go to another address.
    fn secrets(
        &self,
        manifest: &Manifest,
        filled: &Filled,
        moves: impl Fn(&SecretConfig) -> bool,
    ) -> Result<Vec<(String, String)>> {
        if let Some(unknown) =
            filled.secrets.keys().find(|name| self.addon.secrets.iter().all(|it| it.name != **name))
        {
            bail!("it has no secret `{}`", head(unknown, 40));
        }
        let mut typed = Vec::new();
        for secret @ SecretConfig { name, value, .. } in &self.addon.secrets {
            let is_required = manifest.secrets.iter().any(|spec| spec.name == *name && spec.required);
            match filled.secrets.get(name) {
                Some(_) if self.is_elsewhere(secret) => {
                    bail!("the config takes `{name}` from a variable or a file; change it there")
                }
                Some(new) if new.trim().contains(char::is_control) => bail!("`{name}` must be one line"),
                Some(new) => {
                    let new = SecretValue::new(new).0.map_err(|problem| anyhow!("`{name}`: {problem}"))?;
                    typed.push((self.secret_name(name), new));
                }
                None if value.0.is_ok() && moves(secret) => {
                    bail!("`{name}` would go to another address, so give it again")
                }
                None if value.0.is_err() && is_required => bail!("it needs `{name}`"),
                None => {}
            }
        }
        Ok(typed)
    }

    /// Checks all of it, and then stores the secrets and switches the connector on.
    pub fn save(&self, component: &Arc<Addon>, filled: &Filled) -> Result<()> {
        let (home, Service { name, channel, .. }) = (&self.home, &self.service);
        // The files are read again, because loading the component took a while.
        let now = Self::read(home, name)?;
        if filled.version != self.version() || filled.version != now.version() {
            return Err(edited_meanwhile(&format!("the config of `{name}`")));
        }
        let keys = now.keys(&component.manifest, filled)?;
        let draft = addon_in(home, name, &now.toml, &with_connector_keys(&now.json, channel, &keys)?)?;
        let moves = |secret: &SecretConfig| {
            let mut addresses = secret.places.iter().filter_map(|place| vet::setting_in(&place.host));
            addresses.any(|key| draft.settings.get(key) != now.addon.settings.get(key))
        };
        let secrets = now.secrets(&component.manifest, filled, moves)?;
        vet::pinned(component, &draft)?;

        settings::edit_document(home, |document| now.service.enable_in(document))?;
        // It is off in between, so that neither address gets the other's secret.
        if now.addon.enabled && now.addon.secrets.iter().any(moves) {
            settings::switch_connector(home, channel, false)?;
        }
        secrets.iter().try_for_each(|(name, value)| super::store_secret(home, name, value))?;
        settings::edit_connectors(home, |text| with_connector_keys(text, channel, &keys))
    }
}
