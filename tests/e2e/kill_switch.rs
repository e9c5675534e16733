//! The kill switch, for the instance and for one addon.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::chats::*;
use crate::support::*;

const FILES: &str = "grants = { read = [\"workspace\"], write = [\"workspace\"] }";

fn state_of(status: &Value, addon: &str) -> Value {
    status["addons"].as_array().unwrap().iter().find(|entry| entry["name"] == addon).unwrap().clone()
}

#[test]
fn it_stops_a_turn_midway_reports_only_what_it_stopped_and_lasts_until_it_is_released() {
    let alice = Alice::new();
    let daemon = alice.start();
    daemon.await_turn(&daemon.send("finished", "hi"), "done");
    alice.model.push(Reply::call("write_file", json!({"path": "a.txt", "content": "x"})));
    let waiting = daemon.chat("write");
    alice.model.push(Reply::hang_after("Well,"));
    let running = daemon.send("slow", "think");
    wait_until("the model hangs", || alice.model.open_streams() == 1);

    let report = alice.run(&["kill"]).ok();
    let id = waiting["approvalId"].as_str().unwrap();
    let stopped = format!(
        "  stopped a turn in web/default\n  stopped a turn in web/slow\n  stopped approval {id}: change workspace/a.txt\n"
    );
    assert!(
        report.starts_with("The kill switch is engaged for alpha-alice") && report.ends_with(&stopped),
        "{report}"
    );
    assert_eq!(daemon.await_turn(&running, "cancelled")["text"], "Stopped by the kill switch.");
    wait_until("the model's stream is closed", || alice.model.open_streams() == 0);
    drop(daemon);

    let daemon = alice.start();
    assert_eq!(daemon.with_token(None).get("/health").ok(), json!({"status": "killed"}));
    assert_eq!(daemon.post("/api/chat", json!({"message": "hi"})).status, 503);
    assert_has(alice.call("time_now", json!({})).failure(), "alice resume");
    assert_has(daemon.get("/api/conversations/history?connector=web&chat=slow").text, "think");

    alice.run(&["resume"]).ok();
    assert_has(alice.run(&["approve", id]).failure(), "the kill switch was engaged");
    assert_has(&daemon.chat("back")["text"], "Nothing of it was applied");
    assert_eq!((alice.model.requests().len(), alice.model.refusals().len()), (5, 0));
    assert!(!alice.path("workspace/a.txt").exists());
}

#[test]
fn with_32_guests_spinning_and_32_blocked_health_answers_and_the_switch_ends_all_with_no_effect() {
    let alice = Alice::with_rogue(&format!(
        "{FILES}\napproval = \"allow\"\nlimits = {{ fuel = 9_000_000_000_000_000, timeout = \"5m\" }}"
    ));
    alice.replace("alice.toml", "always_ask = true", "always_ask = false");
    let daemon = alice.start();
    std::thread::scope(|scope| {
        let calls: Vec<_> = (0..64)
            .map(|number| {
                let arguments = json!({"path": format!("{number}.txt"), "content": "x", "then": if number % 2 == 0 { "spin" } else { "sleep" }});
                let client = &daemon.http;
                scope.spawn(move || client.post("/api/calls", json!({"tool": "rogue_write", "arguments": arguments})).ok())
            })
            .collect();
        wait_until("all 64 run", || daemon.get("/health").ok()["runningGuests"] == 64);
        let asked = Instant::now();
        assert_eq!(daemon.with_token(None).get("/health").ok()["status"], "ok");
        assert!(asked.elapsed() < Duration::from_secs(2));

        assert_eq!(
            daemon.post("/api/kill", json!({})).ok()["stopped"],
            json!(vec!["rogue: rogue_write"; 64])
        );
        assert_eq!(daemon.get("/health").ok()["runningGuests"], 0);
        calls.into_iter().for_each(|call| assert_eq!(call.join().unwrap()["outcome"]["error"], "killed"));
    });
    assert_eq!(std::fs::read_dir(alice.path("workspace")).unwrap().count(), 2);
    alice.run(&["resume"]).ok();
    alice.call("rogue_write", json!({"path": "after.txt", "content": "x"})).ok();
    assert_eq!(alice.read("workspace/after.txt"), "x");
}

