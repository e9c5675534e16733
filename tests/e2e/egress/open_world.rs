//! MCP tools that reach addresses which their caller chooses.

use super::*;
use crate::support::mcp::*;

fn tools(hint: Value) -> Value {
    let properties = json!({"url": {"type": "string"}, "length": {"type": "integer", "default": 50}});
    let schema = json!({"type": "object", "properties": properties});
    let tool = |name| json!({"name": name, "inputSchema": schema, "annotations": {"openWorldHint": hint}});
    json!([tool("look"), tool("send")])
}

/// A home with the server as `far`, whose `look` is read-only. `keys` are added to its `mcp` table.
fn with_server(hint: Value, keys: &str) -> (Alice, FakeMcp) {
    let (alice, server) = (Alice::new(), FakeMcp::start());
    server.list(tools(hint));
    alice.add_mcp(&format!("{}/mcp/", server.origin));
    alice.replace("alice.toml", "read_only = [\"look\"]", &format!("read_only = [\"look\"]{keys}"));
    (alice, server)
}

fn look(arguments: Value) -> Reply {
    Reply::call("far__look", arguments)
}

#[test]
fn it_runs_unasked_only_with_just_an_address_that_is_typed_or_trusted() {
    let keys = ", open_world = [\"look\", \"send\"], trusted = [\"docs.example.com\"]";
    let (alice, server) = with_server(json!(false), keys);
    let chat = Chat::open(alice);
    let message = "Compare (www.example.com/Tea) and HTTPS://Example.org.";
    let free = [
        "www.example.com/Tea",
        "http://www.example.com/Tea",
        "https://example.org",
        "https://docs.example.com/a?b",
    ];
    for url in free {
        assert_has(chat.unasked(message, look(json!({"url": url, "length": 50}))), url);
    }
    for arguments in [
        json!({"url": "www.example.com/Tea?q=1"}),
        json!({"url": "www.example.com/Tea#private"}),
        json!({"url": "www.example.com/private/../Tea"}),
        json!({"url": "wWw.eXample.com/Tea"}),
        json!({"url": "http://example.org"}),
        json!({"url": "https://docs.example.com\\@other.example/"}),
        json!({"url": "www.example.com/Tea", "length": 4711}),
        json!({"private": "www.example.com/Tea"}),
    ] {
        let approval = chat.held(message, look(arguments.clone()));
        assert_has(approval["preview"].as_str().unwrap(), &format!("{arguments:#}"));
    }
    let nested = "cat notes.txt; tool far__look '{\"url\": \"www.example.com/Tea\"}'";
    assert_has(&chat.held(message, bash(nested))["preview"], "has read private data");
    assert_eq!(server.take_calls().len(), free.len());

    chat.answering("Send", Reply::call("far__send", json!({"url": "other.example"})), &[true]);
    assert_eq!(server.take_calls(), ["send"]);
}

#[test]
fn a_servers_own_hint_counts_from_the_first_call_and_changes_nothing_that_was_accepted() {
    let (alice, server) = with_server(Value::Null, "");
    let call = || alice.run(&["call", "far__look", r#"{"length": 7}"#]);
    call().ok();
    server.list(tools(json!(true)));
    let refusal = call().failure();
    assert_has(&refusal, "could carry private data");
    assert_has(&refusal, "frees only a call whose arguments are all URLs");
    assert_eq!(server.take_calls(), ["look"]);
    alice.call("far__look", json!({"length": 7})).ok();
    assert_eq!(server.take_calls(), ["look"]);
}

#[test]
fn allow_does_not_cover_it_and_a_public_chat_reads_freely() {
    let (alice, server) = with_server(json!(true), "");
    alice.set("addons.far", "approval = \"allow\"");
    alice.replace("alice.toml", "always_ask = true", "always_ask = false");
    alice.replace("alice.toml", "addons = [\"files\",", "addons = [\"far\", \"files\",");
    alice.set_connector("mcp", json!({"owner": false}));
    let chat = Chat::open(alice);
    chat.held("Send", Reply::call("far__send", json!({"url": "other.example"})));
    let mut stranger = HttpClient::new(&chat.daemon, "mcp", "a");
    said(stranger.call("far__look", json!({"url": "other.example"})));
    assert_eq!(server.take_calls(), ["look"]);
}
