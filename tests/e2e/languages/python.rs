//! What is Python's own: `tests/languages/python/` uses all of its SDK, and a build says what is wrong.

use axum::extract::ws::{CloseFrame, Message, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::response::Redirect;
use axum::routing::{any, get, post};
use serde_json::{Value, json};

use super::project::Project;
use crate::support::http::serve;
use crate::support::*;

rows! {
    all_of_the_sdk_works_under_the_default_limits: use_all(),
    a_build_that_fails_says_why: fail_to_build(),
}

fn use_all() {
    let (alice, (streamed, replies)) = (Alice::new(), std::sync::mpsc::channel());
    let server = serve(
        axum::Router::new()
            .route("/size", any(|body: String| async move { body.len().to_string() }))
            .route("/moved", any(|| async { Redirect::temporary("/size") }))
            .route("/busy", get(|| async { StatusCode::SERVICE_UNAVAILABLE }))
            .route("/silent", get(std::future::pending::<()>))
            .route("/lines", get(|| async { "tea\n".repeat(100_000) }))
            .route("/echo", get(|upgrade: WebSocketUpgrade| async { upgrade.on_upgrade(echo) }))
            .route("/streamed", post(move |body: String| async move { streamed.send(body).unwrap() })),
    );
    let project = Project::new(&alice, "python", "tool", "all");
    project.overlay("tests/languages/python");
    alice.run(&["addon", "add", &project.build(), "--yes", "--set", &format!("server={server}")]).ok();
    alice
        .set_connector(&project.name, json!({"enabled": true, "chatIds": ["hall", "den"], "server": server}));
    let daemon = alice.start();

    the_snapshot_freezes_nothing(&alice);
    it_imports_during_a_call(&alice);
    it_uses_files(&alice);
    it_uses_the_network(&alice);
    it_uses_the_services(&alice);
    assert_eq!(eventually("the reply is streamed", || replies.try_recv().ok()), "hall: echo: heard");
    let answer = daemon.exchange(daemon.request("POST", "/all-python?chat=den").body("thé"));
    assert_eq!((answer.status, &*answer.text), (200, "owner\necho: thé"));
}

async fn echo(mut socket: axum::extract::ws::WebSocket) {
    while let Some(Ok(message)) = socket.recv().await {
        let bye = Message::Close(Some(CloseFrame { code: 4000, reason: "enough".into() }));
        let _ = socket.send(if message == Message::text("bye") { bye } else { message }).await;
    }
}

fn the_snapshot_freezes_nothing(alice: &Alice) {
    let before = jiff::Timestamp::now().as_second() as f64;
    let [first, second] = [(); 2].map(|()| alice.call("fresh", json!({})).json());
    (0..3).for_each(|source| assert_ne!(first["random"][source], second["random"][source]));
    assert!(first["time"].as_f64().unwrap() >= before, "{first}");
    assert_eq!(first["environment"], json!({}));
}

fn it_imports_during_a_call(alice: &Alice) {
    assert_eq!(
        alice.call("late", json!({"when": "2030-01-01T00:00:00Z"})).json(),
        json!(["09:00", 5, "9283", "1/3", "Assam, Darjeeling\n", "2025.2", {"cups": [1, 2]}])
    );
    let crash = alice.call("load", json!({"module": "helpers.late"})).failure();
    for part in ["pouring", "\"src/helpers/late.py\", line 2, in pour", "return 1 / 0", "ZeroDivisionError"] {
        assert_has(&crash, part);
    }
    assert!(!crash.contains("alice_sdk"), "{crash}");
    alice.write("workspace/planted.py", "def pour(): return 'planted'");
    assert_has(alice.call("load", json!({"module": "planted"})).failure(), "No module named 'planted'");
}

fn it_uses_files(alice: &Alice) {
    for (path, content) in
        [("notes.txt", "first\n"), ("draft.txt", "draft!!"), ("old/inner/a.txt", "a"), (".env", "")]
    {
        alice.write(&format!("workspace/pot/{path}"), content);
    }
    let expected = json!({
        "pot/notes.txt": "first\nsecond\n",
        "pot/out/deep/copy.txt": "first\nsecond\n",
        "pot/out/final.txt": "draft",
        "pot/out/kept/inner/a.txt": "a",
    });
    assert_eq!(alice.call("tidy", json!({})).json(), expected);
    for (path, content) in expected.as_object().unwrap() {
        assert_eq!(alice.read(&format!("workspace/{path}")), *content);
    }
    assert!(!alice.path("workspace/pot/old").exists() && !alice.path("workspace/pot/draft.txt").exists());
}

fn it_uses_the_network(alice: &Alice) {
    let send = |arguments: Value| alice.call("send_request", arguments);
    assert_eq!(send(json!({"method": "PUT", "path": "/size", "size": 1_500_000})).ok(), "1500000\n");
    assert_eq!(send(json!({"method": "GET", "path": "/moved"})).ok(), "0\n");
    assert_has(send(json!({"method": "GET", "path": "/busy"})).failure(), "answered 503");
    assert_has(send(json!({"method": "GET", "path": "/silent", "timeout": 0.1})).failure(), "in time");
    assert_has(send(json!({"method": "G T", "path": "/"})).failure(), "not an HTTP method");
    assert_eq!(alice.call("abandon", json!({"path": "/lines"})).ok(), "tea\n");
    assert_has(alice.call("use_urllib", json!({})).failure(), "alice_sdk.http");
    assert_has(alice.call("open_socket", json!({})).ok(), "PermissionError\ndenied: open a TCP socket");
    let heard = "[None, 'thé', b'\\x00\\xff', Close(code=4000, reason='enough')]\n";
    assert_eq!(alice.call("echo", json!({})).ok(), heard);
}

fn it_uses_the_services(alice: &Alice) {
    let expected = json!({
        "store": [["a/1", "b"], {"cups": 2}, null, [true, false]],
        "found": [[], []],
        "job": "Boil water.",
        "skill": "not-found",
        "tools": ["read_file"],
        "secrets": [],
    });
    assert_eq!(alice.call("services", json!({})).json(), expected);
    assert_has(alice.run(&["cron", "list"]).ok(), "Boil water.");
    assert_has(alice.call("attach", json!({})).ok(), "half ?");
}

fn fail_to_build() {
    let alice = Alice::new();
    let project = Project::new(&alice, "python", "tool", "broken");
    let without_python = alice.command(&["addon", "build", &project.name]).env("PATH", alice.home()).spawn();
    assert_has(finish(without_python.unwrap()).failure(), "Install Python 3.11");

    // The machine's Python has this, but the project does not list it.
    std::fs::write(project.dir.join("src/addon.py"), "import pytest\n").unwrap();
    let said = project.sh("alice addon build").failure();
    assert_has(&said, "\"src/addon.py\", line 1");
    assert_has(&said, "add that to dependencies");
    assert!(!said.contains("wasm backtrace"), "{said}");
}
