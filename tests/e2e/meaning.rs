//! Search by meaning, against a fake `/embeddings` server, and what happens while the local model is missing.

mod real_model;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::support::embeddings::{FakeEmbeddings, KEY, await_indexed, search_status};
use crate::support::rooms::{OWNER, Rooms};
use crate::support::service::Server;
use crate::support::*;

const CAR: &str = "The Skoda is grey.";
const DOG: &str = "Biscuit is a Labrador.";
const NONE: [&str; 0] = [];

fn with_embeddings() -> (Alice, FakeEmbeddings) {
    let (alice, server) = (Alice::new(), FakeEmbeddings::start());
    server.serve(&alice);
    (alice, server)
}

fn save(alice: &Alice, text: &str) {
    alice.call("memory_save", json!({"text": text})).ok();
}

/// The texts of the first five notes.
fn search(alice: &Alice, query: &str) -> Vec<String> {
    let found = alice.call("memory_search", json!({"query": query})).ok();
    found
        .lines()
        .filter_map(|line| Some(line.strip_prefix("Note ")?.split_once("): ")?.1.to_owned()))
        .collect()
}

fn said(alice: &Alice, query: &str) -> String {
    alice.call("session_search", json!({"query": query})).ok()
}

fn count_vectors(alice: &Alice) -> u32 {
    let database = rusqlite::Connection::open(alice.path("data/state.db")).unwrap();
    database.query_row("SELECT count(*) FROM vector_index", [], |row| row.get(0)).unwrap()
}

#[track_caller]
fn await_state(daemon: &Daemon, state: &str) -> Value {
    eventually(state, || Some(search_status(daemon)).filter(|status| status["modelStatus"]["state"] == state))
}

#[test]
fn a_note_is_found_by_its_meaning_at_once_with_or_without_a_daemon() {
    let (alice, _server) = with_embeddings();
    save(&alice, CAR);
    assert_eq!(search(&alice, "Which vehicle is ours?"), [CAR]);
    let _daemon = alice.start();
    save(&alice, DOG);
    assert_eq!(search(&alice, "Wie heißt der Hund?"), [DOG]);
    assert_eq!(search(&alice, "汽车"), [CAR]);
    assert_eq!(search(&alice, "Where is the physician?"), NONE);
    assert_eq!(search(&alice, "walrus"), NONE);
    assert_eq!(search(&alice, ""), [DOG, CAR]);
}

#[test]
fn a_rare_word_or_an_id_wins_and_a_common_word_does_not() {
    let (alice, _server) = with_embeddings();
    let mut all = vec![CAR.to_owned(), "Ask about ZX4471 soon.".into(), "The okapi sleeps.".into()];
    all.extend((0..300).map(|number| format!("Park number {number} on the left.")));
    all.extend((0..10).map(|number| format!("The payment number {number} is late.")));
    notes::store(&alice, all);
    await_indexed(&alice.start());
    assert_eq!(search(&alice, "Where did I park the vehicle?")[0], CAR);
    assert_eq!(search(&alice, "okapi"), ["The okapi sleeps."]);
    assert!(search(&alice, "the bill for ZX4471")[0].contains("ZX4471"));
}

#[test]
fn a_crowd_of_like_notes_does_not_push_out_one_that_is_nearly_as_close() {
    let (alice, server) = with_embeddings();
    let own = "The Skoda, the dog, the hedge and the bill.";
    let crowd = (0..30).map(|number| format!("Skoda, clinic and trip number {number}."));
    notes::store(&alice, crowd.chain([own.into()]).collect());
    // The crowd's similarity is about 0.58, and the other's 0.5. Many dimensions keep chance out of it.
    server.script.lock().dimensions = 8192;
    let daemon = alice.start();
    await_indexed(&daemon);
    let found = search(&alice, "vehicle");
    assert_eq!((found[0].as_str(), found.len()), (own, 5));
}

#[test]
fn every_word_of_a_long_query_counts_and_one_past_the_limit_is_refused() {
    let alice = Alice::new();
    let _daemon = alice.start();
    save(&alice, CAR);
    let words: String = (0..1000).map(|number| format!("word{number} ")).collect();
    assert_eq!(search(&alice, &format!("{words}skoda")), [CAR]);
    assert_has(
        alice.call("memory_search", json!({"query": words.repeat(3)})).failure(),
        "at most 16384 bytes",
    );
}

#[test]
fn the_end_of_a_long_message_is_found_until_its_conversation_is_gone() {
    let (alice, _server) = with_embeddings();
    let daemon = alice.start();
    alice.model.respond_with(|_| Reply::text("I see."));
    let long = format!("{}Then the Skoda broke down.", "Nothing much happened on that morning. ".repeat(400));
    daemon.await_turn(&daemon.send("first", &long), "done");
    daemon.await_turn(&daemon.send("second", DOG), "done");
    await_indexed(&daemon);
    let found = said(&alice, "vehicle");
    assert!(found.contains("the Skoda broke down") && found.len() < 800, "{found}");
    assert_has(said(&alice, "puppy"), DOG);

    alice.run(&["forget", "web/first"]).ok();
    std::fs::remove_file(alice.path("data/sessions/web/second.jsonl")).unwrap();
    assert_has(said(&alice, "vehicle puppy"), "No earlier conversation");
    alice.run(&["doctor"]);
    eventually("the vectors are gone", || (count_vectors(&alice) == 0).then_some(()));
}

