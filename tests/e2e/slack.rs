//! The Slack connector, against a strict fake: setting up, and what she sends.

use std::process::{Command, Stdio};
use std::sync::mpsc;

use parking_lot::Mutex;
use serde_json::json;

use crate::support::chats::*;
use crate::support::service::{Fault, Shown};
use crate::support::slack::*;
use crate::support::*;

const NONE: [&str; 0] = [];

#[test]
fn the_official_client_works_against_the_fake() {
    let python = test_cache().join("slack/python/bin/python");
    assert!(python.exists(), "{} is missing; run scripts/setup-slack-tests", python.display());
    let slack = FakeSlack::start();
    slack.script("users.info", &[Fault::RateLimit(1.0)]);
    slack.say(DM, OWNER, "hi", json!({"files": [slack.hold_file("a.txt", "text/plain", b"pelican")]}));
    let mut client = Command::new(python);
    client.env_clear().arg("-B").arg(repository().join("tests/interop/slack/client.py"));
    client.args([slack.settings()["apiUrl"].as_str().unwrap(), BOT_TOKEN, APP_TOKEN]);
    let client = client.stdout(Stdio::piped()).spawn().unwrap();

    let greeting = slack.await_buttons(DM);
    assert_eq!(greeting.text, "Hello, user42");
    assert_eq!(slack.messages(DM)[0].file.as_ref().unwrap().bytes, b"pelican");
    slack.press(OWNER, &greeting, "Go");
    assert!(client.wait_with_output().unwrap().status.success());
    slack.await_acknowledgements();
    let provoked =
        ["chat.update: msg_too_long", "chat.postMessage: invalid_blocks", "chat.postMessage: could_unfurl"];
    assert_eq!(slack.mistakes(), provoked);
}

#[test]
fn the_set_up_page_works_in_an_old_home_and_neither_token_is_kept() {
    let (alice, slack) = (Alice::new(), FakeSlack::start());
    // A home from before there was a Slack connector has no table for it.
    let config = alice.read("alice.toml");
    let table = config.split("\n\n").find(|table| table.starts_with("[addons.slack]")).unwrap();
    alice.replace("alice.toml", table, "");
    alice.set_connector("slack", with(slack.settings(), json!({"enabled": true})));
    alice.run_with_input(&["secret", "set", "slack.appToken"], APP_TOKEN).ok();
    alice.run_with_input(&["secret", "set", "slack.botToken"], BOT_TOKEN).ok();
    let daemon = alice.start_on_slack(&slack);

    slack.say(DM, OWNER, "too early", json!({"files": [slack.hold_file("a.txt", "text/plain", b"a")]}));
    slack.await_acknowledgements();
    slack.write(DM, OWNER, &alice.run(&["pair", "slack"]).ok().trim().replace('/', "!"));
    slack.await_message(DM, "This chat is paired");
    slack.write(DM, OWNER, &format!("I have {BOT_TOKEN} and {APP_TOKEN}"));
    assert_eq!(slack.all_said(DM)[1..], ["echo: I have [redacted] and [redacted]"]);
    assert_eq!(alice.run(&["notify", "hello"]).ok(), "slack/D500\n");
    daemon.stop();

    let _daemon = alice.start_on_slack(&slack);
    assert_eq!(slack.all_said(DM)[2..], ["hello"]);
    for text in [BOT_TOKEN, APP_TOKEN, "too early"] {
        assert!(alice.files_holding(text).is_empty(), "{text}");
    }
    assert_eq!(slack.calls("download").len(), 0);
    assert_eq!(slack.mistakes(), NONE);
}

