//! A component bound to its config: its settings are filled in, its secrets bound and its authority decided.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use alice_documents::Secret as SecretSpec;
use alice_sandbox::{Addon, Authority, Grants, Invocation, Overlay, Secret, rule_marks};
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use super::error::AddonError;
use super::schema::Offered;
use crate::config::AddonConfig;
use crate::env::Env;
use crate::text::suggestion;

/// What a component that knows nothing of Alice finds in place of a secret.
const PLACEHOLDER: &str = "added-by-alice";

#[derive(Clone)]
pub struct Component {
    pub addon: Arc<Addon>,
    /// The tools whose settings are there.
    pub(super) tools: Vec<Arc<Offered>>,
    /// What its tools may do.
    pub authority: Arc<Authority>,
    /// What its connector asked for, and may do. Its tools cannot borrow that.
    pub connector_requests: Grants,
    pub connector_authority: Arc<Authority>,
    /// Rules for the servers that it trusts without a grant `as trusted`.
    pub(super) trusted: Vec<String>,
    settings: Arc<Value>,
    variables: Arc<BTreeMap<String, String>>,
    secret_names: Vec<String>,
    /// For each of its tools that can read the web with nothing of the owner's, the copy that runs it so.
    pub(super) confined: HashMap<String, Arc<Component>>,
    /// Whether this is such a copy.
    pub(super) is_confined: bool,
}

impl Component {
    pub(super) fn bind(addon: Arc<Addon>, config: &AddonConfig) -> Result<Self, AddonError> {
        let manifest = &addon.manifest;
        let settings = settings(&addon, config)?;
        let secrets = secrets(&secret_specs(&addon, config), config, &settings)?;
        let secret_names: Vec<_> = secrets.iter().map(|secret| secret.name.clone()).collect();
        let granted = with_settings(&config.grants, &settings);
        let trusted = trusted(&addon, config, &secrets);
        let authority = |requested: &Grants| {
            let (requested, egress) = (with_settings(requested, &settings), config.network.egress());
            Authority::with_egress(&config.name, &requested, &granted, secrets.clone(), egress, &trusted)
                .map(Arc::new)
        };
        let connector_requests = match manifest.connector.as_ref().and_then(|spec| spec.capabilities.clone())
        {
            Some(own) => own,
            None if addon.exports.tools => Grants::default(),
            None => manifest.capabilities.clone(),
        };
        let is_set = |name: &String| settings.contains_key(name) || secret_names.contains(name);
        let tools = addon
            .tools
            .iter()
            .filter(|tool| tool.offered_with.is_empty() || tool.offered_with.iter().any(is_set));
        let mut component = Self {
            tools: tools.cloned().map(Offered::new).collect(),
            authority: authority(addon.grantable())?,
            connector_authority: authority(&connector_requests)?,
            connector_requests,
            trusted,
            settings: Arc::new(settings.into()),
            variables: Arc::new(variables(&addon, config, &secret_names)?),
            secret_names,
            addon,
            confined: HashMap::new(),
            is_confined: false,
        };
        component.confined = component.confine(config, &granted, &secrets)?;
        Ok(component)
    }

