use alice_sdk::{Capability, Result, catalog, export, json, manifest, tool};

/// Counts the words in a file.
#[tool(read_only)]
fn count_words(
    /// The file, such as notes.txt.
    path: &str,
) -> Result<String> {
    // Another addon reads the file, under its own grants.
    let file = catalog::invoke("read_file", &json!({ "path": path }))?;
    Ok(report(path, &file.text))
}

fn report(path: &str, text: &str) -> String {
    format!("Words in {path}: {}", text.split_whitespace().count())
}

export! {
    manifest: manifest!().request([Capability::Tool("read_file")]),
    instructions: include_str!("instructions.md"),
    tools: [count_words],
}

#[cfg(test)]
mod tests {
    #[test]
    fn counts_across_lines() {
        assert_eq!(super::report("a.txt", "one two\nthree\n"), "Words in a.txt: 3");
    }
}
