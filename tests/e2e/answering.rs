//! The agent loop: streaming, parallel reads, its limits, and what a crash leaves.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::Barrier;

use crate::support::*;

#[test]
fn a_reply_streams_before_the_model_has_finished_and_can_be_stopped() {
    let alice = Alice::new();
    let daemon = alice.start();
    let mut events = daemon.follow("/api/chat/events");
    alice.model.push(Reply::hang_after("So far."));
    let turn = daemon.send("default", "go on");

    let mut shown = String::new();
    while shown != "So far." {
        shown += events.find(|event| event["type"] == "delta").unwrap()["text"].as_str().unwrap();
    }
    let queued = daemon.send("default", "and this");
    assert_eq!(daemon.chat("/stop")["text"], "I stopped 2 turns.");
    daemon.await_turn(&turn, "cancelled");
    daemon.await_turn(&queued, "cancelled");
    wait_until("the model's stream is closed", || alice.model.open_streams() == 0);
    assert_has(alice.read("data/sessions/web/default.jsonl"), "and this");
    assert_has(&daemon.chat("again")["text"], "again");
}

#[test]
fn read_only_calls_run_side_by_side() {
    // No request is answered until all three have arrived.
    let together = std::sync::Arc::new(Barrier::new(3));
    let url = http::serve(axum::Router::new().fallback(move |uri: axum::http::Uri| async move {
        together.wait().await;
        uri.to_string()
    }));
    let alice = Alice::with_rogue(&format!("grants.http = [\"{url} as trusted\"]\nlimits.timeout = \"10s\""));
    let get = |path| ("rogue_request_read_only", json!({"method": "GET", "url": format!("{url}/{path}")}));
    alice.model.push(Reply::calls(vec![get("a"), get("b"), get("c")]));
    alice.run(&["ask", "fetch"]).ok();
    assert_eq!(alice.model.requests()[1].tool_results, ["200 /a", "200 /b", "200 /c"]);
}

#[test]
fn a_call_after_a_write_sees_that_write() {
    let alice = Alice::new();
    let daemon = alice.start();
    let write = ("write_file", json!({"path": "a.txt", "content": "fresh"}));
    alice.model.push(Reply::calls(vec![write, ("read_file", json!({"path": "a.txt"}))]));
    let waiting = daemon.chat("both");
    daemon.answer(&waiting["approvalId"], true);
    daemon.await_turn(waiting["turn"].as_str().unwrap(), "done");
    assert_eq!(alice.model.requests()[1].tool_results[1], "fresh");
}

#[test]
fn bad_calls_get_errors_that_the_model_can_act_on() {
    let alice = Alice::new();
    alice.model.push(Reply::calls(vec![
        ("read_file", json!({"file": "notes.txt"})),
        ("read_file", json!({"path": 7})),
        ("read_fiel", json!({})),
        ("list_files", json!({"path": null})),
    ]));
    alice.model.push(Reply::raw_call("read_file", "{\"path\": "));
    alice.run(&["ask", "try"]).ok();

    let requests = alice.model.requests();
    let results = &requests[1].tool_results;
    assert_has(&results[0], "\"path\" is a required property");
    assert_has(&results[0], "Its schema is {");
    assert_has(&results[1], "`path`: 7 is not of type \"string\"");
    assert_has(&results[2], "Did you mean `read_file`?");
    assert_has(&results[3], "notes.txt");
    assert_has(&requests[2].tool_results[0], "must be one JSON object");
    assert_eq!(alice.model.refusals(), [""; 0]);
}

#[test]
fn a_model_that_never_stops_calling_is_stopped() {
    let alice = Alice::new();
    alice.set("policy", "max_steps = 5");
    alice.model.respond_with(|seen| {
        Reply::call("calculate", json!({"expression": seen.body.to_string().len().to_string()}))
    });
    assert_has(alice.run(&["ask", "count"]).failure(), "policy.max_steps");
    assert_eq!(alice.model.requests().len(), 5);

    alice.model.respond_with(|_| Reply::call("calculate", json!({"expression": "1+1"})));
    assert_has(alice.run(&["ask", "repeat"]).failure(), "the same call 3 times");
    assert_eq!((alice.model.requests().len(), alice.model.refusals().len()), (8, 0));
}

