//! The connector center: where messages go, and what edits to the config do.

use std::io::Write;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::chats::*;
use crate::support::service::Fault;
use crate::support::*;

const NONE: [&str; 0] = [];

/// Returns the chats that `alice notify` names.
fn notify(alice: &Alice, arguments: &[&str]) -> String {
    alice.run(&[&["notify"], arguments].concat()).ok().split_whitespace().collect::<Vec<_>>().join(" ")
}

fn web_notifications(alice: &Alice) -> Vec<String> {
    let lines =
        alice.lines("sessions/web/default.jsonl").into_iter().filter(|line| line["type"] == "notification");
    lines.map(|line| line["message"]["content"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_model_gets_the_same_soul_and_tools_on_each_of_the_owners_surfaces() {
    let mut alice = Alice::new();
    let (telegram, discord) = (alice.join_telegram(json!({})), alice.join_discord(json!({})));
    let daemon = alice.start_on_discord(&discord);
    daemon.chat("Who are you?");
    alice.run(&["ask", "Who are you?"]).ok();
    for (service, chat) in [(&telegram as &dyn Service, OWNER), (&discord as &dyn Service, DM)] {
        service.write(chat, OWNER, "Who are you?");
        service.await_message(chat, "echo");
    }
    telegram.write(GROUP, OWNER, "@alice Who are you?");
    telegram.await_message(GROUP, "echo");

    let [web, terminal, on_telegram, on_discord, room] = alice.model.requests().try_into().unwrap();
    assert!(web.system.starts_with(alice.read("SOUL.md").trim()));
    for other in [terminal, on_telegram, on_discord] {
        assert_eq!((&other.system, &other.body["tools"]), (&web.system, &web.body["tools"]));
    }
    assert!(room.tools.len() < web.tools.len());
}

#[test]
fn a_notification_follows_the_owner_and_nobody_else() {
    let mut alice = Alice::new();
    let telegram = alice.join_telegram(json!({"chatIds": [GROUP, OWNER, STRANGER], "ownerIds": [OWNER]}));
    let daemon = alice.start();
    assert_eq!(notify(&alice, &["first"]), "web/default");
    daemon.chat("hi");
    assert_eq!(notify(&alice, &["second"]), "web/default");
    telegram.say(OWNER, "hi");
    telegram.await_message(OWNER, "echo: hi");
    assert_eq!(notify(&alice, &["third"]), "telegram/42");

    telegram.write(GROUP, OWNER, "@alice hi");
    telegram.say(STRANGER, "hi");
    alice.run(&["ask", "hi"]).ok();
    telegram.await_message(GROUP, "echo");
    telegram.await_message(STRANGER, "echo");
    daemon.stop();
    let daemon = alice.start();
    alice.call("notify", json!({"text": "fourth"})).ok();
    telegram.await_message(OWNER, "fourth");

    daemon.chat("back");
    assert_eq!(notify(&alice, &["fifth"]), "web/default");
    assert_eq!(telegram.all_said(OWNER), ["echo: hi", "third", "fourth"]);
    assert_eq!([GROUP, STRANGER].map(|chat| telegram.all_said(chat).len()), [1, 1]);
    assert_eq!(web_notifications(&alice), ["first", "second", "fifth"]);
}

#[test]
fn a_broadcast_reaches_every_private_chat_and_one_failure_stops_no_other() {
    let mut alice = Alice::new();
    let telegram = alice.join_telegram(json!({"chatIds": [GROUP, "@channel", "*"]}));
    let discord = alice.join_discord(json!({}));
    let daemon = alice.start_on_discord(&discord);
    // The owner has not spoken, and none of these ids is sure to be private.
    assert_eq!(notify(&alice, &["one", "--all"]), "web/default");

    alice.edit_connector("telegram", json!({"chatIds": [GROUP, OWNER]}));
    alice.edit_connector("discord", json!({"to": DM}));
    daemon.reload();
    assert_eq!(notify(&alice, &["two", "--all"]), "web/default telegram/42 discord/500");
    daemon.await_empty_outbox();
    telegram.script("sendMessage", &[Fault::Refuse(403, "Forbidden: bot was blocked by the user")]);
    notify(&alice, &["three", "--all"]);
    daemon.await_empty_outbox();

    assert_eq!([telegram.texts(OWNER), telegram.texts(GROUP)], [&["two"][..], &[]]);
    assert_eq!(discord.texts(DM), ["two", "three"]);
    assert_eq!(web_notifications(&alice), ["one", "two", "three"]);
    assert_has(
        eventually("it is logged", || alice.events("message.undelivered").pop()),
        "blocked by the user",
    );
}

#[test]
fn when_the_owners_connector_is_gone_the_next_one_gets_the_notification() {
    let mut alice = Alice::new();
    let telegram = alice.join_telegram(json!({}));
    let daemon = alice.start();
    telegram.say(OWNER, "hi");
    telegram.await_message(OWNER, "echo: hi");

    telegram.script(
        "sendMessage",
        &[Fault::Refuse(403, "Forbidden: bot was blocked by the user"), Fault::RateLimit(600.0)],
    );
    assert_eq!(notify(&alice, &["refused"]), "telegram/42");
    assert_eq!(notify(&alice, &["queued"]), "telegram/42");
    wait_until("both have been tried", || telegram.calls("sendMessage").len() == 3);
    alice.edit_connector("telegram", json!({"enabled": false}));
    daemon.reload();
    daemon.await_empty_outbox();
    assert_eq!(notify(&alice, &["later"]), "web/default");
    wait_until("the web chat has them all", || web_notifications(&alice) == ["refused", "queued", "later"]);
}

#[test]
fn a_piped_notification_is_streamed_and_falls_back_to_send() {
    let mut alice = Alice::new();
    let discord = alice.join_discord(json!({}));
    let _daemon = alice.start_on_discord(&discord);
    // The web connector has no `send-stream`.
    assert_eq!(alice.run_with_input(&["notify", "-"], "one\ntwo\n").ok(), "web/default\n");
    wait_until("the web chat has it", || web_notifications(&alice) == ["one\ntwo\n"]);

    discord.all_said(DM);
    let mut command = alice.command(&["notify", "-"]).stdin(Stdio::piped()).spawn().unwrap();
    let mut input = command.stdin.take().unwrap();
    writeln!(input, "Backing up.").unwrap();
    let preview = discord.await_message(DM, "Backing up.");
    // The stream fails at its last step.
    discord.script("PATCH messages", &[Fault::Refuse(502, "Bad Gateway")]);
    writeln!(input, "Done.").unwrap();
    drop(input);
    assert_eq!(finish(command).ok(), "discord/500\n");
    assert_eq!(discord.all_said(DM), ["Backing up.\nDone."]);
    assert_eq!(discord.await_message(DM, "Done.").id, preview.id);
    assert_eq!(discord.calls("PATCH messages").len(), 2);
    assert_has(alice.run_with_input(&["notify", "-"], "\n").failure(), "empty");
}

#[test]
fn an_edit_starts_and_stops_one_connector_and_leaves_the_rest_alone() {
    let mut alice = Alice::new();
    let (telegram, discord) = (alice.join_telegram(json!({})), alice.join_discord(json!({})));
    let daemon = alice.start_on_discord(&discord);
    assert_eq!(telegram.all_said(OWNER), NONE);
    let within_a_second = |keys, what, check: &dyn Fn() -> bool| {
        let edited = Instant::now();
        alice.edit_connector("telegram", keys);
        wait_until(what, check);
        assert!(edited.elapsed() < Duration::from_secs(1), "{what} took {:?}", edited.elapsed());
    };
    within_a_second(json!({"enabled": false}), "it stops", &|| !alice.events("addon.stopped").is_empty());
    telegram.say(OWNER, "while it was off");
    telegram.say(STRANGER, "let me in");
    let loads = || alice.events("addon.loaded").iter().filter(|event| event["addon"] == "telegram").count();
    within_a_second(json!({"enabled": true, "chatIds": [STRANGER]}), "it starts", &|| loads() == 2);
    telegram.await_message(STRANGER, "echo: let me in");
    assert!(alice.files_holding("while it was off").is_empty());

    alice.edit_connector("web", json!({"enabled": false}));
    daemon.await_problem("always on");
    telegram.await_message(STRANGER, "Your edit to the config was not applied");
    assert_eq!(daemon.chat("still there?")["text"], "echo: still there?");
    assert_eq!((discord.identifies().len(), discord.resumes(), telegram.calls("getMe").len()), (1, 0, 2));
    daemon.stop();
    assert_has(alice.run(&["run", "--port", "0"]).failure(), "always on");
    assert_has(alice.read("connectors.json"), "\"enabled\": false");
}

#[test]
fn a_grant_that_is_withdrawn_stops_applying_at_once() {
    let mut alice = Alice::new();
    let telegram = alice.join_telegram(json!({}));
    let daemon = alice.start();
    alice.model.push(Reply::call("write_file", json!({"path": "a.txt", "content": "one\n"})));
    telegram.say(OWNER, "write it");
    let request = telegram.await_buttons(OWNER);
    let withdraw = |key: &str| {
        let config = alice.read("alice.toml");
        let (before, table) = config.split_once("[addons.telegram]").unwrap();
        alice.write(
            "alice.toml",
            format!("{before}[addons.telegram]{}", table.replacen(key, &format!("# {key}"), 1)),
        );
        daemon.reload();
    };

    withdraw("grants.approvals");
    telegram.press(OWNER, &request, "Approve");
    assert_has(
        eventually("the press is answered", || telegram.calls("answerCallbackQuery").pop()),
        "approvals",
    );
    assert!(!alice.path("workspace/a.txt").exists());

    withdraw("grants.http");
    telegram.say(OWNER, "unheard");
    daemon.await_problem("http");
    assert!(alice.files_holding("unheard").is_empty());
}

#[test]
fn the_kill_switch_holds_the_outbox_and_older_messages_are_never_answered() {
    let mut alice = Alice::new();
    let telegram = alice.join_telegram(json!({}));
    let _daemon = alice.start();
    telegram.all_said(OWNER);
    alice.run(&["kill"]).ok();
    telegram.say(OWNER, "during the stop");
    notify(&alice, &["held"]);
    assert_eq!(telegram.texts(OWNER).len(), 1);

    alice.run(&["resume"]).ok();
    wait_until("the backlog is confirmed", || telegram.unconfirmed() == 0);
    assert_eq!(telegram.all_said(OWNER), ["held"]);
    assert_has(alice.read("data/sessions/telegram/42.jsonl"), "during the stop");
}
