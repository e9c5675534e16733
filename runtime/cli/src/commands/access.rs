//! Who and what gets in: `alice secret`, `token` and `pair`.

use alice_agent::config::{Config, SecretValue};
use alice_agent::text::{suggestion, visible_line};
use anyhow::{Result, anyhow, bail};

use crate::home::{model_choice, model_table, settings, store_secret};
use crate::operator::Client;
use crate::operator::notify::{PAIR, Paired, Pairing};
use crate::operator::settings::RELOAD;
use crate::operator::tokens::{self, OWNER_NAME, TokenRequest};
use crate::terminal::read_secret;

#[derive(clap::Subcommand)]
pub enum Secret {
    /// Store a secret, read from the keyboard or from standard input
    #[command(after_help = "Example: alice secret set model.api_key < key.txt")]
    Set {
        /// ADDON.KEY for a secret under [addons.ADDON.secrets], or model.api_key
        name: String,
    },
    /// Delete a stored secret
    #[command(after_help = "Example: alice secret remove telegram.botToken")]
    Remove { name: String },
}

#[derive(clap::Args)]
pub struct Token {
    /// `mcp`, `mcp-ask`, a connector such as a2a, or `owner` for the token that opens everything
    #[arg(required_unless_present = "list")]
    pub surface: Option<String>,
    /// Who it is for. Each name has a token of its own
    #[arg(long, default_value = "default")]
    pub name: String,
    /// Stop accepting it
    #[arg(long)]
    pub revoke: bool,
    /// List the tokens' names
    #[arg(long, conflicts_with_all = ["surface", "revoke"])]
    pub list: bool,
}

pub async fn secret(client: &Client, command: Secret) -> Result<()> {
    let home = &client.home;
    match command {
        Secret::Set { name } => {
            let name = full_name(&name, &Config::load(home)?.secret_names())?;
            let value = SecretValue::new(&read_secret(&name).await?)
                .0
                .map_err(|problem| anyhow!("nothing was stored: {problem}"))?;
            store_secret(home, &name, &value)?;
            if name == model_table::KEY && Config::load(home)?.model.options.api_key.is_none() {
                settings::edit_table(home, &["model"], model_choice::name_stored_key)?;
            }
            tell!("Stored {name}.");
        }
        Secret::Remove { name } => {
            let name = full_name(&name, &Config::load(home)?.secret_names()).unwrap_or(name);
            std::fs::remove_file(home.secret_file(&name))
                .map_err(|error| anyhow!("{name} was not removed: {error}"))?;
            tell!("Removed {name}.");
        }
    }
    if client.is_served().await {
        client.send(RELOAD, &()).await?;
    }
    Ok(())
}

/// A secret's `ADDON.KEY`. The key alone is enough if only one addon has it.
fn full_name(name: &str, known: &[String]) -> Result<String> {
    let matching: Vec<_> =
        known.iter().filter(|full| *full == name || full.ends_with(&format!(".{name}"))).collect();
    if let [only] = matching.as_slice() {
        return Ok((*only).clone());
    }
    let hint = suggestion(name, known.iter().map(String::as_str));
    bail!("`{name}` is not one of the secrets that alice.toml names: {}.{hint}", known.join(", "))
}

pub async fn token(client: &Client, Token { surface, name, revoke, .. }: Token) -> Result<()> {
    let Some(surface) = surface else {
        for token in client.send(tokens::LIST, &()).await? {
            say!("{} {}", visible_line(&token.surface), visible_line(&token.name));
        }
        return Ok(());
    };
    let issued = match surface.as_str() {
        OWNER_NAME if revoke => {
            bail!("to replace the owner's token, delete data/owner-token and restart her")
        }
        OWNER_NAME => client.send(tokens::OWNER_TOKEN, &()).await?,
        _ => client.send(tokens::ISSUE, &TokenRequest { surface, name, revoke }).await?,
    };
    match issued.token {
        Some(token) => say!("{}", visible_line(&token)),
        None => tell!("Revoked."),
    }
    Ok(())
}

pub async fn pair(client: &Client, connector: String, revoke: bool) -> Result<()> {
    let pairing = Pairing { connector, revoke };
    match client.send(PAIR, &pairing).await? {
        Paired::Revoked { unpaired } => tell!("Chats unpaired: {unpaired}."),
        Paired::Code { code, daemon } => {
            tell!("Within ten minutes, send her this in a private chat on {}:", pairing.connector);
            say!("/pair {code}");
            tell!("If the app keeps the slash for itself, as Slack and Element do, type ! in its place.");
            if !daemon {
                tell!("She hears it once {} is running.", client.home.command("run"));
            }
        }
    }
    Ok(())
}
