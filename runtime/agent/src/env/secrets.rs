//! The values that are scrubbed from all that is stored or shown.

use std::collections::{BTreeMap, BTreeSet};

use alice_sandbox::Scrubber;

use crate::config::Config;

/// A sign-in gets new tokens every hour or so, and those of long ago no longer work.
const MAX_TOKENS_PER_ADDON: usize = 24;

#[derive(Clone, Default)]
pub(super) struct Secrets {
    pub scrubber: Scrubber,
    /// Includes the secrets of earlier configs, because a replaced key may still be valid.
    values: BTreeSet<String>,
    /// By addon, the newest last.
    tokens: BTreeMap<String, Vec<String>>,
}

impl Secrets {
    pub fn of(config: &Config) -> Self {
        Self::default().with_config(config)
    }

    pub fn with_config(mut self, config: &Config) -> Self {
        self.values.extend(config.secret_values());
        config.tokens().for_each(|(addon, tokens)| self.add(addon, tokens));
        self.rebuilt()
    }

    pub fn with_tokens(mut self, addon: &str, tokens: Vec<String>) -> Self {
        self.add(addon, tokens);
        self.rebuilt()
    }

    pub fn has_tokens(&self, addon: &str, tokens: &[String]) -> bool {
        tokens.iter().all(|token| self.tokens.get(addon).is_some_and(|known| known.contains(token)))
    }

    fn add(&mut self, addon: &str, tokens: Vec<String>) {
        let known = self.tokens.entry(addon.to_owned()).or_default();
        known.retain(|token| !tokens.contains(token));
        known.extend(tokens);
        known.drain(..known.len().saturating_sub(MAX_TOKENS_PER_ADDON));
    }

    fn rebuilt(mut self) -> Self {
        self.scrubber =
            self.scrubber.replaced_by(self.values.iter().chain(self.tokens.values().flatten()).cloned());
        self
    }
}