#[test]
fn a_wrong_swapped_or_revoked_token_is_named_with_what_to_do() {
    let (alice, slack, daemon) = on_slack();
    for (bot, app, problem) in [
        ("xoxb-wrong", APP_TOKEN, "refused botToken (invalid_auth). Set the secret slack.botToken"),
        (BOT_TOKEN, "xapp-wrong", "refused appToken (invalid_auth). Set the secret slack.appToken"),
        (APP_TOKEN, BOT_TOKEN, "The two tokens may be swapped"),
        (BOT_TOKEN, "xapp-wrong", "refused appToken"),
        (USER_TOKEN, APP_TOKEN, "refused botToken (not_allowed_token_type)"),
    ] {
        alice.edit_connector("slack", json!({"botToken": bot, "appToken": app}));
        daemon.await_problem(problem);
    }
    alice.edit_connector("slack", json!({"botToken": BOT_TOKEN, "appToken": APP_TOKEN}));
    wait_until("she is back", || slack.connections() == 2);

    slack.set_socket_mode(false);
    daemon.await_problem("Socket Mode is off");
    slack.set_socket_mode(true);
    wait_until("she is back", || slack.connections() == 3);
    slack.revoke_token();
    daemon.await_problem("refused botToken (token_revoked)");
    assert_eq!(daemon.chat("still there?")["text"], "echo: still there?");
}

#[test]
fn a_missing_scope_is_named_and_the_reply_waits_for_it() {
    let mut alice = Alice::new();
    let slack = alice.join_slack(json!({}));
    ["files:read", "files:write", "users:read"].into_iter().for_each(|scope| slack.withdraw_scope(scope));
    let daemon = alice.start_on_slack(&slack);
    slack.say(DM, OWNER, "look", json!({"files": [slack.hold_file("a.txt", "text/plain", b"a")]}));
    slack.await_message(DM, "a.txt did not arrive: The Slack app lacks the scope files:read. Add it");
    slack.write(DM, OWNER, r#"!tool send_file {"path": "notes.txt"}"#);
    slack.await_message(DM, "notes.txt could not be sent: The Slack app lacks the scope files:write");

    slack.withdraw_scope("chat:write");
    slack.write(DM, OWNER, "patience");
    let is_reply = |call: &serde_json::Value| call["text"] == "echo: patience";
    wait_until("the reply is refused", || slack.calls("chat.postMessage").iter().any(is_reply));
    slack.grant_scope("chat:write");
    slack.await_message(DM, "echo: patience");

    daemon.stop();
    slack.withdraw_scope("chat:write");
    slack.withdraw_scope("im:history");
    // Health is checked at the start and then only twice a minute, so one run finds out and the next reports.
    alice.start_on_slack(&slack).stop();
    alice.start().await_problem("lacks the scope chat:write, im:history");
}

#[test]
fn what_is_optional_may_be_missing_or_fail_and_costs_no_reply() {
    let mut alice = Alice::new();
    let slack = alice.join_slack(json!({}));
    slack.be_terse();
    slack.script("users.info", &[Fault::Refuse(200, "unknown_method")]);
    slack.script("users.conversations", &[Fault::Refuse(200, "not_allowed_token_type")]);
    slack.script("conversations.replies", &[Fault::RateLimit(3600.0)]);
    let _daemon = alice.start_on_slack(&slack);
    slack.drop_connection();
    wait_until("she catches up", || !slack.calls("users.conversations").is_empty());

    // She cannot look whether the first try arrived.
    slack.script("conversations.history", &[Fault::Refuse(500, "internal_error"); 50]);
    slack.script("chat.postMessage", &[Fault::Refuse(500, "internal_error")]);
    let first = slack.say(DM, OWNER, "one", json!({}));
    assert_eq!(slack.all_said(DM), ["echo: one"]);
    slack.say(DM, OWNER, "two", json!({"thread_ts": first["ts"]}));
    slack.await_message(DM, "the thread cannot be read");
    assert_eq!(slack.mistakes(), NONE);
}

#[test]
fn her_markdown_keeps_its_characters_and_pings_nobody() {
    let (alice, slack, _daemon) = on_slack();
    let words = "2*3*4 __init__.py a&amp;b <!channel> <@U42> @here https://a.example/_a_";
    alice.model.push(Reply::chunks(vec![&format!("**Bold** [it](https://b.example/?a&b) {words}")]));
    slack.write(DM, OWNER, "go");
    assert_eq!(slack.all_said(DM), [format!("Bold it {words}")]);
    let request = &slack.messages(DM)[0].request;
    let elements = &request["blocks"][0]["elements"][0]["elements"];
    assert_eq!(elements[0], json!({"type": "text", "text": "Bold", "style": {"bold": true}}));
    assert_eq!(elements[2], json!({"type": "link", "url": "https://b.example/?a&b", "text": "it"}));
    assert_has(request["text"].as_str().unwrap(), "*Bold* <https://b.example/?a&amp;b|it> 2*3*4");

    slack.script("chat.postMessage", &[Fault::Refuse(200, "msg_blocks_too_long")]);
    alice.run(&["notify", "**a** < b"]).ok();
    slack.await_message(DM, "*a* < b");
    slack.script("chat.postMessage", &[Fault::Refuse(200, "invalid_blocks")]);
    alice.run(&["notify", &"egret ".repeat(600)]).ok();
    assert_eq!(slack.await_message(DM, "egret").text.matches("egret").count(), 600);
    assert_eq!(slack.mistakes(), NONE);
}

/// Makes her show a preview. The model then waits for the text that ends its reply.
pub fn streaming<'a>(
    alice: &'a Alice,
    slack: &'a FakeSlack,
) -> (impl Fn() -> Shown + 'a, mpsc::Sender<String>) {
    let (finish, ending) = mpsc::channel::<String>();
    let ending = Mutex::new(ending);
    alice.model.respond_with(move |_| Reply::chunks(vec![&ending.lock().recv().unwrap()]));
    let begin = || {
        alice.model.push(Reply::call("time_now", json!({})).with_text("Let me see https://a.example"));
        slack.write(DM, OWNER, "go");
        slack.await_message(DM, "Let me see")
    };
    (begin, finish)
}