#[test]
fn a_note_that_is_forgotten_or_undone_leaves_the_index_even_while_it_is_embedded() {
    let (alice, server) = with_embeddings();
    let daemon = alice.start();
    server.holds.send_replace(Some("Skoda"));
    let id = daemon.post("/api/memory/add", json!({"text": CAR})).ok()["id"].clone();
    eventually("the note is being embedded", || (server.count("Skoda") > 0).then_some(()));
    alice.call("memory_forget", json!({"id": id})).ok();
    // This one gets the forgotten note's row number.
    save(&alice, DOG);
    server.holds.send_replace(None);
    await_indexed(&daemon);
    assert_eq!((search(&alice, "vehicle").len(), count_vectors(&alice)), (0, 1));
    assert_eq!(search(&alice, "puppy"), [DOG]);
    alice.run(&["undo"]).ok();
    assert_eq!((search(&alice, "puppy").len(), count_vectors(&alice)), (0, 0));
}

#[test]
fn a_stranger_finds_their_own_notes_and_nothing_of_the_owners() {
    let (alice, _server) = with_embeddings();
    let rooms = Rooms::open(&alice);
    let chats = [(OWNER, "amber"), ("one", "birch"), ("two", "cedar")];
    for (chat, word) in chats {
        rooms.say(chat, &format!("My Skoda is {word}"));
        rooms.ok(chat, "memory_save", json!({"text": format!("The Skoda is {word}.")}));
    }
    for ((chat, own), tool) in
        chats.into_iter().flat_map(|chat| [(chat, "memory_search"), (chat, "session_search")])
    {
        let found = rooms.ok(chat, tool, json!({"query": "vehicle"}));
        assert!(
            chats.iter().all(|(_, word)| found.contains(word) == (*word == own)),
            "{chat} found: {found}"
        );
    }
}

#[test]
fn old_notes_are_indexed_newest_first_and_once_and_anew_for_another_model() {
    let (alice, server) = with_embeddings();
    notes::store(
        &alice,
        [CAR.to_owned()].into_iter().chain((0..1200).map(|number| format!("Entry {number}."))).collect(),
    );
    let daemon = alice.start();
    await_indexed(&daemon);
    let place = |wanted: &str| server.script.lock().texts.iter().position(|text| text == wanted).unwrap();
    assert!(place("Entry 1199.") < place("Entry 600.") && place("Entry 600.") < place(CAR));
    daemon.stop();

    let daemon = alice.start();
    assert_eq!(search(&alice, "vehicle"), [CAR]);
    assert_eq!(server.count("Skoda"), 1);
    alice.replace("alice.toml", "name = \"first\"", "name = \"second\"");
    daemon.reload();
    await_indexed(&daemon);
    assert_eq!(search(&alice, "vehicle"), [CAR]);
    assert_eq!((server.count("Skoda"), count_vectors(&alice)), (2, 1201));
}

#[test]
fn another_model_under_the_same_name_is_noticed_by_the_length_of_its_vectors() {
    let (alice, server) = with_embeddings();
    let _daemon = alice.start();
    save(&alice, CAR);
    assert_eq!(search(&alice, "vehicle"), [CAR]);
    server.script.lock().dimensions = 320;
    assert_eq!(search(&alice, "vehicle"), [CAR]);
}

#[test]
fn words_work_while_the_provider_fails_and_the_index_fills_when_it_is_back() {
    let (alice, server) = with_embeddings();
    let daemon = alice.start();
    for (status, note, word, meaning) in [(503, CAR, "grey", "vehicle"), (400, DOG, "biscuit", "puppy")] {
        server.script.lock().failure = Some(status);
        save(&alice, note);
        assert_has(await_state(&daemon, "failed").to_string(), &format!("HTTP {status}"));
        assert_eq!(search(&alice, word), [note]);
        assert_eq!(daemon.get("/api/status").ok()["status"], "ok");
        server.script.lock().failure = None;
        assert_eq!(await_indexed(&daemon)["refused"], 0);
        assert_eq!(search(&alice, meaning), [note]);
    }
}

#[test]
fn a_text_that_the_provider_refuses_is_counted_and_holds_up_no_other() {
    let (alice, server) = with_embeddings();
    server.script.lock().refuses = Some("okapi");
    server.script.lock().max_inputs = 10;
    notes::store(&alice, [CAR, "The okapi sleeps.", DOG].map(String::from).into());
    let daemon = alice.start();
    assert_eq!(await_indexed(&daemon)["refused"], 1);
    assert_eq!(
        [search(&alice, "vehicle"), search(&alice, "puppy"), search(&alice, "okapi")]
            .map(|found| found.len()),
        [1; 3]
    );
    assert_has(alice.run(&["doctor"]).stdout, "refused 1");
}

