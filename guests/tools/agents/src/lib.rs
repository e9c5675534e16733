//! Asks other agents, over A2A.

mod client;

use std::collections::BTreeMap;

use alice_sdk::documents::{Secret, Setting};
use alice_sdk::{Capability, Failure, Manifest, Result, ToolOutput, config, export, manifest, tool};
use serde::Deserialize;

use client::Endpoint;

/// A manifest must name each secret, and each agent needs a token of its own.
const TOKENS: [&str; 8] = ["token", "token2", "token3", "token4", "token5", "token6", "token7", "token8"];

#[derive(Deserialize)]
struct Settings {
    agents: BTreeMap<String, Agent>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Agent {
    url: String,
    #[serde(default)]
    description: String,
}

/// Lists the other agents that you can ask, and what each is for.
#[tool(read_only, offered_with = ["agents"])]
fn list_agents() -> Result<ToolOutput> {
    let Settings { agents } = config::settings()?;
    let lines = agents.iter().map(|(name, agent)| format!("{name}: {}", agent.description));
    Ok(ToolOutput::lines(lines, "The config names no agent."))
}

/// Sends a message to another agent, and returns its answer.
#[tool(offered_with = ["agents"])]
fn ask_agent(
    /// Its name, from list_agents.
    agent: &str,
    /// What to say. Leave it out to see how the task taskId stands.
    message: Option<String>,
    /// From an earlier answer, to go on with that conversation.
    context_id: Option<String>,
    /// From an earlier answer whose task was not over.
    task_id: Option<String>,
) -> Result<ToolOutput> {
    let Settings { agents } = config::settings()?;
    let Some(Agent { url, .. }) = agents.get(agent) else {
        let names: Vec<_> = agents.keys().map(String::as_str).collect();
        return Err(Failure::not_found(format!(
            "There is no agent {agent}. There are: {}.",
            names.join(", ")
        )));
    };
    let [message, context_id, task_id] =
        [message, context_id, task_id].map(|text| text.filter(|text| !text.trim().is_empty()));
    let answer = match (message, task_id) {
        (Some(text), task_id) => Endpoint::discover(url)?.send(&text, context_id, task_id)?,
        (None, Some(task_id)) => Endpoint::discover(url)?.get(&task_id)?,
        (None, None) => return Err(Failure::invalid("Give a message, or the taskId of an earlier one.")),
    };
    answer.output(agent)
}

fn describe() -> Manifest {
    let manifest = manifest!()
        .request([Capability::Http("*")])
        .setting(Setting::new("agents", "For each agent's name, its `url` and a `description`."));
    TOKENS.iter().fold(manifest, |manifest, name| manifest.secret(Secret::new(name, "One agent's token.")))
}

export! {
    manifest: describe(),
    tools: [ask_agent, list_agents],
}
