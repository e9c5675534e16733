//! `tool NAME JSON` in her shell, which calls the chat's other tools.

use serde_json::{Value, json};

use crate::support::mcp_http::FakeMcp;
use crate::support::*;

fn bash(alice: &Alice, command: &str) -> Ran {
    alice.call("bash", json!({"command": command}))
}

#[test]
fn it_lists_describes_and_calls_tools_which_see_staged_files() {
    let alice = Alice::new();
    let _daemon = alice.start();
    assert_has(bash(&alice, "tool | cut -f1").ok(), "\nwrite_file\n");
    assert_has(bash(&alice, "tool read_file --help").ok(), "\"path\": {");
    assert_has(
        bash(&alice, r#"echo tea > a.txt; tool read_file '{"path": "a.txt"}' | tr a-z A-Z"#).ok(),
        "TEA",
    );
    let whole = bash(&alice, r#"echo '{"path": "a.txt"}' | tool read_file - --json"#).ok();
    assert_has(&serde_json::from_str::<Value>(&whole).unwrap()["text"], "tea");
    assert_has(bash(&alice, "tool time_now").ok(), "20");
}

#[test]
fn a_failure_goes_to_standard_error_with_status_1() {
    let alice = Alice::new();
    let _daemon = alice.start();
    alice.write("workspace/.env", "walrus");
    for (arguments, why) in [
        (r#"read_file '{"path": "missing.txt"}'"#, "missing.txt"),
        (r#"read_file '{"path": ".env"}'"#, "allow_credentials"),
        ("read_file '{'", "not JSON"),
        ("read_file []", "JSON object"),
        ("nonsense", "nonsense"),
    ] {
        let said = bash(
            &alice,
            &format!("out=$(tool {arguments} 2>/tmp/error); echo \"$? [$out]\"; cat /tmp/error"),
        )
        .ok();
        assert!(said.starts_with("1 []\ntool: ") && said.contains(why) && !said.contains("walrus"), "{said}");
    }
}

#[test]
fn it_reaches_only_the_tools_that_the_shell_is_granted() {
    let alice = Alice::new();
    let config = alice.read("alice.toml");
    let (before, shell) = config.split_once("[addons.shell]").unwrap();
    alice.write(
        "alice.toml",
        format!("{before}[addons.shell]{}", shell.replacen("tools = [\"*\"]", "tools = [\"time_now\"]", 1)),
    );
    assert_eq!(bash(&alice, "tool time_now > /dev/null && tool | cut -f1").ok(), "time_now\n");
    assert_has(
        bash(&alice, r#"tool read_file '{"path": "a"}'"#).failure(),
        r#"grants.tools = ["time_now", "read_file"] under [addons.shell]"#,
    );
}

#[test]
fn what_a_called_tool_changes_waits_for_the_owner() {
    let (alice, server) = (Alice::new(), FakeMcp::start());
    alice.add_mcp(&format!("{}/mcp/", server.origin));
    let daemon = alice.start();
    let run = |command: &str, approve: bool, has_happened: &dyn Fn() -> bool| {
        alice.model.push(Reply::call("bash", json!({"command": command})));
        let waiting = daemon.chat("go");
        assert_has(&daemon.await_approval()["preview"], "the moon");
        assert!(!has_happened());
        daemon.answer(&waiting["approvalId"], approve);
        daemon.await_turn(waiting["turn"].as_str().unwrap(), "done");
        assert_eq!(has_happened(), approve);
    };
    for approve in [false, true] {
        run(r#"tool far__send '{"to": "the moon"}'"#, approve, &|| server.take_calls() == ["send"]);
        let write = r#"tool write_file '{"path": "a.txt", "content": "the moon"}'"#;
        run(write, approve, &|| alice.path("workspace/a.txt").exists());
    }
}
