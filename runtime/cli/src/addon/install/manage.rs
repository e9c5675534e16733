//! `alice addon enable`, `disable` and `remove`.

use alice_agent::config::{AddonConfig, Config, WEB};
use alice_agent::oauth::{LoggedOut, logout};
use alice_agent::recordings::RecordingFolder;
use alice_agent::text::{suggestion, visible, visible_line};
use alice_agent::{AddonStatus, Home};
use anyhow::{Result, anyhow, bail};
use toml_edit::{DocumentMut, Item};

use super::candidate::{home_sandbox, load_pinned};
use super::pin::{self, Pin};
use super::{commands, kept, skill};
use crate::addon::replay;
use crate::home::settings;
use crate::operator::settings::RELOAD;
use crate::operator::status::{SETTLED, STATUS};
use crate::operator::{Client, NotRunning};
use crate::terminal::{NOTICE, paint};

pub fn unknown(config: &Config, name: &str) -> anyhow::Error {
    let hint = suggestion(
        name,
        config
            .addons
            .iter()
            .map(|addon| addon.name.as_str())
            .chain(config.plugins.iter().map(|plugin| plugin.name.as_str())),
    );
    anyhow!("there is no addon `{name}`.{hint}")
}

/// The addons' states under the config as it is now, once they have loaded.
pub async fn states(client: Client) -> Result<Vec<AddonStatus>> {
    let status = async {
        client.send(RELOAD, &()).await?;
        client.send(STATUS, &SETTLED).await
    };
    let status = status.await;
    client.close().await;
    Ok(status?.instance.addons)
}

pub fn check_name_is_free(config: &Config, name: &str) -> Result<()> {
    if config.has_addon_or_plugin(name) || skill::installed(&config.home, name).is_some() {
        bail!("an addon, a plugin or a skill is named `{name}` already; give this one another --name");
    }
    Ok(())
}

/// As [`take_effect`], without a word on any addon's state.
pub async fn reload(home: &Home) -> Result<()> {
    match Client::new(home, None)?.send(RELOAD, &()).await {
        Err(error) if !error.is::<NotRunning>() => {
            bail!("the config is written, but Alice did not take it up: {error}")
        }
        _ => Ok(()),
    }
}

/// Has a running Alice take up the edit before the command ends.
pub async fn take_effect(home: &Home, name: &str) -> Result<()> {
    let states = match states(Client::new(home, None)?).await {
        Err(error) if error.is::<NotRunning>() => return Ok(()),
        Err(error) => bail!("the config is written, but Alice did not take it up: {error}"),
        Ok(states) => states,
    };
    if let Some(cause) = states.into_iter().find(|addon| addon.name == name).and_then(|addon| addon.cause) {
        tell!("{}", paint(NOTICE, format!("The running Alice cannot use `{name}`: {}", visible(&cause))));
    }
    Ok(())
}

/// The channel of a connector that `connectors.json` does not have yet.
async fn unlisted_channel(config: &Config, addon: &AddonConfig) -> Result<Option<String>> {
    let Some(pin) = Pin::read(&config.home, &addon.name)?.filter(|_| addon.connector.is_none()) else {
        return Ok(None);
    };
    // A pack that is off gets its tools back first, and its connector at the next `enable`.
    if pin.channel.is_some() || !addon.enabled {
        return Ok(pin.channel);
    }
    let sandbox = home_sandbox(config)?;
    let loaded = load_pinned(&config.home, &sandbox, &addon.name, &pin).await;
    Ok(loaded.filter(|loaded| loaded.exports.sender).map(|_| addon.name.clone()))
}

