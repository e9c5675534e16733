//! What the operator decides about an addon: by flags, or by answers in the terminal.

use std::collections::BTreeMap;
use std::path::Path;

use alice_agent::config::{Grant, SecretValue};
use alice_agent::text::suggestion;
use alice_documents::{Place, Secret as SecretSpec};
use alice_sandbox::{Addon, rule_marks};
use anyhow::{Result, anyhow, bail};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::candidate::requests;
use super::pin::{Pin, to_json};
use super::show;
use crate::home::settings::setting_value;
use crate::terminal::{self, read_secret, relay};

#[derive(Default, clap::Args)]
pub struct Choices {
    /// Ask nothing. `add` then grants what the addon asks for, and `update` nothing new. Neither trusts a host
    #[arg(long, short)]
    pub yes: bool,
    /// Grant this, such as store, read=workspace or 'http=GET api.example.com as trusted'. A list's key alone grants what it asks for there
    #[arg(long, value_name = "KEY[=VALUE]")]
    grant: Vec<Grant>,
    /// Withhold or take away this. A list's key alone stands for all of it
    #[arg(long, value_name = "KEY[=VALUE]")]
    deny: Vec<Grant>,
    /// Give a setting a value, which is text unless it is JSON
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    set: Vec<(String, String)>,
    /// Give an ordinary component or a program an environment variable. For a key or password, use --secret-env
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    env: Vec<(String, String)>,
    /// Have a secret read from an environment variable
    #[arg(long, value_name = "NAME=VARIABLE", value_parser = pair)]
    secret_env: Vec<(String, String)>,
    /// Have a secret read from a file
    #[arg(long, value_name = "NAME=PATH", value_parser = pair)]
    secret_file: Vec<(String, String)>,
    /// Where a secret may go, instead of where the addon suggests: 'key={host="api.example.com",header="X-Key"}'
    #[arg(long, value_name = "NAME=PLACE", value_parser = pair)]
    secret_place: Vec<(String, String)>,
    /// Add this MCP server of a plugin without asking. --yes alone adds none that runs outside the sandbox
    #[arg(long, value_name = "NAME")]
    pub server: Vec<String>,
}

fn pair(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').ok_or_else(|| anyhow!("it needs an `=`"))?;
    Ok((key.to_owned(), value.to_owned()))
}

/// Asks for a line. It listens for Ctrl-C, because reading a secret takes that signal over for good.
async fn ask(question: &str) -> Result<String> {
    terminal::ask_until_ctrl_c(question).await.ok_or_else(|| anyhow!("nothing was changed"))
}

async fn agrees(question: &str) -> Result<bool> {
    if relay::is_on() {
        return Ok(relay::ask(relay::Kind::YesNo, question).await.is_some_and(|answer| answer == "yes"));
    }
    Ok(["y", "yes"].contains(&ask(&format!("{question} [y/N]")).await?.to_lowercase().as_str()))
}

/// Whether it is a rule for a named host that is not trusted yet. A connector's requests are never held.
pub fn could_trust(addon: &Addon, grant: &Grant) -> bool {
    let is_named = |rule| {
        rule_marks(rule).0.last().is_some_and(|address| !address.contains('*') || address.contains("*."))
    };
    (addon.exports.tools || addon.exports.program)
        && !grant.is_trusted()
        && grant.rule().is_some_and(is_named)
}

fn declared<'a, T>(kind: &str, key: &str, specs: &'a [T], name: fn(&T) -> &str) -> Result<&'a T> {
    let found = specs.iter().find(|spec| name(spec) == key);
    found.ok_or_else(|| anyhow!("it has no {kind} `{key}`.{}", suggestion(key, specs.iter().map(name))))
}

impl Choices {
    pub fn unasked() -> Self {
        Self { yes: true, ..Self::default() }
    }

