//! `alice addon add`, `update` and `rollback`, and the same for `build --watch`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use alice_agent::Home;
use alice_agent::config::{Config, Grant, OCI};
use alice_sandbox::Addon;
use anyhow::{Result, anyhow, bail};

use super::candidate::{Candidate, home_sandbox, load_pinned, requests};
use super::change::Change;
use super::choices::Choices;
use super::pin::Pin;
use super::remote::Remote;
use super::source::{self, BUNDLED, Component, Fetched};
use super::{Fetch, kept, manage, oci, replaying, show, skill};
use crate::home::shell_word;

/// What another home has under this name, and the grants that it was tried with there.
fn promote(
    home: &Home,
    from: &Path,
    name: &str,
    digest: Option<&str>,
) -> Result<(Fetched, Option<Vec<Grant>>)> {
    let from = Home::new(from);
    if from.path() == home.path() {
        bail!("--from-home names the home that would be changed; name that one with --home");
    }
    let Some(pin) = Pin::read(&from, name)? else {
        let folder = skill::installed(&from, name);
        let folder = folder.ok_or_else(|| anyhow!("{} has no addon `{name}`", from.path().display()))?;
        return Ok((Fetched::Skill(folder).expecting(digest)?, None));
    };
    let mut component = source::pinned(&from, name, &pin)?;
    // A local origin is dropped, since an update from there would skip the home that tries each version first.
    component.origin.take_if(|origin| !origin.starts_with(OCI) && !origin.starts_with(BUNDLED));
    Ok((Fetched::Component(component).expecting(digest)?, Some(Grant::list(&pin.grants))))
}

pub async fn add(
    home: &Home,
    source: &str,
    name: Option<String>,
    fetch: &Fetch,
    choices: &Choices,
) -> Result<()> {
    let (fetched, tried) = match &fetch.from_home {
        Some(from) => promote(home, from, source, fetch.sha256.as_deref())?,
        None => {
            let fetched = fetch.get(source).await;
            let is_wasm = matches!(&fetched, Ok(Fetched::Component(it)) if it.bytes.starts_with(b"\0asm"));
            if !is_wasm
                && fetch.sha256.is_none()
                && let Some(server) = Remote::find(source).await
            {
                return server.add(home, name.as_deref(), choices).await;
            }
            (fetched?, None)
        }
    };
    let component = match fetched {
        Fetched::Component(component) => component,
        Fetched::Skill(_) if name.is_some() => {
            bail!("a SKILL.md folder has the `name` that its front matter gives")
        }
        Fetched::Skill(folder) => return skill::install(home, &folder, None, choices).await,
    };
    // This is checked before the slow compile, which a second try would repeat.
    choices.require_someone()?;
    let candidate = Candidate::examine(component, Some(home)).await?;
    say!("{}\n", show::summary(&candidate));
    let name = &name.or(tried.as_ref().map(|_| source.to_owned())).unwrap_or_else(|| candidate.name());
    crate::home::ensure(home)?;
    let config = &Config::load(home)?;
    if config.has_addon_or_plugin(name) || skill::installed(home, name).is_some() {
        bail!(
            "`{name}` is installed already. Give this one another --name or, if it is a new version, run {}",
            home.command(&format!("addon update {name} {}", shell_word(source)))
        );
    }

    let mut pin = Pin::default();
    pin.point_at(&candidate.component, home, name);
    kept::check_heir(home, name, &pin)?;
    let offered = if candidate.is_ordinary() {
        Vec::new()
    } else {
        tried.unwrap_or_else(|| requests(&candidate.addon))
    };
    let change = Change { home, config, name, candidate: &candidate, old_pin: None, old: None, pin, offered };
    change.apply(choices).await?;
    tell!("Added `{name}`.");
    Ok(())
}

/// An addon that the config has.
struct Installed<'a> {
    home: &'a Home,
    name: &'a str,
    config: Config,
    pin: Pin,
}

impl<'a> Installed<'a> {
    fn open(home: &'a Home, name: &'a str) -> Result<Self> {
        let config = Config::load(home)?;
        let pin = Pin::read(home, name)?.ok_or_else(|| manage::unknown(&config, name))?;
        if pin.source.is_empty() {
            let accept = home.command(&format!("mcp accept {name}"));
            bail!("`{name}` is an MCP server; {accept} shows what changed in its tools");
        }

        Ok(Self { home, name, config, pin })
    }