#[test]
fn a_streamed_reply_is_edited_into_the_finished_one_and_waits_out_rate_limits() {
    let (alice, slack, _daemon) = on_slack();
    let (begin, finish) = streaming(&alice, &slack);
    let preview = begin();
    slack.script("chat.update", &[Fault::RateLimit(1.0)]);
    slack.script("chat.postMessage", &[Fault::None, Fault::RateLimit(1.0)]);
    finish.send(format!("```rust\n{}```", "let 你好 = a < b;\n".repeat(400))).unwrap();
    let said = slack.all_said(DM);
    assert_eq!((slack.messages(DM)[0].id, said.len()), (preview.id, 3));
    assert_eq!(said.join("\n") + "\n", "let 你好 = a < b;\n".repeat(400));

    slack.delete(&begin());
    finish.send("It is late.".into()).unwrap();
    assert_eq!(slack.all_said(DM)[3..], ["It is late."]);
    assert_eq!(slack.mistakes(), NONE);
}

#[test]
fn only_the_owner_can_approve_by_button_or_by_command() {
    // Only the chat is listed, so she learns the owner's id from what they write there.
    let mut alice = Alice::new();
    let slack = alice.join_slack(json!({"chatIds": [channel_id(DM), "*"], "ownerIds": null}));
    let _daemon = alice.start_on_slack(&slack);
    let content = "```\n*one* <!here> https://a.example\n";
    alice.model.push(Reply::call("write_file", json!({"path": "a.txt", "content": content})));
    slack.write(DM, OWNER, "write it");
    let request = slack.await_buttons(DM);
    assert_has(&request.text, "+```\n+*one* <!here> https://a.example");

    slack.press(STRANGER, &request, "Approve");
    let refusal = eventually("the press is answered", || slack.calls("chat.postEphemeral").pop());
    assert_has(&refusal["text"], "Only the owner");
    assert_eq!(refusal["user"], "U77");
    let id = request.button("Approve").strip_prefix("Approve:").unwrap();
    slack.write(CHANNEL, STRANGER, &format!("@alice !approve {id}"));
    slack.await_message(CHANNEL, "owner");
    assert!(!alice.path("workspace/a.txt").exists());

    slack.press(OWNER, &request, "Approve");
    slack.await_message(DM, "Applied: ");
    assert_eq!(alice.read("workspace/a.txt"), content);
    wait_until("the buttons are gone", || {
        slack.messages(DM).iter().all(|message| message.buttons.is_empty())
    });

    slack.write(DM, OWNER, r#" /tool write_file {"path": "b.txt", "content": "b"}"#);
    let request = slack.await_buttons(DM);
    slack.write(DM, OWNER, &request.button("Approve").replace("Approve:", "!approve "));
    wait_until("it is applied", || alice.path("workspace/b.txt").exists());
    assert_eq!(slack.mistakes(), NONE);
}
