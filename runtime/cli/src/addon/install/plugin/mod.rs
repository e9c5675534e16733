//! Claude Code plugins. The files are copied first, and one edit of `alice.toml` then puts them all to use.

mod contents;
mod manifest;
mod server;
mod servers;
mod tree;

use std::fs;
use std::path::{Path, PathBuf};

use alice_agent::config::{AddonConfig, Config, PluginConfig};
use alice_agent::recordings::RecordingFolder;
use alice_agent::{Home, skill_names};
use alice_sandbox::temporary;
use anyhow::{Result, anyhow, bail};
use serde_json::json;
use toml_edit::{DocumentMut, Item};

use contents::{Plugin, as_name};
use servers::Servers;
use tree::{Tree, shown};

use super::choices::Choices;
use super::show::section;
use super::{commands, kept, manage, pin};
use crate::home::settings;
use crate::terminal::say_json;

const MAX_LISTED_CHANGES: usize = 100;

/// The folder that `source` names, if it is a plugin's or a marketplace's.
pub fn folder(source: &str) -> Option<PathBuf> {
    let path = Path::new(source).canonicalize().ok()?;
    // People also name the manifest, or its folder.
    let inner = path.ancestors().take(2).find(|path| path.ends_with(".claude-plugin"));
    let path = inner.and_then(Path::parent).unwrap_or(&path);
    // A bundled addon's bare name is not taken for a folder that merely looks like a plugin.
    let is_bundled = crate::embedded::COMPONENTS.iter().any(|bundled| bundled.name == source);
    (manifest::is_plugin(path) && !is_bundled).then(|| path.to_owned())
}

pub fn is_installed(home: &Home, name: &str) -> bool {
    Config::load(home).is_ok_and(|config| config.plugin(name).is_some())
}

fn installed<'a>(config: &'a Config, name: &str) -> Result<&'a PluginConfig> {
    config.plugin(name).ok_or_else(|| manage::unknown(config, name))
}

/// `source` is a folder, or an installed plugin's name.
pub fn inspect(home: &Home, source: &str, as_json: bool) -> Result<()> {
    let plugin = match folder(source) {
        Some(folder) => Plugin::open(home, &folder, None)?,
        None => Plugin::open(home, &installed(&Config::load(home)?, source)?.root, Some(source))?,
    };
    if as_json {
        return say_json(&json!({"name": plugin.name, "plugin": plugin.index, "leftOut": plugin.left_out}));
    }
    say!("{}", plugin.summary());
    Ok(())
}

pub async fn add(home: &Home, folder: &Path, name: Option<&str>, choices: &Choices) -> Result<()> {
    let plugin = Plugin::open(home, folder, name)?;
    say!("{}\n", plugin.summary());
    if plugin.is_empty() {
        bail!("it has no skill, command or MCP server that Alice can use, so nothing was installed");
    }
    choices.require_someone()?;
    crate::home::ensure(home)?;
    let (config, name) = (Config::load(home)?, &plugin.name);
    if config.plugin(name).is_some() {
        let update = home.command(&format!("addon update {name} FOLDER"));
        bail!(
            "`{name}` is installed already. Give this one another --name or, if it is a new version, run {update}"
        );
    }
    manage::check_name_is_free(&config, name)?;
    install(&config, plugin, folder, None, choices).await
}

