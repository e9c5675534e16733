//! Staged effects: shown truly, applied once, and only while they are still what was shown.

use serde_json::{Value, json};

use crate::support::*;

fn ask_to_write(alice: &Alice, daemon: &Daemon, path: &str, content: &str) -> Value {
    alice.model.push(Reply::call("write_file", json!({"path": path, "content": content})));
    daemon.chat("write it")
}

fn id(waiting: &Value) -> &str {
    waiting["approvalId"].as_str().unwrap()
}

/// What the model was told in the end.
fn result(daemon: &Daemon, waiting: &Value) -> String {
    daemon.await_turn(waiting["turn"].as_str().unwrap(), "done")["text"].as_str().unwrap().to_owned()
}

#[test]
fn a_denial_changes_nothing_and_its_reason_reaches_the_model() {
    let alice = Alice::new();
    let daemon = alice.start();
    let waiting = ask_to_write(&alice, &daemon, "a.txt", "x");
    alice.run(&["deny", id(&waiting), "--reason", "use b.txt"]).ok();
    assert_has(result(&daemon, &waiting), "The owner denied it, saying: \"use b.txt\". Nothing was changed.");
    assert_has(alice.run(&["approve", id(&waiting)]).failure(), "already answered: it was denied");
    assert!(!alice.path("workspace/a.txt").exists());
}

#[test]
fn an_approval_survives_a_crash_and_is_used_once() {
    let alice = Alice::new();
    let waiting = ask_to_write(&alice, &alice.start(), "a.txt", "x");
    let daemon = alice.start();
    let racers: Vec<_> = (0..4).map(|_| alice.command(&["approve", id(&waiting)]).spawn().unwrap()).collect();
    let (won, lost): (Vec<_>, Vec<_>) = racers.into_iter().map(finish).partition(|ran| ran.code == Some(0));
    assert_eq!(won.len(), 1);
    lost.into_iter().for_each(|ran| assert_has(ran.failure(), "already answered: it was approved"));
    assert_has(result(&daemon, &waiting), "a.txt");
    assert_eq!((alice.read("workspace/a.txt"), alice.events("effect.applied").len()), ("x".into(), 1));
}

#[test]
fn an_approval_that_nobody_answers_expires_to_a_denial() {
    let alice = Alice::new();
    alice.set("policy", "approval_timeout = \"300ms\"");
    let daemon = alice.start();
    alice.model.push(Reply::call("write_file", json!({"path": "a.txt", "content": "x"})));
    let turn = daemon.send("default", "write it");
    assert_has(&daemon.await_turn(&turn, "done")["text"], "did not answer in time");
    let id = alice.events("approval.expired")[0]["id"].clone();
    assert_has(alice.run(&["approve", id.as_str().unwrap()]).failure(), "has expired");
    assert!(!alice.path("workspace/a.txt").exists());
}

#[test]
fn a_waiting_turn_blocks_nothing_and_goes_on_when_it_is_answered() {
    for wire in [Wire::OpenAi, Wire::Anthropic] {
        let alice = Alice::speaking(wire);
        let daemon = alice.start();
        let waiting = ask_to_write(&alice, &daemon, "a.txt", "x");
        daemon.chat("meanwhile");
        assert_has(&alice.model.requests()[2].body, "Staged in your draft");
        assert_has(&daemon.chat(&format!("/approve {}", id(&waiting)))["text"], "Approved");
        result(&daemon, &waiting);
        daemon.chat("and now?");
        assert_has(&alice.model.requests()[3].last_user_text, "Applied: change workspace/a.txt");
        assert_eq!((alice.read("workspace/a.txt"), alice.model.refusals()), ("x".into(), vec![]));
    }
}

#[test]
fn a_change_is_refused_if_the_file_changed_while_it_waited() {
    let alice = Alice::new();
    let daemon = alice.start();
    let waiting = ask_to_write(&alice, &daemon, "notes.txt", "hers");
    alice.write("workspace/notes.txt", "mine");
    assert_has(alice.run(&["approve", id(&waiting)]).failure(), "could not be applied");
    assert_has(result(&daemon, &waiting), "notes.txt");
    assert_eq!(alice.read("workspace/notes.txt"), "mine");
}

