//! What must not change unnoticed: the prompt's bytes, alpha-Alice's config and the tool reference.

use std::collections::BTreeSet;
use std::fs;
use std::sync::Arc;

use alice_agent::Home;
use alice_agent::config::{ApprovalRule, Config};
use alice_sandbox::{Addon, Sandbox, SandboxOptions, Slots};
use serde_json::json;

use crate::support::*;

#[test]
fn the_prompt_is_golden_and_only_grows() {
    let alice = Alice::new();
    let (model, cache) = (alice.model.base_url(Wire::OpenAi), test_cache().join("compiled"));
    let config = format!(
        "model = {{ provider = \"openai\", name = \"fake\", base_url = \"{model}\" }}\nsandbox.cache_dir = {cache:?}\n\
         addons.reason.source = \"bundled:reason\""
    );
    alice.write("alice.toml", config);
    alice.write("connectors.json", "{}");
    alice.write("SOUL.md", "You are Alice.\n");
    let daemon = alice.start();
    alice.model.push(Reply::call("calculate", json!({"expression": "6 * 7"})));
    daemon.chat("What is six times seven?");
    daemon.chat("Thanks");

    let bodies: Vec<_> = alice.model.requests().into_iter().map(|seen| seen.body).collect();
    let body = format!("{:#}\n", bodies[2]);
    let (before, date) = body.split_once("Today is ").unwrap();
    let after = &date[date.find('"').unwrap()..];
    assert_golden("tests/golden/prompt.json", &format!("{before}Today is …{after}"));
    for pair in bodies.windows(2) {
        let [earlier, later] = [0, 1].map(|index| pair[index]["messages"].as_array().unwrap());
        assert!(later.starts_with(earlier) && pair[0]["tools"] == pair[1]["tools"]);
    }
}

#[test]
fn alpha_alice_always_asks_and_says_what_each_grant_is_for() {
    let home = Home::new(&repository().join("alpha-config"));
    let config = Config::load(&home).unwrap();
    assert!(config.policy.always_ask);
    assert_eq!(config.identity.id, "alpha-alice");
    assert!(config.addons.iter().all(|addon| addon.approval == ApprovalRule::Ask));

    let text = fs::read_to_string(home.config_file()).unwrap();
    let grants: Vec<_> = text.lines().filter(|line| line.starts_with("grants")).collect();
    assert!(!grants.is_empty() && grants.iter().all(|line| line.contains(" # ")), "{grants:#?}");
    let embedded = Alice::new();
    assert_eq!(embedded.read("SOUL.md"), fs::read_to_string(home.soul_file()).unwrap());
    assert_eq!(embedded.run(&["status", "--json"]).json()["problems"], json!([]));
}

pub async fn bundled_addons() -> Vec<Arc<Addon>> {
    let sandbox = Sandbox::new(SandboxOptions {
        cache_dir: test_cache().join("compiled"),
        compiler: vec![BINARY.into(), "compile".into()],
        slots: Slots::default(),
        max_memory: 1 << 30,
    })
    .unwrap();
    let mut files: Vec<_> = fs::read_dir(repository().join("guests/bundled"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    files.sort();
    let mut addons = Vec::new();
    for file in files.iter().filter(|file| file.extension().is_some_and(|ending| ending == "wasm")) {
        addons.push(sandbox.load(fs::read(file).unwrap().into(), None).await.unwrap());
    }
    addons
}

#[tokio::test]
async fn the_tool_reference_lists_each_bundled_tool_under_its_addon_and_kind() {
    let page = fs::read_to_string(repository().join("docs/tools.md")).unwrap();
    let mut documented = BTreeSet::new();
    for row in page.lines().filter(|line| line.starts_with("| `")) {
        let cells: Vec<_> = row.split('|').collect();
        let addon = cells[1].trim().trim_matches('`');
        for (cell, read_only) in [(cells[3], true), (cells[4], false)] {
            documented.extend(cell.split('`').skip(1).step_by(2).map(|tool| (addon, tool, read_only)));
        }
    }
    let addons = bundled_addons().await;
    let mut bundled = BTreeSet::new();
    for addon in &addons {
        let name = addon.manifest.name.as_str();
        bundled.extend(addon.tools.iter().map(|tool| (name, tool.name.as_str(), tool.read_only)));
    }
    assert_eq!(documented, bundled);
}
