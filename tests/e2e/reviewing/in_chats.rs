//! A long request on Telegram and Discord: a file, a summary, and buttons only if the file arrived.

use serde_json::json;

use super::{allow_requests_to, assert_in_order, id_of};
use crate::support::chats::*;
use crate::support::model::FakeModel;
use crate::support::service::{Fault, Shown};
use crate::support::telegram::{FakeTelegram, TOKEN};
use crate::support::*;
use crate::telegram::on_telegram;

const NONE: [&str; 0] = [];

/// The model writes `lines` numbered lines, each with a word that is nowhere else, and answers.
fn will_write(alice: &Alice, lines: u32) {
    let command = format!("seq {lines} | sed 's/^/wal''rus /' > long.txt; rm -f z.txt");
    alice.model.push(Reply::call("bash", json!({"command": command})));
    alice.model.push(Reply::text("I wrote **it**."));
}

/// The name and the text of the one file in a chat.
#[track_caller]
fn the_file(shown: &[Shown]) -> (String, String) {
    let files: Vec<_> = shown.iter().filter_map(|message| message.file.clone()).collect();
    assert_eq!(files.len(), 1, "{shown:?}");
    (files[0].name.clone(), String::from_utf8(files[0].bytes.clone()).unwrap())
}

#[track_caller]
fn assert_no_file_and_no_buttons(telegram: &FakeTelegram) {
    let request = telegram.await_message(OWNER, "Approval needed");
    assert_in_order(
        &request.text,
        &["workspace/long.txt", "too long to show here", " approvals", " approve "],
    );
    assert!(telegram.shown(OWNER).iter().all(|message| message.buttons.is_empty() && message.file.is_none()));
}

#[test]
fn a_long_diff_comes_to_telegram_as_a_file_and_a_summary_with_buttons() {
    let (alice, telegram, daemon) = on_telegram(json!({}));
    alice.write("workspace/z.txt", format!("my token is {TOKEN}\n"));
    // This diff is too long to be stored, too.
    will_write(&alice, 9000);
    telegram.say(OWNER, "write it");
    let (request, approval) = (telegram.await_buttons(OWNER), daemon.await_approval());
    assert_in_order(
        &request.text,
        &["2 files (1 deleted), +9000 -1", "workspace/z.txt", "workspace/long.txt"],
    );
    assert!(!request.text.contains("walrus") && !request.text.contains("too long"), "{}", request.text);
    let shown = telegram.shown(OWNER);
    assert_eq!((shown.len(), shown[0].text.as_str(), shown[2].id), (3, "I wrote it.", request.id));
    let (name, diff) = the_file(&shown);
    assert_eq!(name, format!("{}.diff", id_of(&approval)));
    assert!(approval["preview"] == diff && diff.contains("+walrus 9000\n"));
    assert!(diff.contains("-my token is ") && !diff.contains(TOKEN));

    telegram.press(OWNER, &request, "Approve");
    wait_until("it is applied", || alice.path("workspace/long.txt").exists());
    assert_eq!(telegram.mistakes(), NONE);
}

#[test]
fn on_discord_the_list_of_many_files_is_cut_and_keeps_the_deletions() {
    let mut alice = Alice::new();
    let discord = alice.join_discord(json!({}));
    let _daemon = alice.start_on_discord(&discord);
    alice.write("workspace/z.txt", "gone\n");
    let command = "for n in $(seq 200); do echo $n > \"@everyone $n.txt\"; done; rm z.txt";
    alice.model.push(Reply::call("bash", json!({"command": command})));
    alice.model.push(Reply::text("Done."));
    discord.write(DM, OWNER, "write them");
    let request = discord.await_buttons(DM);
    let parts = ["Approval needed", "201 files (1 deleted)", "```\ndeleted", "@everyone 1.txt", " more\n```"];
    assert_in_order(&request.text, &parts);
    assert_has(the_file(&discord.shown(DM)).1, "+200\n");

    discord.press(OWNER, &request, "Approve");
    wait_until("it is applied", || !alice.path("workspace/z.txt").exists());
    assert_eq!(discord.mistakes(), NONE);
}

#[test]
fn a_file_that_is_refused_or_keeps_failing_leaves_the_request_without_buttons() {
    for faults in
        [vec![Fault::Refuse(413, "Request Entity Too Large")], vec![Fault::Refuse(502, "Bad Gateway"); 3]]
    {
        let (alice, telegram, _daemon) = on_telegram(json!({}));
        telegram.script("sendDocument", &faults);
        will_write(&alice, 500);
        telegram.say(OWNER, "write it");
        assert_no_file_and_no_buttons(&telegram);
        assert_eq!(telegram.calls("sendDocument").len(), faults.len());
    }
}

