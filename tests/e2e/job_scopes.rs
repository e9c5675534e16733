//! A job's scope: approved once with the job, and good for that job alone.

use serde_json::{Value, json};

use crate::support::http::Mirror;
use crate::support::*;

/// A home in which standing approvals count.
pub fn unattended() -> Alice {
    let alice = Alice::new();
    alice.replace("alice.toml", "always_ask = true", "always_ask = false");
    alice
}

fn try_add(alice: &Alice, scope: &[&str]) -> Ran {
    alice.run(&[&["cron", "add", "--every", "1d", "--json"], scope, &["the nightly task"]].concat())
}

#[track_caller]
pub fn add(alice: &Alice, scope: &[&str]) -> String {
    try_add(alice, scope).json()["id"].as_str().unwrap().to_owned()
}

pub fn bash(command: &str) -> Reply {
    Reply::call("bash", json!({"command": command}))
}

/// Runs a job with these replies, until it ends or waits, and returns that run.
#[track_caller]
pub fn run(alice: &Alice, daemon: &Daemon, job: &str, replies: impl IntoIterator<Item = Reply>) -> Value {
    replies.into_iter().for_each(|reply| alice.model.push(reply));
    let turn = daemon.post(&format!("/api/jobs/{job}/run"), json!({})).ok()["turn"].clone();
    await_run(daemon, &turn, |state| state != "running")
}

#[track_caller]
pub fn await_run(daemon: &Daemon, turn: &Value, is_wanted: impl Fn(&str) -> bool) -> Value {
    eventually("the run has come that far", || {
        let runs = daemon.get("/api/jobs/runs").ok();
        let run = runs.as_array()?.iter().find(|run| run["turn"] == *turn)?;
        is_wanted(run["state"].as_str()?).then(|| run.clone())
    })
}

/// Denies what a run asks, and returns what that was.
#[track_caller]
fn deny(daemon: &Daemon, run: &Value) -> String {
    assert_eq!(run["state"], "waiting", "{run}");
    let asked = daemon.answer(&run["approvalId"], false);
    await_run(daemon, &run["turn"], |state| state == "denied");
    asked["preview"].as_str().unwrap().to_owned()
}

fn with_mounts(alice: &Alice) {
    alice.write("papers/one.txt", "one\n");
    alice.write("archive/old.txt", "old\n");
    alice.set("mounts", "papers = \"papers\"\narchive = { path = \"archive\", read_only = true }");
}

#[test]
fn a_path_can_be_written_in_any_usual_way() {
    let alice = unattended();
    with_mounts(&alice);
    alice.write("workspace/logs/a.txt", "a\n");
    std::os::unix::fs::symlink("logs", alice.path("workspace/latest")).unwrap();
    let _daemon = alice.start();
    let real = alice.path("workspace/reports/2030");
    for (written, meant) in [
        ("reports", "/workspace/reports"),
        ("./reports//", "/workspace/reports"),
        ("/workspace/reports/", "/workspace/reports"),
        ("workspace/notes.txt", "/workspace/notes.txt"),
        (real.to_str().unwrap(), "/workspace/reports/2030"),
        ("papers/one.txt", "/papers/one.txt"),
        ("/papers", "/papers"),
        ("latest", "/workspace/logs"),
        (".", "/workspace"),
    ] {
        assert_eq!(try_add(&alice, &["--write", written]).json()["write"], json!([meant]), "{written}");
    }
    let job =
        try_add(&alice, &["--write", "a", "--write", "a/", "--fetch", "HTTPS://Feeds.Invalid:443/x#top"])
            .json();
    assert_eq!(
        (&job["write"], &job["fetch"]),
        (&json!(["/workspace/a"]), &json!(["https://feeds.invalid/x"]))
    );
    assert_has(alice.run(&["cron", "list"]).ok(), "  write /workspace/a\n  fetch https://feeds.invalid/x\n");
}

