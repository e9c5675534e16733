//! `alice addon replay`, and the replay that comes before an update.

use std::path::Path;
use std::process::ExitCode;

use alice_agent::Home;
use alice_agent::config::Config;
use anyhow::{Result, bail};

use super::candidate::{Candidate, home_sandbox, load_pinned};
use super::pin::Pin;
use super::{Fetch, manage, pinning, skill, source};
use crate::addon::replay::{Report, Saving, Trial, save};

/// Replays the calls of this home, and of the one that the candidate comes from.
pub async fn trial(
    config: &Config,
    name: &str,
    pin: &Pin,
    candidate: &Candidate,
    from_home: Option<&Path>,
) -> Result<Report> {
    // The pinned version and the programs are in the home's cache, and the candidate stays out of it.
    let sandbox = &candidate.sandbox.with_cache(&config.sandbox.cache_dir)?;
    let pinned = load_pinned(&config.home, sandbox, name, pin).await;
    let trial = Trial { config, name, sandbox, addon: &candidate.addon, pinned: pinned.as_deref() };
    trial.run(from_home.map(Home::new).as_ref()).await
}

pub async fn replay(
    home: &Home,
    name: &str,
    source: Option<&str>,
    fetch: &Fetch,
    saving: &Saving,
    json: bool,
) -> Result<ExitCode> {
    let config = &Config::load(home)?;
    let pin = match Pin::read(home, name)? {
        Some(pin) if pin.source.is_empty() => {
            bail!("`{name}` is an MCP server, whose calls are not recorded")
        }
        Some(pin) => pin,
        None if skill::installed(home, name).is_some() => {
            bail!("`{name}` is a SKILL.md folder; its scripts are recorded as calls of the shell")
        }
        None if config.addons.iter().any(|addon| addon.name == name) => {
            bail!("`{name}` is a connector, and connectors are not recorded")
        }
        None => return Err(manage::unknown(config, name)),
    };
    let candidate = match pinning::named(home, name, source, fetch).await? {
        Some(fetched) => Candidate::examine(fetched.component()?, Some(home)).await?,
        None => {
            let pinned = source::Fetched::Component(source::pinned(home, name, &pin)?);
            Candidate::load(pinned.expecting(fetch.sha256.as_deref())?.component()?, &home_sandbox(config)?)
                .await?
        }
    };
    if let Some(id) = &saving.save {
        let (sandbox, addon) = (&candidate.sandbox, &*candidate.addon);
        save(&Trial { config, name, sandbox, addon, pinned: None }, id, saving).await?;
        return Ok(ExitCode::SUCCESS);
    }
    let report = trial(config, name, &pin, &candidate, fetch.from_home.as_deref()).await?;
    let status = report.say(json)?;
    if report.is_empty() && !config.recordings.enabled {
        tell!("Recording is off, under [recordings] in alice.toml.");
    } else if candidate.addon.exports.sender {
        tell!("What it does as a connector is not recorded.");
    }
    Ok(status)
}

/// Compiles a component in a temporary folder.
pub async fn examine_without_home(source: &str) -> Result<Candidate> {
    Candidate::examine(source::fetch(source, None).await?.component()?, None).await
}
