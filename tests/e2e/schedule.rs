//! Jobs: when they run, with whose authority, and where they report.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::http::RUNTIME;
use crate::support::simulation::*;
use crate::support::*;

fn local(at: Timestamp, zone: &str) -> String {
    at.in_tz(zone).unwrap().strftime("%m-%d %H:%M").to_string()
}

#[test]
fn thirty_days_with_restarts_and_a_change_of_the_clocks() {
    let heartbeat = "[heartbeat]\nenabled = true\nevery = \"12h\"\nactive_hours = \"08:00-21:00\"\ntime_zone = \"Europe/Berlin\"";
    let mut she = Simulation::start_at("2026-03-14T23:00:00Z", Wire::OpenAi, heartbeat);
    she.alice.model.respond_with(|seen| {
        let task = seen.last_user_text.rsplit("[Due] ").next().unwrap().lines().next().unwrap();
        Reply::text(match task {
            _ if task.starts_with("It is Wed 2026-04-01 08") => "frost",
            _ if task.starts_with("It is") => "HEARTBEAT_OK",
            _ => task,
        })
    });
    she.alice.write("HEARTBEAT.md", "- Is there frost?");
    she.say("discord/42", "hello");
    she.say("telegram/42", "hello");
    let add = |job: Value| she.add_job(job);
    add(json!({"prompt": "night", "cron": "30 2 * * *", "timeZone": "Europe/Berlin"}));
    add(json!({"prompt": "daily", "every": "1d", "timeZone": "Europe/Berlin", "to": "telegram"}));
    add(json!({"prompt": "weekly", "cron": "0 13 * * MON", "timeZone": "Pacific/Auckland", "to": "discord"}));
    add(json!({"prompt": "once", "at": "2026-04-03T10:00", "timeZone": "Europe/Berlin"}));
    she.sent();

    let mut sent = Vec::new();
    for day in 0..30 {
        for half_hour in 0..48 {
            match half_hour {
                // Once between runs, and once while the runs that are due have only just been started.
                30 if day % 6 == 0 => she.restart_after("30m"),
                4 if day % 7 == 1 => {
                    she.move_clock("30m");
                    she.tick();
                    RUNTIME.block_on(she.agent.env.tasks.drain(std::time::Duration::from_secs(10)));
                    she.restart_after("0s");
                }
                _ => she.move_clock("30m"),
            }
            she.settle();
        }
        sent.extend(she.sent());
        // A group always speaks last, and the owner moves halfway through.
        she.say(if day < 15 { "telegram/42" } else { "discord/42" }, "hello");
        she.say("telegram/group", "hello");
        she.sent();
    }

    let runs = |text: &str, zone: &str| -> Vec<_> {
        sent.iter()
            .filter(|sent| sent.text == text)
            .map(|sent| format!("{} {}", local(sent.at, zone), sent.to))
            .collect()
    };
    let days = || {
        jiff::civil::date(2026, 3, 15)
            .series(jiff::Span::new().days(1))
            .map(|day| day.strftime("%m-%d").to_string())
    };
    let night = days().take(30).map(|day| {
        // 02:30 does not exist on the 29th.
        let time = if day == "03-29" { "03:00" } else { "02:30" };
        format!("{day} {time} {}/42", if day.as_str() <= "03-30" { "telegram" } else { "discord" })
    });
    assert_eq!(runs("night", "Europe/Berlin"), night.collect::<Vec<_>>());
    let daily = days().skip(1).take(30).map(|day| format!("{day} 00:00 telegram/42"));
    assert_eq!(runs("daily", "Europe/Berlin"), daily.collect::<Vec<_>>());
    let weekly = ["03-16", "03-23", "03-30", "04-06", "04-13"].map(|day| format!("{day} 13:00 discord/42"));
    assert_eq!(runs("weekly", "Pacific/Auckland"), weekly);
    assert_eq!(runs("once", "Europe/Berlin"), ["04-03 10:00 discord/42"]);
    assert_eq!(runs("frost", "Europe/Berlin"), ["04-01 08:00 discord/42"]);
    assert_eq!(sent.len(), 67);

    let count = |kind| she.alice.events(kind).len();
    assert_eq!([count("cron.fire"), count("cron.done"), count("cron.error")], [66, 66, 0]);
    // Two a day, but on the 29th the second would have come at 21:00.
    let beats = she.alice.lines("sessions/heartbeat/default.jsonl");
    assert_eq!(beats.iter().filter(|line| line["type"] == "assistant").count(), 59);
    assert_eq!(
        she.alice
            .lines("sessions/cron/default.jsonl")
            .iter()
            .filter(|line| line["type"] == "assistant")
            .count(),
        66
    );
    assert_eq!(she.agent.jobs.list().unwrap().len(), 3);
}

