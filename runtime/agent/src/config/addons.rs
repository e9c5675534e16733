//! `[addons.NAME]`: one addon's source, grants, secrets, limits, settings and variables.

use std::collections::BTreeMap;
use std::path::PathBuf;

use alice_documents::Place;
use alice_sandbox::{Addon, Grants, Limits};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::connectors::{ConnectorConfig, WEB};
use super::error::{ConfigError, Source};
use super::grant::Grant;
use super::mcp::{McpConfig, OAuthConfig};
use super::sign_in::SignIn;
use super::values::{SecretSource, SecretValue, Size, Span, secret_table};
use crate::home::Home;
use crate::text::suggestion;

/// The prefix of a `source` that is in a registry.
pub const OCI: &str = "oci://";

/// What happens to an addon's effects. Later cases are stricter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ApprovalRule {
    Allow,
    #[default]
    Ask,
    Deny,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct AddonFile {
    source: String,
    sha256: Option<String>,
    origin: Option<String>,
    prefixed: Vec<String>,
    mcp: Option<McpConfig>,
    pub enabled: Option<bool>,
    pub channel: Option<String>,
    approval: ApprovalRule,
    grants: Grants,
    secrets: BTreeMap<String, SecretEntry>,
    limits: LimitsFile,
    settings: Map<String, Value>,
    env: BTreeMap<String, String>,
}

struct SecretEntry(SecretFile);