    /// The web tools are the read-only ones of an addon that is made for any site, is granted some, and needs
    /// no account. Each keeps only its grants for HTTP, and gets the default settings and no secret. One that is
    /// offered with a setting or a key may read what is the owner's, so it is left out. Only the bundled search is
    /// known to read nothing but the public web, and it keeps the settings and its key.
    fn confine(
        &self,
        config: &AddonConfig,
        granted: &Grants,
        secrets: &[Secret],
    ) -> Result<HashMap<String, Arc<Self>>, AddonError> {
        let (manifest, requested) = (&self.addon.manifest, self.addon.grantable());
        let needs_account = secret_specs(&self.addon, config).iter().any(|secret| secret.required)
            || manifest.settings.iter().any(|setting| setting.required);
        let is_granted = granted.ask_hosts || !granted.http.is_empty();
        if !requested.http.iter().any(|rule| rule.rsplit(' ').next() == Some("*"))
            || !is_granted
            || needs_account
        {
            return Ok(HashMap::new());
        }
        let requested = Grants { http: requested.http.clone(), ..Grants::default() };
        let requested = with_settings(&requested, self.settings.as_object().unwrap_or(&Map::new()));
        let granted =
            Grants { http: granted.http.clone(), ask_hosts: granted.ask_hosts, ..Grants::default() };
        let defaults =
            manifest.settings.iter().filter_map(|spec| Some((spec.name.clone(), spec.default.clone()?)));
        let defaults = Arc::new(Value::Object(defaults.collect()));
        let confine = |tool: &alice_documents::Tool| {
            let secrets: Vec<_> =
                secrets.iter().filter(|secret| tool.offered_with.contains(&secret.name)).cloned().collect();
            let secret_names = secrets.iter().map(|secret| secret.name.clone()).collect();
            let authority = Authority::with_egress(
                &config.name,
                &requested,
                &granted,
                secrets,
                config.network.egress(),
                &[],
            )?;
            let settings = if tool.offered_with.is_empty() { &defaults } else { &self.settings }.clone();
            let copy = Self {
                authority: Arc::new(authority),
                settings,
                secret_names,
                variables: Arc::default(),
                is_confined: true,
                ..self.clone()
            };
            Ok((tool.name.clone(), Arc::new(copy)))
        };
        let readers = self.tools.iter().map(|tool| &tool.spec).filter(|tool| tool.read_only);
        readers.filter(|tool| tool.offered_with.is_empty() || config.is_bundled_web()).map(confine).collect()
    }

    /// What an instance of it is given, with no mounts. Callers fill in what differs.
    pub fn invocation(&self, env: &Env, config: &AddonConfig, cancel: CancellationToken) -> Invocation {
        let current = env.config();
        let instance = alice_documents::Instance {
            id: current.identity.id.clone(),
            handle: current.identity.handle.clone(),
            version: env!("CARGO_PKG_VERSION").into(),
            public_url: current.gateway.public_url.clone(),
        };
        let time_zone = jiff::tz::TimeZone::system().iana_name().unwrap_or("UTC").into();
        let secrets = self.secret_names.to_vec();
        Invocation {
            name: config.name.as_str().into(),
            authority: self.authority.clone(),
            limits: config.limits.clone(),
            settings: self.settings.clone(),
            variables: self.variables.clone(),
            context: alice_documents::Context { instance, time_zone, secrets, mounts: Vec::new() },
            mounts: Vec::new(),
            read_only: false,
            owner: false,
            overlay: Overlay::new(0, 0),
            nested: None,
            recorder: None,
            scrubber: env.scrubber(),
            cancel,
        }
    }
}

/// Each secret is a variable too, so that a component that insists on its API key goes on to send the request.
fn variables(
    addon: &Addon,
    config: &AddonConfig,
    secrets: &[String],
) -> Result<BTreeMap<String, String>, AddonError> {
    if !addon.takes_variables() && !config.env.is_empty() {
        return Err(AddonError::NoVariables { addon: config.name.clone() });
    }
    let secrets = secrets.iter().filter(|_| addon.ordinary.is_some());
    Ok(secrets.map(|name| (name.clone(), PLACEHOLDER.into())).chain(config.env.clone()).collect())
}

fn settings(addon: &Addon, config: &AddonConfig) -> Result<Map<String, Value>, AddonError> {
    let table = match &config.connector {
        Some((channel, _)) => format!("\"{channel}\" in connectors.json"),
        None => format!("[addons.{}.settings] in alice.toml", config.name),
    };
    if let Some((_, mistake)) = config.unknown_setting(addon) {
        return Err(AddonError::UnknownSetting(mistake));
    }
    if addon.takes_any_setting() {
        return Ok(config.settings.clone());
    }
    // A connector that must join its chats can ask for the list that the host admits.
    let chat_ids =
        config.connector.as_ref().map(|(_, entry)| entry.chat_ids.iter().map(|id| json!(id.0)).collect());
    let mut settings = Map::new();
    for spec in &addon.manifest.settings {
        let from_host: Option<&Value> = chat_ids.as_ref().filter(|_| spec.name == "chatIds");
        match from_host.or(config.settings.get(&spec.name)).or(spec.default.as_ref()) {
            Some(value) => drop(settings.insert(spec.name.clone(), value.clone())),
            None if spec.required => {
                return Err(AddonError::MissingSetting {
                    name: spec.name.clone(),
                    table,
                    description: spec.description.clone(),
                });
            }
            None => {}
        }
    }
    Ok(settings)
}