#[test]
fn the_environment_can_start_her_engaged() {
    let mut alice = Alice::new();
    alice.env.push(("DRIVER_KILL_SWITCH".into(), "1".into()));
    let daemon = alice.start();
    assert_eq!(daemon.post("/api/chat", json!({"message": "hi"})).status, 503);
    alice.run(&["resume"]).ok();
    assert_eq!(daemon.chat("hi")["text"], "echo: hi");
}

#[test]
fn a_start_without_the_variable_is_a_release_and_answers_no_backlog() {
    let mut alice = Alice::new();
    let telegram = alice.join_telegram(json!({}));
    alice.model.push(Reply::hang());
    let daemon = alice.start();
    let unfinished = daemon.send("default", "from before");
    wait_until("the model hangs", || alice.model.open_streams() == 1);
    drop(daemon);

    alice.env.push(("DRIVER_KILL_SWITCH".into(), "1".into()));
    let daemon = alice.start();
    telegram.say(OWNER, "while she was stopped");
    daemon.stop();
    alice.env.pop();
    alice.run(&["status"]).ok();

    let daemon = alice.start();
    daemon.await_turn(&unfinished, "cancelled");
    // Telegram dates a message to the second.
    telegram.say_in(OWNER, OWNER, "afterwards", json!({"date": jiff::Timestamp::now().as_second() + 1}));
    telegram.await_message(OWNER, "afterwards");
    assert_eq!((telegram.texts(OWNER).len(), alice.model.requests().len()), (1, 2));
    assert_has(alice.read("data/sessions/telegram/42.jsonl"), "while she was stopped");

    daemon.stop();
    let _daemon = alice.start();
    assert_eq!(alice.events("kill.released").len(), 1, "an ordinary start releases nothing");
}

#[test]
fn it_warns_when_nothing_runs_and_works_even_if_the_config_is_broken() {
    let alice = Alice::new();
    let config = alice.read("alice.toml");
    alice.write("alice.toml", "[broken");
    let killed = alice.run(&["kill"]);
    assert_has(&killed.stderr, "nothing was running");
    killed.ok();
    alice.write("alice.toml", config);
    assert_eq!(alice.run(&["status", "--json"]).json()["status"], "killed");
    assert_has(alice.run(&["kill", "--home", "nowhere"]).failure(), "there is no instance");
}

#[test]
fn one_addons_switch_stops_it_alone() {
    let alice = Alice::with_rogue(FILES);
    let daemon = alice.start();
    alice.model.push(Reply::call("rogue_sleep", json!({})));
    let turn = daemon.send("default", "sleep");
    wait_until("it runs", || {
        daemon.get("/health").ok()["runningGuests"] == 1 && alice.model.requests().len() == 1
    });
    assert_has(alice.run(&["kill", "rouge"]).failure(), "Did you mean `rogue`?");
    alice.run(&["kill", "rogue"]).ok();
    assert_has(&daemon.await_turn(&turn, "done")["text"], "kill switch");

    let status = daemon.get("/health").ok();
    assert_eq!(
        (&status["status"], &state_of(&status, "rogue")["state"]),
        (&json!("degraded"), &json!("killed"))
    );
    alice.call("rogue_echo", json!({"text": "hi"})).failure();
    alice.call("time_now", json!({})).ok();
    alice.run(&["resume", "rogue"]).ok();
    assert_eq!(alice.call("rogue_echo", json!({"text": "hi"})).ok(), "hi\n");
}

#[test]
fn an_addon_that_keeps_crashing_trips_its_own_switch() {
    let alice = Alice::with_rogue("");
    let daemon = alice.start();
    let crash = |times| {
        (0..times)
            .for_each(|_| assert_has(alice.call("rogue_panic", json!({"message": "boom"})).failure(), "boom"))
    };
    crash(4);
    alice.call("rogue_echo", json!({"text": "fine"})).ok();
    crash(4);
    assert_eq!(daemon.get("/health").ok()["status"], "ok");
    crash(1);
    assert_has(&state_of(&daemon.get("/health").ok(), "rogue")["cause"], "crashed 5 times in a row");
    wait_until("the owner is told", || daemon.get("/api/chat/history").text.contains("I stopped the addon"));
}

