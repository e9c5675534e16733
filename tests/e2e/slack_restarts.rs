//! On Slack nothing is lost, and nothing is answered or sent twice, across lost connections and crashes.

use std::time::Duration;

use serde_json::json;

use crate::slack::streaming;
use crate::support::chats::*;
use crate::support::service::Fault;
use crate::support::slack::*;
use crate::support::*;

const NONE: [&str; 0] = [];

#[test]
fn during_a_download_envelopes_are_acknowledged_and_a_crash_loses_none_of_them() {
    let (alice, slack, daemon) = on_slack();
    slack.write(DM, OWNER, r#"!tool write_file {"path": "a.txt", "content": "a"}"#);
    let request = slack.await_buttons(DM);
    slack.stall_downloads(true);
    slack.say(DM, OWNER, "first", json!({"files": [slack.hold_file("b.txt", "text/plain", b"pelican")]}));
    wait_until("the download has begun", || slack.calls("download").len() == 1);

    slack.ask_to_refresh();
    wait_until("she connects again", || slack.connections() == 2);
    slack.write(DM, OWNER, "second");
    slack.press(OWNER, &request, "Approve");
    slack.write(CHANNEL, OWNER, "@alice !stop");
    wait_until("the command is answered", || slack.texts(CHANNEL).len() == 1);
    slack.await_message(DM, "Applied: ");
    wait_until("the buttons are gone", || {
        slack.messages(DM).iter().all(|message| message.buttons.is_empty())
    });
    daemon.await_empty_outbox();
    slack.await_acknowledgements();
    assert!(slack.texts(DM).iter().all(|text| !text.starts_with("echo: ")));

    drop(daemon);
    slack.stall_downloads(false);
    // Only her own store can have them now.
    slack.script("conversations.history", &[Fault::Refuse(200, "access_denied"); 2]);
    let _daemon = alice.start_on_slack(&slack);
    let mut said = slack.all_said(DM);
    said.retain(|text| text.starts_with("echo: "));
    assert!(said.len() == 2 && said[0].contains("pelican") && said[1] == "echo: second", "{said:?}");
    assert_eq!(slack.mistakes(), NONE);
}

#[test]
fn she_connects_again_after_a_refresh_a_lost_connection_and_a_dead_one() {
    let (_alice, slack, _daemon) = on_slack();
    let troubles = [FakeSlack::ask_to_refresh, FakeSlack::drop_connection, FakeSlack::freeze_connection];
    slack.script("apps.connections.open", &[Fault::RateLimit(1.0)]);
    for (index, trouble) in troubles.into_iter().enumerate() {
        trouble(&slack);
        slack.write(DM, OWNER, &index.to_string());
        // Two unanswered checks come before a connection counts as dead.
        std::thread::sleep(Duration::from_secs(if index == 2 { 20 } else { 0 }));
        wait_until("she connects again", || slack.connections() == index + 2);
        slack.await_message(DM, &format!("echo: {index}"));
    }
    assert_eq!(slack.all_said(DM), ["echo: 0", "echo: 1", "echo: 2"]);
    assert_eq!(slack.mistakes(), NONE);
}

#[test]
fn what_slack_has_given_up_on_is_read_from_the_history() {
    let (alice, slack, daemon) = on_slack();
    let old = slack.say(DM, OWNER, "before", json!({}));
    slack.await_message(DM, "echo: before");
    daemon.stop();
    slack.write(DM, OWNER, "missed one");
    slack.write(DM, OWNER, "missed two");
    slack.say(DM, OWNER, "in a new thread", json!({"thread_ts": old["ts"]}));
    slack.write(501, OWNER, "in a new chat");
    slack.write(502, STRANGER, "not admitted");
    slack.write(CHANNEL, OWNER, "@alice buried");
    (0..110).for_each(|_| drop(slack.say(CHANNEL, STRANGER, "joined", json!({"subtype": "channel_join"}))));
    slack.give_up_on_envelopes();
    slack.write(DM, OWNER, "retried");
    slack.script("conversations.replies", &[Fault::RateLimit(1.0)]);

    let _daemon = alice.start();
    assert_eq!(slack.await_message(DM, "in a new thread").request["thread_ts"], old["ts"]);
    slack.await_message(501, "echo: in a new chat");
    slack.await_message(CHANNEL, "buried");
    let mut said = slack.all_said(DM);
    said.retain(|text| !text.contains("in a new thread"));
    assert_eq!(said, ["echo: before", "echo: missed one", "echo: missed two", "echo: retried"]);
    assert_eq!([slack.texts(502), slack.mistakes()], [NONE; 2]);
}

#[test]
fn a_reply_or_a_file_whose_answer_was_lost_in_a_crash_is_not_sent_again() {
    let (alice, slack, mut daemon) = on_slack();
    for (method, text) in [
        ("chat.postMessage", "hello"),
        ("files.completeUploadExternal", r#"!tool send_file {"path": "notes.txt"}"#),
    ] {
        let before = slack.calls(method).len();
        slack.script(method, &[Fault::LoseAnswer]);
        slack.write(DM, OWNER, text);
        wait_until("Slack has it", || slack.calls(method).len() > before);
        drop(daemon);
        daemon = alice.start_on_slack(&slack);
        slack.all_said(DM);
    }
    assert_eq!(slack.texts(DM).iter().filter(|text| text.contains("echo")).count(), 1);
    assert_eq!(slack.messages(DM).iter().filter(|shown| shown.file.is_some()).count(), 1);
    assert_eq!(slack.mistakes(), NONE);
    drop(daemon);
}

#[test]
fn a_preview_whose_answer_was_lost_in_a_crash_becomes_the_reply() {
    let (alice, slack, daemon) = on_slack();
    let (begin, finish) = streaming(&alice, &slack);
    slack.script("chat.postMessage", &[Fault::LoseAnswer]);
    let preview = begin();
    drop(daemon);
    // The model may still be holding the request from before the crash.
    (0..2).for_each(|_| finish.send("Done.".into()).unwrap());
    let _daemon = alice.start_on_slack(&slack);
    assert_eq!(slack.await_message(DM, "Done.").id, preview.id);
    assert_eq!(slack.all_said(DM), ["Done."]);
}
