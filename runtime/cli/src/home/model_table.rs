//! `[model]` as it is written, and what another choice would do to it.
//!
//! Nothing is deleted. A line that no longer holds becomes a comment, and the stored key stays, labelled with its server.

use alice_agent::Home;
use alice_agent::config::{Config, ModelConfig, model_key, read_text};
use alice_agent::text::sha256;
use alice_model::Provider;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use toml_edit::{DocumentMut, Item, RawString, TableLike};

use super::settings::table_at;

/// The name of the secret that holds the key.
pub const KEY: &str = "model.api_key";
/// The file beside it that says whose key it is.
const LABEL: &str = "model.api_key.server";
/// The keys that describe what a server runs. They may well hold for another model there.
const LIMITS: [&str; 3] = ["context_window", "max_output_tokens", "images"];

/// A choice of model, without its key.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Intent {
    pub provider: Provider,
    pub name: Option<String>,
    pub base_url: Option<String>,
    #[serde(default)]
    pub new_key: bool,
    #[serde(default)]
    pub new_price: bool,
}

pub struct Plan {
    pub is_same_server: bool,
    pub commented_out: Vec<&'static str>,
    /// The key that is known to be for the chosen server.
    pub known_key: Option<String>,
    /// All that the owner must be told.
    pub notes: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Server {
    provider: Provider,
    base_url: Option<String>,
}

impl Server {
    fn name(&self) -> &str {
        self.base_url.as_deref().unwrap_or(match self.provider {
            Provider::Anthropic => "Anthropic",
            Provider::Openai => "OpenAI",
            _ => "the starter model",
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Label {
    server: Server,
    /// Of the key, so that the label does not pass to one that is stored later.
    digest: String,
}

pub struct ModelTable {
    pub model: ModelConfig,
    /// Changes with any edit to the table.
    pub version: String,
    document: DocumentMut,
    has_cost_budget: bool,
    stored_key: Option<String>,
    /// Whose the stored key is, if that is known.
    stored_for: Option<Server>,
}

pub fn version(document: &DocumentMut) -> String {
    let table = document.get("model").cloned().and_then(|table| table.into_value().ok());
    sha256(table.map(|table| table.to_string()).unwrap_or_default())
}

impl ModelTable {
    pub fn read(home: &Home) -> Result<Self> {
        let text = read_text(&home.config_file())?;
        let (config, document) = (Config::draft(home, &text)?, text.parse()?);
        let stored_key = read_text(&home.secret_file(KEY)).ok().and_then(|key| model_key(&key).0.ok());
        let label = read_text(&home.secret_file(LABEL)).ok();
        let label = label.and_then(|label| serde_json::from_str::<Label>(&label).ok());
        let label = label.filter(|label| stored_key.as_ref().is_some_and(|key| sha256(key) == label.digest));
        let mut table = Self {
            has_cost_budget: config.budget.cost.is_some(),
            model: config.model,
            version: version(&document),
            document,
            stored_key,
            stored_for: label.map(|label| label.server),
        };
        if table.uses_stored_key() {
            table.stored_for = Some(table.server());
        }
        Ok(table)
    }

    fn get(&self, key: &str) -> Option<&Item> {
        self.document.get("model")?.get(key)
    }

    fn server(&self) -> Server {
        Server { provider: self.model.options.provider, base_url: self.model.options.base_url.clone() }
    }

    fn uses_stored_key(&self) -> bool {
        self.stored_key.is_some() && self.stored_key == self.model.options.api_key
    }

    /// Notes whose the stored key is, so that choosing that server again finds it.
    pub fn label_stored_key(&self, home: &Home) -> Result<()> {
        let Some(key) = self.stored_key.as_ref().filter(|_| self.uses_stored_key()) else { return Ok(()) };
        let label = Label { server: self.server(), digest: sha256(key) };
        super::store_secret(home, LABEL, &serde_json::to_string(&label)?)
    }

    pub fn plan(&self, intent: &Intent) -> Plan {
        let server = Server { provider: intent.provider, base_url: intent.base_url.clone() };
        let is_same_server = server == self.server();
        let is_same_model = is_same_server && intent.name == self.model.options.name;
        let names_stored_key = self.get("api_key").is_some_and(is_empty_table);
        let stale = [
            ("name", intent.name.is_none()),
            ("base_url", intent.base_url.is_none()),
            ("api_key", !is_same_server || intent.new_key && !names_stored_key),
            ("api", !is_same_server),
            ("dialect", !is_same_server),
            ("file", !is_same_model),
            ("price", !is_same_model || intent.new_price),
        ];
        let stale = stale.into_iter().chain(LIMITS.map(|key| (key, !is_same_server)));
        let commented_out: Vec<_> = stale
            .filter(|(key, is_stale)| *is_stale && self.get(key).is_some())
            .map(|(key, _)| key)
            .collect();

        let mut notes = Vec::new();
        let named = commented_out.iter().filter(|key| **key != "api_key" || !names_stored_key);
        if let Some(keys) = listed(named) {
            notes.push(format!("Kept in alice.toml only as comments, which count for nothing: {keys}."));
        }
        let limits = LIMITS.iter().filter(|key| is_same_server && !is_same_model && self.get(key).is_some());
        if let Some(keys) = listed(limits) {
            notes.push(format!("Kept as they are, so check that they suit this model: {keys}."));
        }
        if self.has_cost_budget && commented_out.contains(&"price") && !intent.new_price {
            notes.push("Without a price for this model, budget.cost limits nothing.".into());
        }
        let is_stored_for_it = self.stored_for.as_ref() == Some(&server);
        let owner =
            self.stored_for.as_ref().map(|server| format!(" for {}", server.name())).unwrap_or_default();
        match (&self.stored_key, intent.new_key) {
            (Some(_), true) => notes.push(format!("The new key replaces the one that is stored{owner}.")),
            (Some(_), false) if !is_same_server && self.uses_stored_key() => {
                notes
                    .push(format!("The key{owner} stays stored, and is used only if you choose that again."));
            }
            _ => {}
        }
        let known_key = match is_same_server {
            true => self.model.options.api_key.clone(),
            false => self.stored_key.clone().filter(|_| is_stored_for_it),
        };
        Plan { is_same_server, commented_out, known_key, notes }
    }
}

fn is_empty_table(item: &Item) -> bool {
    item.as_table_like().is_some_and(TableLike::is_empty)
}

fn listed<'a>(keys: impl Iterator<Item = &'a &'static str>) -> Option<String> {
    Some(keys.copied().collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty())
}

/// Turns these keys of `[model]` into comments under `provider`, each with the comments that it had.
pub fn comment_out(document: &mut DocumentMut, keys: &[&str]) -> Result<()> {
    let (before, mut comments) = (document.to_string(), String::new());
    let model = table_at(document, &["model"])?;
    for name in keys {
        let Some((key, item)) = model.get_key_value(name) else { continue };
        let mut alone = DocumentMut::new();
        alone.insert_formatted(key, item.clone());
        let (written, is_empty) = (alone.to_string(), is_empty_table(item));
        let lines = written.lines().map(str::trim).filter(|line| !line.is_empty());
        let comment: String =
            lines.map(|line| format!("\n{}{line}", if line.starts_with('#') { "" } else { "# " })).collect();
        // Going back and forth between two models must not pile up the same lines.
        if (!is_empty || written.contains('#')) && !before.contains(&format!("{comment}\n")) {
            comments += &comment;
        }
        model.remove(name);
    }
    let text = |raw: Option<&RawString>| raw.and_then(RawString::as_str).unwrap_or_default().to_owned();
    let table = document.get_mut("model").and_then(Item::as_table_mut);
    match table.and_then(|table| table.get_mut("provider")?.as_value_mut()) {
        _ if comments.is_empty() => {}
        Some(provider) => {
            let suffix = text(provider.decor().suffix()) + &comments;
            provider.decor_mut().set_suffix(suffix);
        }
        // An inline table has no room for a comment.
        None => {
            let trailing = text(Some(document.trailing())) + &comments + "\n";
            document.set_trailing(trailing);
        }
    }
    Ok(())
}
