//! Mistakes get a message that says what to do. None panics, and none loses a message.

use serde_json::json;

use crate::support::chats::*;
use crate::support::*;

fn line_of(text: &str, part: &str) -> usize {
    text.lines().position(|line| line.contains(part)).unwrap() + 1
}

#[test]
fn a_config_mistake_names_the_file_the_line_and_the_nearest_key() {
    let alice = Alice::new();
    let good = alice.read("alice.toml");
    for (old, new, advice) in [
        ("always_ask = true", "allways_ask = true", "Did you mean `always_ask`?"),
        ("[policy]", "[polcy]", "Did you mean `policy`?"),
        ("grants.write =", "grants.wirte =", "Did you mean `write`?"),
        ("approval = \"ask\"", "approval = \"alow\"", "Did you mean `allow`?"),
        ("approval = \"ask\"", "limits.memory = \"lots\"", "such as \"64MiB\""),
        ("always_ask = true", "approval_timeout = 30", "such as \"30s\""),
        ("approval = \"ask\"", "grants.http = [\"ftp://a.example\"]", "ftp"),
        ("grants.read = [\"workspace\"]", "grants.read = [\"workspce\"]", "Did you mean `workspace`?"),
        ("workspace = \"workspace\"", "workspace = { path = \"w\", exlude = [] }", "Did you mean `exclude`?"),
        ("retries = 0", "api_key = \"sk-literal-key\"", "{ env = \"NAME\" }"),
        ("retries = 0", "retries = = 0", ""),
        ("[strangers]", "[chats.wbe]", "Did you mean `web`?"),
        ("addons = [\"files\"", "addons = [\"fiels\"", "Did you mean `files`?"),
        ("cache_dir =", "running = 4294967295 #", "from 1 to 4096"),
    ] {
        let bad = good.replacen(old, new, 1);
        alice.write("alice.toml", &bad);
        let complaint = alice.run(&["run", "--port", "0"]).failure();
        assert_has(&complaint, &format!("alice.toml:{}: ", line_of(&bad, new)));
        assert_has(&complaint, advice);
        assert!(!complaint.contains("sk-literal-key"));
    }
}

#[test]
fn a_mistake_in_connectors_json_names_its_line() {
    let alice = Alice::new();
    for (text, advice) in [
        ("{\n\"web\": {\"enabled\": false}}", "always on"),
        ("{\n\"mcp\": {\"enabled\": false}}", "always on"),
        ("{\n\"web\": {\"port\": 70000}}", "0 to 65535"),
        ("{\n\"web\": {\"mention\": \"allways\"}}", "Did you mean `always`?"),
        ("{\n\"web\": {\"prot\": 3003}}", "Did you mean `port`?"),
        ("{\n\"wbe\": {}}", "no addon in alice.toml carries"),
        ("{\n\"web\": {\"port\" 1}}", ""),
    ] {
        alice.write("connectors.json", text);
        let complaint = alice.run(&["status"]).failure();
        assert_has(&complaint, "connectors.json:2: ");
        assert_has(&complaint, advice);
    }
}

#[test]
fn a_slip_in_a_connectors_settings_names_its_line_and_leaves_the_connector_running() {
    let mut alice = Alice::new();
    let telegram = alice.join_telegram(json!({}));
    let daemon = alice.start();
    alice.edit_connector("telegram", json!({"chatId": [7]}));
    let place = format!("connectors.json:{}: ", line_of(&alice.read("connectors.json"), "\"chatId\""));
    let refusal = daemon.post("/api/reload", json!({})).text;
    assert_has(&refusal, &format!("{place}unknown key `chatId`"));
    assert_has(&refusal, "Did you mean `chatIds`?");
    telegram.say(OWNER, "still there?");
    telegram.await_message(OWNER, "still there?");

    drop(daemon);
    let daemon = alice.start();
    daemon.await_problem(&place);
    alice.set("addons.reason", "settings.colour = 1");
    let place = format!("alice.toml:{}: ", line_of(&alice.read("alice.toml"), "colour"));
    assert_has(daemon.post("/api/reload", json!({})).text, &place);
    let called = daemon.post("/api/calls", json!({"tool": "time_now", "arguments": {}})).ok();
    assert!(called["outcome"]["text"].is_string() && called["outcome"]["error"].is_null(), "{called}");
}

#[test]
fn a_port_in_use_and_a_second_daemon_are_told_apart() {
    let (alice, other) = (Alice::new(), Alice::new());
    let daemon = alice.start();
    let port = daemon.url.rsplit(':').next().unwrap();
    assert_has(other.run(&["run", "--port", port]).failure(), &format!("port {port} is in use"));
    let second = alice.run(&["run", "--port", port]).failure();
    assert_has(&second, "already running");
    assert_has(&second, &format!("{} (process {})", daemon.url, daemon.child.id()));
    assert_eq!(daemon.chat("hi")["text"], "echo: hi");
}

#[test]
fn another_identitys_data_is_refused() {
    let alice = Alice::new();
    alice.run(&["ask", "remember me"]).ok();
    alice.replace("alice.toml", "id = \"alpha-alice\"", "id = \"beta\"");
    assert_has(alice.run(&["run", "--port", "0"]).failure(), "belongs to the identity \"alpha-alice\"");
    assert_has(alice.read("data/sessions/terminal/default.jsonl"), "remember me");
}

#[test]
fn a_refused_key_a_missing_key_and_a_model_that_hangs_lose_no_message() {
    for wire in [Wire::OpenAi, Wire::Anthropic] {
        let alice = Alice::speaking(wire);
        alice.set("model", "timeout = \"1s\"\napi_key = { env = \"KEY\" }");
        alice.model.require_key("the-right-key");
        let daemon = alice.start();
        let fails_with = |message: &str, advice: &str| {
            let answer = daemon.post("/api/chat", json!({"message": message}));
            assert_eq!(answer.status, 502);
            assert_has(answer.text, advice);
        };
        fails_with("first", "set KEY, or run `alice secret set model.api_key`");
        assert_eq!(daemon.get("/health").ok()["status"], "degraded");
        alice.call("time_now", json!({})).ok();

        alice.run_with_input(&["secret", "set", "model.api_key"], "the-wrong-key").ok();
        fails_with("second", "api_key");
        alice.run_with_input(&["secret", "set", "model.api_key"], "the-right-key").ok();
        alice.model.push(Reply::hang());
        fails_with("third", "timeout");

        daemon.chat("fourth");
        let prompt = alice.model.requests().pop().unwrap().body;
        ["first", "second", "third", "fourth"]
            .iter()
            .for_each(|message| assert_has(&prompt["messages"], message));
    }
}

#[test]
fn bad_commands_and_messages_are_refused_with_the_cause() {
    let alice = Alice::new();
    assert_has(alice.run(&["call", "read_file", "{path: x}"]).failure(), "not JSON");
    assert_has(alice.run(&["call", "read_file", "--workspace", "missing"]).failure(), "--workspace missing");
    assert_has(alice.run(&["approve", "nosuchid"]).failure(), "there is no approval");
    assert_has(alice.run(&["ask", " "]).failure(), "empty");
    assert_has(alice.run_with_input(&["ask", "-"], &"x".repeat(70_000)).failure(), "policy.max_message");
    assert_has(alice.run(&["init"]).failure(), "a home already");
    assert_has(alice.run(&["status", "--home", "."]).failure(), "not empty and has no alice.toml");
    assert!(alice.model.requests().is_empty());
}