#[test]
fn a_scope_that_could_not_work_is_refused_with_the_cause() {
    let alice = unattended();
    with_mounts(&alice);
    std::os::unix::fs::symlink(alice.folder.path(), alice.path("workspace/out")).unwrap();
    let daemon = alice.start();
    let config = alice.path("alice.toml");
    for (flag, value, cause) in [
        ("--write", "reports/../notes.txt", "`..`"),
        (
            "--write",
            config.to_str().unwrap(),
            "outside every mount that can be written; those are: /workspace, /papers",
        ),
        ("--write", "/", "outside every mount"),
        ("--write", "~/reports", "outside every mount"),
        ("--write", "out/x", "outside every mount"),
        ("--write", "archive/old.txt", "`archive` is read-only"),
        ("--write", "/skills/x", "`skills` is read-only"),
        ("--write", ".git/hooks", "excluded"),
        ("--write", "notes.txt/x", "is a file"),
        ("--write", ".env", "excluded"),
        ("--write", "reports/*.md", "a pattern"),
        ("--write", "", "must have 1 to"),
        ("--write", "a\nb", "control characters"),
        ("--fetch", "feeds.invalid/x", "a whole URL"),
        ("--fetch", "ftp://feeds.invalid/x", "a whole URL"),
        ("--fetch", "https://feeds.invalid/*", "a pattern"),
        ("--fetch", "https://feeds.invalid:port/", "not valid"),
        ("--fetch", "https://me:hunter2@feeds.invalid/", "user name or password"),
    ] {
        let refusal = try_add(&alice, &[flag, value]).failure();
        assert_has(&refusal, cause);
        assert!(!refusal.contains("hunter2"), "{refusal}");
    }
    assert_has(try_add(&alice, &["--write", "a"].repeat(33)).failure(), "at most 32");
    let long: Vec<_> =
        (0..9).map(|n| format!("--fetch=https://feeds.invalid/{n}{}", "x".repeat(2000))).collect();
    let long: Vec<_> = long.iter().map(String::as_str).collect();
    assert_has(try_add(&alice, &long).failure(), "at most 16384 bytes");
    assert_eq!(daemon.get("/api/jobs").ok(), json!([]));
}

#[test]
fn within_its_paths_a_job_asks_nothing_and_outside_them_it_asks_for_the_whole_draft() {
    let alice = unattended();
    let job = add(&alice, &["--write", "reports/", "--write", "logs/2030/today.txt"]);
    let daemon = alice.start();
    let steps = [
        bash("mkdir -p reports/old logs/2030 && echo one > reports/a.md && echo ran > logs/2030/today.txt"),
        bash("mv reports/a.md reports/old/a.md"),
        Reply::call("notify", json!({"text": "The report is filed."})),
    ];
    let done = run(&alice, &daemon, &job, steps);
    assert_eq!(done["state"], "said", "{done}");
    assert_has(&done["changed"], "/workspace/reports/old/a.md");
    assert_eq!(
        alice.read("workspace/reports/old/a.md") + &alice.read("workspace/logs/2030/today.txt"),
        "one\nran\n"
    );
    assert_has(daemon.get("/api/chat/history").ok(), "The report is filed.");
    assert_eq!(alice.events("approval.requested").len(), 0);

    for outside in [
        bash("mkdir reports-old && echo x > reports-old/a.md"),
        bash("echo x > logs/2030/other.txt"),
        bash("mv notes.txt reports/"),
        bash("mv reports/old/a.md a.md"),
        bash("rm -r logs"),
        Reply::call("memory_save", json!({"text": "A note."})),
        Reply::call("cron_add", json!({"prompt": "more", "every": "1h"})),
    ] {
        let waiting = run(&alice, &daemon, &job, [bash("echo two > reports/b.md"), outside]);
        assert!(!alice.path("workspace/reports/b.md").exists());
        assert_has(deny(&daemon, &waiting), "reports/b.md");
    }
    assert_eq!(alice.read("workspace/reports/old/a.md"), "one\n");
}

#[test]
fn a_file_cannot_take_the_place_of_a_missing_folder() {
    let alice = unattended();
    let job = add(&alice, &["--write", "logs/today.txt"]);
    let daemon = alice.start();
    deny(&daemon, &run(&alice, &daemon, &job, [bash("echo x > logs")]));
}

#[test]
fn a_scope_serves_no_other_job_no_chat_and_not_the_heartbeat() {
    let alice = unattended();
    let (_scoped, other) = (add(&alice, &["--write", "log.txt"]), add(&alice, &[]));
    let daemon = alice.start();
    let write = || Reply::call("write_file", json!({"path": "log.txt", "content": "x\n"}));
    deny(&daemon, &run(&alice, &daemon, &other, [write()]));

    alice.model.push(write());
    let waiting = daemon.chat("write the log");
    daemon.answer(&waiting["approvalId"], false);
    daemon.await_turn(waiting["turn"].as_str().unwrap(), "done");

    alice.model.push(write());
    alice.write("HEARTBEAT.md", "- Write the log");
    alice.configure("[heartbeat]\nenabled = true");
    daemon.reload();
    assert_eq!(daemon.await_approval()["connector"], "heartbeat");
    assert!(!alice.path("workspace/log.txt").exists());
}

#[test]
fn a_scope_adds_no_grant_and_overrides_no_denial() {
    let alice = unattended();
    with_mounts(&alice);
    alice.replace("alice.toml", "bundled:files\"\napproval = \"ask", "bundled:files\"\napproval = \"deny");
    let server = Mirror::start();
    let job = add(&alice, &["--write", "/papers", "--write", "log.txt", "--fetch", &server.url]);
    let daemon = alice.start();
    let said = |call| run(&alice, &daemon, &job, [call])["text"].clone();
    said(bash("echo two > /papers/one.txt"));
    assert_eq!(alice.read("papers/one.txt"), "one\n");
    assert_has(
        said(Reply::call("write_file", json!({"path": "log.txt", "content": "x"}))),
        "approval = \\\"deny",
    );
    assert!(!alice.path("workspace/log.txt").exists());
    assert_has(said(Reply::call("web_fetch", json!({"url": server.url}))), "grants.http");
    assert_eq!(server.seen(), [""; 0]);
}