    /// Whether any flag sets a grant, a setting, a variable or a secret.
    pub fn has_any(&self) -> bool {
        let pairs = [&self.set, &self.env, &self.secret_env, &self.secret_file, &self.secret_place];
        !self.grant.is_empty()
            || !self.deny.is_empty()
            || !self.server.is_empty()
            || pairs.iter().any(|pairs| !pairs.is_empty())
    }

    pub fn require_someone(&self) -> Result<()> {
        if !self.yes && !terminal::is_interactive() {
            bail!("nothing was changed, since there is no terminal to ask in; pass --yes to agree");
        }
        Ok(())
    }

    pub async fn confirm(&self, question: &str) -> Result<()> {
        self.require_someone()?;
        if !self.yes && !agrees(question).await? {
            bail!("nothing was changed");
        }
        Ok(())
    }

    pub async fn agrees(&self, question: &str) -> Result<bool> {
        self.require_someone()?;
        agrees(question).await
    }

    /// The values for a plugin's variables. It refuses the flags that mean nothing for a plugin.
    pub fn plugin_variables(&self) -> Result<Vec<(String, String)>> {
        if !self.grant.is_empty()
            || !self.deny.is_empty()
            || !self.set.is_empty()
            || !self.secret_place.is_empty()
        {
            bail!(
                "a plugin has no grants or settings. Its servers take --env, --secret-env and --secret-file"
            );
        }
        Ok(self.env.clone())
    }

    /// `{env}` or `{file}`, for each secret that a flag names.
    pub fn secret_sources(&self) -> Result<BTreeMap<String, Value>> {
        let mut sources = BTreeMap::new();
        for (name, _) in self.secret_env.iter().chain(&self.secret_file) {
            sources.extend(self.source_of(name)?.map(|(key, value)| (name.clone(), json!({key: value}))));
        }
        Ok(sources)
    }

    /// The variables and secrets that flags name.
    pub fn variable_names(&self) -> Vec<&str> {
        self.env
            .iter()
            .chain(&self.secret_env)
            .chain(&self.secret_file)
            .map(|(name, _)| name.as_str())
            .collect()
    }

    pub fn denies(&self, grant: &Grant) -> bool {
        self.deny.iter().any(|denied| denied.names(grant))
    }

    /// Applies the flags to the grants that are `held`, and asks about each of `offered`. `--yes` takes those
    /// only for a new addon.
    pub async fn grants(
        &self,
        mut held: Vec<Grant>,
        addon: &Addon,
        offered: &[Grant],
        is_new: bool,
    ) -> Result<Vec<Grant>> {
        let (requested, grantable) = (&requests(addon), Grant::list(addon.grantable()));
        // A typing mistake here would leave the addon with what the operator meant to take away.
        let is_known =
            |denied: &Grant| held.iter().chain(offered).chain(requested).any(|grant| denied.names(grant));
        if let Some(denied) = self.deny.iter().find(|denied| denied.value.is_some() && !is_known(denied)) {
            bail!("--deny {} names nothing that it has or asks for", show::quoted(denied));
        }
        let before = held.clone();
        held.retain(|grant| !self.denies(grant));
        for grant in &self.grant {
            // Writing includes reading, and `ask_hosts` goes with a request for `http`.
            let answers = |key: &str| {
                key == grant.key || [("read", "write"), ("ask_hosts", "http")].contains(&(&grant.key, key))
            };
            if !requested.iter().chain(&grantable).any(|request| answers(&request.key)) {
                bail!("it does not ask for `{}`, so no grant can allow it", grant.key);
            }
            let whole: Vec<_> = requested.iter().filter(|request| grant.names(request)).cloned().collect();
            held.extend(if whole.is_empty() { vec![grant.clone()] } else { whole });
        }
        // What another home trusted is not trusted here for that.
        for grant in offered.iter().map(Grant::without_trust).filter(|grant| !self.denies(grant)) {
            let question = format!("Let it {}?", show::request(&grant));
            let is_held = held.iter().any(|held| grant.names(held));
            if !is_held && if self.yes { is_new } else { agrees(&question).await? } {
                held.push(grant);
            }
        }
        let trusted: Vec<_> =
            held.iter().filter(|grant| grant.is_trusted()).map(Grant::without_trust).collect();
        held.retain(|grant| !trusted.contains(grant));
        for grant in held.iter_mut().filter(|grant| !before.iter().any(|old| grant.names(old))) {
            if !self.yes && could_trust(addon, grant) && agrees(&show::trust_question(grant)).await? {
                *grant = grant.with_trust();
            }
        }
        Ok(held)
    }

