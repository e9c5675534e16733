//! Looking at components, pinning them and publishing them.

mod candidate;
mod change;
mod choices;
mod commands;
#[cfg(test)]
mod fuzz;
mod kept;
mod list;
mod manage;
mod oci;
mod pin;
mod pinning;
mod plugin;
mod remote;
mod replaying;
mod session;
mod show;
mod skill;
mod source;

use std::path::PathBuf;
use std::process::ExitCode;

use alice_agent::Home;
use anyhow::{Result, bail};

use choices::Choices;
pub use commands::is_shell_word;
pub use pinning::repin;
pub use replaying::examine_without_home;

use super::replay::Saving;
use crate::operator::Start;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what an addon is and what it asks for, and grant it nothing
    #[command(after_help = "Example: alice addon inspect weather.wasm")]
    Inspect {
        /// A component, a SKILL.md folder, a URL, oci://REF, or an installed or bundled addon's name
        source: String,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Install an addon: show it, ask what it may do, and pin it in alice.toml
    #[command(
        after_help = "Example: alice addon add oci://registry.example.com/team/weather:1.0 --secret-env key=WEATHER_KEY"
    )]
    Add {
        /// A component, a SKILL.md folder, a Claude Code plugin's folder, a URL, oci://REF, bundled:NAME or an MCP server's URL; with --from-home, its name there
        source: String,
        /// Install it under this name, not its own
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        fetch: Fetch,
        #[command(flatten)]
        choices: Choices,
    },
    /// Pin another version of an addon, or change its grants, settings and secrets
    #[command(after_help = "Example: alice addon update weather --from-home ~/alpha\n\n\
        With no SOURCE it looks where the addon came from, unless a grant, setting or secret is given: \
        then the component stays as it is.")]
    Update {
        /// The addon, as `alice addon list` names it
        name: String,
        /// A component, a SKILL.md folder, a URL, oci://REF or bundled:NAME
        #[arg(conflicts_with = "from_home")]
        source: Option<String>,
        #[command(flatten)]
        fetch: Fetch,
        #[command(flatten)]
        choices: Choices,
    },
    /// Run an addon, or another version of it, against its recorded calls, and show what differs
    #[command(after_help = "Example: alice addon replay weather weather-2.wasm\n\n\
        It fetches nothing and applies nothing. The exit status is 1 if any call differs.")]
    Replay {
        /// The addon, as `alice addon list` names it
        name: String,
        /// A component, a URL, oci://REF or bundled:NAME [default: the pinned version]
        #[arg(conflicts_with = "from_home")]
        source: Option<String>,
        #[command(flatten)]
        fetch: Fetch,
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        saving: Saving,
    },
    /// Go back to the version that was pinned before
    #[command(after_help = "Example: alice addon rollback weather")]
    Rollback { name: String },
    /// List the addons, with their states and grants
    #[command(after_help = "Example: alice addon list --json")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Turn an addon on
    #[command(after_help = "Example: alice addon enable weather")]
    Enable { name: String },
    /// Turn an addon off, and keep its pin and grants
    #[command(after_help = "Example: alice addon disable weather")]
    Disable { name: String },
    /// Uninstall an addon, and delete its components, stored secrets and recorded calls
    #[command(after_help = "Example: alice addon remove weather")]
    Remove { name: String },
    /// Publish a component to a registry, with Docker's stored credentials
    #[command(
        after_help = "Example: alice addon push weather.wasm oci://registry.example.com/team/weather:1.0"
    )]
    Push {
        /// A component, or an installed addon's name
        source: String,
        /// oci://REGISTRY/REPOSITORY:TAG
        reference: String,
        /// Move a tag that holds other bytes. Whoever pinned those will refuse these
        #[arg(long)]
        force: bool,
    },
    /// The child that gets a pinned component for the daemon.
    #[command(hide = true)]
    PullPinned { reference: String, sha256: String, file: PathBuf },
}

#[derive(clap::Args)]
pub struct Fetch {
    /// Take the very component that another home has pinned, and none of its settings, secrets or data
    #[arg(long, value_name = "DIR")]
    from_home: Option<PathBuf>,
    /// Refuse any component but the one with this SHA-256
    #[arg(long, value_name = "HEX", value_parser = parse_digest)]
    sha256: Option<String>,
    /// Speak to the console through the daemon, and not to a terminal.
    #[arg(long, hide = true)]
    relay: bool,
    /// The source is the console's temporary copy of a file, so no update may look there.
    #[arg(long, hide = true)]
    uploaded: bool,
}

