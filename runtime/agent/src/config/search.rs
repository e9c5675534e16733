//! `[search]`: the embedding model with which search goes by meaning.

use alice_model::Provider;
use serde::{Deserialize, Deserializer};

use super::error::ConfigError;
use super::model::{ModelConfig, ModelFile, api_key};
use super::values::SecretSource;
use crate::home::Home;

/// Chosen on `tests/fixtures/recall/tuning.txt`.
const MIN_SIMILARITY: f32 = 0.38;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SearchFile {
    provider: Provider,
    name: Option<String>,
    base_url: Option<String>,
    #[serde(deserialize_with = "api_key")]
    api_key: Option<SecretSource>,
    #[serde(deserialize_with = "similarity")]
    min_similarity: Option<f32>,
}

fn similarity<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f32>, D::Error> {
    let similarity = Some(f32::deserialize(deserializer)?).filter(|given| *given > 0.0 && *given < 1.0);
    similarity
        .map(Some)
        .ok_or_else(|| serde::de::Error::custom("a similarity is between 0 and 1, such as 0.4"))
}

#[derive(Clone, PartialEq)]
pub struct SearchConfig {
    pub model: ModelConfig,
    pub min_similarity: f32,
}

impl SearchFile {
    /// `chat` is `[model]`.
    pub(super) fn resolve(self, home: &Home, chat: &ModelConfig) -> Result<SearchConfig, ConfigError> {
        let Self { provider, name, base_url, api_key, min_similarity } = self;
        let model = ModelFile::at(provider, name, base_url, api_key).resolve_beside(chat, home, "search")?;
        Ok(SearchConfig { model, min_similarity: min_similarity.unwrap_or(MIN_SIMILARITY) })
    }
}
