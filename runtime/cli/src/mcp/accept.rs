//! `alice mcp accept`: shows the tools of an MCP server, and pins them.

use alice_agent::McpReview;
use anyhow::{Result, bail};
use serde_json::{Value, json};

use crate::link::{Link, with_query};
use crate::output;

pub async fn accept(link: &Link, addon: &str, yes: bool) -> Result<()> {
    // The server may have been added to the config a moment ago.
    link.post::<Value>("/api/reload", json!({})).await?;
    let review: McpReview = link.get(&with_query("/api/mcp-tools", &[("addon", Some(addon))])).await?;
    if review.accepted {
        tell!("The tools of `{addon}` are those that were accepted.");
        return Ok(());
    }
    say!("{}", output::paint_diff(&review.preview).trim_end());
    if !yes {
        if !output::is_interactive() {
            bail!("nothing was accepted, since there is no terminal to ask in; pass --yes to accept");
        }
        let answer = output::ask("Accept these tools? [y/N]").await.unwrap_or_default();
        if !["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
            bail!("nothing was accepted");
        }
    }
    link.post::<Value>(&format!("/api/mcp-tools/{addon}"), json!({"digest": review.digest})).await?;
    tell!("Accepted the tools of `{addon}`.");
    Ok(())
}
