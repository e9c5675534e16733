//! Notes are replaced by her, and listed, corrected and forgotten by the owner.

use std::fs;

use serde_json::{Value, json};

use super::{add, note_id};
use crate::support::*;

fn texts(notes: &Value) -> Vec<&str> {
    notes.as_array().unwrap().iter().map(|note| note["text"].as_str().unwrap()).collect()
}

fn listed(alice: &Alice) -> Value {
    alice.run(&["memory", "list", "--json"]).json()
}

#[test]
fn she_replaces_a_note_in_one_change_which_can_be_undone() {
    let alice = Alice::new();
    let daemon = alice.start();
    let old = add(&daemon, "The owner lives in Berlin.");
    alice
        .model
        .push(Reply::call("memory_save", json!({"text": "The owner lives in Lisbon.", "replaces": old})));
    daemon.chat("I have moved");
    let approval = daemon.await_approval();
    assert_eq!(
        approval["preview"],
        "@@ save a note @@\n+The owner lives in Lisbon.\n@@ forget a note @@\n-The owner lives in Berlin.\n"
    );
    assert_eq!(texts(&listed(&alice)), ["The owner lives in Berlin."]);
    daemon.answer(&approval["id"], true);
    assert_eq!(texts(&listed(&alice)), ["The owner lives in Lisbon."]);

    let stale = alice.call("memory_save", json!({"text": "The owner lives in Rome.", "replaces": old}));
    assert_has(stale.failure(), "no note with that id");
    alice.run(&["undo"]).ok();
    assert_eq!(
        (texts(&listed(&alice)), &listed(&alice)[0]["id"]),
        (vec!["The owner lives in Berlin."], &json!(old))
    );
}

#[test]
fn saving_names_the_close_notes_and_a_repeat_adds_nothing() {
    let alice = Alice::new();
    let daemon = alice.start();
    let old = add(&daemon, "The owner lives in Berlin.");
    add(&daemon, "The owner has a bike in the shed.");
    let saved = alice.call("memory_save", json!({"text": "The owner lives in Lisbon."})).ok();
    assert!(saved.contains(&format!("Note {old} (")) && !saved.contains("bike"), "{saved}");

    // With no `--yes`, this would fail if it staged anything.
    let again = alice.run(&["call", "memory_save", r#"{"text": " The owner lives in Lisbon. "}"#]).ok();
    assert_has(again, &format!("Already saved as note {}.", note_id(&saved)));
    assert_eq!(add(&daemon, "The owner lives in Berlin."), old);
    alice.call("memory_save", json!({"text": "The owner lives in Lisbon.", "replaces": old})).ok();
    assert_eq!(texts(&listed(&alice)), ["The owner lives in Lisbon.", "The owner has a bike in the shed."]);
}

#[test]
fn the_routes_page_search_and_keep_scopes_apart() {
    let alice = Alice::new();
    let daemon = alice.start();
    let ids = ["one pear", "two plums", "three figs"].map(|text| add(&daemon, text));
    daemon.post("/api/memory/add", json!({"text": "a guest's plum", "scope": "telegram/77"})).ok();
    let first = daemon.get("/api/memory/notes?limit=2").ok();
    assert_eq!((texts(&first["notes"]), &first["total"]), (vec!["three figs", "two plums"], &json!(3)));
    let last = daemon.get(&format!("/api/memory/notes?limit=2&before={}", first["next"])).ok();
    assert_eq!((texts(&last["notes"]), &last["next"]), (vec!["one pear"], &json!(null)));
    assert_eq!(texts(&daemon.get("/api/memory/search?query=plum").ok()), ["two plums"]);
    assert_eq!(
        texts(&daemon.get("/api/memory/search?query=plum&scope=telegram/77").ok()),
        ["a guest's plum"]
    );
    assert_eq!(
        daemon.get("/api/memory/scopes").ok(),
        json!([{"scope": "owner", "notes": 3}, {"scope": "telegram/77", "notes": 1}])
    );

    let status = |action: &str, body| daemon.post(&format!("/api/memory/{action}"), body).status;
    assert_eq!(status("edit", json!({"id": ids[0], "text": "one apple"})), 200);
    assert_eq!(status("edit", json!({"id": ids[0], "text": "from a stale page"})), 404);
    assert_eq!(status("forget", json!({"id": ids[1], "scope": "telegram/77"})), 404);
    for text in [" ".into(), "x".repeat(20_000)] {
        assert_eq!(
            [status("add", json!({"text": text})), status("edit", json!({"id": ids[1], "text": text}))],
            [400; 2]
        );
    }
    assert_eq!(status("add", json!({"text": "x", "scope": "telegram"})), 400);
    assert_eq!(daemon.with_token(None).get("/api/memory/notes").status, 401);
    assert_eq!(texts(&listed(&alice)), ["one apple", "three figs", "two plums"]);
}

#[test]
fn the_commands_work_with_no_daemon() {
    let alice = Alice::new();
    let id = alice.run_with_input(&["memory", "add", "-"], "The shed is red.\u{1b}[2J\n").ok();
    assert_has(alice.run(&["memory", "search", "sheds"]).ok(), "The shed is red.⟨U+001B⟩");
    let id = alice.run(&["memory", "edit", id.trim(), "The shed is blue."]).ok();
    assert_has(alice.run(&["memory", "list"]).ok(), "The shed is blue.");
    assert_eq!(alice.run(&["memory", "list", "--chat", "telegram/77"]).ok(), "");
    alice.run(&["memory", "forget", id.trim()]).ok();
    assert_has(alice.run(&["memory", "forget", id.trim()]).failure(), "there is no note");
    assert_eq!(listed(&alice), json!([]));
}

#[test]
fn what_the_owner_forgets_or_corrects_leaves_the_databases_files() {
    let alice = Alice::new();
    let daemon = alice.start();
    let in_database = |word: &str| {
        let files =
            ["data/state.db", "data/state.db-wal"].map(|file| fs::read(alice.path(file)).unwrap_or_default());
        files.iter().any(|bytes| String::from_utf8_lossy(bytes).contains(word))
    };
    let saved = ["zqwalrux", "xjnarwhal", "vkmanatex"].map(|word| {
        let saved = alice.call("memory_save", json!({"text": format!("The \"gate\" word\nis {word}.")})).ok();
        note_id(&saved).to_owned()
    });
    assert!(in_database("zqwalrux") && in_database("xjnarwhal"));
    alice.run(&["memory", "forget", &saved[0]]).ok();
    alice.run(&["memory", "edit", &saved[1], "There is no word."]).ok();
    assert_eq!(["zqwalrux", "xjnarwhal", "vkmanatex"].map(in_database), [false, false, true]);

    let id = add(&daemon, "The owner's own word is wyheronx.");
    alice.run(&["memory", "forget", &id]).ok();
    assert_eq!(alice.files_holding("wyheronx"), [""; 0].map(std::path::PathBuf::from));
    assert_eq!(daemon.get("/api/status").ok()["problems"], json!([]));
}