#[test]
fn a_diff_over_the_limit_for_files_is_not_sent_and_gets_no_buttons() {
    let (alice, telegram, daemon) = on_telegram(json!({}));
    alice.set("policy", "max_upload = \"4KiB\"");
    daemon.reload();
    will_write(&alice, 500);
    telegram.say(OWNER, "write it");
    assert_no_file_and_no_buttons(&telegram);
}

#[test]
fn the_file_is_sent_once_when_it_or_the_request_has_to_wait() {
    let (alice, telegram, _daemon) = on_telegram(json!({}));
    telegram.script("sendDocument", &[Fault::RateLimit(0.2)]);
    telegram.script("sendMessage", &[Fault::None, Fault::RateLimit(0.2)]);
    will_write(&alice, 500);
    telegram.say(OWNER, "write it");
    telegram.await_buttons(OWNER);
    assert_has(the_file(&telegram.shown(OWNER)).1, "+walrus 500\n");
}

#[test]
fn a_long_held_request_comes_as_a_file_too() {
    let (alice, telegram, daemon) = on_telegram(json!({}));
    let service = FakeModel::start();
    let url = allow_requests_to(&alice, &service);
    daemon.reload();
    let body = "two leeks\n".repeat(300);
    alice.model.push(Reply::call("http_request", json!({"method": "POST", "url": url, "body": body})));
    telegram.say(OWNER, "order it");
    assert_has(telegram.await_buttons(OWNER).text, &format!("POST {url}"));
    let (name, request) = the_file(&telegram.shown(OWNER));
    assert!(name.ends_with(".txt"), "{name}");
    assert_in_order(&request, &[&format!("POST {url}"), &body]);
}

#[test]
fn a_rooms_request_quotes_her_answer_and_forgetting_the_room_leaves_no_copy() {
    let (alice, telegram, daemon) = on_telegram(json!({}));
    // The request goes to where the owner last spoke.
    telegram.all_said(OWNER);
    let content = "pelican\n".repeat(300);
    alice.model.push(Reply::call("write_file", json!({"path": "heron.txt", "content": content})));
    alice
        .model
        .push(Reply::text(&format!("I wrote [it](https://example.com). {}", "So it goes. ".repeat(99))));
    telegram.write(GROUP, STRANGER, "@alice write it");
    let request = telegram.await_buttons(OWNER);
    assert_in_order(&request.text, &["I wrote [it](https://example.com).", "…", "workspace/heron.txt"]);
    assert!(request.text.len() < 1000, "{}", request.text);
    assert_has(the_file(&telegram.shown(OWNER)).1, "+pelican\n");
    assert!(telegram.shown(GROUP).iter().all(|message| message.buttons.is_empty() && message.file.is_none()));

    telegram.press(OWNER, &request, "Deny");
    telegram.await_message(GROUP, "denied");
    daemon.await_empty_outbox();
    alice.run(&["forget", &format!("telegram/{GROUP}")]).ok();
    for word in ["pelican", "heron", "So it goes"] {
        assert_eq!(alice.files_holding(word), [""; 0].map(std::path::PathBuf::from), "{word}");
    }
}

#[test]
fn a_button_says_so_when_nothing_could_be_applied() {
    let (alice, telegram, _daemon) = on_telegram(json!({}));
    will_write(&alice, 3);
    telegram.say(OWNER, "write it");
    let request = telegram.await_buttons(OWNER);
    assert_has(&request.text, "+walrus 3");
    alice.write("workspace/long.txt", "mine\n");
    telegram.press(OWNER, &request, "Approve");
    let toast = eventually("the press is answered", || telegram.calls("answerCallbackQuery").pop());
    assert_has(&toast["text"], "Nothing was applied");
    assert_eq!(alice.read("workspace/long.txt"), "mine\n");
    assert_eq!(telegram.calls("sendDocument").len(), 0);
}

#[test]
fn a_files_name_is_not_read_as_markup_in_what_follows_an_answer() {
    let (alice, telegram, daemon) = on_telegram(json!({}));
    let name = "**a** [b](mailto:c@example.com) _d_.txt";
    alice.model.push(Reply::call("write_file", json!({"path": name, "content": "x\n"})));
    alice.model.push(Reply::text("Written."));
    telegram.say(OWNER, "write it");
    telegram.await_message(OWNER, "Approval needed");
    telegram.say(OWNER, &format!("/approve {}", id_of(&daemon.await_approval())));
    telegram.await_message(OWNER, &format!("Approved: change workspace/{name}"));
    telegram.await_message(OWNER, &format!("Applied: change workspace/{name}"));
}
