//! Connections, and clients that dawdle.

use std::process::{Command, Stdio};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::*;

const CARD: &str = "POST /.well-known/agent-card.json";

fn with_gateway(keys: &str) -> (Alice, Daemon) {
    let alice = Alice::new();
    alice.configure(&format!("[gateway]\n{keys}"));
    let daemon = alice.start();
    (alice, daemon)
}

/// Starts her after the shell's `ulimit` with these arguments.
fn start_under(alice: &Alice, ulimit: &str) -> Daemon {
    let own = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: own.maximum.or(Some(10_000)), ..own }).unwrap();
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &format!("ulimit {ulimit} && exec \"$0\" run --port 0"), BINARY]);
    command.env_clear().env("ALICE_HOME", alice.home()).env("HF_HUB_OFFLINE", "1").stdout(Stdio::piped());
    alice.start_as(command)
}

/// Holds a seat with a request whose body never comes. She asks for the body once it is seated.
fn sit(daemon: &Daemon, request: &str, token: Option<&str>) -> Result<Raw, String> {
    let token = token.map(|token| format!("Authorization: Bearer {token}\r\n")).unwrap_or_default();
    let head = format!(
        "{request} HTTP/1.1\r\nHost: localhost\r\n{token}Expect: 100-continue\r\nContent-Length: 9\r\n\r\n"
    );
    let mut client = Raw::connect(daemon).send(head);
    let start = client.status_line();
    if start.ends_with("100") { Ok(client) } else { Err(format!("{start}{}", client.answer())) }
}

#[test]
fn each_kind_of_caller_has_a_share_and_the_kill_switch_needs_none() {
    let (alice, daemon) = with_gateway("max_connections = 16");
    let [tools, ask, peer] = ["mcp", "mcp-ask", "a2a"].map(|surface| alice.run(&["token", surface]).ok());
    let mut held = Vec::new();
    for (request, token, seats, whose) in [
        (CARD, None, 2, "the 2 connections for callers without a token"),
        ("POST /mcp", Some(tools.trim()), 2, "this token's 2 connections"),
        ("POST /mcp-ask", Some(ask.trim()), 2, "this token's 2 connections"),
        ("POST /a2a", Some(peer.trim()), 0, "the 4 connections for callers with a token"),
        ("POST /api/chat", daemon.token.as_deref(), 10, "16 connections"),
    ] {
        assert_eq!(daemon.chat("hi")["text"], "echo: hi");
        // The seat of that chat is freed just after its answer.
        held.extend((0..seats).map(|_| eventually("there is a seat", || sit(&daemon, request, token).ok())));
        let refusal = sit(&daemon, request, token).err().unwrap();
        assert_has(&refusal, "retry-after: 1");
        assert_refused(refusal, 503, &format!("{whose} are in use (gateway.max_connections)"));
    }
    let _silent: Vec<_> = (0..200).map(|_| Raw::connect(&daemon)).collect();

    let owner = daemon.token.as_deref();
    assert_has(Raw::begin(&daemon, "POST /api/kill", owner, 0).answer(), "HTTP/1.1 200");
    assert_has(Raw::begin(&daemon, "GET /health", None, 0).answer(), "killed");
    assert_has(alice.run(&["resume"]).ok(), "is released");
    assert_refused(Raw::begin(&daemon, "POST /api/kill", None, 0).answer(), 503, "gateway.max_connections");

    drop(held);
    wait_until("the seats are free", || sit(&daemon, CARD, None).is_ok());
}

#[test]
fn silent_connections_give_way_and_cannot_use_up_her_open_files() {
    let alice = Alice::new();
    let daemon = start_under(&alice, "-n 600");
    assert_has(alice.log(), "with 600 open files she takes 44 connections");
    let mut silent: Vec<_> = (0..800).map(|_| Raw::connect(&daemon)).collect();
    assert_eq!(silent.remove(0).answer(), "");
    assert_eq!(
        http::Http::new(&daemon.url, daemon.token.as_deref())
            .post("/api/chat", json!({"message": "hi"}))
            .ok()["text"],
        "echo: hi"
    );
    assert_has(alice.run(&["kill"]).ok(), "is engaged");
}

