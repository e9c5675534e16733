//! A turn goes on while its last step is being stored. Nothing may come of that when the store is slow or fails.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::Connection;
use serde_json::json;

use crate::support::*;

const SESSION: &str = "sessions/web/default.jsonl";

fn database(alice: &Alice) -> Connection {
    let sql = Connection::open(alice.path("data/state.db")).unwrap();
    sql.busy_timeout(Duration::from_secs(20)).unwrap();
    sql
}

/// What each record of the session is.
fn story(alice: &Alice) -> Vec<String> {
    let records = alice.lines(SESSION);
    let kinds = records.iter().map(|record| record["message"]["content"][0]["type"].as_str());
    kinds.map(|kind| kind.unwrap_or("message").to_owned()).collect()
}

#[test]
fn followers_hear_of_a_result_before_the_text_that_answers_it() {
    let alice = Alice::with_rogue("");
    let (daemon, sql) = (alice.start(), database(&alice));
    let events = daemon.follow("/api/chat/events");
    alice.model.push(Reply::call("rogue_sleep", json!({"ms": 1500})));
    alice.model.push(Reply::text("Awake."));
    daemon.send("default", "sleep");
    wait_until("the call is stored", || story(&alice).len() == 2);
    sql.execute_batch("BEGIN IMMEDIATE").unwrap();
    wait_until("the model is asked again", || alice.model.requests().len() == 2);
    std::thread::sleep(Duration::from_millis(300));
    assert_eq!(story(&alice), ["message", "tool_use"]);
    sql.execute_batch("ROLLBACK").unwrap();

    let heard = events.take_while(|event| event["state"] != "done").filter(|event| event["type"] != "turn");
    let mut heard: Vec<_> = heard.map(|event| event["type"].as_str().unwrap().to_owned()).collect();
    heard.dedup_by(|later, earlier| later == "delta" && earlier == "delta");
    assert_eq!(heard, ["record", "record", "record", "delta", "record"]);
}

#[test]
fn a_step_that_cannot_be_stored_leaves_no_gap_and_no_effect() {
    let alice = Alice::new();
    let (daemon, sql) = (alice.start(), database(&alice));
    let call = Arc::new(Mutex::new(("read_file", json!({"path": "notes.txt"}))));
    let next = call.clone();
    alice.model.respond_with(move |seen| {
        let (tool, arguments) = next.lock().clone();
        if seen.tool_results.is_empty() { Reply::call(tool, arguments) } else { Reply::text("Done.") }
    });
    let refuse = |kind: &str| {
        let trigger = format!(
            "CREATE TRIGGER refuse BEFORE INSERT ON owed WHEN NEW.file LIKE 'sessions/%' AND NEW.line LIKE '%{kind}%'
             BEGIN SELECT RAISE(ABORT, 'no room'); END"
        );
        sql.execute_batch(&trigger).unwrap();
        let turn = daemon.send("default", "go on");
        wait_until("the turn is held up", || daemon.get("/health").ok().to_string().contains("no room"));
        turn
    };
    let whole = ["message", "tool_use", "tool_result", "text"];

    for (stored, kind) in ["go on", r#""type":"tool_use""#, "tool_result"].into_iter().enumerate() {
        let (before, asked) = (story(&alice).len(), alice.model.requests().len());
        let turn = refuse(kind);
        assert_eq!(story(&alice)[before..], whole[..stored], "{kind}");
        if stored != 1 {
            std::thread::sleep(Duration::from_millis(2500));
            let in_first_try = 1 + stored / 2;
            assert!(alice.model.requests().len() <= asked + in_first_try, "each new try asks the model");
        }
        sql.execute_batch("DROP TRIGGER refuse").unwrap();
        daemon.await_turn(&turn, "done");
        assert_eq!(story(&alice)[before..], whole, "{kind}");
        wait_until("health is good again", || daemon.get("/health").ok()["status"] == "ok");
    }

    *call.lock() = ("write_file", json!({"path": "plan.txt", "content": "dig"}));
    let turn = refuse(r#""type":"tool_use""#);
    assert_eq!(daemon.get("/api/approvals").ok(), json!([]));
    assert!(alice.events("tool.call").iter().all(|call| call["tool"] == "read_file"));
    sql.execute_batch("DROP TRIGGER refuse").unwrap();
    daemon.await_turn(&turn, "waiting");
}
