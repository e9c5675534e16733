//! Undoing and forgetting what a turn's draft holds.

use super::*;
use crate::support::http::Mirror;

/// Has the model make these calls, one a step, and then answer. Returns the turn.
fn work(alice: &Alice, daemon: &Daemon, calls: Vec<(&str, Value)>) -> String {
    calls.into_iter().for_each(|(tool, arguments)| alice.model.push(Reply::call(tool, arguments)));
    alice.model.push(Reply::text("That is done."));
    daemon.send("default", "Get to work")
}

fn finish_with(daemon: &Daemon, turn: &str, answer: Value) -> String {
    let id = daemon.await_approval()["id"].as_str().unwrap().to_owned();
    daemon.post(&format!("/api/approvals/{id}"), answer).ok();
    daemon.await_turn(turn, "done");
    id
}

#[test]
fn eight_edits_and_two_test_runs_take_one_approval_and_one_undo_restores_every_byte_and_mode() {
    let alice = Alice::new();
    for (file, content, mode) in [
        ("src/add.sh", "add() { echo $(($1 - $2)); }\n", 0o640),
        ("src/old.sh", "unused\r\n", 0o750),
        ("src/util.sh", "twice() { add $1 $1; }\n", 0o600),
        ("test.sh", ". src/add.sh; . src/math.sh; [ $(twice 2) = 4 ] && echo PASSED || echo FAILED\n", 0o644),
        ("CHANGES", "first\n", 0o664),
    ] {
        alice.write(&format!("workspace/{file}"), content);
        set_mode(&alice, &format!("workspace/{file}"), mode);
    }
    let (before, daemon) = (workspace(&alice), alice.start());
    let shell = |command: &str| ("bash", json!({"command": command}));
    let calls = vec![
        ("move_file", json!({"from": "src/util.sh", "to": "src/math.sh"})),
        ("delete_file", json!({"path": "src/old.sh"})),
        ("write_file", json!({"path": "docs/add.md", "content": "Adds.\n"})),
        shell("chmod 755 test.sh"),
        shell("bash test.sh"),
        shell("sed -i 's/ - / + /' src/add.sh"),
        shell("echo second >> CHANGES"),
        ("write_file", json!({"path": "notes.txt", "content": "Rewritten.\n"})),
        ("write_file", json!({"path": "docs/add.md", "content": "Adds two numbers.\n"})),
        shell("bash test.sh"),
    ];
    let turn = work(&alice, &daemon, calls);
    daemon.await_approval();
    assert_eq!(workspace(&alice), before);
    let id = finish_with(&daemon, &turn, json!({"approve": true}));
    let history = alice.model.requests().pop().unwrap().body["messages"].to_string();
    assert!(history.find("FAILED").unwrap() < history.find("PASSED").unwrap(), "{history}");
    assert_eq!(history.matches("[Staged in your draft").count(), 8, "{history}");
    assert_eq!((alice.events("approval.requested").len(), changes(&alice).len()), (1, 1));
    assert_has(alice.read("workspace/src/add.sh"), "$1 + $2");

    assert_has(alice.run(&["undo", &id]).ok(), "Undid change");
    assert_eq!(workspace(&alice), before);
}

#[test]
fn a_file_that_was_left_out_is_no_part_of_the_undo() {
    let alice = Alice::new();
    let daemon = alice.start();
    let calls = ["a", "notes.txt"].map(|path| ("write_file", json!({"path": path, "content": "hers"})));
    let turn = work(&alice, &daemon, calls.into());
    finish_with(&daemon, &turn, json!({"approve": true, "except": ["notes.txt"]}));
    assert_eq!(changes(&alice)[0]["files"], json!(["/workspace/a"]));
    alice.write("workspace/notes.txt", "mine");
    alice.run(&["undo"]).ok();
    assert!(!alice.path("workspace/a").exists() && alice.read("workspace/notes.txt") == "mine");
}

#[test]
fn a_draft_that_went_with_a_request_is_undone_by_that_approvals_id_and_the_request_is_named() {
    let (alice, server) = (Alice::new(), Mirror::start());
    let grant = format!("grants.http = [\"{}\"] # asks", server.url);
    alice.replace("alice.toml", "grants.ask_hosts = true # asks", &grant);
    let (before, daemon) = (workspace(&alice), alice.start());
    let calls = vec![
        ("write_file", json!({"path": "notes.txt", "content": "Sent."})),
        ("http_request", json!({"method": "POST", "url": server.url, "body": "news"})),
    ];
    let id = finish_with(&daemon, &work(&alice, &daemon, calls), json!({"approve": true}));
    assert_eq!(server.seen().len(), 1);
    let said = alice.run(&["undo", &id]).ok();
    assert!(said.contains("cannot be taken back") && said.contains("POST"), "{said}");
    assert_eq!(workspace(&alice), before);
}

#[test]
fn forgetting_a_chat_leaves_no_byte_of_its_drafts() {
    let alice = Alice::new();
    let daemon = alice.start();
    // A draft holds its files in base64.
    let (content, encoded) = ("zanzibar!".repeat(2000), "emFuemliYXIh");
    for (path, is_shelved) in [("shelved", true), ("waiting", false)] {
        let turn = work(&alice, &daemon, vec![("write_file", json!({"path": path, "content": content}))]);
        daemon.await_turn(&turn, "waiting");
        if is_shelved {
            daemon.chat("/stop");
            assert_has(&daemon.chat("/drafts")["text"], "workspace/shelved");
        }
    }
    assert_ne!(alice.files_holding(encoded), Vec::<PathBuf>::new());
    alice.run(&["forget", "web/default"]).ok();
    for trace in ["zanzibar", encoded, "workspace/shelved"] {
        assert_eq!(alice.files_holding(trace), Vec::<PathBuf>::new(), "{trace}");
    }
}
