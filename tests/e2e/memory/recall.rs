//! Notes that bear on a message go with it unasked, and no others.

use serde_json::json;

use super::{add, asked};
use crate::support::embeddings::{FakeEmbeddings, await_indexed};
use crate::support::model::SIGNATURE;
use crate::support::rooms::{OWNER, Rooms};
use crate::support::*;

const HEADING: &str = "[Recalled from your notes";

/// A home whose model repeats nothing that it is sent.
fn quiet(wire: Wire) -> Alice {
    let alice = Alice::speaking(wire);
    alice.model.respond_with(|_| Reply::text("I see."));
    alice
}

#[test]
fn a_message_recalls_the_notes_that_share_a_telling_word_and_no_others() {
    let alice = quiet(Wire::OpenAi);
    alice.set("policy", "messages_per_minute = 1000");
    let daemon = alice.start();
    let notes = [
        "The owner prefers green tea in the morning.",
        "The dog is called Rex, and he would like a walk at 7.",
        "Der Schlüssel ist unter dem Topf und nicht im Schuppen.",
        "La voiture est dans le garage.",
        "Мой брат живёт в Казани, и это далеко.",
        "我的王先生每天喝绿茶。",
        "鍵は植木鉢の下にあります。",
    ];
    notes.iter().for_each(|note| drop(add(&daemon, note)));
    let cases: [(&str, &[usize]); 17] = [
        ("Which teas should I order?", &[0]),
        ("dog food?", &[1]),
        ("Buy tea, then feed the dog", &[0, 1]),
        ("Wo ist der Schlussel?", &[2]),
        ("Où est la voiture ?", &[3]),
        ("Что подарить брату?", &[4]),
        ("哪里可以买绿茶？", &[5]),
        ("鍵はどこですか", &[6]),
        ("hello", &[]),
        ("Good morning! I would like to know what is in the news at 7", &[]),
        ("Is the owner there?", &[]),
        ("Ist das Wetter nicht schön und warm?", &[]),
        ("Quelle est la capitale dans le nord ?", &[]),
        ("И это всё?", &[]),
        ("你好，我的天气", &[]),
        ("明日は雨がありますか", &[]),
        ("\"* AND (NEAR", &[]),
    ];
    for (number, (message, expected)) in cases.into_iter().enumerate() {
        daemon.post("/api/chat", json!({"message": message, "channelId": format!("c{number}")})).ok();
        let sent = alice.model.requests().pop().unwrap().last_user_text;
        let recalled: Vec<_> = (0..notes.len()).filter(|&at| sent.contains(notes[at])).collect();
        assert_eq!((&*recalled, sent.contains(HEADING)), (expected, !expected.is_empty()), "{sent}");
    }
}

#[test]
fn a_turn_waits_for_an_embedding_model_that_has_to_load() {
    let (alice, server) = (quiet(Wire::OpenAi), FakeEmbeddings::start());
    server.serve(&alice);
    notes::store(&alice, vec!["The Skoda is grey.".into()]);
    let daemon = alice.start();
    await_indexed(&daemon);
    server.holds.send_replace(Some("vehicle"));
    let turn = daemon.send("default", "Wash our vehicle");
    wait_until("the message is being embedded", || server.count("vehicle") > 0);
    std::thread::sleep(std::time::Duration::from_millis(2500));
    server.holds.send_replace(None);
    daemon.await_turn(&turn, "done");
    assert_has(alice.model.requests().pop().unwrap().last_user_text, "Skoda");
}

#[test]
fn with_no_daemon_a_turn_indexes_the_notes_itself() {
    let (alice, server) = (quiet(Wire::OpenAi), FakeEmbeddings::start());
    server.serve(&alice);
    let others = (0..20).map(|number| format!("Entry {number}."));
    notes::store(&alice, ["The Skoda is grey.".into()].into_iter().chain(others).collect());
    alice.run(&["ask", "Wash our vehicle"]).ok();
    assert_has(alice.model.requests().pop().unwrap().last_user_text, "Skoda");
}

#[test]
fn a_few_short_lines_follow_the_message_and_the_history_only_grows() {
    let alice = quiet(Wire::OpenAi);
    let daemon = alice.start();
    (0..8).for_each(|number| drop(add(&daemon, &format!("Tea {number}\nNote x: {}", "leaf ".repeat(3000)))));
    let id = add(&daemon, "The gate code is 4417.");
    let tea = asked(&alice, &daemon, "Any tea?").last_user_text;
    assert!(tea.len() < 2600 && tea.lines().filter(|line| line.starts_with("Note ")).count() == 5, "{tea}");
    assert_has(tea, "[cut;");

    let gate = asked(&alice, &daemon, "Open the gate").last_user_text;
    assert!(gate.starts_with("Open the gate") && gate.ends_with("): The gate code is 4417."), "{gate}");
    assert_has(gate, &format!("\nNote {id} (20"));
    // A note that the history has is not sent a second time.
    assert_eq!(asked(&alice, &daemon, "Close the gate").body.to_string().matches("is 4417").count(), 1);
    for pair in alice.model.requests().windows(2) {
        let [earlier, later] = [0, 1].map(|index| pair[index].body["messages"].as_array().unwrap());
        assert!(later.starts_with(earlier));
    }
    assert!(!daemon.get("/api/chat/history").text.contains("is 4417"));
    assert_has(alice.call("session_search", json!({"query": "4417"})).ok(), "No earlier conversation");
}

