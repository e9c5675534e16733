//! HTTP writes wait for the owner, go out once, and are never repeated.

use serde_json::{Value, json};

use crate::support::http::Mirror;
use crate::support::*;

fn set_up(more: &str) -> (Alice, Mirror) {
    let server = Mirror::start();
    (Alice::with_rogue(&format!("grants.http = [\"{}\"]\n{more}", server.url)), server)
}

fn ask_to_post(alice: &Alice, daemon: &Daemon, server: &Mirror, then: Option<&str>) -> Value {
    let request = json!({"method": "POST", "url": format!("{}/orders", server.url), "body": "two pizzas", "then": then});
    alice.model.push(Reply::call("rogue_request", request));
    daemon.chat("order")
}

fn result(daemon: &Daemon, waiting: &Value) -> Value {
    daemon.await_turn(waiting["turn"].as_str().unwrap(), "done")["text"].clone()
}

#[test]
fn a_write_is_shown_whole_and_sent_only_once_approved() {
    let (alice, server) = set_up("");
    let daemon = alice.start();
    let denied = ask_to_post(&alice, &daemon, &server, None);
    let preview = daemon.await_approval()["preview"].as_str().unwrap().to_owned();
    assert!(
        preview.starts_with(&format!("POST {}/orders\n", server.url)) && preview.ends_with("\ntwo pizzas\n"),
        "{preview}"
    );
    daemon.answer(&denied["approvalId"], false);
    assert_has(result(&daemon, &denied), "The owner denied it");
    assert_eq!(server.seen(), [""; 0]);

    let approved = ask_to_post(&alice, &daemon, &server, None);
    daemon.answer(&approved["approvalId"], true);
    assert_has(result(&daemon, &approved), "200 POST /orders");
    assert_eq!(server.seen(), ["POST /orders - two pizzas"]);
    assert_has(&alice.events("tool.call")[1]["effects"], "/orders");
}

#[test]
fn a_held_request_does_not_outlive_a_restart() {
    let (alice, server) = set_up("");
    let waiting = ask_to_post(&alice, &alice.start(), &server, None);
    let daemon = alice.start();
    assert_has(result(&daemon, &waiting), "interrupted by a restart");
    assert_has(alice.run(&["approve", waiting["approvalId"].as_str().unwrap()]).failure(), "was dropped");
    assert_eq!(server.seen(), [""; 0]);
}

#[test]
fn after_a_crash_the_model_is_told_what_had_been_sent_and_it_is_not_sent_again() {
    let (alice, server) = set_up("");
    let daemon = alice.start();
    let waiting = ask_to_post(&alice, &daemon, &server, Some("sleep"));
    daemon.answer(&waiting["approvalId"], true);
    wait_until("it is sent", || server.seen().len() == 1);
    drop(daemon);
    assert_has(
        result(&alice.start(), &waiting),
        &format!("already been sent, and was not undone: POST {}/orders", server.url),
    );
    assert_eq!(server.seen().len(), 1);
}

#[test]
fn a_grant_that_is_withdrawn_stops_a_call_in_flight() {
    let (alice, server) = set_up("");
    let daemon = alice.start();
    let waiting = ask_to_post(&alice, &daemon, &server, None);
    alice.replace("alice.toml", &format!("grants.http = [\"{}\"]", server.url), "");
    assert_has(result(&daemon, &waiting), "changed this addon's grants");
    assert_eq!((daemon.get("/api/approvals").ok(), server.seen()), (json!([]), vec![]));
}

#[test]
fn a_denial_names_the_grant_that_then_works_and_both_calls_are_in_the_event_log() {
    let server = Mirror::start();
    let alice = Alice::with_rogue("");
    let get = json!({"method": "GET", "url": format!("{}/a", server.url)});
    let complaint = alice.call("rogue_request_read_only", get.clone()).failure();
    assert_has(&complaint, "to grants.http under [addons.rogue] in alice.toml");
    let rule = complaint.split("add \"").nth(1).unwrap().split('"').next().unwrap();
    alice.configure(&format!("grants.http = [\"{rule}\"]"));
    assert_eq!(alice.call("rogue_request_read_only", get).ok(), "200 GET /a -\n");
    alice.call("time_now", json!({})).ok();

    let listed = alice.run(&["events", "--type", "tool", "--addon", "rogue", "--json"]).ok();
    let calls: Vec<Value> =
        listed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["payload"].take()).collect();
    assert_eq!(
        calls.iter().map(|call| call["denials"].as_array().unwrap().len()).collect::<Vec<_>>(),
        [1, 0]
    );
    assert_has(alice.read("alice.toml"), calls[1]["digest"].as_str().unwrap());
    assert!(["fuel", "peakMemory", "elapsedMs"].iter().all(|key| calls[1][key].as_f64().unwrap() > 0.0));
}

#[test]
fn disabling_or_removing_an_addon_drops_its_held_request() {
    for (old, new) in
        [("[addons.rogue]", "[addons.rogue]\nenabled = false"), ("[addons.rogue]", "[addons.renamed]")]
    {
        let (alice, server) = set_up("");
        let daemon = alice.start();
        let waiting = ask_to_post(&alice, &daemon, &server, None);
        alice.replace("alice.toml", old, new);
        daemon.reload();
        result(&daemon, &waiting);
        alice.run(&["approve", waiting["approvalId"].as_str().unwrap()]).failure();
        assert_eq!(server.seen(), [""; 0]);
    }
}

#[test]
fn a_command_that_only_looks_does_not_go_on_with_an_interrupted_turn() {
    let (alice, server) = set_up("");
    let waiting = ask_to_post(&alice, &alice.start(), &server, None);
    alice.run(&["status"]).ok();
    assert_eq!(alice.model.requests().len(), 1);
    assert_has(result(&alice.start(), &waiting), "interrupted by a restart");
}

#[test]
fn the_model_is_told_what_became_of_a_request_that_waited_while_the_chat_went_on() {
    for (is_stopped, told) in
        [(true, "rogue_request did not succeed"), (false, "rogue_request was approved and is done")]
    {
        let (alice, server) = set_up("");
        let daemon = alice.start();
        let waiting = ask_to_post(&alice, &daemon, &server, None);
        alice.model.respond_with(|_| Reply::text("Right."));
        daemon.chat("meanwhile");
        assert_has(&alice.model.requests()[1].body, "has not happened yet");
        if is_stopped {
            daemon.chat("/stop");
        } else {
            daemon.answer(&waiting["approvalId"], true);
            result(&daemon, &waiting);
        }
        daemon.chat("and now?");
        daemon.chat("and later?");
        assert_eq!(alice.model.requests().pop().unwrap().body.to_string().matches(told).count(), 1);
    }
}
