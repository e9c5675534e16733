//! The agent's notes and earlier conversations.

mod close;

use alice_sdk::documents::Note;
use alice_sdk::{Capability, Failure, Result, ToolOutput, export, json, manifest, memory, tool};

use close::is_close;

const DEFAULT_LIMIT: u32 = 5;
/// Of this many notes that a search for a new one finds, the closest few are named.
const MAX_COMPARED: u32 = 10;
const MAX_CLOSE: usize = 3;

/// Remembers a fact for later conversations. If it outdates a note, replace that one.
#[tool]
fn memory_save(
    /// The fact, as a full sentence.
    text: &str,
    /// The id of the note that it replaces.
    replaces: Option<String>,
) -> Result<ToolOutput> {
    let (text, replaces) = (text.trim(), replaces.as_deref().map(str::trim).filter(|id| !id.is_empty()));
    if text.is_empty() {
        return Err(Failure::invalid("The text is empty. Give the fact to remember."));
    }
    let mut others = memory::search(text, MAX_COMPARED)?;
    let id = memory::save(text)?;
    let is_repeat = others.iter().any(|note| note.id == id);
    let mut said = format!("{} as note {id}.", if is_repeat { "Already saved" } else { "Saved" });
    if let Some(old) = replaces.filter(|old| *old != id) {
        memory::forget(old)?;
        said += &format!("\nIt replaces note {old}.");
    }
    others.retain(|note| note.id != id && Some(note.id.as_str()) != replaces && is_close(text, &note.text));
    others.truncate(MAX_CLOSE);
    if !others.is_empty() {
        said += "\nThese notes are close to it. Any that it outdates should be forgotten:";
        said.extend(others.iter().map(|note| format!("\n{}", line(note))));
    }
    let close: Vec<_> = others.iter().map(|note| &note.id).collect();
    Ok(ToolOutput::new(said).with_data(json!({ "id": id, "close": close })))
}

/// Finds facts that you saved earlier.
#[tool(read_only)]
fn memory_search(
    /// Words to look for.
    query: &str,
    #[schemars(range(min = 1, max = 50))] limit: Option<u32>,
) -> Result<ToolOutput> {
    let notes = memory::search(query, limit.unwrap_or(DEFAULT_LIMIT))?;
    Ok(ToolOutput::lines(notes.iter().map(line), "No saved note matches.")
        .with_data(json!({ "notes": notes })))
}

/// Deletes a saved fact.
#[tool]
fn memory_forget(
    /// The note's id.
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

fn line(note: &Note) -> String {
    format!("Note {} ({}): {}", note.id, day(&note.saved_at), note.text)
}

fn day(time: &str) -> &str {
    time.split_once('T').map_or(time, |(day, _)| day)
}

export! {
    manifest: manifest!().request([Capability::Memory, Capability::Sessions]),
    tools: [memory_save, memory_search, memory_forget, session_search],
}
