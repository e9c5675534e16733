//! The doctor, metrics, stopping, rotation, a restore, and a full disk.

use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

/// The findings of a doctor who found an error.
fn diagnosis(alice: &Alice) -> Vec<Value> {
    let ran = alice.run(&["doctor", "--json"]);
    assert_eq!(ran.code, Some(1), "{ran:?}");
    let findings =
        serde_json::from_str::<Value>(&ran.stdout).unwrap()["findings"].as_array().unwrap().clone();
    assert!(findings.iter().all(|finding| finding["level"] == "ok" || finding["remedy"].is_string()));
    findings
}

#[test]
fn the_doctor_finds_each_fault_and_says_how_to_mend_it() {
    let alice = Alice::new();
    let healthy = alice.run(&["doctor"]).ok();
    assert_has(&healthy, "openai/fake answers");
    assert!(
        !["a2a.roomToken", "agents asks", "alice pair"].iter().any(|noise| healthy.contains(noise)),
        "{healthy}"
    );

    alice.write("addons/changed.wasm", "other bytes");
    alice.configure(&format!(
        "[addons.changed]\nsource = \"addons/changed.wasm\"\nsha256 = \"{}\"",
        "0".repeat(64)
    ));
    alice.replace("alice.toml", "grants.schedule = true", "grants.notify = true");
    alice.set("addons.todo", "secrets.key = { env = \"UNSET\", host = \"example.com\", header = \"X-Key\" }");
    alice.configure("[budget]\ncost = 1\n[heartbeat]\nenabled = true");
    alice.replace("alice.toml", "bundled:web-chat", "bundled:web-chta");
    alice.model.require_key("the right key");
    let findings = diagnosis(&alice);
    for (part, said) in [
        ("pins", alice_agent::text::sha256("other bytes").as_str()),
        ("grants", "add grants.schedule under [addons.schedule]"),
        ("grants", "Remove grants.notify"),
        ("secrets", "alice secret set todo.key"),
        ("model", "refused the key"),
        ("connectors", "Did you mean `web-chat`?"),
        ("budget", "price = {"),
        ("heartbeat", "HEARTBEAT.md"),
        ("daemon", "alice run"),
    ] {
        let says = |finding: &Value| finding["part"] == part && finding.to_string().contains(said);
        assert!(findings.iter().any(says), "{part}: {said} in {findings:#?}");
    }

    alice.write("data/stamp.json", "torn");
    assert_has(&diagnosis(&alice)[1], "stamp.json");
    alice.configure("[polcy]");
    assert_has(&diagnosis(&alice)[0], "polcy");
}

#[test]
fn metrics_are_for_the_owner() {
    let alice = Alice::new();
    let daemon = alice.start();
    daemon.chat("hello");
    assert_eq!(daemon.with_token(None).get("/metrics").status, 401);
    let page = eventually("the turn is counted", || {
        Some(daemon.get("/metrics").text).filter(|page| page.contains("message.sent"))
    });
    let tokens = daemon.get("/api/status").ok()["usedToday"].clone();
    let tokens = tokens["input"].as_u64().unwrap() + tokens["output"].as_u64().unwrap();
    for line in [
        "# TYPE alice_events_total counter",
        "alice_events_total{type=\"message.received\"} 1",
        "alice_addon_ready{addon=\"files\"} 1",
        "alice_healthy 1",
        &format!("alice_tokens_today{{spender=\"owner\"}} {tokens}"),
    ] {
        assert_has(&page, &format!("{line}\n"));
    }
}

#[test]
fn sigterm_lets_a_job_finish() {
    let alice = Alice::new();
    let daemon = alice.start();
    alice.model.push(Reply::text("finished").delayed(Duration::from_millis(400)));
    let job = daemon.post("/api/jobs", json!({"prompt": "slow", "every": "1h"})).ok();
    daemon.post(&format!("/api/jobs/{}/run", job["id"].as_str().unwrap()), json!({})).ok();
    wait_until("the run has begun", || alice.model.requests().len() == 1);
    daemon.stop();
    assert_eq!(alice.events("cron.done").len(), 1);
    assert_has(alice.read("data/sessions/web/default.jsonl"), "finished");
}

#[test]
fn the_event_log_keeps_five_files_and_its_numbering() {
    let alice = Alice::new();
    let old = json!({"seq": 900, "ts": 0, "type": "old", "payload": {}});
    alice.write(
        "data/event-log/events.jsonl",
        format!("{}{old}\n", format!("{}\n", " ".repeat(1023)).repeat(16 * 1024)),
    );
    (1..=4)
        .for_each(|age| alice.write(&format!("data/event-log/events.{age}.jsonl"), format!("age {age}\n")));
    alice.run(&["cron", "add", "--every", "1h", "one"]).ok();
    alice.run(&["cron", "add", "--every", "1h", "two"]).ok();
    assert_eq!(std::fs::read_dir(alice.path("data/event-log")).unwrap().count(), 5);
    assert_eq!(alice.read("data/event-log/events.4.jsonl"), "age 3\n");
    assert!(alice.lines("event-log/events.jsonl")[0]["seq"].as_u64().unwrap() > 901);
}