impl<'de> Deserialize<'de> for SecretEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        secret_table(deserializer).map(Self)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SecretFile {
    env: Option<String>,
    file: Option<PathBuf>,
    host: Option<String>,
    header: Option<String>,
    prefix: Option<String>,
    path: Option<String>,
    query: Option<String>,
    json: Option<String>,
    places: Vec<Place>,
    suggested: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct LimitsFile {
    fuel: Option<u64>,
    memory: Option<Size>,
    timeout: Option<Span>,
    output: Option<Size>,
    staged_bytes: Option<Size>,
    staged_files: Option<u64>,
    tmp_bytes: Option<Size>,
    http_body: Option<Size>,
    requests_per_minute: Option<u32>,
    open_requests: Option<u32>,
    store: Option<Size>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AddonSource {
    Bundled(String),
    File {
        path: PathBuf,
        sha256: Option<String>,
    },
    Mcp(Box<McpConfig>),
    /// A connector that the binary serves itself.
    Native,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SecretConfig {
    pub name: String,
    pub value: SecretValue,
    pub places: Vec<Place>,
    /// Its places are the manifest's, and not the operator's choice, so they are not trusted.
    pub suggested: bool,
    pub(crate) file: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AddonConfig {
    pub name: String,
    pub source: AddonSource,
    /// Where its component came from, and where an update looks.
    pub origin: Option<String>,
    /// Its tools that are always offered as `ADDON__TOOL`.
    pub prefixed: Vec<String>,
    pub enabled: bool,
    pub approval: ApprovalRule,
    pub grants: Grants,
    pub secrets: Vec<SecretConfig>,
    /// A copy of `[network]`, so that an edit there restarts the addon.
    pub network: super::NetworkConfig,
    pub limits: Limits,
    /// The most that one of its key-value stores may hold.
    pub store_quota: u64,
    pub settings: Map<String, Value>,
    /// The environment variables of an ordinary component or a program.
    pub env: BTreeMap<String, String>,
    /// Its channel and that channel's entry in `connectors.json`.
    pub connector: Option<(String, ConnectorConfig)>,
}

impl AddonConfig {
    /// What stands for an addon's table behind Alice's own tools. It grants nothing, and its rule for approval
    /// leaves the decision to the addons that such a tool calls.
    pub(crate) fn of_host() -> Self {
        Self {
            name: "alice".into(),
            source: AddonSource::Native,
            origin: None,
            prefixed: Vec::new(),
            enabled: true,
            approval: ApprovalRule::Allow,
            grants: Grants::default(),
            secrets: Vec::new(),
            network: Default::default(),
            limits: Limits::default(),
            store_quota: 0,
            settings: Map::new(),
            env: BTreeMap::new(),
            connector: None,
        }
    }

    /// A setting that the addon does not know, and what to say about it.
    pub(crate) fn unknown_setting(&self, addon: &Addon) -> Option<(&str, String)> {
        if addon.takes_any_setting() {
            return None;
        }
        let (manifest, is_ordinary) = (&addon.manifest, addon.ordinary.is_some());
        let declared = manifest.settings.iter().map(|setting| setting.name.as_str());
        let key = self.settings.keys().find(|key| !declared.clone().any(|name| name == *key))?;
        let (addon, secrets) = (&self.name, manifest.secrets.iter().map(|secret| secret.name.as_str()));
        if secrets.clone().any(|name| name == key) {
            return Some((
                key,
                format!("`{key}` is a secret; pin it to a host under [addons.{addon}.secrets]"),
            ));
        }
        if is_ordinary {
            let advice = format!("if it reads a variable, set `env.{key}` instead");
            return Some((
                key,
                format!(
                    "`{addon}` does not import wasi:config, so it cannot read the setting `{key}`; {advice}"
                ),
            ));
        }
        let host_keys = ConnectorConfig::KEYS.into_iter().filter(|_| self.connector.is_some());
        let hint = suggestion(key, declared.chain(host_keys).chain(secrets));
        Some((key, format!("unknown key `{key}` in the settings of `{addon}`.{hint}")))
    }

    /// Whether even a stranger's chat could get something of the owner's from it: it is signed in somewhere,
    /// reads the owner's skills, or is a process outside the sandbox.
    pub(super) fn has_owners_data(&self) -> bool {
        !self.secrets.is_empty()
            || self.grants.skills
            || matches!(&self.source, AddonSource::Mcp(mcp) if !mcp.command.is_empty() || !mcp.headers.is_empty())
            || self.is_signed_in()
    }

    /// The address and the OAuth settings of an MCP server with a `url`.
    pub fn remote(&self) -> Option<(&str, &OAuthConfig)> {
        let AddonSource::Mcp(mcp) = &self.source else { return None };
        Some((mcp.url.as_deref()?, &mcp.oauth))
    }

    /// Whether `alice login` has stored a sign-in for its present `url`.
    pub(crate) fn is_signed_in(&self) -> bool {
        matches!(&self.source, AddonSource::Mcp(mcp) if mcp.sign_in.is_some())
    }

    /// The secret that is sent as the `Authorization` header, which leaves no room for a sign-in's token.
    pub(crate) fn authorization_secret(&self) -> Option<&SecretConfig> {
        let is_it = |place: &Place| {
            place.header.as_ref().is_some_and(|name| name.eq_ignore_ascii_case("authorization"))
        };
        self.secrets.iter().find(|secret| secret.places.iter().any(is_it))
    }

    /// The secret of `mcp.oauth.client_id`. It goes to the authorisation server, and not to the MCP server.
    pub(crate) fn client_secret(&self) -> Option<&SecretConfig> {
        self.remote()?.1.client_id.as_ref()?;
        self.secrets.iter().find(|secret| secret.name == "client_secret")
    }

    /// That secret's value, if the config's client has this id.
    pub(crate) fn secret_of_client(&self, id: &str) -> Option<&str> {
        self.remote()?.1.client_id.as_ref().filter(|own| *own == id)?;
        self.client_secret()?.value.0.as_deref().ok()
    }

    /// Whether its settings and keys are those of the web's search engine. No manifest can claim that.
    pub(crate) fn is_bundled_web(&self) -> bool {
        matches!(&self.source, AddonSource::Bundled(name) if name == "web")
    }

    /// Whether it is the connector of this channel.
    pub(crate) fn carries(&self, channel: &str) -> bool {
        self.connector.as_ref().is_some_and(|(own, _)| own == channel)
    }

    /// Whether `next` takes away or changes something that a running call may be using.
    pub(crate) fn is_narrowed_by(&self, next: &Self) -> bool {
        let kept = Grant::list(&next.grants);
        Grant::list(&self.grants).iter().any(|grant| !kept.iter().any(|kept| grant.names(kept)))
            || self.secrets.iter().any(|secret| !next.secrets.contains(secret))
            || self.settings.iter().any(|(key, value)| next.settings.get(key) != Some(value))
            || self.env.iter().any(|(name, value)| next.env.get(name) != Some(value))
            // A new setting can replace the default that a grant stood for.
            || next.settings.keys().filter(|key| !self.settings.contains_key(*key)).any(|key| {
                self.grants.http.iter().chain(&self.grants.websocket).any(|rule| rule.contains(&format!("{{{key}}}")))
            })
            || next.approval > self.approval
    }
}

impl AddonFile {
    /// The web connector's table, for a config that has none.
    pub(super) fn web() -> Self {
        let grants = Grants { routes: vec!["/api/chat".into()], owner: true, ..Grants::default() };
        Self { source: "bundled:web-chat".into(), channel: Some(WEB.into()), grants, ..Self::default() }
    }

    pub(super) fn resolve(
        mut self,
        name: &str,
        mut connector: Option<(String, ConnectorConfig)>,
        home: &Home,
        [toml, json]: [&Source; 2],
    ) -> Result<AddonConfig, ConfigError> {
        let table = format!("addons.{name}");
        if self.mcp.is_some() && (!self.source.is_empty() || self.grants != Grants::default()) {
            let message =
                format!("[{table}] is an MCP server, which has no `source` and which no `grants` can bind");
            return Err(toml.error_at_keys(&[&table], message));
        }
        if self.mcp.is_some() && !self.env.is_empty() {
            let message = format!("[{table}] is an MCP server, whose variables are `mcp.env`");
            return Err(toml.error_at_keys(&[&table, "env"], message));
        }
        for (name, value) in &self.env {
            if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
                let message = format!(
                    "{name:?} cannot be a variable: it needs a name without `=`, and can hold no NUL"
                );
                return Err(toml.error_at_keys(&[&table, "env"], message));
            }
        }
        // An MCP server's secrets go to its address, or into its environment.
        let (is_mcp, mcp_url) = (self.mcp.is_some(), self.mcp.as_ref().and_then(|mcp| mcp.url.clone()));
        for rule in self.mcp.iter().flat_map(|mcp| &mcp.trusted) {
            alice_sandbox::check_rule(rule).map_err(|error| toml.error_at_keys(&[&table, rule], error))?;
        }
        if let Some(mcp) = &mut self.mcp {
            if !mcp.oauth.has_local_redirect() {
                let message =
                    "redirect_uri must be on this machine, such as \"http://127.0.0.1:8976/callback\"";
                return Err(toml.error_at_keys(&[&table, "redirect_uri"], message));
            }
            let sign_in = SignIn::read(home, name).filter(|sign_in| mcp.url.as_ref() == Some(&sign_in.url));
            mcp.sign_in = sign_in.map(|sign_in| sign_in.id);
        }
        let source = match self.source.strip_prefix("bundled:") {
            _ if is_mcp => AddonSource::Mcp(self.mcp.unwrap_or_default().into()),
            Some(bundled) => AddonSource::Bundled(bundled.to_owned()),
            None if self.source.is_empty() => {
                let message = format!("[{table}] needs a `source`, such as \"addons/{name}.wasm\"");
                return Err(toml.error_at_keys(&[&table], message));
            }
            None if self.source.starts_with(OCI) => {
                self.origin = Some(self.source.clone());
                let path = home.addon_file(name, self.sha256.as_deref().unwrap_or_default());
                AddonSource::File { path, sha256: self.sha256 }
            }
            None => AddonSource::File { path: home.resolve(self.source.as_ref()), sha256: self.sha256 },
        };
        for rule in self.grants.http.iter().chain(&self.grants.websocket).filter(|rule| !rule.contains('{')) {
            alice_sandbox::check_rule(rule).map_err(|error| toml.error_at_keys(&[&table, rule], error))?;
        }
        if let Some((_, entry)) = &mut connector {
            self.settings.append(&mut entry.settings);
        }

        let mut secrets = Vec::new();
        for (key, SecretEntry(secret)) in self.secrets {
            let SecretFile {
                env,
                file,
                host,
                header,
                prefix,
                path,
                query,
                json: field,
                mut places,
                suggested,
            } = secret;
            let host = host.or_else(|| mcp_url.clone());
            places.extend(host.map(|host| Place { host, header, prefix, path, query, json: field }));
            if places.is_empty() && !is_mcp {
                let message = format!("the secret `{key}` needs a `host` and a place, such as `header`");
                return Err(toml.error_at_keys(&[&table, &key], message));
            }
            // A connector's secret can be given beside its settings, but never reaches them.
            let (origin, literal) = match self.settings.remove(&key) {
                None => (SecretSource { env, file }, None),
                Some(Value::String(literal)) => (SecretSource::default(), Some(SecretValue::new(&literal))),
                Some(origin) => {
                    (SecretSource::deserialize(origin).map_err(|e| json.error_at_keys(&[&key], e))?, None)
                }
            };
            let value = literal
                .map_or_else(|| origin.resolve(home, &format!("{name}.{key}"), SecretValue::new), Ok)?;
            secrets.push(SecretConfig { name: key, value, places, suggested, file: origin.path(home) });
        }

        let (set, usual) = (self.limits, Limits::default());
        let bytes = |size: Option<Size>, usual: u64| size.map_or(usual, |size| size.0);
        let limits = Limits {
            fuel: set.fuel.unwrap_or(usual.fuel),
            fuel_per_second: set.fuel.unwrap_or(usual.fuel_per_second),
            memory: bytes(set.memory, usual.memory),
            timeout: set.timeout.map_or(usual.timeout, |span| span.0),
            output: bytes(set.output, usual.output),
            staged_bytes: bytes(set.staged_bytes, usual.staged_bytes),
            staged_files: set.staged_files.unwrap_or(usual.staged_files),
            tmp_bytes: bytes(set.tmp_bytes, usual.tmp_bytes),
            http_body: bytes(set.http_body, usual.http_body),
            requests_per_minute: set.requests_per_minute.unwrap_or(usual.requests_per_minute),
            open_requests: set.open_requests.unwrap_or(usual.open_requests),
        };
        Ok(AddonConfig {
            name: name.to_owned(),
            source,
            origin: self.origin,
            prefixed: self.prefixed,
            enabled: self.enabled.unwrap_or(true)
                && connector.as_ref().map_or(self.channel.is_none(), |(_, entry)| entry.enabled),
            approval: self.approval,
            grants: self.grants,
            secrets,
            network: Default::default(),
            limits,
            store_quota: bytes(set.store, 8 << 20),
            settings: self.settings,
            env: self.env,
            connector,
        })
    }
}
