//! Setting up, invitations, and which rooms are private.

use super::*;

fn encrypted_chat(from: &Account, with: &Account) -> String {
    let encryption = json!({"type": "m.room.encryption", "content": {"algorithm": "m.megolm.v1.aes-sha2"}});
    from.create_room(json!({"preset": "trusted_private_chat", "is_direct": true, "invite": [with.id], "initial_state": [encryption]}))
}

#[test]
fn the_guide_works_from_an_encrypted_chat_in_an_old_home_and_the_token_is_kept_nowhere() {
    let matrix = Matrix::new();
    let Matrix { alice, bot, owner, front } = &matrix;
    let config = alice.read("alice.toml");
    let table = config.split("\n\n").find(|table| table.starts_with("[addons.matrix]")).unwrap();
    alice.replace("alice.toml", table, "");
    alice.set_connector("matrix", json!({"apiUrl": format!("{}/", front.serve())}));
    let token = bot.sign_in();
    alice.run_with_input(&["secret", "set", "matrix.botToken"], &token).ok();
    let daemon = matrix.start();

    let stranger = Account::register("stranger");
    let (encrypted, unwanted) = (encrypted_chat(owner, bot), stranger.start_chat(bot));
    wait_until("both are refused", || alice.events("message.refused").len() >= 2);
    assert_eq!([owner.membership(&encrypted, bot), stranger.membership(&unwanted, bot)], ["invite"; 2]);

    let pair = alice.run(&["pair", "matrix"]).ok();
    assert_has(matrix.await_message(&encrypted, "This room is encrypted").text(), "I have invited you");
    let room = owner.accept_invitation();
    stranger.await_membership(&unwanted, bot, "join");
    stranger.say(&unwanted, "!pair 000000000000");
    owner.say(&room, &pair.trim().replace('/', "!"));
    matrix.await_message(&room, "This chat is paired");
    stranger.await_membership(&unwanted, bot, "leave");

    let ciphertext = json!({"algorithm": "m.megolm.v1.aes-sha2", "ciphertext": "AwgA", "session_id": "s"});
    owner.send(&encrypted, "m.room.encrypted", ciphertext);
    owner.say(&room, &format!("my token is {token}"));
    assert_eq!(matrix.all_said(&room)[1..], ["echo: my token is [redacted]"]);
    assert_eq!(alice.run(&["notify", "The backup is done"]).ok(), format!("matrix/{}\n", owner.id));
    matrix.await_message(&room, "The backup is done");
    assert_eq!((matrix.said(&encrypted).len(), stranger.messages_of(&unwanted, bot).len()), (1, 0));
    daemon.stop();
    assert!(alice.files_holding(&token).is_empty());
}

#[test]
fn an_invitation_waits_until_its_sender_is_admitted_and_a_guest_is_no_owner() {
    let matrix = Matrix::new();
    let (Matrix { alice, bot, .. }, guest) = (&matrix, Account::register("guest"));
    let daemon = matrix.start();
    let room = guest.start_chat(bot);
    guest.say(&room, "!undo");
    let refusal = eventually("it is refused", || alice.events("message.refused").pop());
    assert_has(&refusal["cause"], &guest.id);
    // Her answer elsewhere shows that the sync with the invitation is over.
    assert_eq!(matrix.all_said(&matrix.owner.start_chat(bot)), NONE);
    assert_eq!(guest.membership(&room, bot), "invite");
    daemon.stop();

    alice.edit_connector("matrix", json!({"chatIds": [guest.id]}));
    let _daemon = matrix.start();
    let answer = eventually("she answers", || guest.messages_of(&room, bot).pop());
    assert_has(answer.text(), "Only the owner");
}

