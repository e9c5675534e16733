//! Slash commands need no model, and pass the same approvals.

use serde_json::json;

use crate::support::*;

#[test]
fn commands_work_with_no_model() {
    let alice = Alice::new();
    alice.replace("alice.toml", "\nprovider = \"openai\"", "\nprovider = \"none\"");
    let daemon = alice.start();
    for (command, answer) in [
        ("/help", "`/tool NAME JSON`"),
        ("/status", "Health: "),
        ("/tools", "- `read_file`: "),
        ("/stop", "nothing to stop"),
        ("/tool calculate {\"expression\": \"6 * 7\"}", "42"),
        ("/tool calculate {oops", "not JSON"),
        ("/tool calculate {}", "required property"),
        ("/hlep", "Did you mean `/help`?"),
    ] {
        assert_has(daemon.chat(command)["text"].as_str().unwrap(), answer);
    }
    assert_has(daemon.post("/api/chat", json!({"message": "hello"})).text, "[model]");

    let waiting = daemon.chat(r#"/tool write_file {"path": "a.txt", "content": "x"}"#);
    assert!(!alice.path("workspace/a.txt").exists());
    daemon.answer(&waiting["approvalId"], true);
    assert_has(&daemon.await_turn(waiting["turn"].as_str().unwrap(), "done")["text"], "a.txt");
    assert_eq!(alice.read("workspace/a.txt"), "x");
}

#[test]
fn new_starts_afresh_and_keeps_the_file() {
    let alice = Alice::new();
    for message in ["the old topic", "/new", "/tools", "/etc/hosts is a path"] {
        alice.run(&["ask", message]).ok();
    }
    let last = alice.model.requests().pop().unwrap();
    assert_eq!(
        (last.body["messages"].as_array().unwrap().len(), &*last.last_user_text),
        (2, "/etc/hosts is a path")
    );
    assert_has(alice.read("data/sessions/terminal/default.jsonl"), "the old topic");
}