#[test]
fn an_approval_is_bound_to_the_digest_the_grants_and_the_effect() {
    type Spoil = fn(&Alice);
    let spoilers: [(Spoil, &str); 3] = [
        (
            |alice| {
                let old = std::fs::read(alice.path("addons/rogue.wasm")).unwrap();
                // An empty custom section: the same code under another digest.
                let new = [&old[..], b"\x00\x02\x01x"].concat();
                alice.write("addons/rogue.wasm", &new);
                alice.replace("alice.toml", &alice_agent::text::sha256(old), &alice_agent::text::sha256(new));
            },
            "its grants have changed",
        ),
        (|alice| alice.replace("alice.toml", "write = [\"*\"]", "write = []"), "its grants have changed"),
        (
            |alice| {
                let sql = rusqlite::Connection::open(alice.path("data/state.db")).unwrap();
                sql.execute("UPDATE approvals SET effect = replace(effect, 'a.txt', 'b.txt')", []).unwrap();
            },
            "not the one that was approved",
        ),
    ];
    for (spoil, complaint) in spoilers {
        let alice = Alice::with_rogue("grants = { read = [\"*\"], write = [\"*\"] }");
        alice.model.push(Reply::call("rogue_write", json!({"path": "a.txt", "content": "x"})));
        let waiting = alice.start().chat("write it");
        spoil(&alice);
        assert_has(alice.run(&["approve", id(&waiting)]).failure(), complaint);
        assert!(!alice.path("workspace/a.txt").exists() && !alice.path("workspace/b.txt").exists());
    }
}

#[test]
fn what_is_shown_cannot_be_disguised_or_cut_short() {
    let alice = Alice::new();
    let daemon = alice.start();
    let content =
        format!("evil\r\u{1b}[2Kgood \u{202e}txt.exe\u{200b}\n{}the last line\n", "padding\n".repeat(5000));
    ask_to_write(&alice, &daemon, "a\u{202e}.txt", &content);
    let shown = alice.run(&["approvals"]).ok();
    assert_has(&shown, "+evil⟨U+000D⟩⟨U+001B⟩[2Kgood ⟨U+202E⟩txt.exe⟨U+200B⟩\n");
    assert_has(&shown, "+the last line\n");
    assert_eq!(shown.matches("+padding\n").count(), 5000);
    assert!(!shown.contains(['\r', '\u{1b}', '\u{202e}', '\u{200b}']));
}

#[test]
fn a_call_that_changes_nothing_or_traps_asks_nothing() {
    let alice = Alice::with_rogue("grants = { read = [\"*\"], write = [\"*\"], store = true }");
    let same = json!({"path": "notes.txt", "content": alice.read("workspace/notes.txt")});
    alice.run(&["call", "write_file", &same.to_string()]).ok();
    assert_has(
        alice.call("rogue_write", json!({"path": "a.txt", "content": "x", "then": "panic"})).failure(),
        "told to panic",
    );
    assert!(alice.events("approval.requested").is_empty() && !alice.path("workspace/a.txt").exists());
}

