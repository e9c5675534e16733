//! `kill -9` at each step from a message's receipt to its reply's delivery.

use std::sync::Arc;

use alice_store::{DataDir, DeliveryKind, Parcel, Store, SystemClock};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::support::chats::*;
use crate::support::http::RUNTIME;
use crate::support::service::Fault;
use crate::support::telegram::FakeTelegram;
use crate::support::*;

/// One home that is killed again and again.
struct Life {
    alice: Alice,
    telegram: FakeTelegram,
    daemon: Option<Daemon>,
}

impl Life {
    fn begin() -> Self {
        let mut alice = Alice::new();
        let telegram = alice.join_telegram(json!({}));
        let life = Self { daemon: Some(alice.start()), alice, telegram };
        life.settle();
        life
    }

    /// Afterwards a poll is waiting, so a fault meets the poll that would confirm the next update.
    fn settle(&self) -> Vec<String> {
        let said = self.telegram.all_said(OWNER);
        wait_until("all is confirmed", || self.telegram.unconfirmed() == 0);
        self.daemon.as_ref().unwrap().await_empty_outbox();
        said
    }

    #[track_caller]
    fn kill_when(&mut self, what: &str, is_there: impl Fn(&Self) -> bool) {
        wait_until(what, || is_there(self));
        self.daemon = None;
        self.daemon = Some(self.alice.start());
    }

    fn asked(&self) -> usize {
        self.alice.model.requests().len()
    }

    fn polls(&self) -> usize {
        self.telegram.calls("getUpdates").len()
    }

    fn has_tried(&self, text: &str) -> bool {
        self.telegram.calls("sendMessage").iter().any(|call| call["text"] == text)
    }
}

