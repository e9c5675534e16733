//! `alice addon add URL`, where the address is that of an MCP server.

use alice_agent::Home;
use alice_agent::config::Config;
use alice_agent::oauth::{Probe, probe};
use anyhow::{Result, bail};
use url::{Host, Url};

use super::choices::Choices;
use super::manage;
use super::pin::set_keys;
use crate::home::settings;

pub struct Remote {
    url: Url,
    needs_sign_in: bool,
}

impl Remote {
    /// The MCP server at `source`, if there is one.
    pub async fn find(source: &str) -> Option<Self> {
        let is_possible = |url: &Url| url.scheme().starts_with("http") && !url.path().ends_with(".wasm");
        let url = Url::parse(source).ok().filter(is_possible)?;
        let found = probe(source).await.ok().filter(|found| *found != Probe::Other)?;
        Some(Self { url, needs_sign_in: found == Probe::ServerWithSignIn })
    }

    /// `tracker` for `mcp.tracker.example`.
    fn default_name(&self) -> &str {
        let Some(Host::Domain(host)) = self.url.host() else { return "server" };
        host.split('.').find(|label| !["mcp", "api", "www"].contains(label)).unwrap_or("server")
    }

    pub async fn add(&self, home: &Home, name: Option<&str>, choices: &Choices) -> Result<()> {
        let (url, name) = (&self.url, name.unwrap_or(self.default_name()));
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            bail!(
                "that is an MCP server, but its address may hold a key, so it was not stored. \
                 Describe the server in alice.toml yourself, as docs/mcp.md shows"
            );
        }
        if choices.has_any() {
            bail!("that is an MCP server, which takes no grants or settings. Add it without those flags");
        }
        say!("{url} is an MCP server. It gets the arguments of each call that you approve.\n");
        choices.confirm(&format!("Add it as `{name}`?")).await?;
        crate::home::ensure(home)?;
        manage::check_name_is_free(&Config::load(home)?, name)?;
        settings::edit_document(home, |document| {
            set_keys(
                settings::table_at(document, &["addons", name])?,
                "mcp",
                &serde_json::json!({"url": url.as_str()}),
            )
        })?;
        manage::reload(home).await?;
        let accept = home.command(&format!("mcp accept {name}"));
        match self.needs_sign_in {
            true => {
                let login = home.command(&format!("login {name}"));
                tell!("Added `{name}`. It needs a sign-in: run {login}, and then {accept}.");
            }
            false => tell!("Added `{name}`. {accept} shows its tools, and accepts them."),
        }
        Ok(())
    }
}