impl Fetch {
    async fn get(&self, source: &str) -> Result<source::Fetched> {
        let mut fetched = source::fetch(source, self.sha256.as_deref()).await?;
        if let source::Fetched::Component(component) = &mut fetched {
            component.origin.take_if(|_| self.uploaded);
        }
        Ok(fetched)
    }

    fn refuse_for_plugin(&self) -> Result<()> {
        if self.from_home.is_some() || self.sha256.is_some() {
            bail!("--from-home and --sha256 are for components; name the plugin's folder without them");
        }
        Ok(())
    }
}

fn parse_digest(text: &str) -> Result<String> {
    let digest = text.strip_prefix("sha256:").unwrap_or(text).to_lowercase();
    if digest.len() != 64 || hex::decode(&digest).is_err() {
        bail!("a SHA-256 is 64 hexadecimal digits");
    }
    Ok(digest)
}

pub async fn run(home: Option<PathBuf>, command: Command, start: Start) -> Result<ExitCode> {
    if matches!(&command, Command::Add { fetch, .. } | Command::Update { fetch, .. } if fetch.relay) {
        crate::terminal::relay::start();
    }
    let is_given = home.is_some();
    let located = || crate::home::locate(home.clone());
    let filled = || -> Result<Home> {
        let home = located()?;
        if is_given { crate::home::require(&home) } else { crate::home::ensure(&home) }.map(|()| home)
    };
    let is_plugin = |name: &str| located().is_ok_and(|home| plugin::is_installed(&home, name));
    match command {
        Command::Inspect { source, json } if plugin::folder(&source).is_some() || is_plugin(&source) => {
            plugin::inspect(&located()?, &source, json)?;
        }
        Command::Update { name, source, fetch, choices } if is_plugin(&name) => {
            fetch.refuse_for_plugin()?;
            plugin::update(&filled()?, &name, source.as_deref(), &choices).await?;
        }
        Command::Rollback { name } if is_plugin(&name) => {
            let update = located()?.command(&format!("addon update {name} FOLDER"));
            bail!("no earlier version of a plugin is kept; {update} installs any version");
        }
        Command::Enable { name } if is_plugin(&name) => plugin::switch(&filled()?, &name, true).await?,
        Command::Disable { name } if is_plugin(&name) => plugin::switch(&filled()?, &name, false).await?,
        Command::Remove { name } if is_plugin(&name) => plugin::remove(&filled()?, &name).await?,
        Command::Inspect { source, json } => show::inspect(located().ok().as_ref(), &source, json).await?,
        Command::Add { source, name, fetch, choices } => {
            // The usual home is made only once the addon has been accepted.
            let home = if is_given { filled()? } else { located()? };
            crate::home::leftovers::clear(&home);
            match plugin::folder(&source).filter(|_| fetch.from_home.is_none()) {
                Some(folder) => {
                    fetch.refuse_for_plugin()?;
                    plugin::add(&home, &folder, name.as_deref(), &choices).await?;
                }
                None => pinning::add(&home, &source, name, &fetch, &choices).await?,
            }
        }
        Command::Update { name, source, fetch, choices } => {
            pinning::update(&filled()?, &name, source.as_deref(), &fetch, &choices).await?;
        }
        Command::Replay { name, source, fetch, json, saving } => {
            let home = located()?;
            crate::home::require(&home)?;
            return replaying::replay(&home, &name, source.as_deref(), &fetch, &saving, json).await;
        }
        Command::Rollback { name } => pinning::rollback(&filled()?, &name).await?,
        Command::List { json } => list::list(&filled()?, json, start).await?,
        Command::Enable { name } => manage::switch(&filled()?, &name, true).await?,
        Command::Disable { name } => manage::switch(&filled()?, &name, false).await?,
        Command::Remove { name } => manage::remove(&filled()?, &name).await?,
        Command::Push { source, reference, force } => {
            let home = located().ok();
            let registry = oci::Registry::open(&reference)?;
            let component = source::find(home.as_ref(), &source).await?.component()?;
            let candidate = candidate::Candidate::examine(component, home.as_ref()).await?;
            say!("{}", registry.push(&candidate, force).await?);
        }
        Command::PullPinned { reference, sha256, file } => {
            let component = source::fetch(&reference, Some(&sha256)).await?.component()?;
            kept::write(&file, &component.bytes)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
