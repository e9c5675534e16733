//! The rules that keep addons and the host apart.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::support::*;

fn files_in(folder: &Path) -> Vec<std::path::PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

#[test]
fn only_the_sandbox_knows_wasmtime_and_the_pipeline_knows_no_addon() {
    let root = repository();
    for name in ["agent", "cli", "model", "store"] {
        assert!(
            !fs::read_to_string(root.join(format!("runtime/{name}/Cargo.toml")))
                .unwrap()
                .contains("wasmtime"),
            "{name}"
        );
    }
    let tools = Alice::new().run(&["tools", "--json"]).json();
    let mut names: Vec<_> = tools.as_array().unwrap().iter().map(|tool| tool["name"].to_string()).collect();
    names.extend(
        ["web-chat", "files", "shell", "telegram", "discord", "a2a"].map(|name| json!(name).to_string()),
    );
    for file in
        ["pipeline", "calls"].iter().flat_map(|folder| files_in(&root.join("runtime/agent/src").join(folder)))
    {
        let source = fs::read_to_string(&file).unwrap();
        assert_eq!(names.iter().find(|name| source.contains(*name)), None, "{}", file.display());
    }
}

#[test]
fn a_bundled_addon_works_just_as_well_from_a_file() {
    let alice = Alice::new();
    for name in ["web-chat", "files"] {
        let bytes = fs::read(repository().join(format!("guests/bundled/{name}.wasm"))).unwrap();
        let pinned = format!("\"addons/{name}.wasm\"\nsha256 = \"{}\"", alice_agent::text::sha256(&bytes));
        alice.write(&format!("addons/{name}.wasm"), bytes);
        alice.replace("alice.toml", &format!("\"bundled:{name}\""), &pinned);
    }
    alice.model.push(Reply::call("read_file", json!({"path": "notes.txt"})));
    assert_has(&alice.start().chat("read")["text"], "flowerpot");
}

#[test]
fn the_tests_that_the_docs_name_exist() {
    let root = repository();
    let sources = ["tests/e2e", "runtime"].iter().flat_map(|folder| files_in(&root.join(folder)));
    let sources: String = sources.filter_map(|file| fs::read_to_string(file).ok()).collect();
    for page in ["security.md", "architecture.md"] {
        let text = fs::read_to_string(root.join("docs").join(page)).unwrap();
        let quoted = text.split('`').skip(1).step_by(2).filter_map(|code| code.rsplit("::").next());
        let named: Vec<_> =
            quoted.filter(|name| name.matches('_').count() >= 2 && !name.contains(' ')).collect();
        assert!(named.len() > 5, "{page}");
        for name in named {
            assert!(sources.contains(&format!("fn {name}(")), "{page} names {name}");
        }
    }
}
