//! The rules that keep the host's parts in layers, and addons and the host apart.

mod imports;

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::support::*;
use imports::Sources;

/// The top-level modules of crates under `runtime/`, by layer, the lowest first.
const LAYERS: &[(&str, &[&[&str]])] = &[("agent", AGENT), ("cli", CLI), ("sandbox", SANDBOX)];

const AGENT: &[&[&str]] = &[
    &["advice", "backoff", "caller", "home", "text", "workers"],
    &["config", "error", "env", "models"],
    &["profile", "search"],
    &["chats"],
    &["channels"],
    &["addons", "jobs"],
    &["recordings"],
    &["calls"],
    &["turns"],
    &["supervisor", "scheduler"],
    &["agent"],
];

/// `mcp`, `gateway`, `addon` and `commands` are beside each other, which a test below checks.
const CLI: &[&[&str]] = &[
    &["terminal", "process", "embedded"],
    &["home"],
    &["operator"],
    &["http"],
    &["mcp", "gateway", "addon", "commands"],
    &["instance"],
    &["args", "dispatch"],
];

const SANDBOX: &[&[&str]] = &[
    &["error", "limits", "secrets", "clock", "slots", "used", "temporary", "fuel", "log"],
    &["denial", "engine", "kill", "manifest", "sections"],
    &["tape"],
    &["programs", "nested"],
    &["files", "net"],
    &["authority", "repository"],
    &["instance"],
    &["ordinary", "response"],
    &["load"],
    &["sandbox"],
    &["replay"],
];

fn files_in(folder: &Path) -> Vec<std::path::PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

fn faults(src: &Path, layers: &[&[&str]]) -> Vec<String> {
    let sources = Sources::read(src);
    [sources.upward_imports(layers), sources.cycles(), sources.scattered_types()]
        .into_iter()
        .flatten()
        .collect()
}

#[test]
fn no_part_uses_one_above_it_and_no_folders_import_each_other() {
    for (name, layers) in LAYERS {
        let faults = faults(&repository().join("runtime").join(name).join("src"), layers);
        assert!(faults.is_empty(), "in runtime/{name}:\n{}", faults.join("\n"));
    }
}

#[test]
fn the_ways_in_stand_on_the_operator_api_and_not_on_each_other() {
    let (src, ways_in) = (repository().join("runtime/cli/src"), CLI[4]);
    // In layers of their own, first in one order and then in the other, any use of another is upward.
    let mut apart: Vec<_> = ways_in.chunks(1).collect();
    for _ in 0..2 {
        assert_eq!(faults(&src, &[&CLI[..4], &apart, &CLI[5..]].concat()), [""; 0]);
        apart.reverse();
    }
    let may_use_agent =
        |file: &Path| ["operator", "instance"].iter().any(|own| file.starts_with(src.join(own)));
    for file in files_in(&src).iter().filter(|file| !may_use_agent(file)) {
        let source = fs::read_to_string(file).unwrap();
        assert!(
            !source.split(|c: char| !c.is_alphanumeric()).any(|word| word == "Agent"),
            "{}",
            file.display()
        );
    }
}

#[test]
fn no_folders_of_the_store_or_the_models_import_each_other() {
    for name in ["store", "model"] {
        let cycles = Sources::read(&repository().join("runtime").join(name).join("src")).cycles();
        assert!(cycles.is_empty(), "in runtime/{name}: {cycles:?}");
    }
}

#[test]
fn the_check_of_the_layers_finds_each_way_to_break_them() {
    let sound = [
        ("lib.rs", "pub use high::High;"),
        ("low.rs", "// Not crate::high.\npub struct Low;\nimpl Low {\n}"),
        ("beside.rs", "use crate::low::Low;"),
        ("high/mod.rs", "use crate::{beside, low::Low};"),
        ("high/one/file.rs", "use super::super::two::Two;"),
        ("high/two/mod.rs", ""),
    ];
    for (file, added, fault) in [
        ("low.rs", "", None),
        ("low.rs", "use crate::high::High;", Some("`low` uses `high`, above it")),
        (
            "beside.rs",
            "use crate::{\n    low::{self, Low as L},\n    high::*,\n};",
            Some("`beside` uses `high`, above it"),
        ),
        ("low.rs", "fn f() { super::high::f() }", Some("`low` uses `high`, above it")),
        ("low.rs", "use crate::High;", Some("`low` uses `crate::High`; name the module that has it")),
        ("low.rs", "use crate::beside::f;", Some("low -> beside -> low")),
        ("high/two/mod.rs", "use super::one::file;", Some("high::one -> high::two -> high::one")),
        ("high/mod.rs", "impl Low {\n}", Some("`high` adds methods to `Low`")),
        ("new.rs", "", Some("`new` is in no layer")),
    ] {
        let src = tempfile::tempdir().unwrap();
        for (path, text) in sound.into_iter().chain([(file, added)]) {
            let path = src.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, fs::read_to_string(&path).unwrap_or_default() + "\n" + text).unwrap();
        }
        let found = faults(src.path(), &[&["low", "beside"], &["high"]]);
        assert!(fault.map_or(found.is_empty(), |fault| found.contains(&fault.into())), "{added}: {found:?}");
    }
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
        ["web-chat", "files", "shell", "telegram", "discord", "matrix", "slack", "a2a"]
            .map(|name| json!(name).to_string()),
    );
    for file in
        ["turns", "calls"].iter().flat_map(|folder| files_in(&root.join("runtime/agent/src").join(folder)))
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