pub async fn update(home: &Home, name: &str, source: Option<&str>, choices: &Choices) -> Result<()> {
    let config = Config::load(home)?;
    let old = installed(&config, name)?;
    let source = source.map(PathBuf::from).or_else(|| old.origin.clone()).unwrap_or_default();
    let folder = folder(&source.to_string_lossy()).ok_or_else(|| {
        anyhow!("{} is not a plugin's folder; name the folder of the new version", shown(&source))
    })?;
    let mut plugin = Plugin::open(home, &folder, Some(name))?;
    if let Some(index) = &old.index {
        // The wrong folder must not come by this plugin's servers and secrets.
        if index.name != plugin.index.name && !index.name.is_empty() {
            bail!(
                "{} is not a version of `{name}`; {} installs it",
                shown(&folder),
                home.command("addon add")
            );
        }
        plugin.index.variables = index.variables.clone();
        if old.sha256 == plugin.digest && !choices.has_any() && (choices.yes || index.servers.is_empty()) {
            tell!("`{name}` is up to date.");
            return Ok(());
        }
    }
    let changes = Tree::read(&old.root).map(|tree| plugin.tree.difference(&tree)).unwrap_or_default();
    let more = (changes.len() > MAX_LISTED_CHANGES)
        .then(|| format!("and {} more", changes.len() - MAX_LISTED_CHANGES));
    say!(
        "{}{}\n",
        plugin.summary(),
        section("Files", changes.into_iter().take(MAX_LISTED_CHANGES).chain(more))
    );
    choices.require_someone()?;
    install(&config, plugin, &folder, Some(old), choices).await
}

async fn install(
    config: &Config,
    mut plugin: Plugin,
    origin: &Path,
    old: Option<&PluginConfig>,
    choices: &Choices,
) -> Result<()> {
    let (home, name) = (&config.home, &plugin.name.clone());
    for secret in choices.secret_sources()?.keys() {
        plugin.index.variables.remove(secret);
    }
    plugin.index.variables.extend(choices.plugin_variables()?);
    name_skills(config, &mut plugin)?;
    let servers = Servers::choose(config, &plugin, old, choices).await?;
    choices.confirm(&format!("Install `{name}`?")).await?;

    let is_dropped =
        |addon: &&AddonConfig| old.is_some_and(|old| old.owns(addon)) && !servers.has(&addon.name);
    let dropped: Vec<_> = config.addons.iter().filter(is_dropped).collect();
    let installed = store(home, &plugin).and_then(|_hold| {
        settings::edit_document(home, |document| {
            let table = settings::table_at(document, &["plugins", name])?;
            settings::set(table, "sha256", plugin.digest.as_str());
            settings::set(table, "origin", &*origin.to_string_lossy());
            dropped.iter().try_for_each(|addon| erase_server(document, config, addon))?;
            let mut written = servers.written.iter();
            written.try_for_each(|(addon, server)| {
                server.write(settings::table_at(document, &["addons", addon])?, name)
            })
        })
    });
    let reloaded = if installed.is_ok() { manage::reload(home).await } else { Ok(()) };
    tidy(home, name);
    installed.and(reloaded)?;
    delete_data(home, &dropped).await?;
    tell!("{} `{name}`.", if old.is_some() { "Updated" } else { "Added" });
    say_what_is_next(home, &servers)
}

/// A skill whose name is taken gets the plugin's in front of it, so that it neither hides another nor is hidden.
fn name_skills(config: &Config, plugin: &mut Plugin) -> Result<()> {
    let others =
        config.plugins.iter().filter(|other| other.name != plugin.name).flat_map(|other| &other.index);
    let mut taken = skill_names(&config.home);
    taken.extend(others.flat_map(|index| index.skills.keys().cloned()));
    let clashes: Vec<_> = plugin.index.skills.keys().filter(|skill| taken.contains(skill)).cloned().collect();
    for skill in clashes {
        let longer = format!("{}-{skill}", as_name(&plugin.name.replace('_', "-")));
        if taken.contains(&longer) || plugin.index.skills.contains_key(&longer) {
            bail!(
                "there are skills named `{skill}` and `{longer}` already; remove one, or give the plugin another --name"
            );
        }
        say!("There is a skill named `{skill}` already, so this plugin's is `{longer}`.");
        plugin.rename_skill(&skill, &longer);
    }
    Ok(())
}

