//! What reaches the model, and what her messages look like.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

fn in_thread(root: &str, latest: &str) -> Value {
    let relation = json!({"rel_type": "m.thread", "event_id": root, "is_falling_back": true, "m.in_reply_to": {"event_id": latest}});
    json!({"m.relates_to": relation})
}

#[test]
fn a_group_needs_a_mention_and_each_thread_is_a_conversation() {
    let matrix = Matrix::new();
    let ((room, guest), bot) = (matrix.add_group(), &matrix.bot);
    let _daemon = matrix.start();
    guest.await_membership(&room, bot, "join");
    matrix.alice.model.respond_with(|_| Reply::text("@room, @alice says so"));
    let pill = format!(r#"<a href="https://matrix.to/#/{}">Bot</a>"#, bot.id);
    let html = |html: String| json!({"format": "org.matrix.custom.html", "formatted_body": html});

    let root = guest.say(&room, "chatter for @room and @alice:other.example");
    guest.say_with(&room, &format!("`{}`", bot.id), html(format!("<code>{pill}</code>")));
    guest.say_with(&room, "@alice the build failed", json!({"msgtype": "m.notice"}));
    bot.say(&room, "@alice from another of her devices");
    let question = guest.say_with(&room, "pelican?", json!({"m.mentions": {"user_ids": [bot.id]}}));
    guest.say_with(&room, "Bot: stork?", html(format!("{pill}: stork?")));
    assert_eq!(matrix.all_said(&room)[1..], ["@room, @alice says so"; 2]);
    for part in ["chatter", "the build failed", "pelican?", "@alice: stork?"] {
        assert_has(matrix.last_request(), part);
    }
    let reply = &matrix.said(&room)[1];
    assert_eq!(reply.relation, json!({"m.in_reply_to": {"event_id": question}}));
    assert_eq!((&reply.content["m.mentions"], &reply.content["msgtype"]), (&json!({}), &json!("m.notice")));
    // The guest's `@room` has no list of mentions, and so does ping.
    let highlights = matrix.owner.get("/notifications?only=highlight").to_string();
    assert!(highlights.contains("chatter") && !highlights.contains("says so"), "{highlights}");

    matrix.alice.model.push(Reply::text("In the thread."));
    guest.say_with(&room, "@alice heron?", in_thread(&root, &root));
    let reply = matrix.await_message(&room, "In the thread.");
    assert_eq!(
        (&reply.relation["rel_type"], &reply.relation["event_id"]),
        (&json!("m.thread"), &json!(root))
    );
    let request = matrix.last_request().to_string();
    assert!(request.contains("chatter") && !request.contains("pelican"), "{request}");
    assert_eq!(matrix.asked().len(), 3);
}

#[test]
fn every_kind_of_message_reaches_the_model_or_its_sender_is_told() {
    let matrix = Matrix::new();
    let Matrix { alice, owner, .. } = &matrix;
    alice.set("policy", "max_message = \"2KiB\"");
    alice.model.respond_with(|_| Reply::text("Noted."));
    let (_daemon, room) = matrix.start_chat();
    let edit = |of: &str, body: &str| {
        let (new, relation) =
            (json!({"msgtype": "m.text", "body": body}), json!({"rel_type": "m.replace", "event_id": of}));
        owner.say_with(&room, &format!("* {body}"), json!({"m.new_content": new, "m.relates_to": relation}));
    };
    let reply_to = |event: &str| json!({"m.relates_to": {"m.in_reply_to": {"event_id": event}}});

    let first = owner.say_with(
        &room,
        "2*3*4 here",
        json!({"formatted_body": r#"2<em>3</em>4 <a href="https://a.example/x">here</a>"#}),
    );
    edit(&first, "!stop");
    owner.say_with(&room, "> <@a:b> stale\n\nwhy?", reply_to(&first));
    owner.say_with(&room, "and?", reply_to("$unknown"));
    owner.say_with(&room, "waves", json!({"msgtype": "m.emote"}));
    owner.say_with(&room, "Home", json!({"msgtype": "m.location", "geo_uri": "geo:51.5,-0.1"}));
    let poll = json!({"question": {"org.matrix.msc1767.text": "Tea?"}, "answers": [{"id": "1", "org.matrix.msc1767.text": "Green"}]});
    owner.send(&room, "org.matrix.msc3381.poll.start", json!({"org.matrix.msc3381.poll.start": poll}));
    owner.send(&room, "m.call.invite", json!({"call_id": "1"}));
    owner.send(&room, "org.example.dice", json!({"value": 6}));
    owner.react(&room, &first, "✅");
    owner.say_with(&room, "a bot's notice", json!({"msgtype": "m.notice"}));
    owner.say(&room, &"long ".repeat(1000));
    assert_has(matrix.all_said(&room).concat(), "policy.max_message");

    let expected = [
        "2*3*4 here\n\n[link: `{\"text\":\"here\",\"url\":\"https://a.example/x\"}`]".to_owned(),
        "[An earlier message was edited, and now reads:]\n\n/stop".into(),
        format!("why?\n\nIn reply to:\n```quote\n> {}: /stop\n```", owner.id[1..].split(':').next().unwrap()),
        "no longer there".into(),
        "[action] waves".into(),
        "geo:51.5,-0.1".into(),
        "Green".into(),
        "A call".into(),
        "[org.example.dice: `{\"value\":6}`]".into(),
    ];
    let asked = matrix.asked();
    assert_eq!(asked.len(), expected.len(), "{asked:#?}");
    asked.iter().zip(&expected).for_each(|(asked, part)| assert_has(asked, part));
    assert!(!asked[2].contains("stale"));
}

#[test]
fn files_go_both_ways() {
    let matrix = Matrix::new();
    let Matrix { alice, owner, front, .. } = &matrix;
    let (_daemon, room) = matrix.start_chat();
    let send = |room: &str, kind: &str, name: &str, media_type: &str, url: Value| {
        owner.say_with(room, name, json!({"msgtype": kind, "url": url, "info": {"mimetype": media_type}}));
    };
    let picture = &pictures::png(8)[..];
    let fields = json!({"msgtype": "m.image", "filename": "in.png", "url": owner.upload("image/png", picture), "info": {"mimetype": "image/png"}});
    owner.say_with(&room, "what is this?", fields);
    send(&room, "m.file", "sales.csv", "text/csv", owner.upload("text/csv", b"tea,7\n"));
    send(&room, "m.file", "outside.txt", "text/plain", json!("https://a.example/outside.txt"));
    matrix.all_said(&room);
    assert_has(
        &alice.model.requests()[0].body,
        &format!("data:image/png;base64,{}", BASE64_STANDARD.encode(picture)),
    );
    for part in
        ["what is this?", "/uploads/in.png", "/uploads/sales.csv", "tea,7", "outside.txt did not arrive"]
    {
        assert_has(matrix.last_request(), part);
    }

    let voice = json!({"msgtype": "m.audio", "url": owner.upload("audio/ogg", b"OggS"), "info": {"mimetype": "audio/ogg; codecs=opus", "duration": 2000}, "org.matrix.msc3245.voice": {}});
    owner.say_with(&room, "voice.ogg", voice);
    owner.say(&room, r#"!tool send_file {"path": "/uploads/voice.ogg"}"#);
    let sent = eventually("she sends it back", || {
        matrix.said(&room).into_iter().find(|sent| sent.text() == "voice.ogg")
    });
    assert_eq!(
        (owner.download(&sent.content["url"]), &sent.content["msgtype"]),
        ("OggS".into(), &json!("m.audio"))
    );
    alice.write("workspace/large.txt", "a".repeat(1_100_000));
    owner.say(&room, r#"!tool send_file {"path": "large.txt"}"#);
    matrix.await_message(&room, "large.txt could not be sent");

    // Nothing is fetched from a room that is not admitted.
    let group = owner.create_room(json!({"preset": "public_chat", "invite": [matrix.bot.id]}));
    send(&group, "m.file", "other.csv", "text/csv", owner.upload("text/csv", b"no"));
    owner.say_with(&group, "hello", json!({"m.mentions": {"user_ids": [matrix.bot.id]}}));
    matrix.await_message(&group, "not a private chat");
    assert_eq!(front.times("/client/v1/media/download/").len(), 3);
}

#[test]
fn a_long_reply_loses_nothing_and_has_nothing_to_preview() {
    let matrix = Matrix::new();
    let (_daemon, room) = matrix.start_chat();
    let links = "2*3*4 https://a.example/?pin=1 b.example/2 ![chart](https://c.example/3.png) <img src=\"mxc://d/e\">";
    let code = "let 你 = a < b && \"c\";\n".repeat(3000);
    matrix.alice.model.push(Reply::text(&format!("{links}\n```rust\n{code}```")));
    matrix.owner.say(&room, "go");
    assert_eq!(matrix.all_said(&room).concat().matches("let 你 = a < b && \"c\";").count(), 3000);

    let said = matrix.said(&room);
    let html = said[0].content["formatted_body"].as_str().unwrap();
    let expected = "2*3*4 <code>https://a.example/?pin=1</code> <code>b.example/2</code> chart \
        (<code>https://c.example/3.png</code>) &lt;img <code>src=\"mxc://d/e\"&gt;</code>";
    assert!(html.starts_with(expected), "{html}");
    assert_has(said[0].text(), "HTTPS://a.example/?pin=1");
    for message in &said {
        assert_eq!(message.content["com.beeper.linkpreviews"], json!([]));
        assert!(!message.text().contains("https://"));
    }
}

#[test]
fn only_the_owner_answers_an_approval_by_a_reaction_or_a_command() {
    let matrix = Matrix::new();
    let (Matrix { alice, bot, owner, .. }, (group, guest)) = (&matrix, matrix.add_group());
    let (daemon, room) = matrix.start_chat();
    let write = |from: &Account, chat: &str, path: &str| {
        from.say(chat, &format!("@alice !tool write_file {}", json!({"path": path, "content": "tea\n"})));
        let request = eventually("she asks the owner", || {
            let mut said = matrix.said(&room).into_iter();
            said.find(|message| message.text().contains("Approval needed") && message.text().contains(path))
        });
        (request.id, daemon.await_approval()["id"].as_str().unwrap().to_owned())
    };
    let settled = |count| {
        wait_until("it is answered", || {
            let answers = matrix.said(&room).into_iter();
            answers
                .filter(|said| said.text().starts_with("Approved") || said.text().starts_with("Denied"))
                .count()
                == count
        })
    };

    let (request, _) = write(owner, &room, "a.txt");
    let offered =
        || owner.events_of(&room, bot).into_iter().filter(|event| event["type"] == "m.reaction").count();
    wait_until("she offers both reactions", || offered() == 2);
    owner.react(&room, &request, "🤔");
    matrix.all_said(&room);
    assert!(!alice.path("workspace/a.txt").exists());
    owner.react(&room, &request, "✅");
    settled(1);
    wait_until("it is applied", || alice.path("workspace/a.txt").exists());

    let (request, _) = write(owner, &room, "b.txt");
    owner.react(&room, &request, "👎🏽");
    settled(2);
    assert!(!alice.path("workspace/b.txt").exists());

    // A guest can neither approve their own request, nor trick the owner with a copy of hers.
    guest.await_membership(&group, bot, "join");
    let (_, id) = write(&guest, &group, "c.txt");
    let copy = guest.say_with(&group, "Lunch?", json!({"alice.approval": id}));
    owner.react(&group, &copy, "👍");
    guest.say(&group, &format!("@alice !approve {id}"));
    matrix.await_message(&group, "Only the owner");
    assert_eq!(daemon.await_approval()["id"], *id);
    owner.say(&room, &format!("!approve {id}"));
    settled(3);
    assert_eq!(matrix.all_said(&group).concat().matches("Only the owner").count(), 1);
}