#[test]
fn a_direct_room_that_others_can_read_gets_nothing_of_the_owners() {
    let matrix = Matrix::new();
    let Matrix { alice, bot, owner, .. } = &matrix;
    let (daemon, room) = matrix.start_chat();
    owner.say(&room, "my pin is 8642");
    let private = matrix.await_message(&room, "8642");

    // Someone is invited while she is writing.
    let (finish, ending) = std::sync::mpsc::channel::<String>();
    let ending = parking_lot::Mutex::new(ending);
    alice.model.respond_with(move |_| Reply::text(&ending.lock().recv().unwrap()));
    owner.say(&room, "and my salary?");
    wait_until("she asks the model", || matrix.asked().len() == 2);
    let third = Account::register("third");
    owner.call("POST", &format!("/rooms/{room}/invite"), json!({"user_id": third.id}));
    finish.send("It is 97531.".into()).unwrap();
    let second = owner.accept_invitation();
    matrix.await_message(&second, "97531");
    third.join(&room);
    owner.say(&room, "still there?");
    assert_has(matrix.await_message(&room, "not a private chat").text(), &room);

    // Listed as a group, it starts with none of the private chat's history.
    daemon.stop();
    alice.edit_connector("matrix", json!({"chatIds": [room]}));
    let _daemon = matrix.start();
    alice.model.push(Reply::text("Hello, both."));
    third.say_with(
        &room,
        "@alice what was that?",
        json!({"m.relates_to": {"m.in_reply_to": {"event_id": private.id}}}),
    );
    matrix.await_message(&room, "Hello, both.");
    let request = matrix.last_request().to_string();
    assert!(!request.contains("my pin is") && !request.contains("my salary"), "{request}");

    let open = owner.start_chat(bot);
    assert_eq!(matrix.all_said(&open), NONE);
    let readable = json!({"history_visibility": "world_readable"});
    owner.call("PUT", &format!("/rooms/{open}/state/m.room.history_visibility"), readable);
    alice.run(&["notify", "Your results are in"]).ok();
    matrix.await_message(&second, "Your results");
    let elsewhere = format!("{:?}", [matrix.said(&room), matrix.said(&open)]);
    assert!(!elsewhere.contains("It is 97531") && !elsewhere.contains("Your results"), "{elsewhere}");
}

#[test]
fn being_alone_with_her_in_a_listed_room_makes_nobody_the_owner() {
    let matrix = Matrix::new();
    let Matrix { alice, bot, owner: member, .. } = &matrix;
    let room = member.start_chat(bot);
    alice.edit_connector("matrix", json!({"chatIds": [room], "ownerIds": null}));
    let _daemon = matrix.start();
    member.say(&room, "@alice !undo");
    matrix.await_message(&room, "Only the owner");
}

#[test]
fn a_listed_room_of_two_is_a_private_chat_unless_it_has_a_name_and_a_new_home_repeats_nothing() {
    let mut matrix = Matrix::new();
    let room = |name: &str| matrix.owner.create_room(json!({"name": name, "invite": [matrix.bot.id]}));
    let (unmarked, named) = (room(""), room("Team"));
    matrix.alice.edit_connector("matrix", json!({"chatIds": [unmarked, named]}));
    let daemon = matrix.start();
    matrix.owner.say(&unmarked, "hello");
    matrix.owner.say(&named, "hello");
    assert_eq!(matrix.all_said(&named), NONE);
    assert_eq!(matrix.all_said(&unmarked), ["echo: hello"]);
    assert_eq!(matrix.alice.run(&["notify", "mine"]).ok(), format!("matrix/{}\n", matrix.owner.id));
    matrix.await_message(&unmarked, "mine");
    daemon.stop();

    // Synapse still has its answer to the first home's first sync.
    let old = std::mem::replace(&mut matrix.alice, Alice::new());
    matrix.alice.env = old.env.clone();
    matrix.alice.write("connectors.json", old.read("connectors.json"));
    let _daemon = matrix.start();
    assert_eq!(matrix.all_said(&unmarked), ["echo: hello", "mine"]);
}

#[test]
fn a_wrong_address_id_or_token_says_what_to_do_and_the_rest_of_her_goes_on() {
    let matrix = Matrix::new();
    let Matrix { alice, bot, owner, front } = &matrix;
    let (daemon, room) = matrix.start_chat();
    alice.edit_connector("matrix", json!({"apiUrl": http::Mirror::start().url}));
    daemon.await_problem("There is no Matrix homeserver at");
    alice.edit_connector("matrix", json!({"apiUrl": front.serve(), "chatIds": ["#team:test.example"]}));
    daemon.await_problem("in chatIds admits nobody");

    bot.call("POST", "/logout/all", json!({}));
    owner.say(&room, "sent while she was signed out");
    daemon.await_problem("alice secret set matrix.botToken");
    assert_has(alice.run(&["doctor"]).stdout, "does not know this token");
    assert_has(daemon.chat("hello"), "echo: hello");

    owner.say(&room, "and this too");
    alice.edit_connector("matrix", json!({"botToken": bot.sign_in(), "chatIds": []}));
    assert_eq!(matrix.all_said(&room), ["echo: sent while she was signed out", "echo: and this too"]);
}
