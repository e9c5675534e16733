//! Pausing a job, and resuming it.

use serde_json::json;

use crate::support::http::RUNTIME;
use crate::support::simulation::*;
use crate::support::*;

fn set_paused(she: &Simulation, paused: bool) {
    for job in she.agent.jobs.list().unwrap() {
        RUNTIME.block_on(she.agent.jobs.set_paused(&job.id, paused)).unwrap();
    }
}

#[test]
fn a_paused_job_does_not_run_and_makes_up_only_for_a_single_run() {
    let she = Simulation::start("");
    she.add_job(json!({"prompt": "hourly", "every": "1h"}));
    she.add_job(json!({"prompt": "once", "at": "2h"}));
    let prompts =
        || she.alice.model.requests().into_iter().map(|seen| seen.last_user_text).collect::<Vec<_>>();
    set_paused(&she, true);
    she.advance("330m");
    assert!(prompts().is_empty());
    assert!(she.agent.jobs.list().unwrap().iter().all(|job| job.paused && job.next.is_empty()));

    set_paused(&she, false);
    she.advance("1m");
    assert!(matches!(&prompts()[..], [only] if only.contains("once")), "{:?}", prompts());
    she.advance("30m");
    assert!(matches!(&prompts()[..], [_, next] if next.contains("hourly")), "{:?}", prompts());
}

#[test]
fn a_paused_job_says_so_and_stays_paused_after_a_run_by_hand() {
    let alice = Alice::new();
    let job = alice.run(&["cron", "add", "--every", "1h", "--json", "check"]).json();
    let id = job["id"].as_str().unwrap();
    alice.run(&["cron", "pause", id]).ok();
    alice.run(&["cron", "run", id]).ok();
    assert_has(alice.run(&["cron", "list"]).ok(), "It is paused");
    assert_has(alice.call("cron_list", json!({})).ok(), "It is paused");
    alice.run(&["cron", "resume", id]).ok();
    assert_eq!(alice.run(&["cron", "list", "--json"]).json()[0]["next"], job["next"]);
    assert_has(alice.run(&["cron", "pause", "nosuch"]).failure(), "there is no job");
}
