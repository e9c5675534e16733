//! The routes through which the console sets a home up, and what they refuse.

mod model;
mod services;

use serde_json::{Value, json};

use crate::support::http::Answer;
use crate::support::*;

#[track_caller]
fn assert_refused(answer: Answer, status: u16, cause: &str) {
    assert_eq!(answer.status, status, "{}", answer.text);
    assert_has(answer.json()["error"].as_str().unwrap(), cause);
}

fn config_files(alice: &Alice) -> [String; 2] {
    ["alice.toml", "connectors.json"].map(|file| alice.read(file))
}

fn choose_workspace(daemon: &Daemon, path: impl serde::Serialize, create: bool) -> Answer {
    let was = daemon.get("/api/setup").ok()["workspace"].take();
    daemon.post("/api/setup/workspace", json!({"path": path, "was": was, "create": create}))
}

#[test]
fn only_the_owner_may_set_up_and_nobody_while_she_is_killed() {
    let alice = Alice::new();
    let daemon = alice.start();
    let (before, token) = (config_files(&alice), alice.run(&["token", "a2a"]).ok());
    let was = daemon.get("/api/setup").ok()["workspace"].take();
    let changes = [
        ("/api/model", json!({"provider": "embedded"})),
        (
            "/api/model/test",
            json!({"provider": "openai", "name": "fake", "baseUrl": alice.model.base_url(Wire::OpenAi)}),
        ),
        (
            "/api/setup/workspace",
            json!({"path": alice.folder.path().join("new"), "was": was, "create": true}),
        ),
        ("/api/setup/services/telegram", json!({"version": ""})),
        ("/api/install", json!({"source": "bundled:todo", "name": "other"})),
        ("/api/install/file?source=a.wasm", json!({})),
        ("/api/install/answer", json!({"id": "a", "question": 0, "answer": "yes"})),
        ("/api/addons/reason/enabled", json!({"enabled": true})),
        ("/api/pair", json!({"connector": "a2a"})),
    ];
    for (other, status) in [(daemon.with_token(None), 401), (daemon.with_token(Some(token.trim())), 403)] {
        for (path, body) in &changes {
            assert_eq!(other.post(path, body.clone()).status, status, "{path}");
        }
        for path in ["/api/jobs/a/pause", "/api/jobs/a/resume", "/api/install/close"] {
            assert_eq!(other.post(path, json!({})).status, status, "{path}");
        }
        for path in ["setup", "setup/services/telegram", "addons", "model/preview", "install/stream"] {
            assert_eq!(other.get(&format!("/api/{path}")).status, status, "{path}");
        }
    }

    daemon.get("/api/status?settled=true").ok();
    daemon.post("/api/kill", json!({})).ok();
    for (path, body) in changes {
        assert_refused(daemon.post(path, body), 503, "the kill switch is engaged");
    }
    assert_eq!(config_files(&alice), before);
    assert!(!alice.folder.path().join("new").exists() && alice.model.requests().is_empty());
    daemon.get("/api/setup/services/telegram").ok();
    let addons = daemon.get("/api/addons").ok();
    assert!(addons.as_array().unwrap().iter().all(|addon| addon["state"] != "ready"), "{addons}");
    daemon.post("/api/addons/reason/enabled", json!({"enabled": false})).ok();
}

#[test]
fn a_chosen_workspace_is_used_at_once_and_the_mount_keeps_its_other_keys() {
    let alice = Alice::new();
    let mount = "workspace = { path = \"workspace\", exclude = [\"private\"] } # mine";
    alice.replace("alice.toml", "workspace = \"workspace\"", mount);
    let (daemon, before) = (alice.start(), alice.read("alice.toml"));
    let folder = alice.folder.path().canonicalize().unwrap().join("my \"garden\"");
    choose_workspace(&daemon, &folder, true).ok();
    std::fs::write(folder.join("beds.txt"), "leeks").unwrap();
    assert_has(alice.call("read_file", json!({"path": "beds.txt"})).ok(), "leeks");
    assert_has(alice.read("alice.toml"), "exclude = [\"private\"] } # mine");

    choose_workspace(&daemon, alice.path("workspace"), false).ok();
    assert_eq!(alice.read("alice.toml"), before);
}

#[test]
fn a_workspace_that_holds_secrets_is_missing_or_was_changed_meanwhile_is_refused() {
    let alice = Alice::new();
    let (daemon, before, outside) = (alice.start(), config_files(&alice), alice.folder.path());
    std::os::unix::fs::symlink(alice.home(), outside.join("link")).unwrap();
    for (path, cause) in [
        (alice.home(), "holds her own config and secrets"),
        (outside.to_owned(), "holds her own config and secrets"),
        (outside.join("link"), "holds her own config and secrets"),
        ("/".into(), "holds her own config and secrets"),
        (alice.path("secrets"), "holds her own config and secrets"),
        (alice.path("data/sessions"), "would expose"),
        (alice.path("skills"), "would expose"),
        (outside.join(".ssh"), "kept out of"),
        (alice.path("workspace/notes.txt"), "must be a folder"),
        (outside.join("missing/../home"), "whole path"),
        ("relative".into(), "whole path"),
        ("".into(), "whole path"),
    ] {
        assert_refused(choose_workspace(&daemon, path, true), 400, cause);
    }
    assert_refused(choose_workspace(&daemon, outside.join("missing"), false), 400, "cannot be opened");
    let stale = json!({"path": outside.join("missing"), "was": outside, "create": true});
    assert_refused(daemon.post("/api/setup/workspace", stale), 409, "edited meanwhile");
    assert_eq!(config_files(&alice), before);
    assert!(!outside.join("missing").exists() && !outside.join(".ssh").exists());
}

#[test]
fn an_addons_report_has_its_rule_and_its_addresses_even_while_it_is_off() {
    let alice = Alice::new();
    alice.replace("alice.toml", "\"bundled:todo\"", "\"bundled:todo\"\napproval = \"allow\"");
    let addons = alice.start().get("/api/addons").ok();
    let named = |name: &str| addons.as_array().unwrap().iter().find(|addon| addon["name"] == name).unwrap();
    let http = |addon: &Value| {
        addon["capabilities"].as_array().unwrap().iter().find(|it| it["key"] == "http").unwrap()["granted"]
            .clone()
    };
    assert_eq!(http(named("telegram")), json!(["https://api.telegram.org"]));
    assert_eq!(http(named("a2a")), json!(["nothing until roomUrl is set"]));
    assert_eq!((&named("todo")["approval"], &named("todo")["asksAnyway"]), (&json!("allow"), &json!(true)));
}
