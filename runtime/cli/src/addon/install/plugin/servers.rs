//! Asks about each MCP server of a plugin, and gives those that are agreed to an addon's name.

use std::collections::BTreeMap;

use alice_agent::config::{AddonConfig, Config, PluginConfig};
use alice_agent::text::{suggestion, visible_line};
use anyhow::{Result, anyhow, bail};
use serde_json::{Value, json};

use super::contents::{Plugin, as_name};
use super::server::{Server, Variables};
use crate::addon::install::choices::Choices;
use crate::addon::install::manage::check_name_is_free;
use crate::addon::install::show::brief;
use crate::embedded::COMPONENTS;
use crate::home::shell_word;

#[derive(Default)]
pub struct Servers {
    /// The tables to write, by addon.
    pub written: BTreeMap<String, Server>,
    /// The addons that stay as they are.
    pub kept: Vec<String>,
    /// Why each of the others was left out.
    pub left_out: Vec<String>,
}

/// The names that a server's addon may have, the better first.
fn candidates(plugin: &str, key: &str) -> [String; 2] {
    [as_name(key), as_name(&format!("{plugin}-{key}"))]
}

/// Where the secrets of an installed server come from, so that an update keeps that.
fn sources_of(config: &Config, addon: &AddonConfig) -> Result<BTreeMap<String, Value>> {
    let pin = crate::addon::install::pin::Pin::read(&config.home, &addon.name)?.unwrap_or_default();
    let source = |secret: &Value| {
        let keys = ["env", "file"].into_iter().filter_map(|key| Some((key, secret.get(key)?)));
        json!(keys.collect::<BTreeMap<_, _>>())
    };
    Ok(pin.secrets.iter().map(|(name, secret)| (name.clone(), source(secret))).collect())
}

impl Servers {
    pub fn has(&self, addon: &str) -> bool {
        self.written.contains_key(addon) || self.kept.iter().any(|kept| kept == addon)
    }

    /// `--yes` starts no process, and agrees to nothing new in an update: only `--server` does.
    pub async fn choose(
        config: &Config,
        plugin: &Plugin,
        old: Option<&PluginConfig>,
        choices: &Choices,
    ) -> Result<Self> {
        let (name, definitions, flagged) = (&plugin.name, &plugin.index.servers, choices.secret_sources()?);
        if let Some(unknown) = choices.server.iter().find(|key| !definitions.contains_key(*key)) {
            bail!(
                "it has no MCP server `{unknown}`.{}",
                suggestion(unknown, definitions.keys().map(String::as_str))
            );
        }
        let (mut servers, mut unused) = (Self::default(), choices.variable_names());
        for (key, definition) in definitions {
            let installed = config.addons.iter().find(|addon| {
                old.is_some_and(|old| old.owns(addon))
                    && candidates(name, key).contains(&addon.name)
                    && !servers.has(&addon.name)
            });
            let mut sources =
                installed.map(|addon| sources_of(config, addon)).transpose()?.unwrap_or_default();
            sources.extend(flagged.clone());
            let variables = Variables {
                plain: &plugin.index.variables,
                sources: &sources,
                user_config: &plugin.user_config,
            };
            let server = match Server::plan(definition, &variables) {
                Ok(server) => server,
                Err(cause) if choices.server.contains(key) => {
                    bail!("`{key}` cannot be added: {}", visible_line(&cause.to_string()))
                }
                Err(cause) => {
                    servers.left_out.push(format!("`{}`: {}", brief(key), visible_line(&cause.to_string())));
                    continue;
                }
            };
            unused.retain(|variable| !server.variables.contains(*variable));
            let old_definition = old.and_then(|old| old.index.as_ref()?.servers.get(key));
            if let Some(addon) = installed.filter(|_| old_definition == Some(definition)) {
                match choices.variable_names().iter().any(|variable| server.variables.contains(*variable)) {
                    true => drop(servers.written.insert(addon.name.clone(), server)),
                    false => servers.kept.push(addon.name.clone()),
                }
                continue;
            }
            let is_agreed = choices.server.contains(key)
                || if choices.yes {
                    old.is_none() && !server.is_process
                } else {
                    choices.agrees(&question(key, &server)).await?
                };
            let flag = format!("--server {}", shell_word(&visible_line(key)));
            if is_agreed {
                let addon = installed
                    .map_or_else(|| servers.free_name(config, name, key), |addon| Ok(addon.name.clone()))?;
                servers.written.insert(addon, server);
            } else if installed.is_some() && choices.yes {
                bail!(
                    "nothing was changed: its server `{}` has changed, and is now {}. To agree, pass {flag}",
                    brief(key),
                    server.target
                );
            } else {
                let risk = if server.is_process { "would run, outside the sandbox," } else { "is at" };
                let update = config.home.command(&format!("addon update {name} --yes {flag}"));
                servers.left_out.push(format!(
                    "`{}`, which {risk} {}. {update} adds it",
                    brief(key),
                    server.target
                ));
            }
        }
        if let Some(variable) = unused.first() {
            bail!("none of its usable MCP servers has the variable `{variable}`, so nothing was changed");
        }
        Ok(servers)
    }

    fn free_name(&self, config: &Config, plugin: &str, key: &str) -> Result<String> {
        // A bundled addon's name stays free for it, and those of Alice's own channels cannot be an addon's.
        let is_free = |name: &String| {
            !name.is_empty()
                && !self.has(name)
                && (check_name_is_free(config, name).is_ok()
                    || name == plugin && config.addons.iter().all(|addon| addon.name != *name))
                && !COMPONENTS.iter().any(|bundled| bundled.name == name)
                && !["mcp", "mcp-ask"].contains(&name.as_str())
        };
        candidates(plugin, key).into_iter().find(is_free).ok_or_else(|| {
            anyhow!("the name of its server `{}` is taken, so nothing was changed; give the plugin another --name", brief(key))
        })
    }
}

fn question(key: &str, server: &Server) -> String {
    let (key, target) = (brief(key), &server.target);
    let names: Vec<_> = server.secrets.keys().map(String::as_str).collect();
    let secrets = if names.is_empty() {
        String::new()
    } else {
        format!(" It asks for the secrets {}.", names.join(", "))
    };
    match server.is_process {
        true => format!(
            "Its server `{key}` is a program that runs outside the sandbox. It can do whatever you can, such as read \
             and delete your files.{secrets}\n  {target}\nLet Alice run it?"
        ),
        false => format!(
            "Its server `{key}` is at {target}, and gets the arguments of each call that you approve.{secrets}\nAdd it?"
        ),
    }
}
