//! Sizes and nesting.

use std::fs;
use std::time::SystemTime;

use super::*;

#[test]
fn a_head_or_a_body_that_is_too_large_is_refused_before_it_has_come() {
    let alice = Alice::new();
    alice.set("policy", "max_upload = 100_000");
    let daemon = alice.start();
    let owner = daemon.token.as_deref();
    for (request, token, largest, limit) in [
        ("POST /api/chat/media", owner, 100_000, "policy.max_upload"),
        ("POST /.well-known/agent-card.json", None, 1 << 20, "without a token"),
        ("POST /mcp", owner, 16 << 20, "MCP"),
        ("POST /mcp-ask", owner, 16 << 20, "MCP"),
    ] {
        let refusal = Raw::begin(&daemon, request, token, largest + 1).answer();
        assert_has(&refusal, limit);
        assert_refused(refusal, 413, &format!("at most {largest} bytes"));
    }
    let upload = |bytes: usize| {
        Raw::begin(&daemon, "POST /api/chat/media", owner, bytes).send(vec![b'x'; bytes]).answer()
    };
    assert_has(upload(100_000), "HTTP/1.1 200");
    assert_refused(upload(16 << 20), 413, "policy.max_upload");

    let chunks = futures_util::stream::repeat_with(|| Ok::<_, std::io::Error>(vec![b'x'; 4096]));
    let unannounced = reqwest::Body::wrap_stream(futures_util::StreamExt::take(chunks, 25));
    assert_eq!(daemon.exchange(daemon.request("POST", "/api/chat/media").body(unannounced)).status, 413);

    let too_much = (32 << 20) + 1;
    let refusal = Raw::begin(&daemon, "POST /api/kill", owner, too_much).send(vec![b' '; too_much]).answer();
    assert_refused(refusal, 413, "at most 33554432 bytes");

    let with_headers = |headers: String| {
        let head = format!("GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{headers}\r\n");
        Raw::connect(&daemon).send(head).answer()
    };
    assert_has(with_headers(format!("X: {}\r\n", "x".repeat(60_000))), "HTTP/1.1 200");
    assert_has(with_headers(format!("X: {}\r\n", "x".repeat(70_000))), "HTTP/1.1 431");
    assert_has(with_headers("X: x\r\n".repeat(99)), "HTTP/1.1 431");
}

#[test]
fn a_message_has_a_size_and_a_number_of_files() {
    let alice = Alice::new();
    let daemon = alice.start();
    let post = |body| daemon.post("/api/chat", body);
    assert_eq!(post(json!({"message": "x".repeat(64 << 10)})).status, 200);
    let file = daemon.exchange(daemon.request("POST", "/api/chat/media").body("text")).ok();
    for (body, status, cause) in [
        (json!({"message": "x".repeat((64 << 10) + 1)}), 413, "65536 bytes (policy.max_message)"),
        (json!({"message": "x", "attachments": vec![&file; 11]}), 413, "10 files"),
        (json!({"message": "x", "id": "x".repeat(257)}), 413, "`id`"),
        (json!({"message": "x", "channelId": "x".repeat(129)}), 400, "128 printable characters"),
        (json!({"message": "x".repeat(1 << 20)}), 413, "1048576"),
    ] {
        let refusal = post(body);
        assert_has(&refusal.text, cause);
        assert_eq!(refusal.status, status, "{cause}");
    }
    assert_has(daemon.post("/api/notify", json!({"text": "x".repeat(70_000)})).text, "policy.max_message");
    assert_eq!(alice.model.requests().len(), 1);
}

fn nested(depth: usize) -> String {
    format!("{}{}", "[".repeat(depth), "]".repeat(depth))
}

