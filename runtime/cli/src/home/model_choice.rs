//! The owner's choice of model, from the console or `alice init`: tried first, then written down.

use std::time::Duration;

use alice_agent::Home;
use alice_agent::config::{Price, model_key};
use alice_agent::text::head;
use alice_model::{ModelOptions, Provider, Request, probe};
use anyhow::{Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use toml_edit::{DocumentMut, InlineTable, TableLike};

use super::model_table::{self, Intent, KEY, ModelTable, Plan};
use super::settings::{edit_document, edited_meanwhile, set, table_at};

/// It is long, because a local server may have to load the model first.
const TEST_TIMEOUT: Duration = Duration::from_secs(90);

/// Not `Debug`, because it holds the key.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ModelChoice {
    pub provider: Provider,
    pub name: Option<String>,
    pub base_url: Option<String>,
    /// If there is none, the key that this server had is used.
    pub api_key: Option<String>,
    pub price: Option<Price>,
    /// The version of `[model]` that the owner saw.
    pub version: Option<String>,
    /// Whether the console's route must test it before it is saved.
    #[serde(default)]
    pub test: bool,
}

/// Has `[model]` use the stored key, which is otherwise ignored.
pub fn name_stored_key(model: &mut dyn TableLike) {
    if !model.contains_key("api_key") {
        set(model, "api_key", InlineTable::new());
    }
}

impl ModelChoice {
    /// The environment variable, if any, that overrides the model in `alice.toml`.
    pub fn overridden_by() -> Option<&'static str> {
        let is_set = |name: &&str| std::env::var(name).is_ok_and(|value| !value.trim().is_empty());
        ["ALICE_MODEL", "ALICE_BASE_URL", "ALICE_API_KEY"].into_iter().find(is_set)
    }

    fn plan(&self, present: &ModelTable) -> Result<Plan> {
        if self.version.as_ref().is_some_and(|seen| *seen != present.version) {
            return Err(edited_meanwhile("[model] in alice.toml"));
        }
        Ok(present.plan(&Intent {
            provider: self.provider,
            name: self.name.clone(),
            base_url: self.base_url.clone(),
            new_key: self.api_key.is_some(),
            new_price: self.price.is_some(),
        }))
    }

    fn new_key(&self) -> Result<Option<String>> {
        let key = self.api_key.as_deref().map(|key| model_key(key).0).transpose();
        key.map_err(|problem| anyhow!("that is not a key: {problem}"))
    }

    fn options(&self, present: &ModelOptions, plan: &Plan) -> Result<ModelOptions> {
        let mut options = ModelOptions {
            provider: self.provider,
            name: self.name.clone(),
            base_url: self.base_url.clone(),
            api_key: self.new_key()?.or(plan.known_key.clone()),
            timeout: TEST_TIMEOUT,
            retries: 0,
            ..present.clone()
        };
        if !plan.is_same_server {
            (options.file, options.context_window, options.max_output_tokens) = (None, None, None);
            (options.api, options.dialect, options.images) = (None, None, None);
        }
        Ok(options)
    }

    /// Tries a short turn with the prompt and tools of `preamble`, and returns the start of the reply.
    pub async fn test(&self, home: &Home, preamble: Request) -> Result<String> {
        if !matches!(self.provider, Provider::Openai | Provider::Anthropic) {
            bail!("only a hosted model or a local server can be tested");
        }
        let present = ModelTable::read(home)?;
        let options = self.options(&present.model.options, &self.plan(&present)?)?;
        let key = options.api_key.clone();
        let scrub = |text: String| key.iter().fold(text, |text, key| text.replace(key.as_str(), "[key]"));
        let probed = async { probe(&*alice_model::connect(options)?, preamble).await };
        let reply = probed.await.map_err(|error| anyhow!(scrub(error.to_string())))?.reply;
        Ok(head(scrub(reply).trim(), 120).to_owned())
    }

    /// Writes `[model]`, and returns what else that did. The key goes where `alice secret set model.api_key` puts it.
    pub fn save(&self, home: &Home) -> Result<Vec<String>> {
        if let Some(variable) = Self::overridden_by() {
            bail!("{variable} is set, and overrides alice.toml; unset it and start her again");
        }
        let present = ModelTable::read(home)?;
        let (plan, key) = (self.plan(&present)?, self.new_key()?);
        if self.provider != Provider::Embedded {
            alice_model::connect(self.options(&present.model.options, &plan)?)?;
        }
        present.label_stored_key(home)?;
        let mut version = present.version;
        let mut edit = |change: &dyn Fn(&mut DocumentMut) -> Result<()>| {
            edit_document(home, |document| {
                if model_table::version(document) != version {
                    return Err(edited_meanwhile("[model] in alice.toml"));
                }
                change(document)?;
                version = model_table::version(document);
                Ok(())
            })
        };
        // The server changes while the table names no key, so that no moment pairs one server with another's key.
        edit(&|document| self.write(document, &plan))?;
        if let Some(key) = &key {
            super::store_secret(home, KEY, key)?;
        }
        if key.is_some() || plan.known_key.is_some() {
            edit(&|document| table_at(document, &["model"]).map(name_stored_key))?;
        }
        Ok(plan.notes)
    }

    fn write(&self, document: &mut DocumentMut, plan: &Plan) -> Result<()> {
        let model = table_at(document, &["model"])?;
        set(model, "provider", serde_json::to_value(self.provider)?.as_str().unwrap_or_default());
        model_table::comment_out(document, &plan.commented_out)?;
        let model = table_at(document, &["model"])?;
        for (key, value) in [("name", &self.name), ("base_url", &self.base_url)] {
            value.iter().for_each(|value| set(model, key, value.as_str()));
        }
        if let Some(Price { input, output }) = self.price {
            set(model, "price", InlineTable::from_iter([("input", input), ("output", output)]));
        }
        Ok(())
    }
}
