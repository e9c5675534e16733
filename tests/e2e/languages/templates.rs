//! Every template goes through `new`, its own test, `build`, `add` and a call.

use serde_json::{Value, json};

use super::project::Project;
use crate::support::http::Mirror;
use crate::support::*;

rows! {
    rust_tool: tool("rust"),
    rust_skill: skill("rust"),
    rust_connector: connector("rust"),
    python_tool: tool("python"),
    python_skill: skill("python"),
    python_connector: connector("python"),
    js_tool: tool("js"),
    ts_tool: tool("ts"),
    ts_skill: skill("ts"),
    ts_connector: connector("ts"),
    c_tool: tool("c"),
    rust_program: program("rust"),
    c_program: program("c"),
    go_program: program("go"),
    zig_program: program("zig"),
}

/// Returns the addon's name.
fn install(alice: &Alice, lang: &'static str, kind: &str, flags: &[&str]) -> String {
    let project = Project::new(alice, lang, kind, kind);
    project.test();
    alice.run(&[&["addon", "add", &project.build(), "--yes"], flags].concat()).ok();
    project.name
}

fn tool(lang: &'static str) {
    let alice = Alice::new();
    install(&alice, lang, "tool", &[]);
    assert_eq!(alice.call("greet", json!({"name": "Zoë"})).ok(), "Hello, Zoë!\n");
    assert_has(alice.call("greet", json!({})).failure(), "name");
}

fn program(lang: &'static str) {
    let alice = Alice::new();
    let name = install(&alice, lang, "program", &[]);
    // The second command is large enough for a runtime to grow its heap and to collect it.
    let command = format!("echo tea | {name}; yes tea | head -c 20000000 | {name} | uniq -c");
    assert_eq!(alice.call("bash", json!({"command": command})).ok(), "TEA\n5000000 TEA\n");
}

fn skill(lang: &'static str) {
    let alice = Alice::new();
    let name = install(&alice, lang, "skill", &[]);
    assert_has(alice.run(&["skills"]).ok(), &name);
    alice.write("workspace/poem.txt", "tea ".repeat(137));
    assert_has(alice.call("count_words", json!({"path": "poem.txt"})).ok(), "137");
}

fn connector(lang: &'static str) {
    let (alice, listener) = (Alice::new(), Mirror::start());
    let name = install(&alice, lang, "connector", &["--set", &format!("replyUrl={}/replies", listener.url)]);
    let entry =
        json!({"enabled": true, "chatIds": ["kitchen"], "replyUrl": format!("{}/replies", listener.url)});
    alice.set_connector(&name, entry);
    let daemon = alice.start();
    let (route, message) = (format!("/{name}"), json!({"chat": "kitchen", "text": "Is the tea ready?"}));
    assert_eq!(daemon.with_token(None).post(&route, message.clone()).status, 401);

    let caller = daemon.with_token(Some(alice.run(&["token", &name]).ok().trim()));
    assert_eq!(caller.post(&route, json!({"text": "from nowhere"})).status, 400);
    let accepted = caller.post(&route, message);
    assert!((200..300).contains(&accepted.status), "{accepted:?}");
    let reply = eventually("she replies", || listener.seen().pop());
    let reply: Value = serde_json::from_str(reply.strip_prefix("POST /replies - ").unwrap()).unwrap();
    assert_eq!(reply, json!({"chat": "kitchen", "text": "echo: Is the tea ready?"}));
}