#[test]
fn turns_of_a_chat_keep_their_order_and_chats_do_not_wait_for_each_other() {
    let alice = Alice::new();
    let daemon = alice.start();
    alice.model.push(Reply::hang());
    daemon.send("stuck", "never answered");
    wait_until("the model hangs", || alice.model.open_streams() == 1);

    alice.model.push(Reply::text("echo: 0").delayed(Duration::from_millis(200)));
    let turns: Vec<_> = (0..8).map(|number| daemon.send("busy", &number.to_string())).collect();
    daemon.await_turn(&turns[7], "done");
    let text = |record: &Value| {
        let content = &record["message"]["content"];
        content.as_str().or(content[0]["text"].as_str()).unwrap().to_owned()
    };
    let session: Vec<_> = alice.lines("sessions/web/busy.jsonl").iter().map(text).collect();
    assert_eq!(
        session,
        (0..8).flat_map(|number| [number.to_string(), format!("echo: {number}")]).collect::<Vec<_>>()
    );
}

#[test]
fn a_message_that_was_acknowledged_is_answered_once_after_a_crash() {
    let alice = Alice::new();
    let daemon = alice.start();
    alice.model.push(Reply::hang());
    let message = json!({"message": "still there?", "id": "m1", "wait": false});
    let turn = daemon.post("/api/chat", message.clone()).ok()["turn"].clone();
    wait_until("the model hangs", || alice.model.open_streams() == 1);
    drop(daemon);

    let daemon = alice.start();
    assert_eq!(daemon.await_turn(turn.as_str().unwrap(), "done")["text"], "echo: still there?");
    assert_eq!(daemon.post("/api/chat", message).ok()["turn"], turn);
    drop(daemon);
    alice.start().chat("/status");
    assert_eq!(alice.model.requests().len(), 2);
    assert_eq!(alice.read("data/sessions/web/default.jsonl").matches("still there?").count(), 2);
}

#[test]
fn arguments_that_are_nested_too_deeply_are_refused_and_the_chat_goes_on() {
    let alice = Alice::new();
    alice
        .model
        .push(Reply::raw_call("read_file", &format!("{{\"path\": {}{}}}", "[".repeat(123), "]".repeat(123))));
    let daemon = alice.start();
    assert_has(&daemon.chat("read")["text"], "nested too deeply");
    daemon.get("/api/chat/history").ok();
}

#[test]
fn a_chat_whose_session_cannot_be_read_shows_in_health_and_is_answered_once_it_can() {
    let alice = Alice::new();
    let daemon = alice.start();
    std::fs::create_dir_all(alice.path("data/sessions/web/odd.jsonl/x")).unwrap();
    let turn = daemon.send("odd", "hello");
    wait_until("health says so", || daemon.get("/health").text.contains("web/odd is held up"));
    assert_eq!(daemon.chat("hi")["text"], "echo: hi");
    std::fs::remove_dir_all(alice.path("data/sessions/web/odd.jsonl")).unwrap();
    assert_eq!(daemon.await_turn(&turn, "done")["text"], "echo: hello");
    wait_until("she is well", || daemon.get("/health").ok()["status"] == "ok");
}

#[test]
fn a_picture_that_the_provider_refuses_does_not_block_the_chat() {
    let alice = Alice::new();
    alice.model.respond_with(|seen| match seen.body.to_string().contains("data:image/png") {
        true => Reply::status(400, "invalid image"),
        false => Reply::text("Fine."),
    });
    let daemon = alice.start();
    let upload = daemon.request("POST", "/api/chat/media?name=a.png").header("content-type", "image/png");
    let picture = daemon.exchange(upload.body(pictures::png(8))).ok();
    assert_eq!(
        daemon.post("/api/chat", json!({"message": "look", "attachments": [picture]})).ok()["text"],
        "Fine."
    );
    assert_eq!(daemon.chat("and now?")["text"], "Fine.");
    assert_eq!(alice.model.requests().len(), 4);
}
