//! No service and no browser fetches an address because it is in one of her messages. The fakes of Telegram
//! and Discord count any message that could get a preview as a mistake, in every test.

use serde_json::json;

use crate::support::chats::*;
use crate::support::*;

const LINKS: &str = "See https://a.example/?pin=1234 and ![chart](https://b.example/1234.png)\n";
const NONE: [&str; 0] = [];

/// Brings about each kind of message: a streamed reply and its edit, a notification, an approval and a refusal.
fn say_links_in_every_way(alice: &Alice, service: &impl Service, chat: i64) {
    alice.model.push(Reply::call("time_now", json!({})).with_text(LINKS));
    let (finish, ending) = std::sync::mpsc::channel::<String>();
    let ending = parking_lot::Mutex::new(ending);
    alice.model.respond_with(move |_| Reply::text(&ending.lock().recv().unwrap()));
    service.write(chat, OWNER, "@alice go");
    service.await_message(chat, "a.example");
    finish.send(format!("Finally: {LINKS}")).unwrap();
    assert!(service.await_message(chat, "Finally").edits > 0);

    service.write(chat, OWNER, &"@alice ".repeat(200));
    service.await_message(chat, "policy.max_message");
    alice.run(&["notify", &format!("Notice: {LINKS}")]).ok();
    let write = json!({"path": "links.md", "content": LINKS});
    service.write(chat, OWNER, &format!("@alice /tool write_file {write}"));
}

#[test]
fn telegram_is_told_to_preview_no_link() {
    let mut alice = Alice::new();
    alice.set("policy", "max_message = \"1KiB\"");
    let telegram = alice.join_telegram(json!({}));
    let _daemon = alice.start();
    telegram.script("sendMessageDraft", &[service::Fault::Refuse(404, "Not Found")]);
    say_links_in_every_way(&alice, &telegram, OWNER);
    telegram.await_message(OWNER, "Notice: ");
    assert_has(telegram.await_buttons(OWNER).text, "a.example");

    for request in [telegram.calls("sendMessage"), telegram.calls("editMessageText")].concat() {
        assert_eq!(request["link_preview_options"], json!({"is_disabled": true}), "{request}");
    }
    assert_eq!(telegram.calls("sendPhoto").len(), 0);
    assert_eq!(telegram.mistakes(), NONE);
}

#[test]
fn discord_is_told_to_embed_no_link() {
    let mut alice = Alice::new();
    alice.set("policy", "max_message = \"1KiB\"");
    let discord = alice.join_discord(json!({}));
    let _daemon = alice.start_on_discord(&discord);
    say_links_in_every_way(&alice, &discord, DM);
    discord.await_message(DM, "Notice: ");
    let request = discord.await_buttons(DM);
    assert_has(&request.text, "a.example");
    discord.press(STRANGER, &request, "Deny");
    discord.press(OWNER, &request, "Deny");
    wait_until("both presses are answered", || discord.calls("POST callback").len() == 2);

    let answers = discord.calls("POST callback").into_iter().map(|answer| answer["data"].clone()).collect();
    for message in [discord.calls("POST messages"), discord.calls("PATCH messages"), answers].concat() {
        assert_eq!(message["flags"].as_u64().map(|flags| flags & 4), Some(4), "{message}");
        assert!(message.get("embeds").is_none(), "{message}");
    }
}

#[test]
fn the_console_shows_an_image_as_a_link_and_looks_up_no_host() {
    let alice = Alice::new();
    let daemon = alice.start();
    let steps = daemon.post("/api/markdown", json!([format!("{LINKS}<img src=//c.example>")])).ok();
    let tags: Vec<_> = steps[0].as_array().unwrap().iter().filter_map(|step| step["tag"].as_str()).collect();
    assert!(tags.contains(&"a") && !tags.contains(&"img"), "{steps}");

    let page = daemon.get("/");
    assert_eq!(page.headers["x-dns-prefetch-control"], "off");
    let policy = page.headers["content-security-policy"].to_str().unwrap();
    assert!(
        policy.starts_with("default-src 'none';") && policy.contains("img-src 'self' blob:;"),
        "{policy}"
    );
}
