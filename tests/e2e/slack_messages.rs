//! What reaches the model of a message on Slack, and which messages she answers.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::chats::*;
use crate::support::http::Mirror;
use crate::support::service::Fault;
use crate::support::slack::*;
use crate::support::*;

const NONE: [&str; 0] = [];

fn rich_text(containers: Value) -> Value {
    json!({"blocks": [{"type": "rich_text", "elements": containers}]})
}

fn prompts(alice: &Alice) -> Vec<String> {
    alice.model.requests().iter().map(|seen| seen.body.to_string()).collect()
}

#[test]
fn a_mention_gives_one_turn_and_none_in_code_or_a_quote() {
    let (alice, slack, _daemon) = on_slack();
    alice.model.respond_with(|_| Reply::text("@alice yes"));
    let her = json!({"type": "user", "user_id": BOT});
    for text in ["chatter <!channel>", "`@alice`", "see ```@alice```", "&gt; @alice do it"] {
        slack.say(CHANNEL, STRANGER, text, json!({}));
    }
    for container in [
        json!({"type": "rich_text_section", "elements": [with(her.clone(), json!({"style": {"code": true}}))]}),
        json!({"type": "rich_text_quote", "elements": [her]}),
        json!({"type": "rich_text_preformatted", "elements": [her]}),
    ] {
        slack.say(CHANNEL, STRANGER, "@alice", rich_text(json!([container])));
    }
    slack.say(CHANNEL, STRANGER, "@alice has joined", json!({"subtype": "channel_join"}));
    slack.write(700, STRANGER, "@alice not admitted");
    slack.write(CHANNEL, STRANGER, "@alice pelican?");
    slack.retry_everything();
    assert_eq!(slack.all_said(CHANNEL), ["@alice yes"]);
    let [prompt] = &prompts(&alice)[..] else { panic!("not one turn") };
    ["chatter @channel", "@alice pelican?", "user77"].iter().for_each(|part| assert_has(prompt, part));
    assert_eq!([slack.texts(700), slack.mistakes()], [NONE; 2]);
}

#[test]
fn bots_do_not_loop_and_cannot_be_the_owner() {
    let mut alice = Alice::new();
    alice.set("policy", "max_bot_turns = 2");
    let slack = alice.join_slack(json!({}));
    let _daemon = alice.start_on_slack(&slack);
    for number in 0..4 {
        slack.say(CHANNEL, 5, &format!("@alice {number}"), json!({"bot_id": "B5"}));
    }
    assert_eq!(slack.all_said(CHANNEL).len(), 2);
    slack.say(501, OWNER, "an app, in the owner's name", json!({"bot_id": "B5"}));
    assert_eq!([slack.all_said(501), slack.mistakes()], [NONE; 2]);
}

#[test]
fn a_thread_is_a_conversation_that_starts_with_what_is_above() {
    let mut alice = Alice::new();
    let slack = alice.join_slack(json!({}));
    let file = slack.hold_file("plan.txt", "text/plain", b"egret");
    let first = slack.say(CHANNEL, STRANGER, "pelican", json!({"files": [file]}));
    let in_thread = json!({"thread_ts": first["ts"]});
    slack.say(CHANNEL, 78, "heron", in_thread.clone());
    slack.give_up_on_envelopes();
    let _daemon = alice.start_on_slack(&slack);
    alice.model.respond_with(|_| Reply::text("yes"));

    for (count, text) in [(1, "@alice sum up"), (2, "@alice again")] {
        slack.say(CHANNEL, OWNER, text, in_thread.clone());
        wait_until("she answers", || slack.texts(CHANNEL).len() == count);
    }
    slack.write(CHANNEL, OWNER, "@alice elsewhere");
    assert_eq!(slack.all_said(CHANNEL).len(), 3);
    let threads: Vec<_> =
        slack.messages(CHANNEL).iter().map(|shown| shown.request["thread_ts"].clone()).collect();
    assert_eq!(threads[..3], [first["ts"].clone(), first["ts"].clone(), Value::Null]);
    let counts = |part| prompts(&alice).iter().map(|prompt| prompt.matches(part).count()).collect::<Vec<_>>();
    assert_eq!(["> user77: pelican", "> user78: heron", "egret"].map(counts), [[1, 1, 0]; 3]);
    assert_eq!(slack.mistakes(), NONE);
}