/// Copies the plugin into the home. Until the result is dropped, no other command clears the copy away.
fn store(home: &Home, plugin: &Plugin) -> Result<fs::File> {
    let (folder, root) =
        (home.addon_folder(&plugin.name), PluginConfig::root_of(home, &plugin.name, &plugin.digest));
    let copy = || {
        fs::create_dir_all(&folder)?;
        let hold = temporary::hold(&folder)?;
        if !root.is_dir() {
            let scratch = tempfile::tempdir_in(&folder)?;
            plugin.tree.copy_to(scratch.path())?;
            fs::rename(scratch.path(), &root)?;
        }
        std::io::Result::Ok(hold)
    };
    let hold =
        copy().map_err(|error| anyhow!("nothing was changed, since the plugin cannot be copied: {error}"))?;
    kept::write(&root.with_extension("json"), &serde_json::to_vec_pretty(&plugin.index)?)?;
    Ok(hold)
}

/// Deletes the copies that the config does not name. What cannot be deleted now is left for the next time.
fn tidy(home: &Home, name: &str) {
    let folder = home.addon_folder(name);
    let Some(_lock) = temporary::lock_if_abandoned(&folder) else { return };
    let Ok(config) = Config::load(home) else { return };
    let in_use = config.plugin(name).map(|plugin| plugin.sha256.as_str());
    for path in tree::children(&folder).unwrap_or_default() {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        let digest = file.trim_end_matches(".json");
        if super::parse_digest(digest).is_ok() && Some(digest) != in_use {
            let _ = if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
        }
    }
    // This fails, rightly, unless it is empty.
    let _ = fs::remove_dir(&folder);
}

fn say_what_is_next(home: &Home, servers: &Servers) -> Result<()> {
    let config = Config::load(home)?;
    let steps = config.addons.iter().filter(|addon| servers.written.contains_key(&addon.name)).map(|addon| {
        let name = &addon.name;
        let missing = addon.secrets.iter().filter(|secret| secret.value.0.is_err());
        let mut steps: Vec<_> =
            missing.map(|secret| home.command(&format!("secret set {name}.{}", secret.name))).collect();
        steps.push(home.command(&format!("mcp accept {name}")));
        format!("`{name}` offers its tools after {}", steps.join(", then "))
    });
    let text = section("Its MCP servers", steps)
        + &section("MCP servers left out", servers.left_out.iter().cloned());
    if !text.is_empty() {
        say!("{}", text.trim_start());
    }
    Ok(())
}

fn erase_server(document: &mut DocumentMut, config: &Config, addon: &AddonConfig) -> Result<()> {
    pin::erase(document, &addon.name);
    manage::unlist(document, &addon.name, None);
    commands::revoke(document, config, &addon.name)
}

async fn delete_data(home: &Home, servers: &[&AddonConfig]) -> Result<()> {
    for addon in servers {
        RecordingFolder::of(home).remove(&addon.name)?;
        manage::delete_secrets(home, addon).await?;
        tell!("Removed its server `{}`.", addon.name);
    }
    Ok(())
}

pub async fn switch(home: &Home, name: &str, enabled: bool) -> Result<()> {
    settings::edit_table(home, &["plugins", name], |table| settings::set(table, "enabled", enabled))?;
    manage::reload(home).await?;
    tell!("`{name}` is {}.", if enabled { "on" } else { "off" });
    Ok(())
}

pub async fn remove(home: &Home, name: &str) -> Result<()> {
    let config = Config::load(home)?;
    let plugin = installed(&config, name)?;
    let servers: Vec<_> = config.addons.iter().filter(|addon| plugin.owns(addon)).collect();
    settings::edit_document(home, |document| {
        if let Some(plugins) = document.get_mut("plugins").and_then(Item::as_table_like_mut) {
            plugins.remove(name);
        }
        servers.iter().try_for_each(|addon| erase_server(document, &config, addon))
    })?;
    manage::reload(home).await?;
    tidy(home, name);
    delete_data(home, &servers).await?;
    tell!("Removed `{name}`.");
    Ok(())
}
