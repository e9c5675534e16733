//! Runs this build on a copy of a home that an earlier release left in the middle of its work.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::moving;
use crate::support::chats::*;
use crate::support::telegram::FakeTelegram;
use crate::support::*;

pub fn check(release: &Path) {
    let alice = Alice::without_home();
    let telegram = FakeTelegram::start();
    fs::create_dir(alice.home()).unwrap();
    let places = moving::places(&alice, &telegram);
    moving::copy(&release.join("home"), &alice.home(), &places);
    let expected = fs::read_to_string(release.join("expected.json")).unwrap();
    let expected = places.iter().fold(expected, |text, (old, new)| text.replace(old, new));
    let expected: Value = serde_json::from_str(&expected).unwrap();

    let daemon = alice.start();
    assert_eq!(daemon.get("/api/status").ok()["problems"], json!([]));
    for (path, then) in expected["answers"].as_object().unwrap() {
        let now = daemon.get(path).ok();
        assert_eq!(missing(then, &now), None, "{path} now gives {now}");
    }
    check_tokens(&daemon, &expected["tokens"]);
    assert_eq!(daemon.get(&format!("/api/media/web/{}", text(&expected["file"]))).text, "seeds and twine");
    check_unfinished_work(&alice, &daemon, &expected);
    check_addons(&alice, &daemon, &telegram);
    check_shell(&alice);

    // What this build has written beside the old opens too.
    daemon.stop();
    assert_eq!(alice.run(&["status", "--json"]).json()["problems"], json!([]));
    let events = alice.lines("event-log/events.jsonl");
    assert!(events.iter().zip(1_u64..).all(|(event, seq)| event["seq"] == seq), "the log's numbers go on");
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// The first part of `then` that `now` lacks. It may have more fields and more items.
fn missing<'a>(then: &'a Value, now: &Value) -> Option<&'a Value> {
    match (then, now) {
        (Value::Object(fields), Value::Object(_)) => {
            fields.iter().find_map(|(key, field)| missing(field, &now[key]))
        }
        (Value::Array(items), Value::Array(found)) => {
            items.iter().find(|item| found.iter().all(|candidate| missing(item, candidate).is_some()))
        }
        _ => (then != now).then_some(then),
    }
}

fn check_tokens(daemon: &Daemon, tokens: &Value) {
    let status =
        |surface: &str, path| daemon.with_token(Some(text(&tokens[surface]))).post(path, json!({})).status;
    assert_eq!(status("owner", "/api/reload"), 200);
    for (surface, own, other) in [("a2a", "/a2a", "/mcp"), ("mcp", "/mcp", "/a2a")] {
        let is_refused = |path| [401, 403].contains(&status(surface, path));
        assert!(!is_refused(own) && is_refused(other), "{surface}");
    }
}

fn check_unfinished_work(alice: &Alice, daemon: &Daemon, expected: &Value) {
    assert_eq!(daemon.await_turn(text(&expected["unanswered"]), "done")["text"], "echo: Are you there?");
    // The approvals that the release left waiting can still be answered.
    assert!(!alice.path("workspace/plan.txt").exists());
    assert_has(alice.run(&["approvals"]).ok(), "+Sow in March");
    for waiting in expected["waiting"].as_array().unwrap() {
        daemon.answer(&waiting["approval"], true);
        daemon.await_turn(text(&waiting["turn"]), "done");
    }
    assert_eq!(alice.read("workspace/plan.txt"), "Sow in March");
    assert_has(alice.call("memory_search", json!({"query": "shed"})).ok(), "The shed is blue.");
    assert_has(daemon.get("/api/jobs").text, "from the rogue");

    let jobs = daemon.get("/api/jobs").ok();
    let job = jobs.as_array().unwrap().iter().find(|job| text(&job["schedule"]).starts_with("at ")).unwrap();
    let run = daemon.post(&format!("/api/jobs/{}/run", text(&job["id"])), json!({})).ok();
    assert_has(&daemon.await_turn(text(&run["turn"]), "done")["text"], "Check the pond");
}

fn check_addons(alice: &Alice, daemon: &Daemon, telegram: &FakeTelegram) {
    // tool
    assert_has(alice.call("memory_search", json!({"query": "gate"})).ok(), "The gate code is 4711.");
    assert_has(alice.call("session_search", json!({"query": "spare"})).ok(), "Where is the spare key?");
    // skill
    assert_eq!(alice.call("todo_list", json!({})).ok(), "- Prune the roses\n");
    assert_has(alice.run(&["skills"]).ok(), "todo");
    // connector
    assert_eq!(daemon.chat("And now?")["text"], "echo: And now?");
    let asked = alice.model.requests().into_iter().rfind(|seen| seen.last_user_text.ends_with("And now?"));
    let history = asked.unwrap().body["messages"].to_string();
    assert!(history.contains("flowerpot") && !history.contains("Here is the list"), "{history}");
    // streaming-connector, with its stored secret and its pairing
    telegram.say(OWNER, "Still paired?");
    telegram.await_message(OWNER, "echo: Still paired?");
    // pack
    let order = json!({"tool": "rogue_echo", "arguments": {"text": "from the pack"}});
    assert_eq!(daemon.post("/rogue", order).text, "from the pack");
    assert_eq!(alice.call("rogue_read", json!({"path": "plan.txt"})).ok(), "Sow in March\n");
    // a file that was sent before there was an /uploads
    assert_has(&daemon.chat(r#"/tool read_file {"path": "/uploads/list.txt"}"#)["text"], "seeds and twine");
}

/// The shell has today's programs, with no edit to the config.
fn check_shell(alice: &Alice) {
    let command = r#"python3 -c 'import openpyxl; print(6 * 7)' | tee /tmp/n | gzip | zcat
        js -p '1 + 1'; echo '19.99*3' | bc; git --version >/dev/null; ls -d /uploads /skills"#;
    assert_eq!(alice.call("bash", json!({"command": command})).ok(), "42\n2\n59.97\n/skills\n/uploads\n");
    let stranger = repository().join("target/test-guests/stranger.wasm");
    alice.run(&["addon", "add", stranger.to_str().unwrap(), "--name", "up", "--yes"]).ok();
    assert_eq!(alice.call("bash", json!({"command": "echo tea | up"})).ok(), "TEA\n");
}

#[test]
fn an_answer_may_grow_and_may_not_shrink() {
    let then = json!({"records": [{"id": 1}, {"id": 2}]});
    assert_eq!(
        missing(&then, &json!({"records": [{"id": 1, "new": 0}, {"id": 2}, {"id": 3}], "more": 1})),
        None
    );
    assert_eq!(missing(&then, &json!({"records": [{"id": 1}, {"id": "2"}]})), Some(&json!({"id": 2})));
    assert_eq!(missing(&then, &json!({"lines": []})), Some(&then["records"]));
}
