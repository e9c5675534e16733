//! The main job on the embedded model, downloaded for real. `make test-model` runs it.

mod requests;
mod voice;

use serde_json::Value;

use crate::support::*;

/// alpha-Alice as she ships, but with the download kept between runs.
fn with_embedded_model(keys: &str) -> Alice {
    let alice = Alice::new();
    let model = format!(
        "provider = \"openai\"\nname = \"fake\"\nbase_url = \"{}\"",
        alice.model.base_url(Wire::OpenAi)
    );
    alice.replace("alice.toml", &model, &format!("provider = \"embedded\"\n{keys}"));
    alice
}

/// Inference takes every core, so the tests that run a model take turns.
static CORES: parking_lot::Mutex<()> = parking_lot::Mutex::new(());

/// The config's line for the mirror that `ALICE_TEST_HUB` names, if any.
fn mirror() -> String {
    std::env::var("ALICE_TEST_HUB").map(|url| format!("base_url = {url:?}")).unwrap_or_default()
}

/// With the default model.
fn with_starter_model() -> Alice {
    let mirror = mirror();
    let mut alice = with_embedded_model(&format!("models_dir = {:?}\n{mirror}", test_cache().join("models")));
    alice.allow_downloads();
    alice
}

/// Waits for as long as a turn is queued or running, and returns it.
fn await_rest(daemon: &Daemon, turn: &str) -> Value {
    loop {
        let turn = daemon.get(&format!("/api/turns/{turn}")).ok();
        if turn["state"] != "queued" && turn["state"] != "running" {
            return turn;
        }
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
}

#[test]
#[ignore = "downloads 3.6 GB and takes minutes"]
fn the_starter_model_reads_a_file_and_writes_one_after_approval() {
    let _alone = CORES.lock();
    let alice = with_starter_model();
    let daemon = alice.start();
    let finished = |turn: &str, state: &str| {
        await_rest(&daemon, turn);
        println!(
            "{}",
            alice
                .lines("sessions/web/default.jsonl")
                .iter()
                .filter(|line| line["turn"] == turn)
                .map(|line| format!("{}\n", line["message"]))
                .collect::<String>()
        );
        daemon.await_turn(turn, state)
    };

    let answer = finished(&daemon.send("default", "Read notes.txt. Where is the shed key?"), "done");
    assert_has(answer["text"].as_str().unwrap().to_lowercase(), "blue flowerpot");
    assert_eq!(alice.events("tool.call")[0]["tool"], "read_file");

    let turn = daemon.send("default", "Write \"buy basil\" to shopping.txt");
    finished(&turn, "waiting");
    let approval = daemon.await_approval();
    println!("{}", approval["preview"].as_str().unwrap());
    assert!(!alice.path("workspace/shopping.txt").exists());
    daemon.answer(&approval["id"], true);
    finished(&turn, "done");
    assert_has(alice.read("workspace/shopping.txt").to_lowercase(), "buy basil");

    let turn = daemon.send("default", "Tell me a long story about a garden.");
    daemon.await_turn(&turn, "running");
    println!("{}", alice.run(&["kill"]).ok());
    finished(&turn, "cancelled");
}

#[test]
fn the_page_and_the_tools_work_when_the_model_cannot_be_downloaded() {
    let hub = http::serve(axum::Router::new().fallback(|| async { axum::http::StatusCode::NOT_FOUND }));
    let alice = with_embedded_model(&format!("name = \"smollm2-135m\"\nbase_url = \"{hub}\""));
    let daemon = alice.start();
    let mut events = daemon.follow("/api/chat/events");
    let turn = daemon.send("default", "hello");
    let notice = events.find(|event| event["type"] == "status").unwrap();
    assert_has(&notice["text"], "MB");
    assert_has(&notice["text"], "alice.toml");
    assert_has(&daemon.await_turn(&turn, "failed")["text"], "404");

    assert_eq!(daemon.get("/health").ok()["status"], "degraded");
    assert_eq!(daemon.get("/").status, 200);
    assert_has(&daemon.chat("/tool read_file {\"path\": \"notes.txt\"}")["text"], "flowerpot");
}