    fn has_pinned(&self, component: &Component) -> bool {
        match &self.pin.sha256 {
            Some(digest) => digest.eq_ignore_ascii_case(&component.digest),
            None => {
                self.pin.source.starts_with(BUNDLED) && component.origin.as_ref() == Some(&self.pin.source)
            }
        }
    }

    /// Examines a component, and finds the one that it would replace.
    async fn compare(&self, component: Component) -> Result<(Candidate, Option<Arc<Addon>>)> {
        if self.has_pinned(&component) {
            let candidate = Candidate::load(component, &home_sandbox(&self.config)?).await?;
            let addon = candidate.addon.clone();
            return Ok((candidate, Some(addon)));
        }
        let candidate = Candidate::examine(component, Some(self.home)).await?;
        let old = load_pinned(self.home, &home_sandbox(&self.config)?, self.name, &self.pin).await;
        // The wrong file must not come by this addon's grants and secrets.
        let new_name = &candidate.addon.manifest.name;
        if let Some(old) = old.as_ref().filter(|old| old.manifest.name != *new_name) {
            bail!(
                "{} is `{}`, not a version of `{}`; {} installs it",
                candidate.component.label,
                candidate.name(),
                if old.manifest.name.is_empty() { self.name } else { &old.manifest.name },
                self.home.command("addon add")
            );
        }
        Ok((candidate, old))
    }

    /// The change that pins `candidate`, and offers what it did not ask for before.
    fn change<'b>(&'b self, candidate: &'b Candidate, old: Option<&'b Addon>) -> Change<'b> {
        let (Self { home, name, config, .. }, mut pin) = (self, self.pin.clone());
        if !self.has_pinned(&candidate.component) || candidate.component.origin.as_deref() != pin.origin() {
            pin.point_at(&candidate.component, home, name);
        }
        let asked_before = old.map(requests).unwrap_or_default();
        let mut offered = requests(&candidate.addon);
        offered.retain(|grant| !asked_before.contains(grant));
        Change { home, config, name, candidate, old_pin: Some(&self.pin), old, pin, offered }
    }
}

/// Adds the command that installs this version by name. A flag that the error asks for would otherwise
/// apply to the old version.
fn by_hand(error: anyhow::Error, home: &Home, name: &str, candidate: &Candidate) -> anyhow::Error {
    let update =
        home.command_line(&format!("addon update {name} {}", shell_word(&candidate.component.label)));
    anyhow!("{error}\nTo pin this version, name it beside any such flag: {update}")
}

fn show_change(candidate: &Candidate, old: Option<&Addon>) {
    match old {
        Some(old) if old.digest == candidate.addon.digest => {}
        Some(old) => say!("{}\n", show::difference(old, &candidate.addon)),
        None => say!("{}\n", show::summary(candidate)),
    }
}

/// The version of `name` that the command names, if it names one.
pub async fn named(home: &Home, name: &str, source: Option<&str>, fetch: &Fetch) -> Result<Option<Fetched>> {
    let digest = fetch.sha256.as_deref();
    Ok(match (&fetch.from_home, source) {
        (Some(from), _) => Some(promote(home, from, name, digest)?.0),
        (_, Some(source)) => Some(fetch.get(source).await?),
        (None, None) => None,
    })
}