    /// `elsewhere` has the settings that `connectors.json` gives it.
    pub async fn settings(&self, pin: &mut Pin, addon: &Addon, elsewhere: &Map<String, Value>) -> Result<()> {
        let manifest = &addon.manifest;
        for (name, value) in &self.env {
            if !addon.takes_variables() {
                bail!("it has a manifest, so it takes settings and no variables; pass --set {name}=VALUE");
            }
            pin.env.insert(name.clone(), json!(value));
        }
        for (key, typed) in &self.set {
            let is_bound =
                pin.secrets.contains_key(key) || self.secret_place.iter().any(|(name, _)| name == key);
            if is_bound || manifest.secrets.iter().any(|secret| secret.name == *key) {
                bail!(
                    "`{key}` is a secret, which does not belong in the config; pass --secret-env {key}=VARIABLE"
                );
            }
            if addon.takes_any_setting() {
                pin.settings.insert(key.clone(), json!(typed));
                continue;
            }
            if addon.ordinary.is_some() {
                bail!(
                    "it does not import wasi:config, so it has no setting `{key}`; if it reads a variable, pass --env {key}=VALUE"
                );
            }
            let spec = declared("setting", key, &manifest.settings, |spec| &spec.name)?;
            if elsewhere.contains_key(key) {
                bail!("connectors.json sets `{key}`, and its value counts; change it there");
            }
            pin.settings.insert(key.clone(), setting_value(spec, typed));
        }
        for spec in manifest.settings.iter().filter(|spec| spec.required && spec.default.is_none()) {
            let is_the_hosts = spec.name == "chatIds" && manifest.connector.is_some();
            while !is_the_hosts
                && !pin.settings.contains_key(&spec.name)
                && !elsewhere.contains_key(&spec.name)
            {
                if self.yes {
                    bail!(
                        "it needs a setting; pass --set {}=VALUE\n  {}",
                        show::brief(&spec.name),
                        show::setting(spec)
                    );
                }
                let typed = ask(&format!("{}\nIts value:", show::setting(spec))).await?;
                if !typed.is_empty() {
                    pin.settings.insert(spec.name.clone(), setting_value(spec, &typed));
                }
            }
        }
        Ok(())
    }

