//! The Discord connector, against a strict fake.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::chats::*;
use crate::support::discord::{FakeDiscord, TOKEN};
use crate::support::service::Fault;
use crate::support::*;

const NONE: [&str; 0] = [];

pub fn on_discord(keys: Value) -> (Alice, FakeDiscord, Daemon) {
    let mut alice = Alice::new();
    let discord = alice.join_discord(keys);
    let daemon = alice.start_on_discord(&discord);
    (alice, discord, daemon)
}

#[test]
fn the_set_up_page_works_and_the_token_is_kept_nowhere() {
    let (alice, discord) = (Alice::new(), FakeDiscord::start());
    discord.add_channel(DM, 1, None);
    alice.run_with_input(&["secret", "set", "discord.botToken"], TOKEN).ok();
    alice.edit_connector("discord", discord.settings());
    alice.edit_connector("discord", json!({"enabled": true}));
    let daemon = alice.start_on_discord(&discord);

    discord.write(DM, OWNER, "@alice too early");
    discord.write(DM, OWNER, alice.run(&["pair", "discord"]).ok().trim());
    discord.await_message(DM, "This chat is paired");
    discord.write(DM, OWNER, &format!("@alice my token is {TOKEN}"));
    assert_eq!(discord.all_said(DM)[1..], ["echo: @alice my token is [redacted]"]);
    assert_eq!(alice.run(&["notify", "hello"]).ok(), "discord/500\n");
    daemon.stop();
    assert!(alice.files_holding(TOKEN).is_empty());
    assert_eq!(discord.mistakes(), NONE);
}

#[test]
fn channels_and_threads_need_a_mention_and_she_pings_nobody() {
    let (alice, discord, _daemon) = on_discord(json!({"messageContent": true}));
    let (thread, sibling) = (601, 700);
    discord.add_channel(thread, 11, Some(CHANNEL));
    discord.add_channel(sibling, 0, Some(CHANNEL));
    alice.model.respond_with(|_| Reply::text("@everyone <@42> @alice"));

    discord.write(sibling, OWNER, "@alice a category admits nothing");
    discord.write(CHANNEL, STRANGER, "chatter for @everyone");
    discord.write(CHANNEL, STRANGER, "@alice pelican?");
    assert_eq!(discord.all_said(CHANNEL), ["@everyone <@42> @alice"]);
    discord.write(thread, STRANGER, "@alice heron?");
    assert_eq!(discord.all_said(thread).len(), 1);

    let reply = &discord.shown(CHANNEL)[0].request;
    assert_eq!(reply["allowed_mentions"], json!({"parse": []}));
    assert!(reply["message_reference"]["message_id"].is_string());
    let seen: Vec<_> = alice.model.requests().iter().map(|seen| seen.body.to_string()).collect();
    let holds = |word| seen.iter().map(|body| body.contains(word)).collect::<Vec<_>>();
    assert_eq!(["chatter", "pelican", "heron"].map(holds), [[true, false], [true, false], [false, true]]);
    assert_eq!([discord.texts(sibling), discord.mistakes()], [NONE; 2]);
}

#[test]
fn a_streamed_reply_is_edited_into_the_finished_one() {
    let (alice, discord, _daemon) = on_discord(json!({}));
    let code = "let 😀 = a < b;\n".repeat(320);
    let (finish, ending) = mpsc::channel::<String>();
    let ending = Mutex::new(ending);
    alice.model.respond_with(move |_| Reply::chunks(vec![&ending.lock().recv().unwrap()]));
    let begin = || {
        alice.model.push(Reply::call("time_now", json!({})).with_text("Let me look."));
        discord.write(DM, OWNER, "go");
        discord.await_message(DM, "Let me look.")
    };
    let preview = begin();
    finish.send(format!("```rust\n{code}```")).unwrap();
    let said = discord.all_said(DM);
    assert_eq!((discord.shown(DM)[0].id, said.len()), (preview.id, 3));
    assert!(said.iter().all(|part| part.starts_with("```rust\nlet") && part.ends_with(";\n```")));
    assert_eq!(said.concat().matches("let 😀 = a < b;").count(), 320);
    assert!(!discord.calls("POST typing").is_empty());
    assert_eq!(discord.mistakes(), NONE);

    discord.delete(&begin());
    finish.send("It is late.".into()).unwrap();
    assert_eq!(discord.all_said(DM)[3..], ["It is late."]);
}

