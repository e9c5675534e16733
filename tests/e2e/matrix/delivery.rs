//! Streaming, rate limits and restarts.

use std::sync::mpsc;
use std::time::Duration;

use parking_lot::Mutex;

use super::*;
use crate::support::synapse::Fault;

/// Has the model write some words, and then wait for its ending on the channel.
fn hold_endings(alice: &Alice) -> mpsc::Sender<&'static str> {
    let (finish, ending) = mpsc::channel();
    let ending = Mutex::new(ending);
    alice.model.respond_with(move |seen| match seen.tool_results.is_empty() {
        true => Reply::call("time_now", json!({})).with_text("Let me look."),
        false => Reply::text(ending.lock().recv().unwrap_or_default()),
    });
    finish
}

#[test]
fn a_streamed_reply_is_edited_into_the_finished_one_or_sent_anew_if_it_was_deleted() {
    let matrix = Matrix::new();
    let Matrix { alice, owner, front, .. } = &matrix;
    let (finish, (_daemon, room)) = (hold_endings(alice), matrix.start_chat());
    owner.say(&room, "go");
    let preview = matrix.await_message(&room, "Let me look.");
    let is_typing = |limit: u32| {
        let sync = owner.get(&format!(r#"/sync?filter={{"room":{{"timeline":{{"limit":{limit}}}}}}}"#));
        sync["rooms"]["join"][&room]["ephemeral"].to_string().contains(&matrix.bot.id)
    };
    let mut limits = 1..;
    wait_until("she is typing", || is_typing(limits.next().unwrap()));
    finish.send("It is **late**.").unwrap();
    assert_eq!(matrix.all_said(&room), ["It is late."]);
    assert_eq!(matrix.said(&room)[0].id, preview.id);
    assert!(front.times("/typing/").len() >= 2);

    owner.say(&room, "again");
    let preview = matrix.await_message(&room, "Let me look.");
    owner.call("PUT", &format!("/rooms/{room}/redact/{}/1", preview.id), json!({}));
    finish.send("It is later.").unwrap();
    assert_eq!(matrix.all_said(&room), ["It is late.", "It is later."]);
}

#[test]
fn stop_reaches_a_reply_that_is_being_written() {
    let matrix = Matrix::new();
    let (_daemon, room) = matrix.start_chat();
    matrix.alice.model.push(Reply::hang_after("Once upon a time there was a very long story, "));
    matrix.owner.say(&room, "a story");
    matrix.await_message(&room, "Once upon");
    matrix.owner.say(&room, "!stop");
    wait_until("the model's stream is closed", || matrix.alice.model.open_streams() == 0);
    matrix.await_message(&room, "I stopped 1 turn");
}

#[test]
fn a_rate_limit_is_waited_out_and_a_lost_answer_repeats_nothing() {
    let matrix = Matrix::new();
    let Matrix { alice, owner, front, .. } = &matrix;
    front.script("/sync", Fault::RateLimit(300));
    front.script("/join", Fault::RateLimit(300));
    let (daemon, room) = matrix.start_chat();
    assert_eq!(matrix.all_said(&room), NONE);
    daemon.await_empty_outbox();

    let before = front.times("/send/").len();
    front.script("/send/", Fault::RateLimit(1500));
    front.script("/send/", Fault::LoseAnswer);
    alice.run(&["notify", "once"]).ok();
    daemon.await_empty_outbox();
    let tries = &front.times("/send/")[before..];
    assert!(tries.len() == 3 && tries[1] - tries[0] >= Duration::from_millis(1500), "{tries:?}");
    assert_eq!(matrix.all_said(&room), ["once"]);

    // The sync that is under way ends with the first message, and the next one fails.
    alice.model.respond_with(|_| Reply::text("Heard."));
    front.script("/sync", Fault::LoseAnswer);
    owner.say(&room, "one");
    matrix.await_message(&room, "Heard.");
    owner.say(&room, "two");
    assert_eq!(matrix.all_said(&room), ["once", "Heard.", "Heard."]);

    // A limit on joining holds up only the invitation.
    let joins = front.times("/join").len();
    front.script("/join", Fault::RateLimit(3_600_000));
    owner.start_chat(&matrix.bot);
    wait_until("she tries to join", || front.times("/join").len() > joins);
    assert_eq!((matrix.all_said(&room).len(), front.times("/join").len()), (3, joins + 1));
}

#[test]
fn previews_in_many_chats_leave_half_of_the_homeservers_limit_for_replies() {
    let matrix = Matrix::new();
    let Matrix { alice, owner, front, .. } = &matrix;
    alice.model.respond_with(|_| Reply::endless("more\n", Duration::from_millis(200)));
    let (_daemon, room) = matrix.start_chat();
    for _ in 0..6 {
        let root = owner.say_with(&room, "a topic", json!({"msgtype": "m.notice"}));
        owner.say_with(&room, "go", json!({"m.relates_to": {"rel_type": "m.thread", "event_id": root}}));
    }
    wait_until("four previews are sent", || front.times("/send/").len() >= 4);
    // Three go at once, and then one in ten seconds.
    let (began, previews) = (front.times("/typing/")[0], front.times("/send/"));
    assert!(previews[3] - began >= Duration::from_secs(9), "{previews:?}");
    owner.say(&room, "!stop");
    matrix.await_message(&room, "nothing to stop");
}

#[test]
fn history_is_not_answered_and_nothing_is_lost_or_repeated_across_a_crash() {
    let matrix = Matrix::new();
    let Matrix { alice, bot, owner, .. } = &matrix;
    let (room, (group, guest)) = (owner.start_chat(bot), matrix.add_group());
    bot.join(&room);
    owner.say(&room, "history");
    guest.say(&group, "@alice history");
    let daemon = matrix.start();
    assert_eq!([matrix.all_said(&room), matrix.all_said(&group)], [NONE; 2]);

    let finish = hold_endings(alice);
    owner.say(&room, "go");
    let preview = matrix.await_message(&room, "Let me look.");
    drop(daemon);
    drop(finish);
    alice
        .model
        .respond_with(|seen| Reply::text(&format!("Heard {}.", seen.last_user_text.lines().last().unwrap())));

    // More than a sync holds, and than one page of its gap.
    owner.say(&room, "while down");
    guest.say(&group, "@alice first");
    for count in 0..125 {
        guest.say(&group, &format!("chatter {count}."));
    }
    guest.say(&group, "@alice last");
    let invited = owner.create_room(json!({"preset": "private_chat"}));
    owner.say(&invited, "before her invitation");
    owner.call("POST", &format!("/rooms/{invited}/invite"), json!({"user_id": bot.id}));
    owner.say(&invited, "after her invitation");

    let _daemon = matrix.start();
    assert_eq!(matrix.all_said(&invited), ["Heard after her invitation."]);
    let said = matrix.all_said(&room);
    assert_eq!((said.len(), &*said[1], &matrix.said(&room)[1].id), (2, "Heard while down.", &preview.id));
    let said = matrix.all_said(&group);
    assert!(said.len() == 2 && said[0].starts_with("Heard") && said[1].ends_with("@alice last."), "{said:?}");
    let received =
        alice.events("message.received").into_iter().filter(|event| event["sender"]["id"] == *guest.id);
    assert_eq!(received.count(), 127);
}