/// Those of its manifest and, if it takes any secret, those that the operator bound to it.
fn secret_specs(addon: &Addon, config: &AddonConfig) -> Vec<SecretSpec> {
    let mut specs = addon.manifest.secrets.clone();
    for name in config.secrets.iter().map(|secret| secret.name.clone()) {
        if addon.takes_any_secret() && !specs.iter().any(|spec| spec.name == name) {
            specs.push(SecretSpec { name, description: String::new(), required: true, places: Vec::new() });
        }
    }
    specs
}

fn secrets(
    specs: &[SecretSpec],
    config: &AddonConfig,
    settings: &Map<String, Value>,
) -> Result<Vec<Secret>, AddonError> {
    let declared = specs.iter().map(|secret| secret.name.as_str());
    if let Some(unknown) =
        config.secrets.iter().find(|secret| !declared.clone().any(|name| name == secret.name))
    {
        let hint = suggestion(&unknown.name, declared);
        return Err(AddonError::UnknownSecret { name: unknown.name.clone(), hint });
    }
    let mut secrets = Vec::new();
    for spec in specs {
        let name = spec.name.clone();
        let found = match config.secrets.iter().find(|secret| secret.name == name) {
            Some(bound) => match bound.value.0.clone() {
                Ok(value) => Ok((value, bound.places.clone())),
                Err(cause) => Err(AddonError::MissingSecret { name, cause }),
            },
            None => Err(AddonError::UndeclaredSecret { addon: config.name.clone(), name }),
        };
        match found {
            Ok((value, mut places)) => {
                places
                    .retain_mut(|place| fill(&place.host, settings).map(|host| place.host = host).is_some());
                secrets.push(Secret { name: spec.name.clone(), value, places });
            }
            Err(missing) if spec.required => return Err(missing),
            Err(_) => {}
        }
    }
    Ok(secrets)
}

/// Rules for the servers that the operator chose for it, besides those granted `as trusted`: where they pinned
/// a secret, and the search engine that they named.
fn trusted(addon: &Addon, config: &AddonConfig, secrets: &[Secret]) -> Vec<String> {
    let is_pinned =
        |secret: &&Secret| config.secrets.iter().any(|own| own.name == secret.name && !own.suggested);
    let pinned = secrets.iter().filter(is_pinned).flat_map(|secret| &secret.places);
    let settings = addon.tools.iter().filter(|_| config.is_bundled_web()).flat_map(|tool| &tool.offered_with);
    let servers = settings.filter_map(|name| config.settings.get(name)?.as_str());
    let servers = servers.filter(|address| !address.contains('*')).map(str::to_owned);
    pinned.map(|place| place.host.clone()).chain(servers).collect()
}

/// Puts the settings into the network rules that refer to them.
pub fn with_settings(grants: &Grants, settings: &Map<String, Value>) -> Grants {
    let filled = |rules: &[String]| rules.iter().filter_map(|rule| fill(rule, settings)).collect();
    Grants { http: filled(&grants.http), websocket: filled(&grants.websocket), ..grants.clone() }
}

/// Puts a setting's value in place of `{name}`. `None` while that setting is unset.
fn fill(rule: &str, settings: &Map<String, Value>) -> Option<String> {
    let Some((before, rest)) = rule.split_once('{') else { return Some(rule.to_owned()) };
    let (name, after) = rest.split_once('}')?;
    // A value is an address and nothing more: it cannot add a mark such as "as trusted", or complete one.
    let value = settings.get(name)?.as_str().filter(|value| !value.contains(char::is_whitespace))?;
    let filled = format!("{before}{}{after}", value.trim_end_matches('/'));
    (rule_marks(&filled).1 == rule_marks(rule).1).then_some(filled)
}