#[test]
fn the_next_runs_are_local_and_a_repeated_hour_counts_once() {
    let she = Simulation::start_at("2026-10-24T23:10:00Z", Wire::OpenAi, "");
    let next = |key: &str, value: &str, zone: &str| {
        she.add_job(json!({"prompt": "p", key: value, "timeZone": zone}))["next"].clone()
    };
    let berlin = |key, value| next(key, value, "Europe/Berlin");
    assert_eq!(next("cron", "0 13 * * *", "Pacific/Auckland")[0], "Sun 2026-10-25 13:00 NZDT");
    assert_eq!(
        berlin("cron", "30 2 * * *"),
        json!(["Sun 2026-10-25 02:30 CEST", "Mon 2026-10-26 02:30 CET", "Tue 2026-10-27 02:30 CET"])
    );
    assert_eq!(
        berlin("cron", "0 */2 * * *"),
        json!(["Sun 2026-10-25 02:00 CEST", "Sun 2026-10-25 04:00 CET", "Sun 2026-10-25 06:00 CET"])
    );
    assert_eq!(
        berlin("cron", "0 * * * *"),
        json!(["Sun 2026-10-25 02:00 CEST", "Sun 2026-10-25 02:00 CET", "Sun 2026-10-25 03:00 CET"])
    );
    assert_eq!(berlin("every", "1d")[0], "Mon 2026-10-26 01:10 CET");
    assert_eq!(berlin("at", "00:30"), json!(["Mon 2026-10-26 00:30 CET"]));
    assert_eq!(berlin("at", "20m"), json!(["Sun 2026-10-25 01:30 CEST"]));
    assert_eq!(berlin("at", "2026-11-01T09:00:00Z"), json!(["Sun 2026-11-01 10:00 CET"]));
}

#[test]
fn jobs_due_together_all_run_and_missed_runs_fire_once() {
    let mut she = Simulation::start("");
    she.say("telegram/42", "hello");
    // More than the queue of one chat holds.
    (0..40).for_each(|number| drop(she.add_job(json!({"prompt": format!("task {number}"), "every": "1h"}))));
    she.sent();
    she.restart_after("100h");
    wait_until("all have run", || {
        she.settle();
        she.alice.events("cron.done").len() >= 40
    });
    she.advance("59m");
    assert_eq!((she.sent().len(), she.alice.events("cron.fire").len()), (40, 40));
}

#[test]
fn a_crash_neither_doubles_nor_loses_a_firing() {
    let mut she = Simulation::start("");
    she.say("telegram/42", "hello");
    she.add_job(json!({"prompt": "water", "at": "1h"}));
    she.sent();
    she.alice.model.push(Reply::hang());
    she.move_clock("1h");
    she.tick();
    wait_until("the run has begun", || she.alice.model.open_streams() == 1);
    // As if she had died before the listener's cursor moved.
    let rewound = she.agent.env.store.write(|tx| {
        let mut cursor: Value = tx.meta("cron/cursor")?.unwrap();
        cursor["heard"] = 0.into();
        tx.set_meta("cron/cursor", &cursor)
    });
    RUNTIME.block_on(rewound).unwrap();
    she.restart_after("1m");
    she.settle();
    assert_has(she.only_sent("telegram/42"), "water");
    assert!(she.agent.jobs.list().unwrap().is_empty());
}

