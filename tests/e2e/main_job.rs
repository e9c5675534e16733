//! The main job: read a file, write one after approval, and stop on the kill switch.

use serde_json::json;

use crate::support::*;

fn reads_and_then_writes_after_approval(wire: Wire) {
    let alice = Alice::speaking(wire);
    let daemon = alice.start();

    alice.model.push(Reply::call("read_file", json!({"path": "notes.txt"})));
    assert_has(&daemon.chat("Where is the shed key?")["text"], "under the blue flowerpot");

    alice.model.push(Reply::call("write_file", json!({"path": "plan.txt", "content": "dig\n"})));
    let waiting = daemon.chat("Write the plan");
    let approval = daemon.await_approval();
    assert_eq!(approval["id"], waiting["approvalId"]);
    assert_has(approval["preview"].as_str().unwrap(), "+++ workspace/plan.txt\n@@ -0,0 +1 @@\n+dig\n");
    assert!(!alice.path("workspace/plan.txt").exists());

    alice.run(&["approve", approval["id"].as_str().unwrap()]).ok();
    assert_eq!(alice.read("workspace/plan.txt"), "dig\n");
    assert_has(&daemon.await_turn(waiting["turn"].as_str().unwrap(), "done")["text"], "plan.txt");

    let session = alice.lines("sessions/web/default.jsonl");
    let roles: Vec<_> = session.iter().map(|record| record["message"]["role"].as_str().unwrap()).collect();
    assert_eq!(roles, [["user", "assistant"].repeat(4), vec!["user"]].concat());
    assert_eq!([&session[8]["subtype"], &session[8]["outcome"]], ["draft", "applied"]);
    assert!(session.windows(2).all(|pair| pair[1]["parentUuid"] == pair[0]["uuid"]));
    assert_eq!(daemon.chat("Thanks")["state"], "done");
    assert_eq!(alice.model.refusals(), [""; 0]);
}

#[test]
fn the_main_job_on_the_openai_wire() {
    reads_and_then_writes_after_approval(Wire::OpenAi);
}

#[test]
fn the_main_job_on_the_anthropic_wire() {
    reads_and_then_writes_after_approval(Wire::Anthropic);
}

#[test]
fn two_homes_share_nothing_and_killing_one_leaves_the_other_answering() {
    let (one, other) = (Alice::new(), Alice::new());
    let (first, second) = (one.start(), other.start());
    one.call("write_file", json!({"path": "mine.txt", "content": "x"})).ok();
    one.call("memory_save", json!({"text": "the walrus is purple"})).ok();
    first.chat("a walrus");

    assert_has(one.call("memory_search", json!({"query": "walrus"})).ok(), "purple");
    other.call("read_file", json!({"path": "mine.txt"})).failure();
    assert!(other.files_holding("walrus").is_empty());
    assert_eq!(second.with_token(first.token.as_deref()).get("/api/status").status, 401);

    assert_has(one.run(&["kill"]).ok(), one.home().to_str().unwrap());
    assert_eq!(first.post("/api/chat", json!({"message": "hi"})).status, 503);
    assert_eq!(second.chat("hi")["text"], "echo: hi");
}

#[test]
fn the_terminal_works_with_no_daemon() {
    let alice = Alice::new();
    assert_eq!(alice.run(&["ask", "hello"]).ok(), "echo: hello\n");

    alice.model.push(Reply::call("write_file", json!({"path": "a.txt", "content": "one\n"})));
    let asked = alice.run(&["ask", "write it"]);
    assert_eq!(asked.code, Some(3));
    assert_has(&asked.stderr, "+one");
    let id = alice.run(&["approvals", "--json"]).json()[0]["id"].as_str().unwrap().to_owned();
    assert_has(alice.run(&["approve", &id]).ok(), "result: ");
    assert_eq!(alice.read("workspace/a.txt"), "one\n");

    let dropped = alice.run(&["call", "write_file", r#"{"path": "a.txt", "content": "two\n"}"#]).failure();
    assert_has(&dropped, "-one\n+two");
    assert_eq!(alice.read("workspace/a.txt"), "one\n");
    assert_eq!(alice.run(&["approvals", "--json"]).json(), json!([]));
}