#[test]
fn deep_nesting_is_refused_on_every_surface() {
    let alice = Alice::new();
    let daemon = alice.start();
    let post = |path: &str, body: String| {
        let request = daemon.request("POST", path).header("accept", "application/json, text/event-stream");
        daemon.exchange(request.header("content-type", "application/json").body(body)).text
    };
    let call = |depth| format!(r#"{{"tool": "time_now", "arguments": {{"a": {}}}}}"#, nested(depth));
    assert_has(post("/api/calls", call(64)), "nested more than 64 deep");
    assert_has(post("/api/calls", call(100_000)), "recursion limit");
    let rpc =
        format!(r#"{{"jsonrpc": "2.0", "id": 1, "method": "ping", "params": {{"a": {}}}}}"#, nested(100_000));
    for path in ["/mcp", "/mcp-ask", "/a2a"] {
        assert_has(post(path, rpc.clone()), "recursion limit");
    }
    alice.model.push(Reply::raw_call("time_now", &format!(r#"{{"a": {}}}"#, nested(200))));
    assert_has(&daemon.chat("go")["text"], "result: ");
    assert_eq!(daemon.get("/health").ok()["status"], "ok");
}

#[test]
fn a_config_file_has_a_size_and_a_depth() {
    let alice = Alice::new();
    for (file, content, cause) in [
        ("alice.toml", "#".repeat((1 << 20) + 1), "alice.toml: it is larger than 1 MiB"),
        ("SOUL.md", "x".repeat((1 << 20) + 1), "SOUL.md: it is larger than 1 MiB"),
        ("alice.toml", format!("a = {}", nested(100_000)), "alice.toml:1: "),
        ("connectors.json", nested(100_000), "connectors.json:1: it is nested more than 32 deep"),
    ] {
        let good = alice.read(file);
        alice.write(file, content);
        assert_has(alice.run(&["status"]).failure(), cause);
        alice.write(file, good);
    }
}

#[test]
fn a_component_and_a_skills_file_have_a_size() {
    let alice = Alice::new();
    alice.write("addons/huge.wasm", "");
    fs::File::create(alice.path("addons/huge.wasm")).unwrap().set_len((128 << 20) + 1).unwrap();
    alice.configure("[addons.huge]\nsource = \"addons/huge.wasm\"\nsha256 = \"00\"");
    alice.write("skills/long/SKILL.md", format!("---\ndescription: Long\n---\n{}", "x".repeat(1 << 20)));
    let problems = alice.start().get("/api/status").ok()["problems"].to_string();
    assert_has(&problems, "a component may have 134217728");
    assert_has(&problems, "`SKILL.md` is larger than 1 MiB");
}

#[test]
fn compiling_prunes_the_cache_by_age_and_then_by_size() {
    let alice = Alice::new();
    alice.write("connectors.json", "{}");
    alice.write("alice.toml", "[model]\nprovider = \"none\"");
    let plant = |name: &str, mebibytes: u64, hours: u64| {
        let path = format!("cache/compiled/{}/{name}", "0".repeat(16));
        alice.write(&path, "");
        let file = fs::File::create(alice.path(&path)).unwrap();
        file.set_len(mebibytes << 20).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(hours * 3600)).unwrap();
        alice.path(&path)
    };
    let entry = |digit: &str, kind: &str| format!("{}.{kind}", digit.repeat(64));
    let kept = [
        plant(&entry("a", "code"), 500, 1000),
        plant(&entry("a", "lock"), 0, 2),
        plant(&entry("b", "code"), 500, 3),
        plant("notes.txt", 1, 1000),
    ];
    let pruned = [
        plant(&entry("c", "code"), 500, 4),
        plant(&entry("d", "about"), 0, 1000),
        plant(".tmpAbc123", 0, 1000),
    ];
    alice.start().stop();
    assert_eq!((kept.map(|path| path.exists()), pruned.map(|path| path.exists())), ([true; 4], [false; 3]));

    let files = files_under(&alice.path("cache/compiled"));
    let own = files.iter().find(|file| !file.starts_with("0".repeat(16))).unwrap();
    let lock = alice.path("cache/compiled").join(own).with_extension("lock");
    fs::File::create(&lock).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    alice.start().stop();
    assert!(lock.metadata().unwrap().modified().unwrap() > SystemTime::UNIX_EPOCH, "a use was not noted");
}
