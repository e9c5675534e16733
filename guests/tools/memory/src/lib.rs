//! The agent's notes and earlier conversations.

use alice_sdk::{Capability, Failure, Result, ToolOutput, export, json, manifest, memory, tool};

const DEFAULT_LIMIT: u32 = 5;

/// Remembers a fact for later conversations.
#[tool]
fn memory_save(
    /// The fact, as a full sentence.
    text: &str,
) -> Result<ToolOutput> {
    if text.trim().is_empty() {
        return Err(Failure::invalid("The text is empty. Give the fact to remember."));
    }
    let id = memory::save(text.trim())?;
    Ok(ToolOutput::new(format!("Saved as note {id}.")).with_data(json!({ "id": id })))
}

/// Finds facts that you saved earlier.
#[tool(read_only)]
fn memory_search(
    /// Words to look for.
    query: &str,
    #[schemars(range(min = 1, max = 50))] limit: Option<u32>,
) -> Result<ToolOutput> {
    let notes = memory::search(query, limit.unwrap_or(DEFAULT_LIMIT))?;
    let lines = notes.iter().map(|note| format!("Note {} ({}): {}", note.id, day(&note.saved_at), note.text));
    Ok(ToolOutput::lines(lines, "No saved note matches.").with_data(json!({ "notes": notes })))
}

/// Deletes a saved fact.
#[tool]
fn memory_forget(
    /// The note's id, from memory_search.
    id: &str,
) -> Result<String> {
    memory::forget(id)?;
    Ok(format!("Forgot note {id}."))
}

/// Finds what was said in earlier conversations.
#[tool(read_only)]
fn session_search(
    /// Words to look for.
    query: &str,
    #[schemars(range(min = 1, max = 50))] limit: Option<u32>,
) -> Result<ToolOutput> {
    let excerpts = memory::search_sessions(query, limit.unwrap_or(DEFAULT_LIMIT))?;
    let lines = excerpts.iter().map(|said| {
        format!("{} in {}/{}, {}: {}", day(&said.at), said.connector, said.chat, said.role, said.text)
    });
    Ok(ToolOutput::lines(lines, "No earlier conversation matches.")
        .with_data(json!({ "excerpts": excerpts })))
}

fn day(time: &str) -> &str {
    time.split_once('T').map_or(time, |(day, _)| day)
}

export! {
    manifest: manifest!().request([Capability::Memory, Capability::Sessions]),
    tools: [memory_save, memory_search, memory_forget, session_search],
}