#[test]
fn no_secret_goes_to_the_provider_and_a_wrong_key_is_not_shown() {
    let (alice, server) = with_embeddings();
    // As if it had been saved before it became a secret.
    notes::store(&alice, vec![format!("{} {KEY} opens the Skoda.", "x".repeat(585))]);
    let daemon = alice.start();
    await_indexed(&daemon);
    assert_eq!(search(&alice, &format!("vehicle {KEY}")).len(), 1);
    assert_eq!((server.count("Skoda"), server.count(&KEY[..9]), server.count(&KEY[12..])), (1, 0, 0));
    daemon.stop();

    alice.write("embedding.key", "sk-wrong-55aa66bb77");
    let daemon = alice.start();
    save(&alice, DOG);
    let status = await_state(&daemon, "failed").to_string();
    assert!(status.contains("HTTP 401") && !(status + &alice.log()).contains("55aa66bb77"));
}

#[test]
fn the_kill_switch_stops_the_indexing_and_a_release_lets_it_go_on() {
    let (alice, server) = with_embeddings();
    notes::store(&alice, vec![CAR.into()]);
    server.holds.send_replace(Some("Skoda"));
    let daemon = alice.start();
    eventually("the note is being embedded", || (server.count("Skoda") > 0).then_some(()));
    alice.model.push(Reply::text("Hello."));
    assert_eq!(daemon.chat("Hi")["text"], "Hello.");
    alice.run(&["kill"]).ok();
    let sent = server.count("Skoda");
    server.holds.send_replace(None);
    std::thread::sleep(std::time::Duration::from_millis(600));
    assert_eq!((server.count("Skoda"), count_vectors(&alice)), (sent, 0));
    alice.run(&["resume"]).ok();
    await_indexed(&daemon);
    assert_eq!(search(&alice, "vehicle"), [CAR]);
}

#[test]
fn a_note_that_is_close_in_meaning_is_recalled_and_no_other() {
    let (alice, _server) = with_embeddings();
    notes::store(&alice, vec![CAR.into(), DOG.into()]);
    let daemon = alice.start();
    await_indexed(&daemon);
    alice.model.respond_with(|_| Reply::text("I see."));
    daemon.chat("Which vehicle is ours?");
    let asked = format!("{:?}", alice.model.requests());
    assert!(asked.contains(CAR) && !asked.contains(DOG));
}

#[test]
fn a_skill_is_found_by_its_meaning() {
    let (alice, _server) = with_embeddings();
    for (name, description) in
        [("mowing", "Plans the care of a lawn."), ("chasing", "Follows up a late invoice.")]
    {
        alice.write(
            &format!("skills/{name}/SKILL.md"),
            format!("---\nname: {name}\ndescription: {description}\n---\nDo it.\n"),
        );
    }
    let found = alice.call("skill_search", json!({"query": "garden"})).ok();
    assert!(found.contains("mowing") && !found.contains("chasing"), "{found}");
}

#[test]
fn the_local_model_is_fetched_on_first_need_and_words_work_if_it_cannot_be() {
    let (mut alice, requests) = (Alice::new(), Arc::new(AtomicUsize::new(0)));
    let counted = requests.clone();
    let refuse = async move || {
        counted.fetch_add(1, Ordering::Relaxed);
        StatusCode::NOT_FOUND
    };
    let hub = Server::start(|_| Router::new().fallback(refuse));
    alice.env.push(("HF_ENDPOINT".into(), format!("http://{}", hub.address)));
    let daemon = alice.start();
    alice.model.respond_with(|_| Reply::text("I see."));
    daemon.chat("Hello");
    std::thread::sleep(std::time::Duration::from_millis(600));
    assert_eq!(search_status(&daemon)["modelStatus"]["state"], "not-downloaded");
    assert_eq!(requests.load(Ordering::Relaxed), 0);

    save(&alice, CAR);
    assert_has(await_state(&daemon, "failed").to_string(), "HTTP 404");
    assert_eq!(search(&alice, "skoda"), [CAR]);
    assert_eq!(daemon.get("/api/status").ok()["status"], "ok");
    assert_has(alice.run(&["status"]).ok(), "search     by words");
    assert_has(alice.run(&["doctor"]).ok(), "by words alone");
    eventually("it tries again", || (requests.load(Ordering::Relaxed) > 1).then_some(()));
}

#[test]
fn a_table_that_gives_no_model_is_named_and_none_is_not() {
    let alice = Alice::new();
    alice.configure("[search]\nprovider = \"anthropic\"");
    let daemon = alice.start();
    save(&alice, CAR);
    assert_eq!(search(&alice, "skoda"), [CAR]);
    assert_eq!(daemon.reload()["problems"], json!(["search: Anthropic has no embedding model"]));
    alice.replace("alice.toml", "[search]\nprovider = \"anthropic\"", "[search]\nprovider = \"none\"");
    let status = daemon.reload();
    assert_eq!((&status["status"], &status["search"]["model"]), (&json!("ok"), &Value::Null));
}
