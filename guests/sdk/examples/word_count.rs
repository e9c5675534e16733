//! A first tool.

use alice_sdk::{Capability, Result, export, fs, manifest, tool};

/// Counts the words in a file.
#[tool(read_only)]
fn word_count(
    /// The file, such as notes.txt.
    path: &str,
) -> Result<String> {
    Ok(fs::read_to_string(path)?.split_whitespace().count().to_string())
}

export! {
    manifest: manifest!().request([Capability::Read("workspace")]),
    tools: [word_count],
}
