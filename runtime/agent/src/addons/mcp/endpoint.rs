//! A server's config, checked and with its secrets in place.

use std::collections::{BTreeMap, HashMap};

use http::{HeaderName, HeaderValue};
use url::Url;

use crate::addons::error::AddonError;
use crate::config::{AddonConfig, McpConfig};

pub(super) enum Endpoint {
    Stdio { program: String, arguments: Vec<String>, env: BTreeMap<String, String>, cwd: String },
    Http { url: Url, headers: HashMap<HeaderName, HeaderValue> },
}

impl Endpoint {
    pub fn new(addon: &AddonConfig, config: &McpConfig) -> Result<Self, AddonError> {
        let (name, mut secrets) = (addon.name.clone(), Vec::new());
        for secret in addon.secrets.iter().filter(|secret| addon.client_secret() != Some(secret)) {
            let missing = |cause| AddonError::MissingSecret { name: secret.name.clone(), cause };
            secrets.push((secret, secret.value.0.clone().map_err(missing)?));
        }
        match (config.command.split_first(), &config.url) {
            (Some(_), None) if !config.unsandboxed => Err(AddonError::NotSandboxed(name)),
            (Some((program, arguments)), None) => {
                let mut env: BTreeMap<_, _> = addon.network.proxy_variables().collect();
                let secrets: Vec<_> =
                    secrets.into_iter().map(|(secret, value)| (secret.name.clone(), value)).collect();
                let fill = |text: &String| fill_in(text, config, &secrets);
                env.extend(config.env.iter().map(|(name, value)| (name.clone(), fill(value))));
                // A plugin's own value for a variable already has its secret in the place that it chose.
                let is_placed = |name: &String| config.plugin.is_some() && config.env.contains_key(name);
                env.extend(secrets.iter().filter(|(name, _)| !is_placed(name)).cloned());
                env.extend(config.folders.clone());
                let cwd = config.cwd.as_ref().map(fill).unwrap_or_default();
                Ok(Self::Stdio {
                    program: fill(program),
                    arguments: arguments.iter().map(fill).collect(),
                    env,
                    cwd,
                })
            }
            (None, Some(text)) => {
                let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
                let Some(url) = url else { return Err(AddonError::BadUrl(name)) };
                let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
                if !secrets.is_empty() && url.scheme() == "http" && !is_local {
                    return Err(AddonError::SecretInClear(name));
                }
                let mut headers = HashMap::new();
                for (key, value) in &config.headers {
                    let header = key.parse().ok().zip(value.parse().ok());
                    let (key, value) = header.ok_or_else(|| AddonError::BadHeader(key.clone()))?;
                    headers.insert(key, value);
                }
                for (secret, value) in secrets {
                    let header = secret.places.iter().find(|place| place.host == *text).and_then(|place| {
                        let value = format!("{}{value}", place.prefix.as_deref().unwrap_or_default());
                        Some((place.header.as_ref()?.parse().ok()?, value.parse().ok()?))
                    });
                    let (name, value) =
                        header.ok_or_else(|| AddonError::BadSecretHeader(secret.name.clone()))?;
                    headers.insert(name, value);
                }
                Ok(Self::Http { url, headers })
            }
            _ => Err(AddonError::NoEndpoint(name)),
        }
    }
}

/// For a plugin's server, replaces `${NAME}` with that folder or secret, and `${PATH}` with the server's own.
fn fill_in(text: &str, config: &McpConfig, secrets: &[(String, String)]) -> String {
    if config.plugin.is_none() {
        return text.to_owned();
    }
    let text = text.replace("${PATH}", &std::env::var("PATH").unwrap_or_default());
    let values = config.folders.iter().chain(secrets.iter().map(|(name, value)| (name, value)));
    values.fold(text, |text, (name, value)| text.replace(&format!("${{{name}}}"), value))
}