pub async fn switch(home: &Home, name: &str, enabled: bool) -> Result<()> {
    let config = Config::load(home)?;
    match config.addons.iter().find(|addon| addon.name == name) {
        Some(addon) => {
            if enabled && let Some(channel) = unlisted_channel(&config, addon).await? {
                settings::switch_connector(home, &channel, true)?;
            }
            // A connector can be off in both files, and each round switches one.
            for _ in 0..2 {
                if Config::load(home)?
                    .addons
                    .iter()
                    .any(|addon| addon.name == name && addon.enabled != enabled)
                {
                    settings::switch_addon(home, name, enabled)?;
                }
            }
            take_effect(home, name).await?;
        }
        None if skill::installed(home, name).is_some() => skill::switch(home, name, enabled)?,
        None => return Err(unknown(&config, name)),
    }
    tell!("`{name}` is {}.", if enabled { "on" } else { "off" });
    Ok(())
}

pub async fn remove(home: &Home, name: &str) -> Result<()> {
    let config = Config::load(home)?;
    let Some(addon) = config.addons.iter().find(|addon| addon.name == name) else {
        return if skill::installed(home, name).is_some() {
            skill::remove(home, name)
        } else {
            Err(unknown(&config, name))
        };
    };
    let pin = Pin::read(home, name)?;
    match &addon.connector {
        Some((channel, _)) if channel == WEB => bail!("`{name}` is always on, so that you keep control"),
        _ if pin.is_none() => {
            bail!(
                "`{name}` is part of Alice; {} turns it off",
                home.command(&format!("addon disable {name}"))
            )
        }
        Some((channel, entry)) if entry.enabled => settings::switch_connector(home, channel, false)?,
        _ => {}
    }
    if let Some(pin) = pin.filter(|pin| pin.grants.store || addon.connector.is_some()) {
        kept::remember_removed(home, name, pin)?;
    }
    settings::edit_document(home, |document| {
        pin::erase(document, name);
        unlist(document, name, addon.connector.as_ref().map(|(channel, _)| channel.as_str()));
        commands::revoke(document, &config, name)
    })?;
    take_effect(home, name).await?;
    kept::forget_previous(home, name)?;
    kept::tidy(home, name)?;
    replay::flush(home).await?;
    RecordingFolder::of(home).remove(name)?;
    delete_secrets(home, addon).await?;
    tell!("Removed `{name}`.");
    Ok(())
}

/// Deletes an addon's stored secrets, and signs it out.
pub async fn delete_secrets(home: &Home, addon: &AddonConfig) -> Result<()> {
    let name = &addon.name;
    match logout(home, name, Some(addon)).await? {
        LoggedOut::WasNotSignedIn => {}
        outcome => tell!("Signed out of `{name}`. {outcome}"),
    }
    for secret in &addon.secrets {
        if kept::delete(&home.secret_file(&format!("{name}.{}", secret.name)))? {
            tell!("Deleted its stored secret `{}`.", visible_line(&secret.name));
        }
    }
    Ok(())
}

/// Takes the addon out of `[strangers]` and `[chats]`, so that strangers do not get a later addon of the
/// same name, and no chat's table is left without its connector.
pub fn unlist(document: &mut DocumentMut, name: &str, channel: Option<&str>) {
    let take_out = |reach: &mut Item| {
        let list =
            reach.as_table_like_mut().and_then(|reach| reach.get_mut("addons")).and_then(Item::as_array_mut);
        list.into_iter().for_each(|list| list.retain(|listed| listed.as_str() != Some(name)));
    };
    document.get_mut("strangers").into_iter().for_each(take_out);
    let Some(chats) = document.get_mut("chats").and_then(Item::as_table_like_mut) else { return };
    chats.iter_mut().for_each(|(_, reach)| take_out(reach));
    let is_its_own = |chat: &&str| chat.split('/').next() == Some(channel.unwrap_or(name));
    let own: Vec<_> = chats.iter().map(|(chat, _)| chat).filter(is_its_own).map(str::to_owned).collect();
    for chat in own {
        chats.remove(&chat);
        tell!("Its table [chats.\"{}\"] goes with it.", visible_line(&chat));
    }
}
