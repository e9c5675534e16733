//! `[model]`, and the environment variables that override it.

use std::path::PathBuf;
use std::time::Duration;

use alice_model::{Api, ModelOptions, Provider};
use serde::de::value::StrDeserializer;
use serde::{Deserialize, Deserializer, Serialize};

use super::error::{ConfigError, Source};
use super::values::{SecretSource, SecretValue, Span, secret_table};
use crate::advice::Advice;
use crate::home::Home;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ModelFile {
    provider: Provider,
    name: Option<String>,
    base_url: Option<String>,
    #[serde(deserialize_with = "api_key")]
    api_key: Option<SecretSource>,
    api: Option<Api>,
    dialect: Option<String>,
    file: Option<PathBuf>,
    context_window: Option<u64>,
    max_output_tokens: Option<u64>,
    images: Option<bool>,
    timeout: Option<Span>,
    retries: Option<u32>,
    models_dir: Option<PathBuf>,
    price: Option<Price>,
}

/// The price of a million tokens, in the currency of `budget.cost`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    #[serde(deserialize_with = "amount")]
    pub input: f64,
    #[serde(deserialize_with = "amount")]
    pub output: f64,
}

fn amount<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let amount = Some(f64::deserialize(deserializer)?).filter(|amount| (0.0..1e9).contains(amount));
    amount.ok_or_else(|| serde::de::Error::custom("a price is a number such as 2.5, and not negative"))
}

pub(super) fn api_key<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<SecretSource>, D::Error> {
    secret_table(deserializer).map(Some)
}

#[derive(Clone, PartialEq)]
pub struct ModelConfig {
    /// Its `worker` is empty, for the caller to fill in.
    pub options: ModelOptions,
    /// Set if the config names a key that is not there. The console and the tools still work then.
    pub missing_key: Option<Advice>,
    pub price: Option<Price>,
    pub(crate) key_file: Option<PathBuf>,
}

/// The words of the keys that guides give for a local server that checks none, such as `lm-studio`.
const PLACEHOLDER_WORDS: &str = "abc123 any anything api apikey change changeme cpp dummy empty fake here ignored \
    is jan key litellm llama llamacpp lm lmstudio local localai localhost me needed no none not nothing ollama \
    password placeholder require required sk studio test token unused used vllm webui whatever your";

/// Whether `key` is made only of those words, of x's, and of 1234 and so on.
fn is_placeholder(key: &str) -> bool {
    key.to_lowercase().split(['-', '_', '.']).all(|word| {
        PLACEHOLDER_WORDS.split(' ').any(|known| known == word)
            || word.bytes().all(|byte| byte == b'x')
            || "1234567890".starts_with(word)
    })
}

/// A model's key may be as short as vLLM's `EMPTY`, if it is a placeholder.
pub fn model_key(value: &str) -> SecretValue {
    match value.trim() {
        key if !key.is_empty() && is_placeholder(key) => SecretValue(Ok(key.into())),
        key => SecretValue::new(key),
    }
}

impl ModelConfig {
    /// The key, unless it is a placeholder. Masking one of those would damage ordinary text.
    pub(super) fn secret(&self) -> Option<String> {
        self.options.api_key.clone().filter(|key| key.len() >= 8 && !is_placeholder(key))
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl ModelFile {
    /// The table of a model that has another job than chat.
    pub(super) fn at(
        provider: Provider,
        name: Option<String>,
        base_url: Option<String>,
        api_key: Option<SecretSource>,
    ) -> Self {
        Self { provider, name, base_url, api_key, ..Self::default() }
    }

    /// `chat` is `[model]`. Its address and key are taken only together, so that no key goes to another server.
    pub(super) fn resolve_beside(
        self,
        chat: &ModelConfig,
        home: &Home,
        table: &str,
    ) -> Result<ModelConfig, ConfigError> {
        let (provider, name) = (self.provider, self.name.clone());
        let mut model =
            match provider == chat.options.provider && self.base_url.is_none() && self.api_key.is_none() {
                true => chat.clone(),
                false => self.resolve(home, table)?,
            };
        let ModelOptions { timeout, retries, models_dir, .. } = chat.options.clone();
        model.options = ModelOptions { provider, name, timeout, retries, models_dir, ..model.options };
        if provider != Provider::Openai {
            model.missing_key = None;
        }
        Ok(model)
    }

    pub(super) fn resolve_with_overrides(
        mut self,
        home: &Home,
        source: &Source,
    ) -> Result<ModelConfig, ConfigError> {
        if let Some(choice) = variable("ALICE_MODEL") {
            let (provider, name) =
                choice.split_once('/').map_or((&*choice, None), |(a, b)| (a, Some(b.to_owned())));
            let provider =
                Provider::deserialize(StrDeserializer::new(provider)).map_err(|e: serde_json::Error| {
                    let error = source.error(None, e);
                    ConfigError {
                        file: "ALICE_MODEL".into(),
                        message: error.message + " Write provider/name.",
                        ..error
                    }
                })?;
            if provider != self.provider {
                // One provider's address and key must not go to another.
                self =
                    Self { provider, timeout: self.timeout, models_dir: self.models_dir, ..Self::default() };
            }
            self.name = name.or(self.name);
        }
        self.base_url = variable("ALICE_BASE_URL").or(self.base_url);
        let mut model = self.resolve(home, "model")?;
        if let Some(key) = variable("ALICE_API_KEY") {
            (model.options.api_key, model.missing_key) = (Some(key), None);
        }
        Ok(model)
    }

    /// `table` is the name of this table in `alice.toml`.
    pub(super) fn resolve(self, home: &Home, table: &str) -> Result<ModelConfig, ConfigError> {
        let name = format!("{table}.api_key");
        let key = self
            .api_key
            .as_ref()
            .map(|key| key.resolve(home, &name, model_key))
            .transpose()?
            .map(|key| key.0);
        let options = ModelOptions {
            provider: self.provider,
            name: self.name,
            base_url: self.base_url,
            api_key: key.clone().and_then(Result::ok),
            api: self.api,
            dialect: self.dialect,
            file: self.file.map(|file| home.resolve(&file)),
            context_window: self.context_window,
            max_output_tokens: self.max_output_tokens,
            images: self.images,
            timeout: self.timeout.map_or(Duration::from_secs(120), |span| span.0),
            retries: self.retries.unwrap_or(3),
            models_dir: home.resolve(&self.models_dir.unwrap_or_else(|| "cache/models".into())),
            worker: Vec::new(),
        };
        let missing_key =
            key.and_then(Result::err).map(|error| error.advice().prefixed(&format!("{name} is missing: ")));
        let key_file = self.api_key.and_then(|key| key.path(home));
        Ok(ModelConfig { options, missing_key, price: self.price, key_file })
    }
}
