//! A held request waits with its clock stopped, and in a slot of its own.

use std::time::Duration;

use alice_sandbox::CallError;
use serde_json::{Value, json};

use crate::support::{Rig, Server, says, soon, until};

const TIMEOUT: Duration = Duration::from_millis(1500);

/// A rig whose owner has not answered yet, and a request that needs the answer.
async fn undecided(rig: Rig) -> (Rig, Server, Value) {
    let server = Server::http().await;
    let rig = rig.granting(json!({ "http": [server.origin], "tools": ["*"] }));
    rig.host.verdict.send_replace(None);
    let post = json!({ "method": "POST", "url": server.url("/order"), "body": "one pizza" });
    (rig, server, post)
}

async fn held(rig: &Rig, count: usize) {
    until(|| rig.host.held.lock().len() == count).await;
}

#[tokio::test]
async fn a_write_is_sent_only_once_approved() {
    let (rig, server, post) = undecided(Rig::rogue().await).await;
    let call = rig.start("request", post.clone());
    held(&rig, 1).await;
    assert_eq!(rig.host.held.lock()[0].body, b"one pizza");
    assert!(server.seen().is_empty());
    rig.host.verdict.send_replace(Some(true));
    says(soon(call).await.unwrap().result.unwrap().text, "one pizza");

    rig.host.verdict.send_replace(Some(false));
    rig.denied("request", post, "the owner said no").await;
    assert_eq!(server.seen().len(), 1);
}

#[tokio::test]
async fn the_clock_stops_while_a_request_is_held_and_runs_again_after() {
    let (rig, _server, post) = undecided(Rig::rogue().await.limited(|limits| limits.timeout = TIMEOUT)).await;
    let mut then_sleeps = post.clone();
    then_sleeps["then"] = json!("sleep");
    let nested = rig.start("invoke", json!({ "name": "rogue_request", "arguments": post }));
    let (direct, sleeper) = (rig.start("request", post), rig.start("request", then_sleeps));
    held(&rig, 3).await;
    tokio::time::sleep(TIMEOUT * 2).await;
    rig.host.verdict.send_replace(Some(true));

    for call in [direct, nested] {
        let report = soon(call).await.unwrap();
        says(report.result.unwrap().text, "200 POST");
        assert!(report.usage.elapsed < TIMEOUT * 2);
    }
    assert_eq!(soon(sleeper).await.unwrap().result, Err(CallError::Timeout { limit: TIMEOUT }));
}

#[tokio::test]
async fn the_time_that_a_guest_computes_while_its_request_is_held_counts() {
    let rig = Rig::rogue().await.limited(|limits| (limits.fuel, limits.timeout) = (u64::MAX, TIMEOUT));
    let (rig, server, mut post) = undecided(rig).await;
    post["meanwhile"] = json!("spin");
    assert_eq!(rig.call("request", post).await.result, Err(CallError::Timeout { limit: TIMEOUT }));
    assert!(server.seen().is_empty());
}

#[tokio::test]
async fn waiting_calls_free_their_running_slots_up_to_a_quota() {
    let (rig, _server, post) = undecided(Rig::with_slots(2, 2, 0).await).await;
    let nested = rig.start("invoke", json!({ "name": "rogue_request", "arguments": post }));
    held(&rig, 1).await;
    let echo = json!({ "name": "rogue_echo", "arguments": { "text": "both slots are free" } });
    assert_eq!(rig.text("invoke", echo).await, "both slots are free");
    rig.denied("request", post.clone(), "too many calls are waiting").await;

    let owners = Rig { owner: true, ..rig.clone() }.start("request", post);
    held(&rig, 2).await;
    rig.host.verdict.send_replace(Some(true));
    for call in [nested, owners] {
        says(soon(call).await.unwrap().result.unwrap().text, "200 POST");
    }
}

#[tokio::test]
async fn a_held_request_dies_with_its_guest() {
    let (rig, server, post) = undecided(Rig::rogue().await).await;
    let call = rig.start("request", post);
    held(&rig, 1).await;
    rig.sandbox.kill_switch().engage(None);
    rig.host.verdict.send_replace(Some(true));
    assert_eq!(soon(call).await.unwrap().result, Err(CallError::Killed));
    until(|| rig.host.verdict.receiver_count() == 0).await;
    tokio::time::sleep(Duration::from_millis(100)).await;
    assert!(server.seen().is_empty());
}
