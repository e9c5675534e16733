//! `[voice]`: what transcribes recordings.

use alice_model::Provider;
use serde::{Deserialize, Deserializer};

use super::error::ConfigError;
use super::model::{ModelConfig, ModelFile, api_key};
use super::values::SecretSource;
use crate::home::Home;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct VoiceFile {
    provider: Provider,
    name: Option<String>,
    base_url: Option<String>,
    #[serde(deserialize_with = "api_key")]
    api_key: Option<SecretSource>,
    #[serde(deserialize_with = "language")]
    language: Option<String>,
}

fn language<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let code = String::deserialize(deserializer)?;
    match matches!(code.len(), 2 | 3) && code.bytes().all(|byte| byte.is_ascii_lowercase()) {
        true => Ok(Some(code)),
        false => Err(serde::de::Error::custom("a language is its code, such as \"de\"")),
    }
}

#[derive(Clone, PartialEq)]
pub struct VoiceConfig {
    pub model: ModelConfig,
    pub language: Option<String>,
}

impl VoiceFile {
    /// `chat` is `[model]`.
    pub(super) fn resolve(self, home: &Home, chat: &ModelConfig) -> Result<VoiceConfig, ConfigError> {
        let Self { provider, name, base_url, api_key, language } = self;
        let model = ModelFile::at(provider, name, base_url, api_key).resolve_beside(chat, home, "voice")?;
        Ok(VoiceConfig { model, language })
    }
}
