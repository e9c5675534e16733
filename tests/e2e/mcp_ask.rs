//! MCP Ask: sessions that another agent names.

use serde_json::{Value, json};

use crate::support::mcp::*;
use crate::support::*;

fn ask(client: &mut HttpClient, session: &str, message: &str) -> Value {
    client.call("askWithSession", json!({"message": message, "sessionId": session}))
}

/// Each message as `role: text`, and whether the session is finished.
fn history(client: &mut HttpClient, query: Value) -> (Vec<String>, bool) {
    let history: Value = serde_json::from_str(&said(client.call("getSessionHistory", query))).unwrap();
    let line = |message: &Value| {
        format!("{}: {}", message["role"].as_str().unwrap(), message["text"].as_str().unwrap())
    };
    (history["messages"].as_array().unwrap().iter().map(line).collect(), history["finished"] == true)
}

#[test]
fn sessions_are_kept_apart_and_survive_a_restart() {
    let alice = Alice::new();
    let daemon = alice.start();
    daemon.chat("on the web");
    let mut client = HttpClient::new(&daemon, "mcp-ask", "a");
    let answer = ask(&mut client, "one", "first");
    assert_eq!(
        answer["structuredContent"],
        json!({"text": "echo: first", "sessionId": "one", "state": "done"})
    );
    said(ask(&mut client, "two", "elsewhere"));
    daemon.stop();

    let daemon = alice.start();
    let mut client = HttpClient::new(&daemon, "mcp-ask", "a");
    said(ask(&mut client, "one", "second"));
    let prompt = alice.model.requests().pop().unwrap().body.to_string();
    assert!(prompt.contains("echo: first") && !prompt.contains("elsewhere"), "{prompt}");
    assert_eq!(alice.lines("sessions/mcp-ask__one.jsonl").len(), 4);

    let sessions = client.call("listSessions", json!({}))["structuredContent"]["sessions"].clone();
    let ids: Vec<_> = sessions.as_array().unwrap().iter().map(|session| session["id"].clone()).collect();
    assert_eq!(ids, ["one", "two"]);
    let (latest, _) = history(&mut client, json!({"sessionId": "one", "limit": 3}));
    assert_eq!(latest, ["assistant: echo: first", "user: second", "assistant: echo: second"]);
    assert_eq!(history(&mut client, json!({"sessionId": "default"})), (Vec::new(), true));
}

#[test]
fn a_session_id_cannot_climb_and_bad_input_is_named() {
    let alice = Alice::new();
    let daemon = alice.start();
    daemon.chat("on the web");
    let mut client = HttpClient::new(&daemon, "mcp-ask", "a");
    said(ask(&mut client, "../../x", "a climber"));
    assert_eq!(alice.lines("sessions/mcp-ask__%2e.%2f..%2fx.jsonl").len(), 2);
    assert_eq!(history(&mut client, json!({"sessionId": "/../web/default"})), (Vec::new(), true));

    assert_has(refused(ask(&mut client, "", "hello")), "1 to 256 bytes");
    assert_has(refused(ask(&mut client, "s", " ")), "empty");
    assert_has(refused(client.call("askWithSession", json!({"message": "hello"}))), "sessionId");
    alice.model.push(Reply::status(400, "no such model"));
    assert_has(refused(ask(&mut client, "s", "hello")), "no such model");
}

#[test]
fn a_turn_that_waits_says_so_and_finishes_when_the_owner_answers() {
    let alice = Alice::new();
    let daemon = alice.start();
    let mut client = HttpClient::new(&daemon, "mcp-ask", "a");
    alice.model.push(Reply::call("write_file", json!({"path": "plan.txt", "content": "dig\n"})));
    let waiting = ask(&mut client, "s", "write the plan");
    let id = awaited(&waiting);
    assert_has(said(waiting), &format!("alice approve {id}"));
    assert!(!history(&mut client, json!({"sessionId": "s"})).1);
    assert_has(daemon.get("/api/chat/history").text, &id);

    alice.run(&["approve", &id]).ok();
    let (messages, _) = eventually("it is finished", || {
        Some(history(&mut client, json!({"sessionId": "s"}))).filter(|found| found.1)
    });
    let reply = messages.last().unwrap();
    assert!(reply.starts_with("assistant: result: "), "{reply}");
    assert!(reply.ends_with("\n\nApplied: change workspace/plan.txt."), "{reply}");
    assert!(!messages.concat().contains("[Your draft"), "{messages:?}");
    assert_eq!(alice.read("workspace/plan.txt"), "dig\n");
}

#[test]
fn it_follows_connectors_json_and_has_its_own_switch() {
    let alice = Alice::new();
    let daemon = alice.start();
    let client = HttpClient::new(&daemon, "mcp-ask", "a");
    let both = || {
        let status = daemon.reload();
        let addon =
            status["addons"].as_array().unwrap().iter().find(|addon| addon["name"] == "mcp-ask").unwrap();
        assert_eq!(addon["kinds"], json!(["connector"]));
        format!("{} {}", addon["state"].as_str().unwrap(), client.status())
    };
    assert_eq!(both(), "ready 200");
    alice.set_connector("mcpAsk", json!({"enabled": false}));
    assert_eq!(both(), "disabled 404");
    alice.set_connector("mcpAsk", json!({"enabled": true}));
    assert_eq!(both(), "ready 200");
    alice.run(&["kill", "mcp-ask"]).ok();
    assert_eq!(both(), "killed 503");
    assert_eq!(HttpClient::new(&daemon, "mcp", "a").status(), 200);
}
