//! `ask_agent`, against another instance and against the official Python server.

use std::process::Command;

use serde_json::json;

use crate::support::a2a::*;
use crate::support::*;

fn asking(url: &str, more: &str) -> Alice {
    let alice = Alice::new();
    let agent = format!("settings.agents.scout = {{ url = \"{url}\", description = \"Finds things\" }}");
    alice.set("addons.agents", &format!("{agent}\n{more}"));
    alice
}

#[test]
fn she_asks_a_named_agent_once_the_owner_approves() {
    let scout = Alice::new();
    let far = scout.start();
    let (url, caller) = (&far.url, Caller::new(&scout, &far, "alpha"));
    assert!(!far.get("/api/tools").text.contains("ask_agent"), "it is offered only once configured");

    let secret =
        format!("secrets.token = {{ host = \"{url}\", header = \"Authorization\", prefix = \"Bearer \" }}");
    let alice = asking(url, &secret);
    let daemon = alice.start();
    let ask = |arguments| alice.call("ask_agent", arguments);
    let hello = json!({"agent": "scout", "message": "@alice hello", "contextId": "c"});
    assert_has(ask(hello.clone()).failure(), "grants");
    alice.set("addons.agents", &format!("grants.http = [\"{url}\"]"));
    daemon.reload();
    assert_has(ask(hello.clone()).failure(), "pin its token");
    alice.run_with_input(&["secret", "set", "agents.token"], caller.token()).ok();
    assert_has(alice.call("list_agents", json!({})).ok(), "scout: Finds things");
    assert_has(ask(json!({"agent": url, "message": "hi"})).failure(), "There are: scout");

    alice.model.push(Reply::call("ask_agent", hello));
    let waiting = daemon.chat("ask the scout");
    let approval = daemon.await_approval();
    assert_has(&approval["preview"], "@alice hello");
    assert_eq!(scout.model.requests().len(), 0);
    daemon.answer(&approval["id"], true);
    assert_has(
        &daemon.await_turn(waiting["turn"].as_str().unwrap(), "done")["text"],
        "echo: alpha: @alice hello",
    );
    assert!(alice.files_holding(caller.token()).is_empty());

    assert_has(ask(json!({"agent": "scout", "message": "hello"})).failure(), "mention @alice");
    let write = r#"@alice /tool write_file {"path": "a.txt", "content": "hi"}"#;
    let unfinished = ask(json!({"agent": "scout", "message": write})).ok();
    assert_has(&unfinished, "auth-required");
    let task = unfinished.split("taskId \"").nth(1).unwrap().split('"').next().unwrap();
    far.answer(&far.await_approval()["id"], true);
    far.await_turn(task, "done");
    assert_has(ask(json!({"agent": "scout", "taskId": task})).ok(), "a.txt");
}

#[test]
fn she_asks_the_official_python_server_in_both_versions() {
    let mut server = Command::new(installed("python/bin/python"));
    let (_server, url) = Process::serving(server.arg(repository().join("tests/interop/a2a/agent.py")));
    for version in ["1.0", "0.3"] {
        let alice = asking(&format!("{url}/{version}/card.json"), &format!("grants.http = [\"{url}\"]"));
        let answer = alice.call("ask_agent", json!({"agent": "scout", "message": "hello"})).ok();
        assert_has(answer, &format!("HELLO in {version}"));
    }
}