#[test]
fn a_message_is_answered_once_wherever_the_kill_falls_before_its_reply() {
    let mut life = Life::begin();
    life.daemon = None;
    life.telegram.script("getUpdates", &[Fault::LoseAnswer]);
    let polls = life.polls();
    life.telegram.say(OWNER, "fetched");
    life.daemon = Some(life.alice.start());
    life.kill_when("it is fetched but not stored", |life| life.polls() > polls);
    life.settle();

    life.telegram.script("getUpdates", &[Fault::Hang]);
    life.alice.model.push(Reply::hang());
    let polls = life.polls();
    life.telegram.say(OWNER, "stored");
    life.kill_when("it is stored but not confirmed", |life| life.asked() == 2 && life.polls() > polls);
    life.settle();

    life.alice.model.push(Reply::hang());
    life.telegram.say(OWNER, "confirmed");
    life.kill_when("only she has it", |life| life.asked() == 4 && life.telegram.unconfirmed() == 0);
    assert_eq!(life.settle(), ["echo: fetched", "echo: stored", "echo: confirmed"]);
    let session = life.alice.lines("sessions/telegram/42.jsonl");
    assert_eq!(session.iter().filter(|line| line["type"] == "user").count(), 3);

    life.alice.model.push(Reply::hang_after("Half a thought\n"));
    life.alice.model.push(Reply::text("A whole thought."));
    life.telegram.write(GROUP, OWNER, "@alice think");
    life.telegram.await_message(GROUP, "Half a thought");
    life.kill_when("half of it shows", |life| !life.alice.files_holding(r#"{"preview":""#).is_empty());
    assert_eq!(life.telegram.all_said(GROUP), ["A whole thought."]);
}

#[test]
fn an_approved_effect_happens_once_wherever_the_kill_falls() {
    let mut life = Life::begin();
    life.alice.model.push(Reply::call("notify", json!({"text": "the effect"})));
    life.telegram.say(OWNER, "tell me");
    let request = life.telegram.await_buttons(OWNER);
    life.settle();
    life.kill_when("it waits for approval", |_| true);
    life.settle();

    life.telegram.script("getUpdates", &[Fault::Hang]);
    let polls = life.polls();
    life.telegram.press(OWNER, &request, "Approve");
    life.telegram.await_message(OWNER, "Applied");
    life.daemon.as_ref().unwrap().await_empty_outbox();
    life.kill_when("the press is not confirmed", |life| life.polls() > polls);

    let said = life.settle();
    assert_has(&said[0], "result: ");
    assert_eq!(said[2..], ["the effect", "Applied: notify the owner."]);
    assert_has(&life.telegram.calls("answerCallbackQuery")[1]["text"], "already");
}

#[test]
fn a_turn_that_was_cut_off_goes_on_before_an_earlier_one_that_has_its_answer() {
    let alice = Alice::new();
    let daemon = alice.start();
    alice.model.push(Reply::call("memory_save", json!({"text": "A note."})));
    let earlier = daemon.chat("remember");
    alice.model.push(Reply::hang());
    let later = daemon.send("default", "and then?");
    wait_until("she is thinking", || alice.model.requests().len() == 3);
    alice.run(&["deny", earlier["approvalId"].as_str().unwrap(), "--reason", "shorter"]).ok();
    drop(daemon);

    let daemon = alice.start();
    daemon.await_turn(later.as_str(), "done");
    daemon.await_turn(earlier["turn"].as_str().unwrap(), "done");
    assert!(alice.model.requests()[3].last_user_text.starts_with("and then?"));
    let session = alice.lines("sessions/web/default.jsonl");
    let answers = session.iter().filter(|line| line["type"] == "assistant");
    let turns: Vec<_> = answers.map(|line| line["turn"].as_str().unwrap()).collect();
    assert_eq!(turns[2..], [later.as_str(), earlier["turn"].as_str().unwrap()]);
}

#[test]
fn a_reply_is_delivered_wherever_the_kill_falls_after_it_is_recorded() {
    let mut life = Life::begin();
    let parts = ["a", "b", "c"].map(|letter| letter.repeat(4000));
    life.telegram.script("sendMessage", &[Fault::Hang, Fault::None, Fault::Hang]);
    life.alice.model.push(Reply::chunks(vec![&parts.join("\n\n")]));
    life.telegram.say(OWNER, "go");
    life.kill_when("nothing is sent yet", |life| life.has_tried(&parts[0]));
    life.kill_when("one part is sent", |life| life.has_tried(&parts[1]));
    assert_eq!(life.settle(), parts);

    life.telegram.script("getUpdates", &[Fault::Hang]);
    let polls = life.polls();
    life.telegram.say(OWNER, "done");
    life.telegram.await_message(OWNER, "echo: done");
    life.daemon.as_ref().unwrap().await_empty_outbox();
    life.kill_when("it is delivered but not confirmed", |life| life.polls() > polls);
    assert_eq!(life.settle()[3..], ["echo: done"]);

    // Telegram has no idempotency key, so this one duplicate cannot be avoided.
    life.telegram.script("sendMessage", &[Fault::LoseAnswer]);
    life.telegram.say(OWNER, "unsure");
    life.kill_when("it is sent but not recorded", |life| life.has_tried("echo: unsure"));
    assert_eq!(life.settle()[4..], ["echo: unsure"; 2]);
    assert_eq!(life.asked(), 3);
}

#[test]
fn on_discord_not_even_an_unrecorded_send_is_repeated() {
    let mut alice = Alice::new();
    let discord = alice.join_discord(json!({}));
    let mut daemon = alice.start_on_discord(&discord);
    for (question, model, shown) in
        [("one", Reply::text("Whole."), "Whole."), ("two", Reply::hang_after("Half."), "Half.")]
    {
        discord.script("POST messages", &[Fault::LoseAnswer]);
        alice.model.push(model);
        discord.write(DM, OWNER, question);
        discord.await_message(DM, shown);
        drop(daemon);
        daemon = alice.start();
        discord.all_said(DM);
        daemon.await_empty_outbox();
    }
    assert_eq!(discord.all_said(DM), ["Whole.", "echo: two"]);
    assert_eq!(discord.mistakes(), [""; 0]);
}

#[test]
fn retries_are_bounded_in_number_and_age() {
    let mut life = Life::begin();
    life.daemon = None;
    RUNTIME.block_on(async {
        let store = Store::open(
            DataDir::lock(&life.alice.path("data")).unwrap(),
            "alpha-alice",
            Arc::new(SystemClock),
        )
        .unwrap();
        for (text, attempts, hours) in
            [("a week old", 1, 7 * 24), ("tried too often", 24, 0), ("an hour old", 1, 1)]
        {
            let created_at = Timestamp::now() - SignedDuration::from_hours(hours);
            let delivery = alice_store::Delivery {
                id: alice_store::new_id(),
                chat: "42".into(),
                kind: DeliveryKind::Reply,
                text: text.into(),
                ..Default::default()
            };
            let parcel = Parcel {
                connector: "telegram".into(),
                delivery,
                attempts,
                created_at,
                due_at: created_at,
                fallbacks: Vec::new(),
            };
            store.write_synced(move |tx| tx.save_parcel(&parcel)).await.unwrap();
        }
    });
    life.telegram.script("sendMessage", &[Fault::Refuse(502, "Bad Gateway")]);
    life.daemon = Some(life.alice.start());
    assert_eq!(life.settle(), ["an hour old"]);
    assert_eq!(life.alice.events("message.undelivered").len(), 2);
}
