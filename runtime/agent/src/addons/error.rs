//! Why an addon does not load. Each message says what the operator can do about it.

use std::io;
use std::path::PathBuf;

use alice_sandbox::{LoadError, RuleError};

use super::schema::SchemaError;
use crate::advice::Advice;
use crate::config::{ConfigError, SecretError};
use crate::error::AgentError;
use crate::text::head;

#[derive(Debug, thiserror::Error)]
pub enum AddonError {
    #[error(transparent)]
    Sandbox(#[from] LoadError),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Rule(#[from] RuleError),
    #[error("nothing is bundled as `{name}`.{hint}")]
    NotBundled { name: String, hint: String },
    #[error("{} cannot be read: {cause}. Check `source` in alice.toml", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("it is not pinned. If you trust this file, add sha256 = \"{digest}\" under [addons.{addon}]")]
    NotPinned { addon: String, digest: String },
    #[error("{0}")]
    NotPulled(Advice),
    #[error("the schema of its tool `{tool}` is not valid JSON Schema: {}", head(&cause.to_string(), 300))]
    Schema { tool: String, cause: SchemaError },
    #[error("{0}")]
    UnknownSetting(String),
    #[error("it has a manifest, so it takes settings and no variables; take `env` out of [addons.{addon}]")]
    NoVariables { addon: String },
    #[error("set `{name}` under {table}: {description}")]
    MissingSetting { name: String, table: String, description: String },
    #[error("it asks for no secret `{name}`.{hint}")]
    UnknownSecret { name: String, hint: String },
    #[error("the secret `{name}` is missing: pin it under [addons.{addon}.secrets] in alice.toml")]
    UndeclaredSecret { addon: String, name: String },
    #[error("the secret `{name}` is missing: {cause}")]
    MissingSecret { name: String, cause: SecretError },
    #[error(
        "a stdio server runs outside the sandbox, with all your rights. If you trust it, add unsandboxed = true under [addons.{0}.mcp]"
    )]
    NotSandboxed(String),
    #[error("give either `command` or `url` under [addons.{0}.mcp]")]
    NoEndpoint(String),
    #[error("`url` under [addons.{0}.mcp] must be an http or https address")]
    BadUrl(String),
    #[error("a secret would travel in the clear; use an https `url` under [addons.{0}.mcp]")]
    SecretInClear(String),
    #[error("the secret `{0}` needs a `header`, no `host`, and a value of one line")]
    BadSecretHeader(String),
    #[error("{0:?} in `mcp.headers` is not a valid header")]
    BadHeader(String),
}

impl From<AddonError> for Advice {
    fn from(error: AddonError) -> Self {
        match error {
            AddonError::NotPulled(advice) => advice,
            AddonError::MissingSecret { name, cause } => {
                cause.advice().prefixed(&format!("the secret `{name}` is missing: "))
            }
            other => other.to_string().into(),
        }
    }
}

impl From<AddonError> for AgentError {
    fn from(error: AddonError) -> Self {
        Self::Advised { code: "invalid", advice: error.into() }
    }
}