    /// Adds the secrets to the pin, and returns the values that were typed. Optional ones that are `known`
    /// from the old version are not asked for again.
    pub async fn secrets(
        &self,
        pin: &mut Pin,
        addon: &Addon,
        known: &[SecretSpec],
    ) -> Result<Vec<(String, String)>> {
        let mut specs = addon.manifest.secrets.clone();
        for (name, _) in self.secret_env.iter().chain(&self.secret_file).chain(&self.secret_place) {
            if addon.takes_any_secret() && !specs.iter().any(|spec| spec.name == *name) {
                let name = name.clone();
                specs.push(SecretSpec {
                    name,
                    description: String::new(),
                    required: true,
                    places: Vec::new(),
                });
            }
            declared("secret", name, &specs, |spec| &spec.name)?;
        }

        let mut typed = Vec::new();
        for spec in &specs {
            let (source, places) = (self.source_of(&spec.name)?, self.places_of(&spec.name)?);
            let name = show::brief(&spec.name);
            let mut entry =
                pin.secrets.get(&spec.name).and_then(Value::as_object).cloned().unwrap_or_default();
            let is_new = entry.is_empty();
            let is_passed_over =
                !spec.required && (self.yes || known.iter().any(|old| old.name == spec.name));
            if source.is_none() && places.is_empty() && (!is_new || is_passed_over) {
                continue;
            }
            if is_new && places.is_empty() && spec.places.is_empty() {
                if source.is_none() && !spec.required {
                    continue;
                }
                bail!(
                    "it does not say where the secret `{name}` goes; pass --secret-place \
                     '{name}={{host=\"api.example.com\",header=\"X-Key\"}}'"
                );
            }
            match source {
                Some((key, value)) => {
                    entry.retain(|key, _| key != "env" && key != "file");
                    entry.insert(key.into(), value.into());
                }
                None if is_new && self.yes => bail!(
                    "it needs a secret; pass --secret-env {name}=VARIABLE or --secret-file {name}=PATH\n  {}",
                    show::secret(spec)
                ),
                None if is_new => match ask_secret(spec).await? {
                    Some(value) => typed.push((spec.name.clone(), value)),
                    None => continue,
                },
                None => {}
            }
            // A secret that the config has goes nowhere new, whatever a later version suggests.
            if is_new || !places.is_empty() {
                entry.retain(|key, _| key == "env" || key == "file");
                match if places.is_empty() { &spec.places[..] } else { &places[..] } {
                    [only] => entry.extend(json!(only).as_object().cloned().unwrap_or_default()),
                    several => drop(entry.insert("places".into(), json!(several))),
                }
                if places.is_empty() {
                    entry.insert("suggested".into(), true.into());
                }
            }
            pin.secrets.insert(spec.name.clone(), entry.into());
        }
        Ok(typed)
    }

    fn source_of(&self, secret: &str) -> Result<Option<(&'static str, String)>> {
        let given = |pairs: &[(String, String)]| {
            pairs.iter().rfind(|(name, _)| name == secret).map(|pair| pair.1.clone())
        };
        // The value is not repeated: a mistake in the shell may have made it the secret itself.
        let is_variable =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        match (given(&self.secret_env), given(&self.secret_file)) {
            (Some(_), Some(_)) => bail!("`{secret}` can come from a variable or from a file, not from both"),
            (Some(name), _) if !is_variable(&name) || is_a_value(&name) => {
                bail!("--secret-env takes a variable's name, with no `$`, and not its value")
            }
            (Some(name), _) => Ok(Some(("env", name))),
            (_, Some(path)) => {
                let path = Path::new(&path).canonicalize();
                let path = path
                    .map_err(|error| anyhow!("the file of the secret `{secret}` cannot be read: {error}"))?;
                Ok(Some(("file", path.to_string_lossy().into_owned())))
            }
            (None, None) => Ok(None),
        }
    }

    fn places_of(&self, secret: &str) -> Result<Vec<Place>> {
        let place = |text: &str| anyhow::Ok(Place::deserialize(to_json(&text.parse()?))?);
        let given = self.secret_place.iter().filter(|(name, _)| name == secret);
        given
            .map(|(_, text)| place(text).map_err(|error| anyhow!("--secret-place {secret}: {error}")))
            .collect()
    }
}

/// Whether it is what `$VARIABLE` became, rather than a variable.
fn is_a_value(name: &str) -> bool {
    std::env::var_os(name).is_none() && std::env::vars_os().any(|(_, value)| value == name)
}

/// `None` if the operator leaves an optional one out.
async fn ask_secret(spec: &SecretSpec) -> Result<Option<String>> {
    tell!("{}{}", show::secret(spec), if spec.required { "" } else { " Enter alone leaves it out." });
    loop {
        let typed = read_secret(&show::brief(&spec.name)).await?;
        match SecretValue::new(&typed).0 {
            Ok(value) => return Ok(Some(value)),
            Err(_) if typed.is_empty() && !spec.required => return Ok(None),
            Err(problem) => tell!("That was not taken: {problem}."),
        }
    }
}