#[test]
fn a_job_fetches_exactly_its_urls_unasked() {
    let (alice, server) = (unattended(), Mirror::start());
    alice.set("addons.web", &format!("grants.http = [\"{}\"]", server.url));
    let feed = format!("{}/feed?kind=news", server.url);
    let scoped = add(&alice, &["--fetch", &feed]);
    let other =
        alice.run(&["cron", "add", "--every", "1d", "--json", &format!("Read {feed}")]).json()["id"].clone();
    let daemon = alice.start();
    let fetch =
        |job: &str, url: &str| run(&alice, &daemon, job, [Reply::call("web_fetch", json!({"url": url}))]);
    assert_has(&fetch(&scoped, &feed)["text"], "GET /feed?kind=news");
    assert_has(&alice.model.requests()[0].last_user_text, &format!("you can fetch exactly [\"{feed}\"]"));
    for url in [format!("{feed}&note=4417"), format!("{}/feed", server.url)] {
        assert_has(deny(&daemon, &fetch(&scoped, &url)), &url);
    }
    deny(&daemon, &fetch(other.as_str().unwrap(), &feed));

    alice.replace("alice.toml", "always_ask = false", "always_ask = true");
    daemon.reload();
    deny(&daemon, &fetch(&scoped, &feed));
    assert_eq!(server.seen().len(), 1);
}

#[test]
fn the_host_of_a_scoped_url_needs_no_question_and_is_not_remembered() {
    let (_listener, origin) = crate::ask_hosts::listen_under_a_plain_name();
    let (alice, page) = (unattended(), format!("{origin}/page"));
    let job = add(&alice, &["--fetch", &page]);
    let daemon = alice.start();
    let fetch = || Reply::call("web_fetch", json!({"url": page}));
    // It has passed every question by then, and `ask_hosts` opens no private address.
    assert_has(&run(&alice, &daemon, &job, [fetch()])["text"], "has only private addresses");
    alice.model.push(fetch());
    daemon.chat(&format!("fetch {page}"));
    assert_eq!(daemon.await_approval()["kind"], "host");
}

#[test]
fn a_scope_that_she_proposes_is_always_shown_whole_and_then_counts() {
    let alice = unattended();
    alice.set("addons.schedule", "approval = \"allow\"");
    let daemon = alice.start();
    let propose = |write: Value, fetch: Value| {
        Reply::call("cron_add", json!({"prompt": "report", "every": "1d", "write": write, "fetch": fetch}))
    };
    alice.model.push(propose(json!(["reports"]), json!(["https://feeds.invalid/x?a=1"])));
    let waiting = daemon.chat("report daily");
    assert_has(
        daemon.await_approval()["preview"].as_str().unwrap(),
        "+May write without asking: /workspace/reports\n+May fetch without asking: https://feeds.invalid/x?a=1\n+Task: report\n",
    );
    assert_eq!(daemon.get("/api/jobs").ok(), json!([]));
    daemon.answer(&waiting["approvalId"], true);
    let job = daemon.get("/api/jobs").ok()[0]["id"].as_str().unwrap().to_owned();
    daemon.await_turn(waiting["turn"].as_str().unwrap(), "done");
    drop(daemon);

    let daemon = alice.start();
    assert_eq!(run(&alice, &daemon, &job, [bash("mkdir reports; echo x > reports/a")])["state"], "said");
    assert_eq!(alice.read("workspace/reports/a"), "x\n");
    // Not even a part of its own scope can be handed on.
    deny(&daemon, &run(&alice, &daemon, &job, [propose(json!(["reports/a"]), json!([]))]));
    deny(&daemon, &run(&alice, &daemon, &job, [propose(json!([]), json!(["https://feeds.invalid/x?a=1"]))]));
    assert_eq!(run(&alice, &daemon, &job, [propose(json!([""]), json!([]))])["state"], "said");
    assert_eq!(daemon.get("/api/jobs").ok().as_array().unwrap().len(), 2);
}

#[test]
fn always_ask_overrides_a_scope_and_the_owner_is_told() {
    let alice = Alice::new();
    let added = try_add(&alice, &["--write", "log.txt"]);
    assert_has(&added.stderr, "remove `always_ask = true` under [policy]");
    let job = added.json()["id"].as_str().unwrap().to_owned();
    assert!(!try_add(&alice, &[]).stderr.contains("always_ask"));
    let daemon = alice.start();
    assert_has(
        alice.run(&["doctor"]).stdout,
        &format!("the job {job} has a scope, which always_ask overrides"),
    );
    deny(&daemon, &run(&alice, &daemon, &job, [bash("echo x > log.txt")]));
}
