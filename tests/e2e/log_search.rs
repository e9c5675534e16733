//! Searching the event log.

use serde_json::{Value, json};

use crate::support::*;

const DENIALS: [&str; 9] = [
    "approval.denied",
    "approval.expired",
    "approval.refused",
    "budget.reached",
    "capability.denied",
    "config.rejected",
    "effect.refused",
    "message.refused",
    "tool.refused",
];

#[test]
fn words_and_denials_are_found_in_the_whole_log_and_in_pages() {
    let alice = Alice::new();
    let wanted = json!({"tool": "read_file", "cause": "No file \"Été\\1.txt\"", "error": null});
    let events =
        [("tool.call", wanted), ("tool.call", json!({"error": "denied", "denials": []}))].into_iter();
    let events = events.chain(DENIALS.map(|kind| (kind, json!({}))));
    let events = events.chain((0..3000).map(|_| ("tool.call", json!({"tool": "grep", "log": "refused"}))));
    let line = |((kind, payload), seq)| {
        format!("{}\n", json!({"seq": seq, "ts": 1, "type": kind, "payload": payload}))
    };
    let lines: Vec<_> = events.zip(1..).map(line).collect();
    alice.run(&["status"]);
    alice.write("data/event-log/events.1.jsonl", lines[..2000].concat());
    alice.write("data/event-log/events.jsonl", lines[2000..].concat());

    let daemon = alice.start();
    let found = |query: &[(&str, &str)]| {
        let events = daemon.exchange(daemon.request("GET", "/api/events").query(query)).ok();
        events.as_array().unwrap().iter().map(|event| event["seq"].clone()).collect::<Vec<Value>>()
    };
    for words in ["read_file", "\"éTÉ\\1.txt\"", "file  TOOL.call été"] {
        assert_eq!(found(&[("search", words)]), [1], "{words}");
    }
    for words in ["read_file grep", "read_file error", "payload"] {
        assert_eq!(found(&[("search", words)]), [0; 0], "{words}");
    }
    assert_eq!(found(&[("denials", "true")]), (2..=11).collect::<Vec<_>>());
    assert_eq!(found(&[("denials", "true"), ("before", "10"), ("limit", "3")]), [7, 8, 9]);
    assert_eq!(found(&[("denials", "true"), ("after", "9"), ("search", "message")]), [10]);
}
