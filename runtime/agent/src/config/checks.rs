//! The checks of `alice.toml` that its types cannot express.

use toml::Spanned;

use super::error::{ConfigError, Source};
use super::file::File;
use super::{Config, HOST_CHANNELS};
use crate::text::suggestion;

/// Compiled patterns take several hundred times the memory of their text.
const MAX_PATTERN_BYTES: usize = 8 << 10;

pub(super) fn check_values(file: &File, toml: &Source) -> Result<(), ConfigError> {
    for (key, value) in [("id", &file.identity.id), ("handle", &file.identity.handle)] {
        if value.is_empty() || !value.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)) {
            let message = format!("identity.{key} must be letters, digits, `-`, `_` and `.`");
            return Err(toml.error_at_keys(&["identity]", key], message));
        }
    }
    let is_web_address =
        |text: &String| url::Url::parse(text).is_ok_and(|url| url.scheme().starts_with("http"));
    if !file.gateway.public_url.as_ref().is_none_or(is_web_address) {
        let message = "public_url must be a whole address, such as \"https://alice.example.com\"";
        return Err(toml.error_at_keys(&["public_url"], message));
    }
    let patterns =
        file.mounts.values().flat_map(|mount| mount.0.exclude.iter().chain(&mount.0.allow_credentials));
    if patterns.map(String::len).sum::<usize>() > MAX_PATTERN_BYTES {
        let message = format!("it has more than {MAX_PATTERN_BYTES} bytes of patterns under [mounts]");
        return Err(toml.error_at_keys(&["mounts"], message));
    }
    let budget = &file.budget;
    if [budget.strangers, budget.jobs, budget.heartbeat].map(u32::from).iter().sum::<u32>() >= 100 {
        let message = "strangers, jobs and heartbeat are percentages, and must leave the owner a share";
        return Err(toml.error_at_keys(&["budget]"], message));
    }
    if !budget.cost.is_none_or(|cost| cost > 0.0) {
        let message = "budget.cost must be more than 0; leave it out for no limit on cost";
        return Err(toml.error_at_keys(&["budget]"], message));
    }
    for (table, key, count, min, max) in [
        ("sandbox", "connectors", file.sandbox.connectors, 1, 4096),
        ("sandbox", "running", file.sandbox.running, 1, 4096),
        ("sandbox", "waiting", file.sandbox.waiting, 1, 4096),
        ("gateway", "max_connections", file.gateway.max_connections, 8, 100_000),
    ] {
        if !(min..=max).contains(&count) {
            return Err(
                toml.error_at_keys(&[table, key], format!("{table}.{key} must be from {min} to {max}"))
            );
        }
    }
    Ok(())
}

pub(super) fn check_name(name: &Spanned<String>, toml: &Source) -> Result<(), ConfigError> {
    let text = name.get_ref();
    if (1..=40).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
        return Ok(());
    }
    Err(toml.error(
        Some(name.span().start),
        format!("the name `{text}` must be 1 to 40 letters, digits, `-` or `_`"),
    ))
}

/// Checks that the mounts, connectors and addons that the file refers to exist.
pub(super) fn check_references(config: &Config) -> Result<(), ConfigError> {
    let [toml, _] = &config.sources;
    check_mount_names(config, toml).and_then(|()| check_chat_tables(config, toml))
}

/// A typo in a mount's name would otherwise just grant nothing.
fn check_mount_names(config: &Config, toml: &Source) -> Result<(), ConfigError> {
    let known: Vec<_> = config.mount_names().collect();
    let granted = config.addons.iter().flat_map(|addon| addon.grants.read.iter().chain(&addon.grants.write));
    let shared = config.chats.values().chain([&config.strangers]).flat_map(|reach| &reach.mounts);
    match granted.chain(shared).find(|name| !known.contains(&name.as_str())) {
        Some(name) => Err(toml.error_at_keys(
            &[&format!("\"{name}\"")],
            format!("there is no `{name}` under [mounts].{}", suggestion(name, known)),
        )),
        None => Ok(()),
    }
}

/// A typo in the name of a narrower table would otherwise leave its chats with `[strangers]`.
fn check_chat_tables(config: &Config, toml: &Source) -> Result<(), ConfigError> {
    let addons = config.addons.iter().map(|addon| addon.name.as_str());
    let channels = config.addons.iter().filter_map(|addon| Some(addon.connector.as_ref()?.0.as_str()));
    let channels = channels.chain(addons.clone()).chain(HOST_CHANNELS);
    let mut named = config.chats.keys().map(|chat| chat.split('/').next().unwrap_or_default());
    if let Some(name) = named.find(|name| !channels.clone().any(|known| known == *name)) {
        return Err(toml.error_at_keys(
            &["chats", name],
            format!("there is no connector `{name}`.{}", suggestion(name, channels)),
        ));
    }
    // An addon that has been removed may stay listed, since that grants nothing.
    let mut listed = config.chats.values().chain([&config.strangers]).flat_map(|reach| &reach.addons);
    let is_typo = |name: &&String| {
        !addons.clone().any(|known| known == *name)
            && addons.clone().any(|known| strsim::damerau_levenshtein(known, name) == 1)
    };
    match listed.find(is_typo) {
        Some(name) => Err(toml.error_at_keys(
            &[&format!("\"{name}\"")],
            format!("there is no addon `{name}`.{}", suggestion(name, addons)),
        )),
        None => Ok(()),
    }
}
