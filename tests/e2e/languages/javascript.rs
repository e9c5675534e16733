//! The rest of the JavaScript SDK, in one pack: `tests/languages/javascript/`.

use std::sync::mpsc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use axum::extract::WebSocketUpgrade;
use axum::extract::ws::WebSocket;
use axum::response::Redirect;
use axum::routing::get;
use serde_json::json;

use super::project::Project;
use crate::support::http::serve;
use crate::support::*;

rows! {
    a_pack_with_a_package_from_npm_uses_every_import_and_export: pack(),
}

fn pack() {
    let alice = Alice::new();
    let project = Project::new(&alice, "ts", "tool", "pack");
    project.overlay("tests/languages/javascript");
    // This one installs its packages as an author does.
    std::fs::remove_file(project.dir.join("node_modules")).unwrap();
    assert_has(project.sh("alice addon build").failure(), "run: npm install");
    project.sh("npm install --prefer-offline --no-audit --no-fund --save-exact ms@2.1.3").ok();
    let component = std::fs::read(project.build()).unwrap();

    let (server, frames) = start_server();
    let socket_url = format!("{}/socket", server.replace("http", "ws"));
    alice.write("addons/pack.wasm", &component);
    alice.configure(&format!(
        "[addons.pack-ts]\nsource = \"addons/pack.wasm\"\nsha256 = \"{}\"\n\
         grants = {{ read = [\"workspace\"], write = [\"workspace\"], http = [\"{server}\"], \
         websocket = [\"{socket_url}\"], store = true, memory = true, sessions = true, schedule = true, \
         notify = true, skills = true, tools = [\"read_file\"] }}",
        alice_agent::text::sha256(&component),
    ));
    alice.set_connector("pack-ts", json!({"enabled": true, "chatIds": ["kitchen"], "socketUrl": socket_url}));
    let _daemon = alice.start();

    assert_eq!(alice.call("duration", json!({"text": "2m", "times": 3})).ok(), "360000\n");
    assert_has(alice.call("duration", json!({"text": "2m", "times": 0.5})).failure(), "times");
    assert_has(alice.call("refuse", json!({})).failure(), "There is no tea left.");
    assert_has(alice.call("attach", json!({})).ok(), "\u{fffd}");
    assert_eq!(alice.call("request", json!({"url": format!("{server}/old")})).ok(), "200 moved here\n");
    assert_has(alice.call("request", json!({"url": "tea"})).failure(), "not an http or https address");
    assert_has(alice.run(&["skills"]).ok(), "pack-ts");
    the_snapshot_freezes_neither_chance_nor_time(&alice);
    it_uses_files(&alice);
    it_uses_the_services(&alice);

    let frames: Vec<_> = (0..2).map(|_| frames.recv_timeout(Duration::from_secs(120)).unwrap()).collect();
    assert_eq!(frames, ["subscribed: echo: Is it hot?", "streamed: echo: Is it ready?"]);
}

/// Whoever connects to its socket is asked a question. It passes on every frame that it gets.
fn start_server() -> (String, mpsc::Receiver<String>) {
    let (heard, frames) = mpsc::channel();
    let talk = |mut socket: WebSocket| async move {
        let _ = socket.send("Is it hot?".into()).await;
        while let Some(Ok(frame)) = socket.recv().await {
            if let axum::extract::ws::Message::Text(text) = frame {
                let _ = heard.send(text.to_string());
            }
        }
    };
    let router = axum::Router::new()
        .route("/old", get(async || Redirect::permanent("/new")))
        .route("/new", get(async || "moved here"))
        .route("/socket", get(|upgrade: WebSocketUpgrade| async move { upgrade.on_upgrade(talk) }));
    (serve(router), frames)
}

fn the_snapshot_freezes_neither_chance_nor_time(alice: &Alice) {
    let before = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
    let [first, second] = [(); 2].map(|()| alice.call("chance", json!({})).json());
    assert_ne!(first["random"], second["random"]);
    assert_ne!(first["uuid"], second["uuid"]);
    assert!(first["now"].as_u64().unwrap() >= before && first["slept"].as_u64().unwrap() >= 19, "{first}");
}

fn it_uses_files(alice: &Alice) {
    let expected = json!({
        "list": [{"name": "b", "type": "directory"}],
        "mounts": (["skills", "uploads", "workspace"].map(|name| json!({"name": name, "type": "directory"}))),
        "size": 2_500_000,
        "last": 7,
        "left": false,
        "failures": ["not-found", "invalid", "denied", "invalid"],
    });
    assert_eq!(alice.call("shuffle", json!({})).json(), expected);
    assert_eq!(alice.read("workspace/two.txt"), "é2");
}

fn it_uses_the_services(alice: &Alice) {
    let expected = json!({
        "city": "Oslo",
        "handle": "alice",
        "store": [[true, false], 2, ["count"], null],
        "found": [[], [], []],
        "job": "Boil.",
        "tools": ["read_file"],
        "failures": ["not-found", "denied"],
    });
    let printed = alice.call("serve", json!({})).ok();
    let (result, note) = printed.split_once('\n').unwrap();
    assert_eq!(serde_json::from_str::<serde_json::Value>(result).unwrap(), expected);
    assert_has(note, "bash");
    assert_has(alice.run(&["cron", "list"]).ok(), "Boil.");
}