#[test]
fn attachments_go_both_ways() {
    let (alice, discord, _daemon) = on_discord(json!({}));
    let picture = &pictures::png(8)[..];
    alice.write("workspace/out.png", picture);
    discord.add_channel(501, 1, None);
    let attachments = json!({"attachments": [discord.hold_file("in.png", "image/png", picture)]});
    discord.say_with(501, STRANGER, "not admitted", attachments.clone());
    discord.say_with(DM, OWNER, "", attachments);
    discord.write(DM, OWNER, r#"/tool send_file {"path": "out.png"}"#);
    discord.all_said(DM);
    assert_eq!(discord.calls("GET cdn").len(), 1);
    assert_has(
        &alice.model.requests()[0].body,
        &format!("data:image/png;base64,{}", BASE64_STANDARD.encode(picture)),
    );
    let sent = discord.shown(DM).into_iter().find_map(|message| message.file).unwrap();
    assert_eq!((sent.name.as_str(), &sent.bytes[..]), ("out.png", picture));

    discord.script("POST messages", &[Fault::None, Fault::Refuse(413, "Request entity too large")]);
    discord.write(DM, OWNER, r#"/tool send_file {"path": "out.png"}"#);
    discord.await_message(DM, "out.png could not be sent: Discord answered 413");
    assert_eq!(discord.mistakes(), NONE);
}

#[test]
fn only_the_owner_can_use_an_approval_button() {
    let (alice, discord, _daemon) = on_discord(json!({}));
    alice.model.push(Reply::call("write_file", json!({"path": "a.txt", "content": "```\n||one||\n"})));
    discord.write(DM, OWNER, "write it");
    let request = discord.await_buttons(DM);
    assert_has(&request.text, "+``\u{200b}`\n+||one||\n```");

    discord.press(STRANGER, &request, "Approve");
    let refusal = eventually("the press is answered", || discord.calls("POST callback").pop());
    assert_has(&refusal["data"]["content"], "Only the owner");
    // EPHEMERAL and SUPPRESS_EMBEDS.
    assert_eq!(refusal["data"]["flags"], 64 | 4);
    assert!(!alice.path("workspace/a.txt").exists());

    discord.press(OWNER, &request, "Approve");
    discord.await_message(DM, "Applied: ");
    assert_eq!(alice.read("workspace/a.txt"), "```\n||one||\n");
    wait_until("the buttons are gone", || discord.shown(DM).iter().all(|message| message.buttons.is_empty()));
    assert_eq!(discord.mistakes(), NONE);
}

#[test]
fn rate_limits_are_kept_before_and_after_a_429() {
    let (alice, discord, _daemon) = on_discord(json!({}));
    // More than one window holds.
    let parts: Vec<_> = ('a'..='g').map(|letter| letter.to_string().repeat(1900)).collect();
    discord.script("POST messages", &[Fault::None, Fault::RateLimit(0.4)]);
    alice.model.push(Reply::chunks(vec![&parts.join("\n\n")]));
    discord.write(DM, OWNER, "go");
    assert_eq!(discord.all_said(DM), parts);
    assert_eq!(discord.mistakes(), NONE);
}

#[test]
fn she_keeps_the_heartbeat_and_resumes_without_losing_a_message() {
    let (alice, discord, daemon) = on_discord(json!({}));
    wait_until("a heartbeat carries the sequence", || discord.heartbeats().contains(&json!(1)));
    let troubles: [fn(&FakeDiscord); 3] =
        [|fake| fake.send_op(7), |fake| fake.close(4000), FakeDiscord::go_silent];
    for (index, trouble) in troubles.into_iter().enumerate() {
        trouble(&discord);
        discord.write(DM, OWNER, &index.to_string());
        wait_until("she resumes", || discord.resumes() == index + 1);
        discord.await_message(DM, &format!("echo: {index}"));
    }
    drop(daemon);
    discord.write(DM, OWNER, "3");
    let _daemon = alice.start();
    assert_eq!(discord.all_said(DM), ["echo: 0", "echo: 1", "echo: 2", "echo: 3"]);
    assert_eq!((discord.identifies().len(), discord.resumes()), (1, 4));
    assert_eq!(discord.mistakes(), NONE);
}

#[test]
fn with_her_session_gone_she_backs_off_across_a_restart_and_reads_what_she_missed() {
    let (alice, discord, daemon) = on_discord(json!({}));
    discord.write(DM, OWNER, "before");
    discord.await_message(DM, "echo: before");
    drop(daemon);
    discord.forget_session();
    discord.write(DM, OWNER, "missed one");
    discord.write(DM, OWNER, "missed two");

    let _daemon = alice.start();
    discord.await_message(DM, "missed two");
    assert_eq!(discord.all_said(DM), ["echo: before", "echo: missed one", "echo: missed two"]);
    let identifies: [Instant; 2] = discord.identifies().try_into().unwrap();
    assert!(identifies[1] - identifies[0] >= Duration::from_millis(4500));
    assert_eq!(discord.mistakes(), NONE);
}

#[test]
fn a_first_message_in_a_listed_chat_is_read_behind_any_number_of_others() {
    let (alice, discord, daemon) = on_discord(json!({}));
    discord.write(DM, OWNER, "before");
    discord.await_message(DM, "echo: before");
    drop(daemon);
    discord.forget_session();
    (0..520).for_each(|_| drop(discord.say(CHANNEL, OWNER, "chatter")));
    discord.write(CHANNEL, OWNER, "@alice missed");

    let _daemon = alice.start();
    discord.await_message(CHANNEL, "missed");
}

#[test]
fn a_refused_token_or_intent_is_named_in_health() {
    let (alice, discord, daemon) = on_discord(json!({"messageContent": true}));
    discord.close(4014);
    daemon.await_problem("Message Content intent");
    alice.edit_connector("discord", json!({"botToken": "a-wrong-token"}));
    daemon.await_problem("does not know this token");
    assert_eq!((discord.identifies().len(), discord.resumes()), (1, 0));
}
