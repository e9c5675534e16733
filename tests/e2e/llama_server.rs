//! The main job on llama.cpp's `llama-server`, which is no fake. `make test-model` runs it.

use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::http::Http;
use crate::support::simulation::FILES;
use crate::support::*;

const MODEL: &str = "smollm2-1.7b";

struct Server {
    child: Child,
    http: Http,
}

impl Server {
    fn start() -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let child = Command::new("llama-server")
            .args([
                "--host",
                "127.0.0.1",
                "--port",
                &port.to_string(),
                "--ctx-size",
                "4096",
                "--parallel",
                "1",
            ])
            .args(["--temp", "0", "--slots", "--jinja", "--chat-template-file"])
            .arg(repository().join("tests/fixtures/smollm2-tools.jinja"))
            .arg("--model")
            .arg(model_file())
            .stderr(Stdio::null())
            .spawn()
            .expect("llama-server is not on PATH; `make test-model` installs it");
        let server = Self { child, http: Http::new(&format!("http://127.0.0.1:{port}"), None) };
        slowly("the server is ready", || {
            TcpStream::connect(("127.0.0.1", port)).is_ok() && server.http.get("/health").status == 200
        });
        server
    }

    fn is_writing(&self) -> bool {
        self.http.get("/slots").ok()[0]["is_processing"] == true
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A home with the files tools alone, and these keys under `[model]`.
fn home_with(model: &str) -> Alice {
    let mut alice = Alice::new();
    alice.env.extend(std::env::vars().filter(|(name, _)| name.starts_with("SSL_CERT_")));
    alice.write("connectors.json", "{}");
    let cache = test_cache().join("compiled");
    alice.write(
        "alice.toml",
        format!(
            "[mounts]\nworkspace = \"workspace\"\n[sandbox]\ncache_dir = {cache:?}\n{FILES}[model]\n{model}"
        ),
    );
    alice
}

/// The GGUF file that Alice prepares for her own use, which she downloads first if need be.
fn model_file() -> PathBuf {
    let folder = test_cache().join("models");
    let find = || {
        let is_model = |path: &PathBuf| path.file_name().unwrap().to_string_lossy().starts_with(MODEL);
        let files = std::fs::read_dir(&folder).ok()?.map(|entry| entry.unwrap().path());
        files.filter(is_model).find(|path| path.extension().is_some_and(|extension| extension == "gguf"))
    };
    find().unwrap_or_else(|| {
        let mut alice = home_with(&format!("name = \"{MODEL}\"\nmodels_dir = {folder:?}"));
        alice.allow_downloads();
        alice.run(&["ask", "hi"]).ok();
        find().unwrap()
    })
}

/// A build of the server for any processor may write under one token a second.
fn slowly(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(900);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(200));
    }
}

#[test]
#[ignore = "downloads 3.6 GB and takes minutes"]
fn she_reads_a_file_writes_after_approval_and_is_killed_in_mid_reply() {
    let server = Server::start();
    let url = &server.http.url;
    let alice = home_with(&format!(
        "provider = \"openai\"\nname = \"{MODEL}\"\nbase_url = \"{url}\"\ntimeout = \"10m\""
    ));
    let daemon = alice.start();
    let reaches = |turn: &str, state: &str| -> Value {
        let now = || daemon.get(&format!("/api/turns/{turn}")).ok();
        slowly("the turn rests", || now()["state"] != "queued" && now()["state"] != "running");
        daemon.await_turn(turn, state)
    };

    let answer =
        reaches(&daemon.send("reading", "Read the file notes.txt and tell me what it says."), "done");
    assert_has(answer["text"].as_str().unwrap().to_lowercase(), "blue flowerpot");
    assert_eq!(alice.events("tool.call")[0]["tool"], "read_file");

    let turn = daemon.send("writing", "Write \"buy basil\" to shopping.txt");
    reaches(&turn, "waiting");
    let approval = daemon.await_approval();
    assert!(!alice.path("workspace/shopping.txt").exists());
    daemon.answer(&approval["id"], true);
    wait_until("the file is written", || alice.path("workspace/shopping.txt").exists());
    reaches(&turn, "done");
    assert_has(alice.read("workspace/shopping.txt").to_lowercase(), "buy basil");

    // With no tool on offer, the model writes at length.
    alice.run(&["kill", "files"]).ok();
    let turn = daemon.send("default", "Tell me a long story about a garden.");
    slowly("she begins to reply", || daemon.follow("/api/chat/events").any(|event| event["type"] == "delta"));
    assert!(server.is_writing());
    alice.run(&["kill"]).ok();
    reaches(&turn, "cancelled");
    slowly("the server stops writing", || !server.is_writing());

    println!("{}", approval["preview"].as_str().unwrap());
    for chat in ["reading", "writing", "default"] {
        alice
            .lines(&format!("sessions/web/{chat}.jsonl"))
            .iter()
            .for_each(|line| println!("{}", line["message"]));
    }
}