#[test]
fn a_thousand_chats_run_at_once_under_the_usual_limit_on_open_files() {
    let alice = Alice::new();
    // The web chat alone, with time for a development build to take them all in.
    let config = alice.read("alice.toml");
    let (start, rest) = config.split_once("[addons.telegram]").unwrap();
    let sandbox = &rest[rest.find("\n[sandbox]").unwrap()..];
    alice.write("alice.toml", format!("{start}limits.timeout = \"5m\"\n{sandbox}"));
    alice.write("connectors.json", "{}");
    alice.model.respond_with(|_| Reply::hang());
    let daemon = start_under(&alice, "-S -n 1024");

    let body = |chat| json!({"channelId": format!("c{chat:04}"), "message": "hi", "wait": false}).to_string();
    let begin = |_| Raw::begin(&daemon, "POST /api/chat", daemon.token.as_deref(), body(0).len());
    let seated: Vec<_> = (0..1000).map(begin).collect();
    let mut sent: Vec<_> =
        seated.into_iter().enumerate().map(|(chat, client)| client.send(body(chat))).collect();
    for client in &mut sent {
        client.0.set_read_timeout(Some(Duration::from_secs(200))).unwrap();
        assert_eq!(client.status_line(), "HTTP/1.1 202");
    }
    wait_until("each has a request at the model", || alice.model.open_streams() == 1000);
    let stopped = daemon.post("/api/kill", json!({})).ok();
    assert_eq!(stopped["stopped"].to_string().matches("a turn in web/").count(), 1000);
}

#[test]
fn a_request_that_finds_no_instance_in_time_is_told_which_limit_that_is() {
    let alice = Alice::new();
    alice.write("connectors.json", "{}");
    alice.set("sandbox", "connectors = 1");
    alice.set("addons.web-chat", "limits.timeout = \"2s\"");
    alice.model.respond_with(|_| Reply::hang());
    let daemon = alice.start();
    let post = |chat: u8| {
        let body = json!({"channelId": chat.to_string(), "message": "hi"}).to_string();
        Raw::begin(&daemon, "POST /api/chat", daemon.token.as_deref(), body.len()).send(body)
    };
    let _waiting: Vec<_> = (0..5).map(post).collect();
    wait_until("the owner's four are in use too", || alice.model.open_streams() == 5);
    assert_refused(post(5).answer(), 503, "sandbox.connectors");
}

#[test]
fn a_client_that_dawdles_is_dropped_and_a_slow_answer_is_not() {
    let (alice, daemon) = with_gateway("client_timeout = \"1s\"");
    let owner = daemon.token.as_deref();
    let half_a_head = Raw::connect(&daemon).send("GET /health HTTP/1.1\r\nHost: loc");
    let idle = Raw::connect(&daemon).send("GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n");
    let half_bodies =
        ["POST /api/chat", "POST /mcp"].map(|request| Raw::begin(&daemon, request, owner, 9).send("{"));
    alice.model.push(Reply::text("at last").delayed(Duration::from_millis(1500)));
    let message = r#"{"message": "hi"}"#;
    assert_has(Raw::begin(&daemon, "POST /api/chat", owner, message.len()).send(message).answer(), "at last");

    assert_eq!(half_a_head.answer(), "");
    assert_has(idle.answer(), "HTTP/1.1 200");
    for client in half_bodies {
        assert_refused(client.answer(), 408, "gateway.client_timeout");
    }

    // It asks for ever and reads nothing, so her writes stall, and then her reads.
    let mut deaf = Raw::connect(&daemon);
    deaf.0.set_write_timeout(Some(Duration::from_secs(20))).unwrap();
    let requests = "GET /console/base.css HTTP/1.1\r\nHost: localhost\r\n\r\n".repeat(100);
    let ended =
        std::iter::repeat_with(|| deaf.0.write_all(requests.as_bytes())).find_map(Result::err).unwrap();
    assert_ne!(ended.kind(), std::io::ErrorKind::WouldBlock, "she kept the connection");
}

#[test]
fn a_tokens_longest_unused_mcp_session_gives_way_to_its_65th() {
    let (_alice, daemon) = with_gateway("");
    let post = |session: Option<&str>, method: &str, params| {
        let request = daemon.request("POST", "/mcp").header("accept", "application/json, text/event-stream");
        let request = session.into_iter().fold(request, |request, id| request.header("mcp-session-id", id));
        daemon.exchange(request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})))
    };
    let start = |_| {
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
        post(None, "initialize", hello).headers["mcp-session-id"].to_str().unwrap().to_owned()
    };
    let ping = |session: &str| post(Some(session), "ping", json!({})).status;
    let sessions: Vec<_> = (0..64).map(start).collect();
    assert_eq!(ping(&sessions[0]), 200);
    let last = start(64);
    assert_eq!([&sessions[0], &sessions[1], &sessions[2], &last].map(|id| ping(id)), [200, 404, 200, 200]);
}