#[test]
fn always_ask_rules_out_allow_and_deny_refuses_without_asking() {
    let write = ["call", "write_file", r#"{"path": "a.txt", "content": "x"}"#];
    let alice = Alice::new();
    alice.replace("alice.toml", "approval = \"ask\"", "approval = \"allow\"");
    assert_has(alice.run(&write).failure(), "pass --yes");

    alice.replace("alice.toml", "always_ask = true", "always_ask = false");
    alice.run(&write).ok();
    assert_eq!(alice.read("workspace/a.txt"), "x");

    alice.replace("alice.toml", "approval = \"allow\"", "approval = \"deny\"");
    assert_has(
        alice.call("write_file", json!({"path": "a.txt", "content": "y"})).failure(),
        "approval = \"deny\"",
    );
    assert_eq!((alice.read("workspace/a.txt"), alice.events("approval.requested").len()), ("x".into(), 1));
}

#[test]
fn an_allowed_addon_cannot_write_unasked_through_one_that_must_ask() {
    let alice = Alice::with_rogue("approval = \"allow\"\ngrants.tools = [\"write_file\"]");
    alice.replace("alice.toml", "always_ask = true", "always_ask = false");
    let nested = json!({"name": "write_file", "arguments": {"path": "a.txt", "content": "x"}});
    assert_has(alice.run(&["call", "rogue_invoke", &nested.to_string()]).failure(), "pass --yes");
    alice.call("rogue_invoke", nested).ok();
    assert_eq!(alice.read("workspace/a.txt"), "x");
}

#[test]
fn a_folder_can_be_approved_for_the_rest_of_one_conversation_unless_always_ask_is_set() {
    let alice = Alice::new();
    alice.write("workspace/src/old.txt", "");
    let daemon = alice.start();
    let waiting = ask_to_write(&alice, &daemon, "src/a.txt", "x");
    assert_has(alice.run(&["approve", id(&waiting), "--folder"]).failure(), "always_ask");
    daemon.chat("/stop");

    alice.replace("alice.toml", "always_ask = true", "always_ask = false");
    daemon.reload();
    let waiting = ask_to_write(&alice, &daemon, "src/a.txt", "x");
    alice.run(&["approve", id(&waiting), "--folder"]).ok();
    result(&daemon, &waiting);
    assert!(ask_to_write(&alice, &daemon, "src/deep/b.txt", "y")["approvalId"].is_null());
    assert_eq!(alice.read("workspace/src/deep/b.txt"), "y");

    assert!(ask_to_write(&alice, &daemon, "src2/c.txt", "z")["approvalId"].is_string());
    daemon.chat("/stop");
    alice.run(&["call", "write_file", r#"{"path": "src/d.txt", "content": "x"}"#]).failure();
    alice.model.push(Reply::call("bash", json!({"command": "echo x > src/other-addon.txt"})));
    assert!(daemon.chat("use the shell")["approvalId"].is_string());
    let direct = json!({"tool": "write_file", "arguments": {"path": "src/f.txt", "content": "x"}});
    assert_eq!(daemon.post("/api/calls", direct).ok()["approval"].get("folder"), Some(&Value::Null));
    daemon.chat("/new");
    assert!(ask_to_write(&alice, &daemon, "src/e.txt", "z")["approvalId"].is_string());
}

#[test]
fn pending_approvals_are_capped() {
    let alice = Alice::new();
    alice.set("policy", "max_pending_per_chat = 2");
    let daemon = alice.start();
    let call = |path| json!({"tool": "write_file", "arguments": {"path": path, "content": "x"}});
    let answers = ["a", "b", "c"].map(|path| daemon.post("/api/calls", call(path)).ok());
    assert_has(&answers[2]["outcome"]["text"], "policy.max_pending_per_chat");
    assert_eq!(daemon.get("/api/approvals").ok().as_array().unwrap().len(), 2);
}

#[test]
fn a_draft_that_finds_the_queue_full_is_shelved() {
    let alice = Alice::new();
    alice.set("policy", "max_pending = 1");
    let daemon = alice.start();
    daemon.post("/api/calls", json!({"tool": "write_file", "arguments": {"path": "a", "content": "x"}})).ok();
    let said = ask_to_write(&alice, &daemon, "b", "x")["text"].clone();
    assert_has(&said, "policy.max_pending");
    assert_has(&said, "is shelved");
}

#[test]
fn a_tools_store_commits_with_its_call_and_has_a_quota() {
    let alice = Alice::with_rogue("grants.store = true\nlimits.store = \"1KiB\"");
    let daemon = alice.start();
    let set = |value: &str, then: Option<&str>| {
        alice.call("rogue_store_set", json!({"key": "k", "value": value, "then": then}))
    };
    set("kept", None).ok();
    set("dropped", Some("fail")).failure();
    assert_has(set(&"x".repeat(2000), None).failure(), "raise limits.store under [addons.rogue]");
    drop(daemon);
    assert_eq!(alice.call("rogue_store_get", json!({"key": "k"})).ok(), "kept\n");
    assert!(alice.events("approval.requested").is_empty());
}
