//! A job's runs: they go on while one waits, may have nothing to say, and can be looked up.

use serde_json::{Value, json};

use crate::job_scopes::{add, await_run, bash, run, unattended};
use crate::support::http::{Mirror, RUNTIME};
use crate::support::simulation::*;
use crate::support::*;

fn states(runs: Value) -> Vec<String> {
    runs.as_array().unwrap().iter().map(|run| run["state"].as_str().unwrap().to_owned()).collect()
}

fn runs(she: &Simulation) -> Value {
    json!(she.agent.jobs.runs(None).unwrap())
}

fn hourly(config: &str) -> Simulation {
    let she = Simulation::start(config);
    she.say("telegram/42", "hello");
    she.add_job(json!({"prompt": "check", "every": "1h"}));
    she.sent();
    she
}

fn write(path: &str) -> Reply {
    Reply::call("write_file", json!({"path": path, "content": "x\n"}))
}

#[test]
fn a_run_that_waits_holds_up_no_later_one_which_sees_nothing_of_its_draft() {
    let alice = unattended();
    let job = add(&alice, &["--write", "log.txt"]);
    let daemon = alice.start();
    let waiting = run(&alice, &daemon, &job, [bash("echo walrus > log.txt; echo x > outside.txt")]);
    assert_eq!(waiting["state"], "waiting");

    let later = run(&alice, &daemon, &job, [bash("cat outside.txt log.txt 2>&1 | grep -c 'No such file'")]);
    assert_eq!(later["text"], "result: 2");
    assert!(!alice.model.requests().pop().unwrap().body.to_string().contains("walrus"));

    daemon.answer(&waiting["approvalId"], true);
    assert_has(
        &await_run(&daemon, &waiting["turn"], |state| state == "said")["changed"],
        "/workspace/outside.txt",
    );
    assert_eq!(alice.read("workspace/log.txt"), "walrus\n");
}

#[test]
fn waiting_runs_do_not_pile_up_fail_or_keep_the_owner_out() {
    let she = hourly(&format!(
        "{FILES}[policy]\napproval_timeout = \"30d\"\nmax_pending = 2\nmax_pending_per_chat = 1"
    ));
    for hour in 1..=12 {
        she.alice.model.push(write(&format!("{hour}.txt")));
        she.advance("1h");
    }
    assert_eq!(states(runs(&she)), [&["waiting"; 2][..], &["skipped"; 9], &["waiting"]].concat());
    assert_has(&runs(&she)[2]["text"], "a later one took this one's place");
    let pending = she.agent.env.store.read(|db| db.pending_approvals()).unwrap();
    let titles: Vec<_> = pending.into_iter().map(|approval| approval.title).collect();
    assert_eq!(titles, [1, 11, 12].map(|hour| format!("change workspace/{hour}.txt")));
    assert_eq!(she.problems(), "");

    she.alice.model.push(write("own.txt"));
    assert_has(she.say("telegram/42", "write it"), "Waiting for the owner's approval");
}

#[test]
fn only_so_many_runs_wait_in_the_middle_of_a_request() {
    let (alice, server) = (unattended(), Mirror::start());
    alice.set("addons.web", &format!("grants.http = [\"{}\"]", server.url));
    alice.set("policy", "max_pending_per_chat = 2");
    let jobs = [(); 3].map(|()| add(&alice, &[]));
    let daemon = alice.start();
    for job in &jobs {
        let fetch = Reply::call("web_fetch", json!({"url": server.url}));
        assert_eq!(run(&alice, &daemon, job, [fetch])["state"], "waiting");
    }
    assert_eq!(states(daemon.get("/api/jobs/runs").ok()), ["waiting", "waiting", "skipped"]);
    assert_eq!(daemon.get("/api/approvals").ok().as_array().unwrap().len(), 2);
    assert_eq!(server.seen(), [""; 0]);
}

#[test]
fn a_run_with_nothing_to_say_sends_nothing_and_any_other_is_sent() {
    let she = hourly("");
    let quiet = [
        "",
        " \n",
        "Nothing to report.",
        "**nothing to report**",
        "`HEARTBEAT_OK`",
        "Done. Nothing to report!",
    ];
    for answer in quiet {
        she.alice.model.push(Reply::text(answer));
        she.advance("1h");
    }
    assert_eq!(she.sent(), []);
    assert_eq!(states(runs(&she)), ["quiet"; 6]);
    assert_has(she.alice.model.requests().pop().unwrap().system, "answer only: Nothing to report.");
    assert_eq!((she.alice.model.requests().len(), she.problems()), (7, String::new()));

    for answer in ["Nothing to report, but the disk is full.", "Disk full! HEARTBEAT_OK", "🔥", "0", "Done."]
    {
        she.alice.model.push(Reply::text(answer));
        she.advance("1h");
        assert_eq!(she.only_sent("telegram/42"), answer);
    }
    // Someone who waits for an answer is still owed one.
    (0..2).for_each(|_| she.alice.model.push(Reply::text("")));
    assert_has(she.say("telegram/42", "hello?"), "no answer");
}

