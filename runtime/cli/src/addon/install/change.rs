//! One change to one addon's pin: worked out in memory, checked, and only then written.

use std::sync::Arc;
use std::time::Duration;

use alice_agent::config::{AddonConfig, Config, Grant, WEB};
use alice_agent::text::visible_line;
use alice_agent::{Home, vet};
use alice_documents::Manifest;
use alice_sandbox::Addon;
use anyhow::{Result, anyhow, bail};
use futures_util::future::join_all;
use serde_json::{Map, Value, json};

use super::candidate::{Candidate, home_sandbox, load_pinned, requests};
use super::choices::{Choices, could_trust};
use super::pin::Pin;
use super::source::{self, BUNDLED};
use super::{commands, kept, manage, show};
use crate::home::settings;
use crate::terminal::{NOTICE, paint};

pub struct Change<'a> {
    pub home: &'a Home,
    /// The home's config as it is.
    pub config: &'a Config,
    pub name: &'a str,
    pub candidate: &'a Candidate,
    /// The pin that is replaced, and its component if that still loads.
    pub old_pin: Option<&'a Pin>,
    pub old: Option<&'a Addon>,
    pub pin: Pin,
    /// The grants to ask about.
    pub offered: Vec<Grant>,
}

fn note(text: &str) {
    tell!("{}", paint(NOTICE, visible_line(text)));
}

