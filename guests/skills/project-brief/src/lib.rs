//! A skill that outlines a project. It opens no file itself, and composes the file tools instead.

use alice_sdk::{Capability, Result, Value, catalog, export, json, manifest, tool};

/// Files that say what a project is, the most telling first.
const KEY_FILES: [&str; 12] = [
    "README.md",
    "README.rst",
    "README.txt",
    "README",
    "Cargo.toml",
    "package.json",
    "pyproject.toml",
    "go.mod",
    "pom.xml",
    "Gemfile",
    "CMakeLists.txt",
    "Makefile",
];
const MAX_KEY_FILES: usize = 3;
const MAX_SECTION_CHARS: usize = 1500;

/// Outlines a project: its files, its README and build files, and its TODO notes.
#[tool(read_only)]
fn project_brief(
    /// The project's folder. Leave it out for the workspace.
    path: Option<String>,
) -> Result<String> {
    let folder = path.as_deref().filter(|path| !path.is_empty()).unwrap_or(".");
    outline(folder, |tool, arguments| Ok(catalog::invoke(tool, &arguments)?.text))
}

fn outline(folder: &str, call: impl Fn(&str, Value) -> Result<String>) -> Result<String> {
    let listing = call("list_files", json!({ "path": folder }))?;
    // One part that cannot be read should not cost the rest of the outline.
    let attempt =
        |tool, arguments| call(tool, arguments).unwrap_or_else(|failure| format!("Not read: {failure}"));

    let mut sections = vec![section("Files", &listing)];
    for name in KEY_FILES.iter().filter_map(|name| listed(&listing, name)).take(MAX_KEY_FILES) {
        let path = format!("{}/{name}", folder.trim_end_matches('/'));
        sections.push(section(name, &attempt("read_file", json!({ "path": path }))));
    }
    sections
        .push(section("Unfinished", &attempt("grep", json!({ "pattern": "TODO|FIXME", "path": folder }))));
    Ok(sections.join("\n\n"))
}

/// The name as the listing spells it.
fn listed<'a>(listing: &'a str, name: &str) -> Option<&'a str> {
    listing.lines().filter_map(|line| line.split(" (").next()).find(|file| file.eq_ignore_ascii_case(name))
}

fn section(title: &str, text: &str) -> String {
    match text.char_indices().nth(MAX_SECTION_CHARS) {
        Some((end, _)) => format!("## {title}\n{}\n[only the start is shown]", &text[..end]),
        None => format!("## {title}\n{}", text.trim_end()),
    }
}

export! {
    manifest: manifest!().request(["list_files", "read_file", "grep"].map(Capability::Tool)),
    instructions: include_str!("instructions.md"),
    tools: [project_brief],
}

#[cfg(test)]
mod tests {
    use alice_sdk::Failure;

    use super::*;

    #[test]
    fn it_reads_the_key_files_that_exist_and_survives_one_that_fails() {
        let brief = outline("app/", |tool, arguments| match (tool, arguments["path"].as_str().unwrap()) {
            ("list_files", "app/") => {
                Ok("Cargo.toml (9 bytes)\nreadme.md (3 KB)\nold Makefile (1 KB)".into())
            }
            ("read_file", "app/readme.md") => Ok("é".repeat(MAX_SECTION_CHARS + 1)),
            ("read_file", "app/Cargo.toml") => Err(Failure::denied("no grant")),
            ("grep", "app/") => Ok("main.rs:1: TODO".into()),
            other => panic!("unexpected call {other:?}"),
        });
        let ending = "é\n[only the start is shown]\n\n## Cargo.toml\nNot read: no grant\n\n## Unfinished\nmain.rs:1: TODO";
        assert!(brief.unwrap().ends_with(ending));
    }

    #[test]
    fn a_folder_that_cannot_be_listed_is_a_failure() {
        assert_eq!(outline("x", |_, _| Err(Failure::not_found("gone"))), Err(Failure::not_found("gone")));
    }
}