pub async fn update(
    home: &Home,
    name: &str,
    source: Option<&str>,
    fetch: &Fetch,
    choices: &Choices,
) -> Result<()> {
    let digest = fetch.sha256.as_deref();
    let named = named(home, name, source, fetch).await?;
    if Pin::read(home, name)?.is_none() && skill::installed(home, name).is_some() {
        let Some(Fetched::Skill(folder)) = named else {
            bail!("`{name}` is a SKILL.md folder; name the folder of its new version");
        };
        return skill::install(home, &folder, Some(name), choices).await;
    }
    let installed = Installed::open(home, name)?;
    let pin = &installed.pin;
    let is_unnamed = named.is_none();
    let component = match (named, pin.origin()) {
        (Some(fetched), _) => fetched.component()?,
        (None, _) if choices.has_any() && digest.is_none() => {
            tell!("Its component stays as it is, since no source is named.");
            source::pinned(home, name, pin)?
        }
        (None, Some(origin)) if origin.contains(':') => source::fetch(origin, digest).await?.component()?,
        (None, Some(path)) => {
            source::fetch(&home.resolve(path.as_ref()).to_string_lossy(), digest).await?.component()?
        }
        (None, None) => {
            bail!("`{name}` has no `origin` to look at; name its new version, or pass --from-home")
        }
    };
    let is_same_tag =
        pin.origin().zip(component.origin.as_deref()).is_some_and(|(old, new)| oci::is_same_tag(old, new));
    let is_vouched_for = digest.is_some() || fetch.from_home.is_some();
    if is_same_tag && pin.sha256.is_some() && !installed.has_pinned(&component) && !is_vouched_for {
        bail!(
            "{} is refused: the bytes under this tag have changed since they were pinned. If you trust the new ones, pass --sha256 {}",
            component.label,
            component.digest
        );
    }
    let (candidate, old) = installed.compare(component).await?;
    show_change(&candidate, old.as_deref());
    if !installed.has_pinned(&candidate.component) {
        match replaying::trial(&installed.config, name, pin, &candidate, fetch.from_home.as_deref()).await {
            Ok(report) => report.say_briefly(),
            Err(error) => say!("Its calls could not be replayed, so nothing was proved: {error}\n"),
        }
    }
    let applied = installed.change(&candidate, old.as_deref()).apply(choices).await;
    let needs_naming = is_unnamed && choices.yes && !installed.has_pinned(&candidate.component);
    let is_changed =
        applied.map_err(|error| if needs_naming { by_hand(error, home, name, &candidate) } else { error })?;
    tell!("`{name}` is {}.", if is_changed { "updated" } else { "up to date" });
    Ok(())
}

pub async fn rollback(home: &Home, name: &str) -> Result<()> {
    if Pin::read(home, name)?.is_none() && skill::has_previous(home, name) {
        return skill::rollback(home, name);
    }
    let installed = Installed::open(home, name)?;
    let previous =
        kept::previous(home, name)?.ok_or_else(|| anyhow!("`{name}` has no earlier version here"))?;
    let sandbox = &home_sandbox(&installed.config)?;
    let candidate = Candidate::load(source::pinned(home, name, &previous)?, sandbox).await?;
    let old = load_pinned(home, sandbox, name, &installed.pin).await;
    show_change(&candidate, old.as_deref());

    let mut change = installed.change(&candidate, old.as_deref());
    // What was taken away since stays away, and what was granted since was not meant for this version.
    let (now, mut then) = (Grant::list(&installed.pin.grants), Grant::list(&previous.grants));
    change.offered = then.clone();
    for grant in then.iter_mut().filter(|grant| !now.contains(grant)) {
        *grant = grant.without_trust();
    }
    then.retain(|grant| now.iter().any(|held| grant.names(held)));
    let (mut settings, mut secrets) = (previous.settings.clone(), previous.secrets.clone());
    settings.extend(change.pin.settings);
    secrets.extend(change.pin.secrets);
    let (grants, channel, prefixed) = (Grant::gather(&then)?, change.pin.channel, change.pin.prefixed);
    let env = previous.env.clone().into_iter().chain(change.pin.env).collect();
    change.pin = Pin { grants, channel, prefixed, settings, env, secrets, ..previous };
    change.apply(&Choices::unasked()).await?;
    tell!("`{name}` is back at {}.", &candidate.addon.digest[..12]);
    Ok(())
}

/// Pins a new build for each addon that was added from that file, within the grants that it has, and
/// reloads a running Alice. It tells the author what happened, and what the build asks for beyond its grants.
pub async fn repin(home: Option<PathBuf>, built: &Path) -> Result<()> {
    let home = &crate::home::locate(home)?;
    let built = built.canonicalize()?.to_string_lossy().into_owned();
    let addons = if home.config_file().exists() { Config::load(home)?.addons } else { Vec::new() };
    let names: Vec<_> = addons
        .iter()
        .filter(|addon| addon.origin.as_ref() == Some(&built))
        .map(|addon| &addon.name)
        .collect();
    if names.is_empty() {
        let add = home.command_line(&format!("addon add {}", shell_word(&built)));
        tell!("It is not installed from this file. To load each build from now on: {add}");
    }
    for name in names {
        let installed = Installed::open(home, name)?;
        let (candidate, old) = installed.compare(source::fetch(&built, None).await?.component()?).await?;
        let applied = installed.change(&candidate, old.as_deref()).apply(&Choices::unasked()).await;
        let is_changed = applied.map_err(|error| by_hand(error, home, name, &candidate))?;
        tell!("`{name}` is {}.", if is_changed { "pinned to this build" } else { "up to date" });
    }
    Ok(())
}