#[test]
fn failures_back_off_and_tell_the_owner() {
    let she = Simulation::start("");
    she.say("telegram/42", "hello");
    she.add_job(json!({"prompt": "water", "every": "1m"}));
    she.sent();
    she.alice.model.respond_with(|_| Reply::status(500, "out of order"));
    let mut minutes = Vec::new();
    for minute in 1..=70 {
        she.advance("1m");
        minutes.resize(she.alice.events("cron.error").len(), minute);
    }
    assert_eq!(minutes, [1, 2, 4, 8, 16, 33, 66]);
    let told = she.sent();
    assert_eq!(told.len(), 2);
    assert_has(&told[0].text, "out of order");
    assert_has(&told[1].text, "5 times in a row");
    assert_has(she.problems(), "out of order");

    she.alice.model.respond_with(|_| Reply::text("watered"));
    she.advance("2h");
    assert_eq!(she.only_sent("telegram/42"), "watered");
    assert_eq!(she.alice.model.requests().pop().unwrap().last_user_text.matches("water").count(), 1);
    assert_eq!(she.problems(), "");
}

#[test]
fn nothing_fires_under_the_kill_switch() {
    let she = Simulation::start("");
    she.add_job(json!({"prompt": "water", "every": "1h"}));
    RUNTIME.block_on(she.agent.kill.engage(None)).unwrap();
    she.advance("5h");
    assert!(she.alice.events("cron.fire").is_empty());
    RUNTIME.block_on(she.agent.kill.release(None)).unwrap();
    she.settle();
    assert_eq!(she.alice.events("cron.done").len(), 1);
}

#[test]
fn a_strangers_job_keeps_that_chats_authority_and_reports_there() {
    let mut she =
        Simulation::start(&format!("{FILES}{SCHEDULE}[strangers]\naddons = [\"schedule\", \"files\"]"));
    she.say("discord/42", "hello");
    let private = she.add_job(json!({"prompt": "the walrus plan", "every": "30m"}));
    she.advance("30m");
    let call = |tool: &str, arguments: Value| she.say("telegram/group", &format!("/tool {tool} {arguments}"));
    assert_has(call("cron_list", json!({})), "Nothing is scheduled");
    assert_has(call("cron_remove", json!({"id": private["id"]})), "there is no job");
    assert_has(call("cron_add", json!({"prompt": "p", "every": "1h", "to": "discord"})), "reports here");
    RUNTIME.block_on(she.agent.jobs.remove(private["id"].as_str().unwrap())).unwrap();

    call("cron_add", json!({"prompt": "read the notes", "every": "1h"}));
    assert!(she.agent.jobs.list().unwrap().is_empty());
    assert_has(she.answer(true), "+Reports to: telegram/group\n+Task: read the notes");
    she.sent();
    she.alice.model.push(Reply::call("read_file", json!({"path": "notes.txt"})));
    she.advance("1h");
    let report = she.only_sent("telegram/group");
    assert!(report.contains("notes.txt") && !report.contains("flowerpot"), "{report}");
    assert!(!she.alice.model.requests().pop().unwrap().body.to_string().contains("walrus"));

    she.reconfigure("\"schedule\", \"files\"", "\"schedule\"");
    she.advance("1h");
    assert_eq!(
        she.alice.model.requests().pop().unwrap().tools,
        ["cron_add", "cron_list", "cron_remove", "delegate"]
    );
    she.sent();

    she.admitted = vec![OWNER];
    she.restart_after("0s");
    she.advance("1h");
    assert_has(
        she.only_sent("discord/42"),
        "on telegram) failed: the chat that made it is no longer admitted",
    );
}

#[test]
fn a_jobs_approval_is_pushed_to_the_owner_and_holds_up_no_other_job() {
    let she = Simulation::start(&format!("{FILES}[policy]\napproval_timeout = \"1d\""));
    she.say("telegram/42", "hello");
    she.add_job(json!({"prompt": "write", "at": "1h"}));
    she.add_job(json!({"prompt": "other", "at": "150m"}));
    she.sent();
    she.alice.model.push(Reply::call("write_file", json!({"path": "log.txt", "content": "x\n"})));
    she.advance("1h");
    assert_has(she.only_sent("telegram/42"), "Approval needed");
    she.alice.model.push(Reply::text("other"));
    she.advance("2h");
    assert_has(she.only_sent("telegram/42"), "other");
    she.answer(true);
    assert_eq!(she.alice.read("workspace/log.txt"), "x\n");
    assert_has(she.only_sent("telegram/42"), "log.txt");
}