#[test]
fn the_way_to_resume_names_the_home_unless_no_other_could_be_meant() {
    let alice = Alice::new();
    let home = alice.home().display().to_string();
    let flag = format!(" --home '{home}'");
    let said = |line: &str, folder: &str, variable: &str| {
        let mut command = alice.command(&["--home", &home]);
        command.args(line.split(' ')).current_dir(alice.path(folder)).env("ALICE_HOME", variable);
        let ran = command.output().unwrap();
        String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap()
    };
    for line in ["kill shell", "status", "doctor", "addon list", r#"call bash {"command":"true"}"#] {
        assert_has(said(line, "workspace", &home), &format!("`alice resume shell{flag}`"));
    }
    for (folder, variable, flag) in [("workspace", &*home, &*flag), (".", "other", &flag), (".", &home, "")] {
        for line in ["kill", "status", "doctor", "call time_now {}", "ask hello"] {
            assert_has(said(line, folder, variable), &format!("`alice resume{flag}`"));
        }
    }
}

/// Holds up every write to the store until it is dropped.
fn stall_store(alice: &Alice) -> rusqlite::Connection {
    let sql = rusqlite::Connection::open(alice.path("data/state.db")).unwrap();
    sql.busy_timeout(Duration::from_secs(20)).unwrap();
    sql.execute_batch("BEGIN IMMEDIATE").unwrap();
    sql
}

#[test]
fn engaging_waits_for_no_stalled_store_and_for_no_earlier_engagement() {
    let alice = Alice::new();
    let daemon = alice.start();
    alice.model.push(Reply::call("write_file", json!({"path": "a.txt", "content": "x"})));
    let waiting = daemon.chat("write");
    let stall = stall_store(&alice);

    let began = Instant::now();
    let first = alice.command(&["kill", "shell"]).spawn().unwrap();
    wait_until("the shell is stopped", || alice.read("data/kill-switch.json").contains("shell"));
    assert_has(alice.run(&["kill"]).ok(), "stopped approval");
    finish(first).ok();
    assert!(began.elapsed() < Duration::from_secs(3), "{:?}", began.elapsed());
    assert_has(alice.call("time_now", json!({})).failure(), "the kill switch is engaged");
    assert_has(alice.read("data/kill-switch.json"), r#""engaged":true"#);

    drop(stall);
    daemon.await_turn(waiting["turn"].as_str().unwrap(), "cancelled");
    assert_eq!(daemon.get("/api/approvals").ok(), json!([]));
}

#[test]
fn a_release_that_is_held_up_does_not_undo_a_later_engagement() {
    let alice = Alice::new();
    let daemon = alice.start();
    alice.run(&["kill"]).ok();
    let stall = stall_store(&alice);
    std::thread::scope(|scope| {
        let release = scope.spawn(|| daemon.http.post("/api/resume", json!({})));
        std::thread::sleep(Duration::from_millis(500));
        alice.run(&["kill"]).ok();
        drop(stall);
        assert_has(release.join().unwrap().text, "engaged again");
    });
    assert_eq!(daemon.get("/health").ok()["status"], "killed");
    assert_has(alice.read("data/kill-switch.json"), r#""engaged":true"#);
    assert_has(alice.run(&["resume"]).ok(), "is released");
}

#[test]
fn the_command_is_heard_while_every_worker_thread_waits_for_the_disk() {
    let alice = Alice::new();
    let daemon = alice.start();
    // Opening a pipe that has no writer waits, as a read from a hung disk does.
    std::fs::remove_file(alice.path("SOUL.md")).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(alice.path("SOUL.md")).status().unwrap().success());
    let is_answered = |method, path| {
        let request = daemon.request(method, path).timeout(Duration::from_millis(200));
        http::RUNTIME.block_on(async { request.send().await }).is_ok()
    };
    wait_until("the gateway is stuck", || {
        !is_answered("POST", "/api/reload") && !is_answered("GET", "/health")
    });

    assert_has(alice.run(&["kill"]).ok(), "The kill switch is engaged");
    assert_has(alice.read("data/kill-switch.json"), r#""engaged":true"#);
    assert!(!is_answered("GET", "/health"));
}