#[test]
fn each_way_for_a_run_to_end_can_be_told_apart() {
    let she = hourly(&format!("{FILES}[policy]\napproval_timeout = \"10m\""));
    let last = || runs(&she)[0].clone();
    she.alice.model.push(write("a.txt"));
    she.advance("1h");
    assert_eq!((&last()["state"], &last()["changed"]), (&json!("waiting"), &json!([])));
    she.answer(true);
    assert_eq!(last()["changed"], json!(["change workspace/a.txt"]));

    she.alice.model.push(write("b.txt"));
    she.advance("1h");
    she.answer(false);
    she.alice.model.push(write("c.txt"));
    she.advance("1h");
    she.advance("11m");
    assert_eq!(last()["changed"], json!([]));

    she.alice.model.push(write("d.txt"));
    she.advance("49m");
    RUNTIME.block_on(she.agent.kill.engage(None)).unwrap();
    RUNTIME.block_on(she.agent.kill.release(None)).unwrap();
    she.alice.model.respond_with(|_| Reply::status(500, "out of order"));
    she.advance("1h");
    assert_has(&last()["text"], "out of order");
    assert_eq!(states(runs(&she)), ["failed", "stopped", "expired", "denied", "said"]);
    assert_eq!(last()["at"], "2026-03-02T17:00:00.000Z");
}

#[test]
fn runs_are_bounded_and_pruned_but_a_scheduled_job_keeps_its_last() {
    let she = Simulation::start("");
    she.alice.model.respond_with(|_| Reply::text(""));
    let often = she.add_job(json!({"prompt": "often", "every": "1m"}));
    let rarely = she.add_job(json!({"prompt": "rarely", "every": "1 month"}));
    (0..103).for_each(|_| she.advance("1m"));
    assert_eq!(states(runs(&she)).len(), 100);
    RUNTIME.block_on(she.agent.jobs.remove(often["id"].as_str().unwrap())).unwrap();
    (0..2).for_each(|_| she.advance("744h"));
    she.move_clock("744h");
    RUNTIME.block_on(she.agent.kill.engage(None)).unwrap();
    RUNTIME.block_on(she.agent.env.store.write(|tx| tx.prune(tx.now()))).unwrap();
    let kept: Vec<_> = runs(&she).as_array().unwrap().iter().map(|run| run["job"].clone()).collect();
    assert_eq!(kept, [rarely["id"].clone()]);
}

#[test]
fn the_owner_and_her_tool_look_runs_up_until_they_are_forgotten() {
    let alice = unattended();
    let (job, idle) = (add(&alice, &["--write", "log.txt"]), add(&alice, &[]));
    let daemon = alice.start();
    run(&alice, &daemon, &job, [Reply::text("")]);
    run(&alice, &daemon, &job, [write("log.txt"), Reply::text("The walrus\nhas left.")]);
    assert_eq!(states(alice.run(&["cron", "runs", &job, "--json"]).json()), ["said", "quiet"]);
    assert_eq!(alice.run(&["cron", "runs", &idle, "--json"]).json(), json!([]));
    assert_has(alice.run(&["cron", "runs", "zzzzzz"]).failure(), "there is no job");
    assert_has(
        alice.run(&["cron", "runs"]).ok(),
        "said\n  The walrus\n  has left.\n  did change workspace/log.txt\n",
    );
    assert_has(alice.run(&["cron", "list"]).ok(), " said: The walrus has left.\n");
    assert_has(alice.call("cron_list", json!({})).ok(), "Last run: said at ");

    alice.run(&["cron", "remove", &job]).ok();
    assert_eq!(states(daemon.get(&format!("/api/jobs/{job}/runs")).ok()), ["said", "quiet"]);
    assert_eq!(daemon.with_token(None).get("/api/jobs/runs").status, 401);
    alice.run(&["forget", "cron/default"]).ok();
    assert_eq!(daemon.get("/api/jobs/runs").ok(), json!([]));
}

#[test]
fn the_terminal_shows_an_answer_that_waits_and_a_runs_files_line_by_line() {
    let alice = unattended();
    let job = add(&alice, &["--write", "notes"]);
    let daemon = alice.start();
    run(&alice, &daemon, &job, [bash("mkdir notes; cd notes; touch a b c")]);
    assert_has(alice.run(&["cron", "runs"]).ok(), "\n      /workspace/notes/a\n");

    alice.model.push(write("outside.txt"));
    alice.model.push(Reply::text("The walrus\nhas left."));
    assert_has(alice.run(&["cron", "run", &job]).stderr, "The walrus\nhas left.\n\nWaiting for");
}