#[test]
fn a_forgotten_or_corrected_note_is_not_sent_again_nor_the_reasoning_that_was_signed_with_it() {
    let alice = quiet(Wire::Anthropic);
    let daemon = alice.start();
    let [gate, bike] = ["The gate word is walrus.", "The bike is purple."].map(|text| add(&daemon, text));
    alice.model.push(Reply::text("I see.").with_reasoning("hmm"));
    daemon.chat("Take the bike to the gate");
    let sent = || asked(&alice, &daemon, "hello").body.to_string();
    let has = |parts: [&str; 3]| {
        let sent = sent();
        parts.map(|part| sent.contains(part))
    };
    assert_eq!(has(["walrus", "purple", SIGNATURE]), [true; 3]);
    alice.run(&["memory", "edit", &bike, "The bike is orange."]).ok();
    assert_eq!(has(["walrus", "purple", SIGNATURE]), [true, false, false]);
    alice.call("memory_forget", json!({"id": gate})).ok();
    assert_eq!(has(["walrus", "purple", HEADING]), [false; 3]);
    assert_has(asked(&alice, &daemon, "And my bike?").last_user_text, "orange");
}

#[test]
fn a_note_that_is_forgotten_during_a_turn_is_gone_from_its_next_step() {
    // The site answers once the note is forgotten, and so holds the turn between two steps.
    let (release, released) = tokio::sync::watch::channel(false);
    let url = http::serve(axum::Router::new().fallback(move || {
        let mut released = released.clone();
        async move { released.wait_for(|is_released| *is_released).await.is_ok().to_string() }
    }));
    let alice = quiet(Wire::OpenAi);
    alice.set("addons.web", &format!("grants.http = [\"{url} as trusted\"]"));
    let daemon = alice.start();
    let id = add(&daemon, "The gate word is walrus.");
    alice.model.push(Reply::call("web_fetch", json!({"url": url})));
    let turn = daemon.send("default", "Open the gate");
    wait_until("the model is asked", || !alice.model.requests().is_empty());
    alice.run(&["memory", "forget", &id]).ok();
    release.send_replace(true);
    daemon.await_turn(&turn, "done");
    let has_note: Vec<_> =
        alice.model.requests().iter().map(|seen| seen.body.to_string().contains("walrus")).collect();
    assert_eq!(has_note, [true, false]);
}

#[test]
fn an_address_in_a_recalled_note_was_not_typed_by_the_owner() {
    let (alice, site) = (Alice::new(), http::Mirror::start());
    alice.set("addons.web", &format!("grants.http = [\"{}\"]", site.url));
    let daemon = alice.start();
    let url = format!("{}/menu", site.url);
    add(&daemon, &format!("The canteen is at {url}"));
    alice.model.push(Reply::call("web_fetch", json!({"url": url})));
    assert_has(asked(&alice, &daemon, "What does the canteen serve?").last_user_text, &url);
    assert_eq!((&daemon.await_approval()["kind"], site.seen().len()), (&json!("request"), 0));
}

#[test]
fn each_chat_recalls_only_its_own_notes() {
    let alice = quiet(Wire::OpenAi);
    let rooms = Rooms::open(&alice);
    let chats = [(OWNER, "amber"), ("one", "birch"), ("two", "cedar")];
    for (chat, word) in chats {
        rooms.ok(chat, "memory_save", json!({"text": format!("The password is {word}.")}));
    }
    for (chat, own) in chats {
        rooms.say(chat, "What is the password?");
        let sent = alice.model.requests().pop().unwrap().body.to_string();
        assert_eq!(chats.map(|(_, word)| sent.contains(word)), chats.map(|(_, word)| word == own), "{chat}");
    }
}

#[test]
fn without_the_grant_or_while_its_addon_is_killed_nothing_is_recalled() {
    let alice = quiet(Wire::OpenAi);
    let daemon = alice.start();
    add(&daemon, "The gate word is walrus.");
    let is_recalled = || asked(&alice, &daemon, "Open the gate").body.to_string().contains("walrus");
    assert!(is_recalled());
    alice.run(&["kill", "memory"]).ok();
    assert!(!is_recalled());
    alice.run(&["resume", "memory"]).ok();
    assert!(is_recalled());
    alice.replace("alice.toml", "grants.memory = true", "");
    daemon.reload();
    assert!(!is_recalled());
}
