//! Notes and earlier conversations: saved after approval, found by rank, and kept within their scope.

mod editing;
mod profile;
mod real_model;
mod recall;

use serde_json::json;

use crate::support::model::Seen;
use crate::support::rooms::{OWNER, Rooms};
use crate::support::*;

const NO_NOTE: &str = "No saved note matches.";

fn search(alice: &Alice, query: &str) -> String {
    alice.call("memory_search", json!({"query": query})).ok().trim_end().to_owned()
}

/// Saves a note as the owner, and returns its id.
fn add(daemon: &Daemon, text: &str) -> String {
    daemon.post("/api/memory/add", json!({"text": text})).ok()["id"].as_str().unwrap().to_owned()
}

/// The last request that a message in the web chat leads to.
fn asked(alice: &Alice, daemon: &Daemon, message: &str) -> Seen {
    daemon.chat(message);
    alice.model.requests().pop().unwrap()
}

fn note_id(saved: &str) -> &str {
    saved.lines().next().unwrap().trim_end_matches('.').rsplit(' ').next().unwrap()
}

#[test]
fn a_note_is_saved_and_forgotten_only_after_approval_and_outlasts_a_crash() {
    let alice = Alice::new();
    let daemon = alice.start();
    alice.model.push(Reply::call("memory_save", json!({"text": "The gate code is 4417."})));
    let turn = daemon.chat("Remember the gate code")["turn"].clone();
    let approval = daemon.await_approval();
    assert_eq!(approval["preview"], "@@ save a note @@\n+The gate code is 4417.\n");
    assert_eq!(search(&alice, "gate"), NO_NOTE);
    daemon.answer(&approval["id"], true);
    let reply = daemon.await_turn(turn.as_str().unwrap(), "done");
    drop(daemon);

    let forget = json!({"id": note_id(reply["text"].as_str().unwrap())});
    let unapproved = alice.run(&["call", "memory_forget", &forget.to_string()]).failure();
    assert_has(unapproved, "-The gate code is 4417.");
    assert_has(search(&alice, "gate"), "4417");
    alice.call("memory_forget", forget.clone()).ok();
    assert_eq!(search(&alice, "gate"), NO_NOTE);
    assert_has(alice.call("memory_forget", forget).failure(), "no note with that id");
}

#[test]
fn notes_are_found_by_rank_whatever_the_query_holds() {
    let alice = Alice::new();
    let _daemon = alice.start();
    for text in [
        "The shed is red.",
        "Tomatoes are watered behind the shed.",
        "The bike is in the shed.",
        "鍵は植木鉢の下",
    ] {
        alice.call("memory_save", json!({"text": text})).ok();
    }
    let found = search(&alice, "watering tomato shed");
    assert_eq!(found.lines().count(), 3);
    assert_has(found.lines().next().unwrap(), "Tomatoes");
    assert_eq!(alice.call("memory_search", json!({"query": "shed", "limit": 2})).ok().lines().count(), 2);
    assert_has(search(&alice, "植木鉢"), "鍵");
    assert_has(search(&alice, "\"bike* AND (NEAR"), "The bike");
    assert_eq!(search(&alice, "walrus"), NO_NOTE);

    assert_has(alice.call("memory_save", json!({"text": " "})).failure(), "The text is empty");
    assert_has(alice.call("memory_save", json!({"text": "x".repeat(20_000)})).failure(), "16384 bytes");
    assert_has(alice.call("memory_search", json!({"query": "shed", "limit": 0})).failure(), "`limit`");
}

#[test]
fn what_was_said_in_one_of_the_owners_chats_is_found_from_another() {
    let alice = Alice::new();
    let daemon = alice.start();
    alice.model.respond_with(|_| Reply::text("I see."));
    for said in ["The plumber was late", "The plumber fixed the boiler on Tuesday", "Buy milk"] {
        daemon.chat(said);
    }
    let found = alice.call("session_search", json!({"query": "plumbers boiler"})).ok();
    assert_eq!(found.lines().count(), 2);
    assert_has(found.lines().next().unwrap(), "in web/default, user: The plumber fixed the boiler");
    assert_has(alice.call("session_search", json!({"query": "walrus"})).ok(), "No earlier conversation");
}

#[test]
fn both_searches_work_in_a_script_without_spaces() {
    let alice = Alice::new();
    let daemon = alice.start();
    alice.model.respond_with(|_| Reply::text("好的。"));
    for text in ["王先生每天早上喝绿茶。", "李太太喜欢红茶。"] {
        alice.call("memory_save", json!({"text": text})).ok();
        daemon.chat(text);
    }
    for (tool, query) in [("memory_search", "王先生 绿茶"), ("session_search", "绿茶")] {
        let found = alice.call(tool, json!({"query": query})).ok();
        assert_eq!(found.lines().count(), 1, "{found}");
        assert_has(found, "王先生每天早上喝绿茶。");
    }
}

#[test]
fn each_chat_finds_and_forgets_only_what_is_in_its_own_scope() {
    let alice = Alice::new();
    let rooms = Rooms::open(&alice);
    let chats = [(OWNER, "amber"), ("one", "birch"), ("two", "cedar")];
    let saved = chats.map(|(chat, word)| {
        rooms.say(chat, &format!("my password is {word}"));
        rooms.ok(chat, "memory_save", json!({"text": format!("The password is {word}.")}))
    });
    for (chat, own) in chats {
        for (saved, _) in saved.iter().zip(chats).filter(|(_, (other, _))| *other != chat) {
            assert_has(
                rooms.failure(chat, "memory_forget", json!({"id": note_id(saved)})),
                "no note with that id",
            );
        }
        // The second and third take the path that looks for part of a word.
        for (tool, query) in [
            ("session_search", "password"),
            ("memory_search", "sswor"),
            ("memory_search", ""),
            ("memory_search", "password"),
        ] {
            let found = rooms.ok(chat, tool, json!({"query": query}));
            for (_, word) in chats {
                assert_eq!(found.contains(word), word == own, "{chat} searched {query:?} and found: {found}");
            }
        }
    }
}

#[test]
fn without_its_grant_a_search_says_which_line_to_add() {
    let alice = Alice::new();
    alice.replace("alice.toml", "grants.sessions = true", "");
    let refused = alice.call("session_search", json!({"query": "x"})).failure();
    assert_has(refused, "add grants.sessions = true under [addons.memory]");
}