impl Change<'_> {
    /// Returns whether the config changed.
    pub async fn apply(mut self, choices: &Choices) -> Result<bool> {
        let (name, addon) = (self.name, &self.candidate.addon);
        choices.require_someone()?;
        if self.is_new_program() {
            commands::check_name(name)?;
        }
        self.drop_what_it_no_longer_takes();
        let elsewhere = self.connector_settings()?;
        self.choose_grants(choices).await?;
        choices.settings(&mut self.pin, addon, &elsewhere).await?;
        let known = self.old.map_or(&[][..], |old| &old.manifest.secrets);
        let typed = choices.secrets(&mut self.pin, addon, known).await?;
        self.keep_addresses()?;
        vet::pinned(addon, &self.draft()?).map_err(|error| anyhow!("`{name}` would not load: {error}"))?;
        self.prefix_taken_names().await?;
        if self.old_pin.is_none() && self.config.lists_for_strangers(name) {
            note("Strangers can use it, since its name is listed under [strangers] or [chats].");
        }

        let is_changed = self.old_pin != Some(&self.pin);
        if is_changed {
            choices
                .confirm(&format!("{} `{name}`?", if self.old_pin.is_some() { "Update" } else { "Add" }))
                .await?;
        }
        self.write(&typed)?;
        self.report(choices)?;
        manage::take_effect(self.home, name).await?;
        Ok(is_changed)
    }

    fn manifest(&self) -> &Manifest {
        &self.candidate.addon.manifest
    }

    fn is_new_component(&self) -> bool {
        self.old.is_none_or(|old| old.digest != self.candidate.addon.digest)
    }

    fn is_new_program(&self) -> bool {
        self.old_pin.is_none() && self.candidate.addon.exports.program
    }

    /// The addon's config as it would be.
    fn draft(&self) -> Result<AddonConfig> {
        let mut document = settings::read_document(self.home)?;
        self.pin.write(&mut document, self.name)?;
        let config = Config::draft(self.home, &document.to_string());
        let config = config.map_err(|problem| anyhow!("nothing was changed: {}", problem.message))?;
        let addon = config.addons.into_iter().find(|addon| addon.name == self.name);
        addon.ok_or_else(|| anyhow!("`{}` cannot be written into alice.toml as it is laid out", self.name))
    }

    /// Removes the settings, variables and secrets that it does not take, which would keep it from loading.
    fn drop_what_it_no_longer_takes(&mut self) {
        let (addon, manifest) = (&self.candidate.addon, &self.candidate.addon.manifest);
        let is_kept = |kind: &str, key: &str, is_declared: bool| {
            if !is_declared {
                note(&format!("This version has no {kind} `{key}`, so that is taken out of alice.toml."));
            }
            is_declared
        };
        let (settings, secrets) = (&manifest.settings, &manifest.secrets);
        let takes_any = addon.takes_any_secret();
        self.pin.env.retain(|name, _| is_kept("variable", name, addon.takes_variables()));
        self.pin.settings.retain(|key, _| {
            is_kept(
                "setting",
                key,
                addon.takes_any_setting() || settings.iter().any(|spec| spec.name == *key),
            )
        });
        self.pin.secrets.retain(|key, _| {
            is_kept("secret", key, takes_any || secrets.iter().any(|spec| spec.name == *key))
        });
    }

    /// The settings that `connectors.json` gives it. A new addon is refused a name under which it would get
    /// another's entry there.
    fn connector_settings(&mut self) -> Result<Map<String, Value>> {
        let (name, addon) = (self.name, &self.candidate.addon);
        // A connector alone is off until connectors.json has it. A pack's tools work meanwhile.
        if self.old_pin.is_none() && addon.exports.sender && addon.tools.is_empty() {
            self.pin.channel = Some(name.to_owned());
        }
        let draft = self.draft()?;
        if self.old_pin.is_none() {
            let is_carried = self
                .config
                .addons
                .iter()
                .any(|other| matches!(&other.connector, Some((channel, _)) if channel == name));
            if addon.exports.sender && (name == WEB || is_carried) {
                bail!("another addon carries the connector `{name}`; give this one another name with --name");
            }
            if draft.connector.is_some() && !self.pin.source.starts_with(BUNDLED) {
                bail!("connectors.json has an entry `{name}` already; take that out, or pass --name");
            }
            // A bundled connector that comes back finds its token where it was.
            for spec in addon.manifest.secrets.iter().filter(|spec| draft.settings.contains_key(&spec.name)) {
                self.pin.secrets.insert(spec.name.clone(), json!({"places": spec.places}));
            }
        }
        let is_from_there = |(key, value): &(String, Value)| self.pin.settings.get(key) != Some(value);
        Ok(draft.settings.into_iter().filter(is_from_there).collect())
    }

    fn is_for_no_mount(&self, grant: &Grant) -> bool {
        let mut mounts = self.config.mount_names();
        ["read", "write"].contains(&&*grant.key) && !mounts.any(|mount| Some(mount) == grant.value.as_deref())
    }

    async fn choose_grants(&mut self, choices: &Choices) -> Result<()> {
        let (impossible, offered): (Vec<_>, Vec<_>) =
            self.offered.iter().cloned().partition(|grant| self.is_for_no_mount(grant));
        for grant in impossible {
            note(&format!("It asks for {grant}, but there is no such mount under [mounts]."));
        }
        let held = Grant::list(&self.pin.grants);
        let chosen = choices.grants(held, &self.candidate.addon, &offered, self.old_pin.is_none()).await?;
        self.pin.grants = Grant::gather(&chosen)?;
        Ok(())
    }

    /// Keeps the old default of a setting that a grant or a secret's host refers to, so that a new version
    /// cannot send them elsewhere.
    fn keep_addresses(&mut self) -> Result<()> {
        let Some(old_pin) = self.old_pin.filter(|_| self.is_new_component()) else { return Ok(()) };
        let draft = self.draft()?;
        let kept: Vec<_> = Grant::list(&old_pin.grants).iter().map(Grant::without_trust).collect();
        let rules =
            Grant::list(&draft.grants).into_iter().filter(|grant| kept.contains(&grant.without_trust()));
        let secrets = draft.secrets.iter().filter(|secret| old_pin.secrets.contains_key(&secret.name));
        let hosts = secrets.flat_map(|secret| &secret.places).map(|place| place.host.clone());
        for rule in rules.filter_map(|grant| grant.value).chain(hosts) {
            let is_unset =
                |key: &&str| !draft.settings.contains_key(*key) && !self.pin.settings.contains_key(*key);
            let Some(key) = vet::setting_in(&rule).filter(is_unset) else { continue };
            let default =
                |manifest: &Manifest| manifest.settings.iter().find(|spec| spec.name == key)?.default.clone();
            match (self.old.and_then(|old| default(&old.manifest)), default(self.manifest())) {
                (Some(was), Some(now)) if was != now => {
                    note(&format!(
                        "Its default for `{key}` is now {now}. A grant or secret goes there, so it stays {was}."
                    ));
                    self.pin.settings.insert(key.to_owned(), was);
                }
                (None, Some(now)) => bail!(
                    "this version would send what is pinned to {{{key}}} to {now}. Choose the address with --set {key}=…"
                ),
                _ => {}
            }
        }
        Ok(())
    }

    /// A tool whose name another addon has, on or off, is `ADDON__TOOL` from now on.
    async fn prefix_taken_names(&mut self) -> Result<()> {
        let tools = || self.candidate.addon.tools.iter().map(|tool| &tool.name);
        self.pin.prefixed.retain(|prefixed| tools().any(|tool| tool == prefixed));
        let had = |name: &String| self.old.is_some_and(|old| old.tools.iter().any(|tool| tool.name == *name));
        let new: Vec<_> = tools().filter(|name| !had(name) && !self.pin.prefixed.contains(name)).collect();
        if new.is_empty() {
            return Ok(());
        }
        let (home, sandbox, document) =
            (self.home, &home_sandbox(self.config)?, &settings::read_document(self.home)?);
        let others = self.config.addons.iter().filter(|other| other.name != self.name);
        let loaded = join_all(others.map(|other| async move {
            let pin = Pin::in_document(document, &other.name).ok()??;
            Some((other, load_pinned(home, sandbox, &other.name, &pin).await?))
        }));
        let excuse = tokio::spawn(async {
            tokio::time::sleep(Duration::from_secs(2)).await;
            tell!("Compiling the other addons, once, to compare their tools' names...");
        });
        let loaded: Vec<_> = loaded.await.into_iter().flatten().collect();
        excuse.abort();
        for tool in new {
            let has_it = |(other, addon): &&(&AddonConfig, Arc<Addon>)| {
                !other.prefixed.contains(tool) && addon.tools.iter().any(|theirs| theirs.name == *tool)
            };
            // Names of this form belong to the addon that they begin with, an MCP server included.
            let is_its_form = |other: &&AddonConfig| {
                other.name != self.name && tool.starts_with(&format!("{}__", other.name))
            };
            let owner = loaded.iter().find(has_it).map(|(other, _)| *other);
            if let Some(owner) = owner.or_else(|| self.config.addons.iter().find(is_its_form)) {
                note(&format!(
                    "`{tool}` belongs to `{}`, so this one is offered as `{}__{tool}`.",
                    owner.name, self.name
                ));
                self.pin.prefixed.push(tool.clone());
            }
        }
        Ok(())
    }

    /// `alice.toml` is the commit point: what it needs is on disk before it is replaced.
    fn write(&self, secrets: &[(String, String)]) -> Result<()> {
        let (home, name, component) = (self.home, self.name, &self.candidate.component);
        settings::edit_document(home, |document| {
            if Pin::in_document(document, name)?.as_ref() != self.old_pin {
                bail!("nothing was changed, because [addons.{name}] was edited meanwhile; try again");
            }
            self.pin.write(document, name)?;
            if self.is_new_program() {
                commands::grant(document, self.config, name)?;
            }
            let file = home.addon_file(name, &component.digest);
            let is_kept =
                !self.pin.source.starts_with(BUNDLED) && self.pin.file(home, name) == home.resolve(&file);
            if is_kept && source::pinned(home, name, &self.pin).is_err() {
                kept::write(&file, &component.bytes)?;
            }
            match self.old_pin {
                None => kept::forget_previous(home, name)?,
                Some(old) if old.sha256 != self.pin.sha256 && self.old.is_some() => {
                    kept::remember(home, name, old)?
                }
                Some(_) => {}
            }
            for (key, value) in secrets {
                crate::home::store_secret(home, &format!("{name}.{key}"), value)?;
            }
            self.candidate.keep_compiled(&self.config.sandbox.cache_dir);
            Ok(())
        })?;
        kept::tidy(home, name)
    }

    /// Says what it has now, and what is left for the operator to do.
    fn report(&self, choices: &Choices) -> Result<()> {
        let (name, draft, granted) = (self.name, self.draft()?, Grant::list(&self.pin.grants));
        let list = granted.iter().map(show::quoted).collect::<Vec<_>>().join(" ");
        tell!("`{name}` is granted {}.", if list.is_empty() { "nothing" } else { &list });
        if self.is_new_program() {
            tell!("{}", commands::describe(self.config, name));
        }
        let is_wanting = |grant: &&Grant| {
            !granted.iter().any(|held| grant.names(held))
                && !choices.denies(grant)
                && !self.is_for_no_mount(grant)
        };
        let flags: String = requests(&self.candidate.addon)
            .iter()
            .filter(is_wanting)
            .map(|grant| format!(" --grant {}", show::quoted(grant)))
            .collect();
        if !flags.is_empty() {
            let update = self.home.command_line(&format!("addon update {name}{flags}"));
            note(&format!("It asks for more. To allow that: {update}"));
        }
        let had = self.old_pin.map(|pin| Grant::list(&pin.grants)).unwrap_or_default();
        let untrusted =
            granted.iter().filter(|grant| !had.contains(grant) && could_trust(&self.candidate.addon, grant));
        let flags: String =
            untrusted.map(|grant| format!(" --grant {}", show::quoted(&grant.with_trust()))).collect();
        if !flags.is_empty() && choices.yes && draft.secrets.iter().all(|secret| secret.suggested) {
            let update = self.home.command_line(&format!("addon update {name}{flags}"));
            note(&format!(
                "Its requests will wait for you, unless you typed the address. To trust it there: {update}"
            ));
        }
        for secret in draft.secrets.iter().filter(|_| draft.enabled) {
            if let Err(remedy) = &secret.value.0 {
                note(&format!("The secret `{}` has no value here: {remedy}.", secret.name));
            }
        }
        if self.old_pin.is_none()
            && self.candidate.addon.exports.sender
            && !draft.connector.is_some_and(|(_, entry)| entry.enabled)
        {
            note(&format!(
                "Its connector is off. Run {}, and list its chats under \"chatIds\" in connectors.json.",
                self.home.command(&format!("addon enable {name}"))
            ));
        }
        Ok(())
    }
}