#[test]
fn the_commands_add_list_run_and_remove() {
    let alice = Alice::new();
    let add = |args: &[&str]| alice.run(&[&["cron", "add"], args, &["/new", "plants"]].concat());
    for (args, complaint) in [
        (vec!["--cron", "0 9 * *"], "`0 9 * * 1-5` is 09:00 on weekdays"),
        (vec!["--cron", "0 0 9 * * *"], "five fields"),
        (vec!["--cron", "0 0 30 2 *"], "never comes"),
        (vec!["--every", "0s"], "such as 30m"),
        (vec!["--at", "9999-12-31T23:59"], "is not a time"),
        (vec!["--at", "tomorrow"], "such as 2030-01-31T09:00"),
        (vec!["--at", "2001-01-01T09:00"], "has passed"),
        (vec!["--every", "1h", "--tz", "auckland"], "`Pacific/Auckland`"),
        (vec!["--every", "1h", "--to", "pigeon"], "`pigeon` is not a connector that is on"),
    ] {
        assert_has(add(&args).failure(), complaint);
    }
    let added = add(&["--cron", "0 13 * * *", "--tz", "Pacific/Auckland"]);
    assert_has(&added.stderr, "not running");
    assert_eq!(added.ok().matches(" 13:00 NZ").count(), 3);
    let listed = alice.run(&["cron", "list", "--json"]).json();
    let id = listed[0]["id"].as_str().unwrap();
    assert_has(alice.run(&["cron", "run", id]).ok(), "echo: [Due] /new plants");
    let (before, listed) = (&listed, alice.run(&["cron", "list", "--json"]).json());
    assert_eq!((&listed[0]["next"], &listed[0]["lastRun"]["state"]), (&before[0]["next"], &json!("said")));

    let daemon = alice.start();
    assert_eq!(daemon.get("/api/jobs").ok(), listed);
    alice.run(&["cron", "remove", id]).ok();
    assert_has(alice.run(&["cron", "remove", id]).failure(), "no job");
    assert_has(alice.call("cron_add", json!({"prompt": "soon", "at": "1s"})).ok(), "(UTC)");
    wait_until("it has reported", || alice.events("cron.done").len() == 2);
    assert_has(daemon.get("/api/chat/history").ok(), "[Due] soon");
}

#[test]
fn a_job_that_waits_holds_up_no_other_and_comes_back_to_its_own_task() {
    let alice = Alice::new();
    alice.set("policy", "max_queued_per_chat = 1");
    let daemon = alice.start();
    let add = |prompt| alice.run(&["cron", "add", "--every", "1d", prompt]).ok();
    add("write the plan");
    add("send the invoice");
    let jobs = daemon.get("/api/jobs").ok();
    let run = |index: usize| alice.run(&["cron", "run", jobs[index]["id"].as_str().unwrap()]);

    alice.model.push(Reply::call("write_file", json!({"path": "plan.txt", "content": "dig"})));
    run(0);
    let approval = daemon.await_approval();
    alice.model.push(Reply::text("Sent."));
    assert_has(run(1).ok(), "Sent.");

    alice.run(&["deny", approval["id"].as_str().unwrap(), "--reason", "dig deeper"]).ok();
    daemon.await_turn(approval["turn"].as_str().unwrap(), "done");
    let last = alice.model.requests().pop().unwrap().body.to_string();
    assert!(last.rsplit("[Due] ").next().unwrap().starts_with("write the plan"), "{last}");
}

#[test]
fn the_owner_hears_of_a_one_off_job_that_the_kill_switch_ended() {
    let alice = Alice::new();
    let daemon = alice.start();
    alice.model.push(Reply::hang());
    alice.run(&["cron", "add", "--at", "1s", "call the plumber"]).ok();
    wait_until("it runs", || alice.model.open_streams() == 1);
    let job = daemon.get("/api/jobs").ok()[0]["id"].clone();
    assert_has(alice.run(&["cron", "run", job.as_str().unwrap()]).failure(), "is running now");
    alice.run(&["kill"]).ok();
    alice.run(&["resume"]).ok();
    wait_until("the owner is told", || {
        daemon.get("/api/chat/history").text.contains("(call the plumber) was stopped")
    });
}
