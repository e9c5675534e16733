//! `tool_search`: finds tools by name or by what they do. `deferred` then offers them.

use alice_documents::ToolOutput;
use serde_json::json;

use super::deferred::{LOADED_TOOLS, count_loadable};
use super::sub_turn::start_of;
use crate::addons::Tool;
use crate::error::{AgentError, Result};
use crate::search::Search;

const MAX_FOUND: usize = 8;
/// More can be loaded by name.
const MAX_NAMED: usize = 24;
const MAX_DESCRIPTION_BYTES: usize = 200;

pub(super) async fn run(
    search: &Search,
    tools: &[Tool],
    query: &str,
    context_window: u64,
) -> Result<ToolOutput> {
    if query.is_empty() {
        return Err(AgentError::Invalid(
            "The query is empty. Give a tool's name, or what you want to do.".into(),
        ));
    }
    let found = match named(tools, query) {
        Some(named) => named,
        None => ranked(search, tools, query).await?,
    };
    let (loaded, others) = found.split_at(count_loadable(&found, context_window));
    let describe = |tool: &Tool| {
        format!("\n{}: {}", tool.name, start_of(&tool.spec().description, MAX_DESCRIPTION_BYTES))
    };
    let list = |heading: &str, tools: &[Tool]| match tools {
        [] => String::new(),
        _ => format!("{heading}{}", tools.iter().map(describe).collect::<String>()),
    };
    let text = match found.is_empty() {
        true => "No tool matches. Try other words, or a name from your list.".into(),
        false => {
            list("You can now call these:", loaded)
                + &list("\nThese did not fit too. Load one by its name when you need it:", others)
        }
    };
    let names: Vec<_> = loaded.iter().map(|tool| &tool.name).collect();
    Ok(ToolOutput { data: Some(json!({LOADED_TOOLS: names})), ..ToolOutput::new(text) })
}

/// The tools of a query that is only a list of names, each with or without its addon's prefix.
fn named(tools: &[Tool], query: &str) -> Option<Vec<Tool>> {
    let mut found = Vec::new();
    for word in query.split([',', ' ', '\n']).filter(|word| !word.is_empty()) {
        let is_named = |tool: &&Tool| {
            tool.name == word || tool.name.split_once("__").is_some_and(|(_, own)| own == word)
        };
        let before = found.len();
        found.extend(tools.iter().filter(is_named).cloned());
        if found.len() == before {
            return None;
        }
    }
    found.truncate(MAX_NAMED);
    Some(found)
}

async fn ranked(search: &Search, tools: &[Tool], query: &str) -> Result<Vec<Tool>> {
    let entries: Vec<_> =
        tools.iter().map(|tool| (tool.name.as_str(), tool.spec().description.as_str())).collect();
    Ok(search.rank(&entries, query).await?.into_iter().take(MAX_FOUND).map(|at| tools[at].clone()).collect())
}
