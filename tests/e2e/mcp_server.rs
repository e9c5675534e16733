//! The main MCP server, over stdio and HTTP.

use serde_json::{Value, json};

use crate::support::mcp::*;
use crate::support::*;

fn notes() -> Value {
    json!({"path": "notes.txt"})
}

fn plan() -> Value {
    json!({"path": "plan.txt", "content": "dig\n"})
}

#[test]
fn stdio_needs_no_daemon_and_no_model_and_a_write_waits_for_the_owner() {
    let alice = Alice::new();
    let mut client = StdioClient::start(&alice, &[]);
    let hints = |read_only: bool| json!({"readOnlyHint": read_only, "destructiveHint": !read_only, "idempotentHint": read_only, "openWorldHint": false});
    assert_eq!(client.tool("read_file").unwrap()["annotations"], hints(true));
    assert_eq!(client.tool("write_file").unwrap()["annotations"], hints(false));
    assert_eq!(client.tool("web_fetch").unwrap()["annotations"]["openWorldHint"], true);
    assert_has(said(client.call("read_file", notes())), "blue flowerpot");
    assert_has(refused(client.call("read_file", json!({}))), "path");
    assert_has(refused(client.call("read_fil", notes())), "Did you mean `read_file`");
    refused(client.call("read_file", json!({"path": "../alice.toml"})));

    let waiting = client.call("write_file", plan());
    let id = awaited(&waiting);
    assert_has(
        said(waiting),
        &format!("alice approve {id} --home '{}'", alice.home().canonicalize().unwrap().display()),
    );
    assert_eq!(awaited(&client.call("collect_outcome", json!({"approvalId": id, "waitSeconds": 0}))), id);
    assert!(!alice.path("workspace/plan.txt").exists());
    std::thread::scope(|scope| {
        scope.spawn(|| alice.run(&["approve", &id]).ok());
        assert_has(said(client.collect(&id)), "plan.txt");
    });
    assert_eq!(alice.read("workspace/plan.txt"), "dig\n");

    let id = awaited(&client.call("write_file", json!({"path": "plan.txt", "content": "rest\n"})));
    client.close();
    alice.run(&["deny", &id, "--reason", "keep digging"]).ok();
    assert_has(refused(StdioClient::start(&alice, &[]).collect(&id)), "keep digging");
    assert_eq!(alice.read("workspace/plan.txt"), "dig\n");
    assert!(alice.model.requests().is_empty());
}

#[test]
fn stdio_servers_and_a_daemon_coexist_in_any_order() {
    let alice = Alice::new();
    let project = alice.folder.path().join("project");
    std::fs::create_dir(&project).unwrap();
    std::fs::write(project.join("notes.txt"), "another project").unwrap();
    let mut first = StdioClient::start(&alice, &[]);
    let id = awaited(&first.call("write_file", plan()));
    let mut second = StdioClient::start(&alice, &["--workspace", "project"]);
    let both_read_their_own = |first: &mut StdioClient, second: &mut StdioClient| {
        assert_has(said(second.call("read_file", notes())), "another project");
        assert_has(said(first.call("read_file", notes())), "blue flowerpot");
    };
    both_read_their_own(&mut first, &mut second);

    let daemon = alice.start();
    both_read_their_own(&mut first, &mut second);
    daemon.answer(&json!(id), true);
    assert_has(said(first.collect(&id)), "plan.txt");
    let mut third = StdioClient::start(&alice, &[]);
    assert_has(said(third.call("read_file", json!({"path": "plan.txt"}))), "dig");

    daemon.stop();
    both_read_their_own(&mut first, &mut second);
    drop(second);
    first.close();
    assert_has(said(third.call("read_file", notes())), "blue flowerpot");
    assert_has(alice.run(&["mcp", "--workspace", "nowhere"]).failure(), "nowhere");
}

#[test]
fn a_client_is_told_when_the_tools_change() {
    let alice = Alice::new();
    let mut client = StdioClient::start(&alice, &[]);
    assert!(client.tool("calculate").is_some());
    alice.set("addons.reason", "enabled = false");
    assert_eq!(client.next_notice()["method"], "notifications/tools/list_changed");
    assert!(client.tool("calculate").is_none());
}

#[test]
fn a_client_can_cancel_a_call_with_or_without_a_daemon() {
    let alice = Alice::new();
    alice.add_test_guest("rogue", "rogue", "");
    let mut client = StdioClient::start(&alice, &[]);
    let mut cancel_one = |id: usize| {
        let sleep = json!({"name": "rogue_sleep", "arguments": {}});
        client.send(json!({"jsonrpc": "2.0", "id": id.to_string(), "method": "tools/call", "params": sleep}));
        // By the time that this ends, the first call runs too.
        said(client.call("rogue_sleep", json!({"ms": 300})));
        client.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id.to_string()}}));
        wait_until("it is cancelled", || {
            alice.events("tool.call").iter().filter(|call| call["error"] == "cancelled").count() == id
        });
    };
    cancel_one(1);
    let _daemon = alice.start();
    cancel_one(2);
}

