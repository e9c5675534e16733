//! `tool_search`: tools that do not fit in the prompt are named there, and loaded on demand.

use serde_json::{Value, json};

use crate::strangers::Lobby;
use crate::support::mcp_http::FakeMcp;
use crate::support::model::Seen;
use crate::support::*;

/// A server with `count` tools, of which only `look` is about the weather.
fn server(count: usize) -> FakeMcp {
    let tool = |name: String, description: String| {
        let schema =
            json!({"type": "object", "properties": {"label": {"type": "string", "description": "A label."}}});
        json!({"name": name, "description": description, "inputSchema": schema})
    };
    let report = |n| {
        tool(format!("report_{n}"), format!("Makes report {n} for the accountants. {}", "More. ".repeat(30)))
    };
    let look = tool("look".into(), "Gives tomorrow's weather forecast.".into());
    let server = FakeMcp::start();
    server.list((1..count).map(report).chain([look]).collect::<Value>());
    server
}

fn with(server: &FakeMcp, wire: Wire) -> Alice {
    let alice = Alice::speaking(wire);
    alice.add_mcp(&format!("{}/mcp/", server.origin));
    alice
}

fn far_tools(seen: &Seen) -> Vec<&str> {
    seen.tools.iter().filter_map(|name| name.strip_prefix("far__")).collect()
}

fn search(query: &str) -> Reply {
    Reply::call("tool_search", json!({"query": query}))
}

#[test]
fn five_hundred_tools_are_named_and_one_is_loaded_called_and_kept() {
    let server = server(500);
    for wire in [Wire::OpenAi, Wire::Anthropic] {
        let alice = with(&server, wire);
        let daemon = alice.start();
        alice.model.push(search("weather forecast").with_reasoning("I need a tool."));
        alice.model.push(Reply::call("far__look", json!({})));
        assert_eq!(daemon.chat("Will it rain?")["state"], "done");
        assert_eq!(server.take_calls(), ["look"]);

        let requests = alice.model.requests();
        let bytes = requests[0].body.to_string().len();
        println!("{bytes} bytes");
        assert!(bytes < 26_000, "{bytes} bytes");
        assert!(requests[0].tools.contains(&"bash".into()) && far_tools(&requests[0]).is_empty());
        assert!([" report_1 ", " report_499", " look"].iter().all(|name| requests[0].system.contains(name)));
        assert_eq!(far_tools(&requests[1]), ["look"]);
        assert_eq!(requests[1].body["tools"], requests[2].body["tools"]);

        daemon.stop();
        let daemon = alice.start();
        let offered = |message| {
            daemon.chat(message);
            far_tools(&alice.model.requests().pop().unwrap()).join(" ")
        };
        assert_eq!(offered("And the day after?"), "look");
        daemon.chat("/new");
        assert_eq!(offered("hello"), "");
    }
}

#[test]
fn tools_that_fit_need_no_search() {
    let alice = with(&server(5), Wire::OpenAi);
    alice.start().chat("hello");
    let seen = alice.model.requests().pop().unwrap();
    assert_eq!(far_tools(&seen).len(), 5);
    assert!(!seen.body.to_string().contains("tool_search"));
}

#[test]
fn names_load_just_those_tools_and_the_oldest_give_way() {
    let alice = with(&server(3000), Wire::OpenAi);
    let daemon = alice.start();
    let ask = |reply| {
        alice.model.push(reply);
        daemon.chat("go");
        alice.model.requests().pop().unwrap()
    };
    let seen = ask(search("report_7, far__report_2999"));
    assert_eq!(far_tools(&seen), ["report_2999", "report_7"]);
    assert!(seen.system.len() < 20_000 && seen.system.contains(" more"));
    assert_has(&ask(search("zymurgy")).tool_results[0], "No tool matches");
    assert_has(&ask(search(" ")).tool_results[0], "The query is empty");
    let unknown = ask(Reply::call("far__reprot_7", json!({}))).tool_results.remove(0);
    assert!(unknown.len() < 1000 && unknown.contains("tool_search"), "{unknown}");

    let names =
        |batch: usize| (0..20).map(|n| format!("report_{}", 100 + batch * 20 + n)).collect::<Vec<_>>();
    let asked: Vec<_> = (0..8).map(|batch| ask(search(&names(batch).join(" ")))).collect();
    let loaded = far_tools(&asked[7]);
    assert!(
        loaded.contains(&"report_259") && !loaded.contains(&"report_7") && loaded.len() < 120,
        "{loaded:?}"
    );
}

#[test]
fn a_loaded_tool_still_asks_and_a_delegated_task_can_load_one() {
    let server = server(500);
    let alice = with(&server, Wire::OpenAi);
    let daemon = alice.start();
    alice.model.push(Reply::call("delegate", json!({"task": "Make report 3."})));
    alice.model.push(search("report_3"));
    alice.model.push(Reply::call("far__report_3", json!({})));
    let waiting = daemon.chat("go");
    assert_eq!((waiting["state"].as_str(), server.take_calls().len()), (Some("waiting"), 0));
    assert_eq!(far_tools(&alice.model.requests()[2]), ["report_3"]);
    daemon.answer(&waiting["approvalId"], true);
    daemon.await_turn(waiting["turn"].as_str().unwrap(), "done");
    assert_eq!(server.take_calls(), ["report_3"]);
}

#[test]
fn a_stranger_finds_no_tool_that_their_chat_lacks() {
    let lobby = Lobby::open("");
    lobby.alice.add_mcp(&format!("{}/mcp/", server(500).origin));
    lobby.daemon.reload();
    assert_has(lobby.alice.call("tool_search", json!({"query": "forecast"})).ok(), "far__look");
    for query in ["forecast", "far__look"] {
        assert!(!lobby.tool("guest", "tool_search", json!({"query": query})).contains("far__look"));
    }
}

#[test]
fn of_large_tools_she_is_promised_only_those_that_are_loaded() {
    let server = FakeMcp::start();
    let tool = |n| {
        let properties: serde_json::Map<_, _> = (0..40)
            .map(|key| {
                (format!("key_{key}"), json!({"type": "string", "description": "A word. ".repeat(30)}))
            })
            .collect();
        json!({"name": format!("page_{n}"), "inputSchema": {"type": "object", "properties": properties}})
    };
    server.list((0..5).map(tool).collect());
    let alice = with(&server, Wire::OpenAi);
    alice.model.push(search("page_0 page_1 page_2 page_3 page_4"));
    alice.start().chat("go");
    let seen = alice.model.requests().pop().unwrap();
    let (promised, others) = seen.tool_results[0].split_once("These did not fit").unwrap();
    assert_eq!(far_tools(&seen), ["page_0", "page_1"]);
    assert_eq!((promised.matches("far__").count(), others.matches("far__").count()), (2, 3));
}