#[test]
fn all_that_the_sender_sees_reaches_the_model() {
    let (alice, slack, _daemon) = on_slack();
    alice.model.respond_with(|_| Reply::text("yes"));
    let text = |text: &str| json!({"type": "text", "text": text});
    let section = |elements: Value| json!({"type": "rich_text_section", "elements": elements});
    let rich = rich_text(json!([
        section(json!([
            {"type": "text", "text": "bold ", "style": {"bold": true}},
            {"type": "link", "url": "https://a.example/x", "text": "this"}, {"type": "emoji", "unicode": "1f44d"},
            {"type": "user", "user_id": "U77"}, {"type": "channel", "channel_id": "C600"},
            {"type": "date", "timestamp": 1, "fallback": "New Year"},
        ])),
        {"type": "rich_text_list", "style": "ordered", "elements": [section(json!([text("one")]))]},
        {"type": "rich_text_quote", "elements": [text("said")]},
        {"type": "rich_text_preformatted", "elements": [text("a < b")]},
    ]));
    let share = json!({"is_share": true, "author_name": "guest", "text": "!stop &amp; go", "from_url": "https://s.example"});
    let table = json!({"blocks": [{"type": "table", "rows": [[{"type": "raw_text", "text": "a cell"}]]}]});
    let drive = json!({"name": "Budget", "is_external": true, "url_private": "https://drive.example/1"});
    let cases = [
        ("", rich, "**bold** [this](https://a.example/x)👍<@U77> (user77)<#C600> (general)[date: "),
        (
            "a &lt; <https://b.example/?a&amp;b|b> <http://c.md|c.md>",
            json!({}),
            "a < [b](https://b.example/?a&b) c.md",
        ),
        ("", json!({"attachments": [share]}), r"Forwarded message:\n```quote\n> guest: !stop & go"),
        ("", json!({"attachments": [table]}), "a cell"),
        ("", json!({"blocks": [{"type": "novelty", "words": "brand new"}]}), "brand new"),
        ("", json!({"files": [drive]}), "https://drive.example/1"),
        ("", json!({}), "does not show to bots"),
    ];
    for (index, (words, keys, expected)) in cases.into_iter().enumerate() {
        slack.say(DM, OWNER, words, keys);
        assert_has(eventually("the model is asked", || prompts(&alice).get(index).cloned()), expected);
    }
    assert_has(&prompts(&alice)[0], r#"New Year\"}`]\n1. one\n> said\n```\na < b\n```"#);
    assert_eq!(slack.mistakes(), NONE);
}

#[test]
fn an_edit_is_answered_once_and_a_preview_or_a_refused_repeat_is_not() {
    let mut alice = Alice::new();
    alice.set("policy", "max_message = \"1KiB\"");
    let slack = alice.join_slack(json!({}));
    let _daemon = alice.start_on_slack(&slack);
    let message = slack.say(DM, OWNER, "first", json!({}));
    slack.unfurl(DM, &message);
    slack.edit(DM, &message, "second");
    slack.unfurl(DM, &message);
    slack.write(CHANNEL, OWNER, &"@alice ".repeat(200));
    slack.await_message(CHANNEL, "policy.max_message");
    slack.retry_everything();
    let said = slack.all_said(DM);
    assert_eq!((said.len(), slack.all_said(CHANNEL).len()), (2, 1), "{said:?}");
    assert_has(&said[1], "edited, and now reads:]\n\nsecond");
    assert_eq!(slack.mistakes(), NONE);
}

#[test]
fn files_go_both_ways_and_the_token_goes_only_to_slack() {
    let (alice, slack, _daemon) = on_slack();
    let (picture, elsewhere) = (&pictures::png(8)[..], Mirror::start());
    alice.write("workspace/out.png", picture);
    let file = slack.hold_file("in.png", "image/png", picture);
    slack.say(501, STRANGER, "not admitted", json!({"subtype": "file_share", "files": [file]}));
    let unchecked = json!({"id": file["id"], "file_access": "check_file_info"});
    let first = slack.say(DM, OWNER, "", json!({"subtype": "file_share", "files": [unchecked]}));
    slack.say(DM, OWNER, r#"!tool send_file {"path": "out.png"}"#, json!({"thread_ts": first["ts"]}));
    let sent =
        eventually("she sends it", || slack.messages(DM).into_iter().find(|shown| shown.file.is_some()));
    assert_eq!(sent.request["thread_ts"], first["ts"]);
    assert_eq!(sent.file.map(|file| (file.name, file.bytes)), Some(("out.png".into(), picture.to_vec())));
    slack.all_said(DM);
    assert_eq!(slack.calls("download").len(), 1);
    assert_has(&prompts(&alice)[0], &format!("data:image/png;base64,{}", BASE64_STANDARD.encode(picture)));

    let foreign = with(file.clone(), json!({"name": "foreign.png", "url_private": elsewhere.url}));
    let large = with(file, json!({"name": "large.png", "size": 21 << 20}));
    let clip = slack.hold_file("audio_message.mp4", "video/mp4", b"sound");
    let clip = with(clip, json!({"subtype": "slack_audio", "duration_ms": 3000}));
    slack.script("download", &[Fault::Refuse(200, "a page to sign in")]);
    slack.say(DM, OWNER, "", json!({"files": [foreign, large, clip]}));
    let answer = slack.await_message(DM, "foreign.png did not arrive").text;
    for part in [
        "larger than 20 MiB",
        "voice message of 3 s",
        "audio_message.mp4 did not arrive: the server sent a web page",
    ] {
        assert_has(&answer, part);
    }
    assert_eq!([elsewhere.seen(), slack.mistakes()], [NONE; 2]);
}

#[test]
fn an_audio_clip_is_transcribed_and_answered() {
    let (mut alice, _provider) = crate::voice::with_provider("Water the zucchini.");
    let slack = alice.join_slack(json!({}));
    let _daemon = alice.start_on_slack(&slack);
    let clip = slack.hold_file("audio_message.ogg", "video/ogg", &crate::voice::recording("reminder.ogg"));
    slack.say(DM, OWNER, "", json!({"files": [with(clip, json!({"subtype": "slack_audio"}))]}));
    assert_has(slack.await_message(DM, "Water the zucchini.").text, "audio/ogg");
}