#[test]
fn the_kill_switch_stops_both_servers_and_drops_what_waits() {
    let alice = Alice::new();
    let daemon = alice.start();
    let (mut tools, ask) = (HttpClient::new(&daemon, "mcp", "a"), HttpClient::new(&daemon, "mcp-ask", "a"));
    let mut stdio = StdioClient::start(&alice, &[]);
    let id = awaited(&tools.call("write_file", plan()));

    alice.run(&["kill"]).ok();
    assert_eq!((tools.status(), ask.status()), (503, 503));
    assert_has(refused(stdio.call("read_file", notes())), "kill switch");

    alice.run(&["resume"]).ok();
    assert_eq!(ask.status(), 200);
    assert_has(refused(tools.collect(&id)), "kill switch");
    assert_has(said(stdio.call("read_file", notes())), "blue flowerpot");
    assert!(!alice.path("workspace/plan.txt").exists());
}

#[test]
fn a_token_opens_its_own_surface_and_nothing_else() {
    let alice = Alice::new();
    let daemon = alice.start();
    daemon.chat("the walrus is purple");
    alice.model.push(Reply::call("write_file", json!({"path": "web.txt", "content": "x"})));
    let from_the_web = daemon.chat("write it")["approvalId"].as_str().unwrap().to_owned();
    let (mut tools, mut ask) =
        (HttpClient::new(&daemon, "mcp", "a"), HttpClient::new(&daemon, "mcp-ask", "a"));
    let own = awaited(&tools.call("write_file", plan()));

    for (client, other) in [(&tools, "/mcp-ask"), (&ask, "/mcp")] {
        let http = &client.http;
        assert_eq!(HttpClient { http: http.with_token(None), path: client.path.clone() }.status(), 401);
        assert_eq!(HttpClient { http: http.clone(), path: other.into() }.status(), 403);
        assert_eq!(http.post(&format!("/api/approvals/{own}"), json!({"approve": true})).status, 403);
        assert_eq!(http.post("/api/resume", json!({})).status, 403);
        assert_eq!(http.post("/api/mcp-tools/any", json!({"digest": ""})).status, 403);
        assert_eq!(http.get("/api/chat/history").status, 403);
        assert_eq!(http.get("/api/conversations/history?connector=web&chat=default").status, 403);
        assert_eq!(http.post("/control/mcp/call", json!({})).status, 404);
        let from_a_page = http.request("POST", &client.path).header("origin", "https://example.com");
        assert_eq!(http.exchange(from_a_page).status, 403);
    }
    let mut say =
        |message: &str| said(ask.call("askWithSession", json!({"message": message, "sessionId": "s"})));
    assert_has(say(&format!("/approve {own}")), "Only the owner");
    assert_eq!(daemon.get("/api/approvals").ok().as_array().unwrap().len(), 2);

    assert_has(refused(tools.collect(&from_the_web)), "None of your calls");
    assert_has(refused(HttpClient::new(&daemon, "mcp", "b").collect(&own)), "None of your calls");

    let search = json!({"query": "walrus"});
    assert_has(alice.call("session_search", search.clone()).ok(), "purple");
    assert!(!said(tools.call("session_search", search.clone())).contains("purple"));
    say("my walrus is green");
    let found = say(&format!("/tool session_search {search}"));
    assert!(found.contains("green") && !found.contains("purple"), "{found}");

    alice.run(&["token", "mcp", "--name", "a", "--revoke"]).ok();
    assert_eq!(tools.status(), 401);
}

#[test]
fn a_demoted_server_is_a_stranger() {
    let alice = Alice::new();
    alice.call("memory_save", json!({"text": "the walrus is purple"})).ok();
    let daemon = alice.start();
    let (mut tools, mut ask) =
        (HttpClient::new(&daemon, "mcp", "a"), HttpClient::new(&daemon, "mcp-ask", "a"));
    let mut stdio = StdioClient::start(&alice, &[]);
    let mut sees = |tool: &str, arguments: Value, secret: &str| {
        let message = format!("/tool {tool} {arguments}");
        let asked = ask.call("askWithSession", json!({"message": message, "sessionId": "s"}));
        [tools.call(tool, arguments.clone()), stdio.call(tool, arguments), asked]
            .map(|result| result.to_string().contains(secret))
    };
    assert_eq!(sees("read_file", notes(), "flowerpot"), [true; 3]);
    assert_eq!(sees("memory_search", json!({"query": "walrus"}), "purple"), [true; 3]);

    alice.set_connector("mcp", json!({"owner": false}));
    alice.set_connector("mcpAsk", json!({"enabled": true, "owner": false}));
    daemon.reload();
    assert_eq!(sees("read_file", notes(), "flowerpot"), [false; 3]);
    assert_eq!(sees("memory_search", json!({"query": "walrus"}), "purple"), [false; 3]);
    assert_eq!(sees("notify", json!({"text": "hi"}), "may not use"), [true; 3]);
    assert!(tools.tool("notify").is_none() && tools.tool("read_file").is_some());

    alice.set_connector("mcp", json!({"ownr": false}));
    assert_has(daemon.post("/api/reload", json!({})).text, "Did you mean `owner`");
}