#[test]
fn a_backup_restores_the_conversation_memory_jobs_and_approvals() {
    let alice = Alice::new();
    let daemon = alice.start();
    daemon.chat("the walrus is purple");
    alice.call("memory_save", json!({"text": "the heron is grey"})).ok();
    let job = daemon.post("/api/jobs", json!({"prompt": "water", "every": "1d"})).ok();
    alice.model.push(Reply::call("write_file", json!({"path": "plan.txt", "content": "dig\n"})));
    let waiting = daemon.chat("Write the plan");
    let token = daemon.token.clone();
    daemon.stop();

    // The commands of docs/operations.md.
    let tar = |args: &[&str]| {
        assert!(Command::new("tar").args(args).current_dir(alice.folder.path()).status().unwrap().success())
    };
    tar(&["-czf", "alice.tar.gz", "-C", "home", "--exclude=./cache", "."]);
    std::fs::remove_dir_all(alice.home()).unwrap();
    std::fs::create_dir(alice.home()).unwrap();
    tar(&["-xzf", "alice.tar.gz", "-C", "home"]);
    alice.run(&["doctor"]).ok();

    let daemon = alice.start();
    assert_eq!((&daemon.token, daemon.get("/api/jobs").ok()), (&token, json!([job])));
    assert_has(alice.call("memory_search", json!({"query": "heron"})).ok(), "grey");
    daemon.answer(&waiting["approvalId"], true);
    daemon.await_turn(waiting["turn"].as_str().unwrap(), "done");
    assert_eq!(alice.read("workspace/plan.txt"), "dig\n");
    daemon.chat("What did I say?");
    assert_has(alice.model.requests().pop().unwrap().body, "the walrus is purple");
}

/// A limit on the size of files fails writes as a full disk does, and needs no root.
#[cfg(target_os = "linux")]
mod full_disk {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    use super::*;

    fn limit_files(daemon: &Daemon, bytes: Option<u64>) {
        let own = getrlimit(Resource::Fsize);
        let limit = Rlimit { current: bytes.or(own.current), ..own };
        prlimit(Some(Pid::from_child(&daemon.child)), Resource::Fsize, limit).unwrap();
    }

    /// Sends until she refuses, and returns the turns that she acknowledged.
    fn fill(alice: &Alice, daemon: &Daemon) -> Vec<String> {
        limit_files(
            daemon,
            Some(std::fs::metadata(alice.path("data/state.db-wal")).unwrap().len() + 400_000),
        );
        let mut turns = Vec::new();
        loop {
            let body = json!({"message": format!("message {}", turns.len()), "wait": false});
            let answer = daemon.post("/api/chat", body);
            if answer.status != 202 {
                assert_eq!(answer.status, 503, "{}", answer.text);
                assert_has(answer.text, "nothing can be stored");
                assert!(!turns.is_empty());
                limit_files(daemon, Some(64 * 1024));
                return turns;
            }
            turns.push(answer.json()["turn"].as_str().unwrap().to_owned());
        }
    }

    #[test]
    fn she_refuses_with_the_cause_and_loses_nothing_that_she_acknowledged() {
        for crashes in [false, true] {
            let alice = Alice::new();
            let mut daemon = alice.start();
            alice.model.push(Reply::text("echo: message 0").delayed(Duration::from_millis(300)));
            let turns = fill(&alice, &daemon);
            wait_until("health shows it", || daemon.get("/health").text.contains("storage: "));
            wait_until("the first answer cannot be stored", || alice.log().contains("a turn is held up"));
            if crashes {
                drop(daemon);
                daemon = alice.start();
            }
            limit_files(&daemon, None);
            for (number, turn) in turns.iter().enumerate() {
                assert_eq!(daemon.await_turn(turn, "done")["text"], format!("echo: message {number}"));
            }
            assert_eq!(daemon.chat("again")["text"], "echo: again");
            assert_eq!(alice.lines("sessions/web/default.jsonl").len(), 2 * turns.len() + 2);
        }
    }

    #[test]
    fn the_kill_switch_works_and_persists() {
        let alice = Alice::new();
        let daemon = alice.start();
        alice.model.push(Reply::hang());
        fill(&alice, &daemon);
        assert_has(alice.run(&["kill"]).ok(), "stopped a turn in web/default");
        wait_until("the model's stream has ended", || alice.model.open_streams() == 0);
        drop(daemon);
        assert_eq!(alice.start().get("/health").ok()["status"], "killed");
    }
}
