//! Rates and queues. One flooding chat costs the others nothing but its refusals.

use super::*;
use crate::support::chats::*;

#[test]
fn a_burst_fills_its_own_queue_exactly_and_the_other_chats_go_on() {
    let alice = Alice::new();
    let daemon = alice.start();
    alice.model.push(Reply::hang());
    daemon.send("flood", "first");
    wait_until("the model hangs", || alice.model.open_streams() == 1);
    let body = json!({"channelId": "flood", "message": "more", "wait": false}).to_string();
    let begun: Vec<_> = (0..100)
        .map(|_| Raw::begin(&daemon, "POST /api/chat", daemon.token.as_deref(), body.len()))
        .collect();
    let sent: Vec<_> = begun.into_iter().map(|client| client.send(&body)).collect();
    assert_eq!(daemon.chat("hi")["text"], "echo: hi");

    let (taken, refused): (Vec<_>, Vec<_>) =
        sent.into_iter().map(Raw::answer).partition(|answer| answer.starts_with("HTTP/1.1 202"));
    assert_eq!(taken.len(), 31);
    refused.into_iter().for_each(|refusal| assert_refused(refusal, 429, "policy.max_queued_per_chat"));
    let stopped = daemon.post("/api/chat", json!({"channelId": "flood", "message": "/stop"})).ok();
    assert_eq!(stopped["text"], "I stopped 32 turns.");
}

#[test]
fn a_flooder_is_told_once_and_makes_her_send_and_fetch_nothing_more() {
    let mut alice = Alice::new();
    alice.set("policy", "messages_per_minute = 3");
    let telegram = alice.join_telegram(json!({"chatIds": [OWNER, STRANGER], "ownerIds": [OWNER]}));
    let daemon = alice.start();
    (0..60).for_each(|number| drop(telegram.say(STRANGER, &format!("flood {number}"))));
    telegram.say_in(STRANGER, STRANGER, "", json!({"document": telegram.hold_file(b"large")}));
    telegram.say(OWNER, "still there?");
    telegram.await_message(OWNER, "still there?");
    telegram.await_message(STRANGER, "flood 2");
    daemon.await_empty_outbox();

    let said = telegram.texts(STRANGER);
    assert_eq!(
        said.iter().filter(|text| text.contains("3 messages a minute (policy.messages_per_minute)")).count(),
        1
    );
    assert_eq!((said.len(), telegram.calls("getFile").len(), alice.model.requests().len()), (4, 0, 4));
    assert_eq!(alice.events("message.refused").len(), 1);
}

#[test]
fn the_owner_can_stop_a_flooded_group() {
    let mut alice = Alice::new();
    alice.set("policy", "messages_per_minute = 3");
    let telegram = alice.join_telegram(json!({}));
    let _daemon = alice.start();
    alice.model.push(Reply::hang());
    (0..6).for_each(|_| telegram.write(GROUP, STRANGER, "@alice more"));
    telegram.write(GROUP, OWNER, "@alice /stop");
    telegram.await_message(GROUP, "I stopped 3 turns.");
}

#[test]
fn many_strangers_together_have_a_queue_that_does_not_hold_the_owner() {
    let mut alice = Alice::new();
    alice.set("policy", "max_queued_per_connector = 2");
    let telegram = alice.join_telegram(json!({"chatIds": [OWNER, "*"]}));
    alice.model.respond_with(|seen| {
        if seen.last_user_text.contains("wait") { Reply::hang() } else { Reply::text("Yes.") }
    });
    let _daemon = alice.start();
    (101..=103).for_each(|stranger| drop(telegram.say(stranger, "wait")));
    telegram.await_message(
        103,
        "2 messages of this connector are waiting already (policy.max_queued_per_connector)",
    );
    telegram.say(OWNER, "hello");
    telegram.await_message(OWNER, "Yes.");
}
