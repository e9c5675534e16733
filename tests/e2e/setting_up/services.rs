//! Connecting a chat service.

use serde_json::{Value, json};

use super::{assert_refused, config_files};
use crate::support::chats::*;
use crate::support::http::Answer;
use crate::support::telegram::{FakeTelegram, TOKEN};
use crate::support::*;

const FORM: &str = "/api/setup/services/telegram";

fn connect(daemon: &Daemon, secrets: Value, settings: Value) -> Answer {
    let form = daemon.get(FORM).ok();
    let filled = json!({"version": form["version"], "mention": form["mention"], "secrets": secrets, "settings": settings});
    daemon.post(FORM, filled)
}

fn report(daemon: &Daemon) -> Value {
    let services = daemon.get("/api/setup").ok()["services"].take();
    services.as_array().unwrap().iter().find(|service| service["name"] == "telegram").unwrap().clone()
}

#[test]
fn a_service_is_connected_and_paired_even_in_a_home_with_no_table_for_it() {
    let (alice, telegram) = (Alice::new(), FakeTelegram::start());
    let config = alice.read("alice.toml");
    let [start, end] = ["[addons.telegram]", "[addons.discord]"].map(|table| config.find(table).unwrap());
    let config = [&config[..start], &config[end..]].concat();
    alice.write("alice.toml", &config);
    alice.write("connectors.json", "// Mine\n{\n  web: { port: 3002 }, /* and this */\n}\n");
    let daemon = alice.start();
    assert_eq!(report(&daemon)["state"], "disabled");

    let connected = connect(&daemon, json!({"botToken": TOKEN}), json!({"apiUrl": telegram.url()})).ok();
    assert_eq!(connected, json!({"fault": null}));
    assert!(alice.read("alice.toml").starts_with(&config));
    assert!(alice.read("connectors.json").starts_with("// Mine\n{\n  web: { port: 3002 }, /* and this */\n"));
    let code = daemon.post("/api/pair", json!({"connector": "telegram"})).ok()["code"].take();
    telegram.say(OWNER, &format!("/pair {}", code.as_str().unwrap()));
    telegram.await_message(OWNER, "This chat is paired");
    alice.model.push(Reply::text("Hello."));
    telegram.say(OWNER, "hello");
    telegram.await_message(OWNER, "Hello.");

    assert_eq!((&report(&daemon)["state"], &report(&daemon)["paired"]), (&json!("ready"), &json!(["42"])));
    assert_eq!(daemon.get(FORM).ok()["secrets"][0]["isSet"], true);
    assert!(!daemon.get(FORM).text.contains(TOKEN));
    assert!(alice.files_holding(TOKEN).is_empty());
    assert_eq!(alice.read("secrets/telegram.bot%54oken"), TOKEN);
}

#[test]
fn a_form_that_would_not_work_writes_nothing() {
    let (alice, telegram) = (Alice::new(), FakeTelegram::start());
    let (daemon, before) = (alice.start(), config_files(&alice));
    let (token, url) = (json!({"botToken": TOKEN}), telegram.url());
    for (secrets, settings, cause) in [
        (json!({}), json!({"apiUrl": url}), "it needs `botToken`"),
        (json!({"botToken": "abc"}), json!({"apiUrl": url}), "shorter than"),
        (json!({"botToken": "two lines\nof a token"}), json!({"apiUrl": url}), "one line"),
        (json!({"../other": TOKEN}), json!({"apiUrl": url}), "no secret `../other`"),
        (token.clone(), json!({"apiUrl": url, "ownerIds": "[7]"}), "no setting `ownerIds`"),
        (token.clone(), json!({"apiUrl": url, "pollSeconds": "soon"}), "a value such as 30"),
    ] {
        assert_refused(connect(&daemon, secrets, settings), 400, cause);
    }
    let stale = json!({"version": "old", "secrets": token, "settings": {"apiUrl": url}});
    assert_refused(daemon.post(FORM, stale), 409, "edited meanwhile");
    assert_refused(daemon.get("/api/setup/services/web-chat"), 404, "no chat service");
    assert_eq!(config_files(&alice), before);
    assert!(!alice.path("secrets").exists());
}

#[test]
fn a_wrong_token_is_named_and_a_stored_one_does_not_follow_a_new_address() {
    let (alice, telegram, other) = (Alice::new(), FakeTelegram::start(), FakeTelegram::start());
    let (daemon, settings) = (alice.start(), json!({"apiUrl": telegram.url()}));
    connect(&daemon, json!({"botToken": "9001:not-the-token"}), settings.clone()).ok();
    wait_until("it fails", || report(&daemon)["state"] == "failed");
    assert_has(&report(&daemon)["cause"], "botToken");

    connect(&daemon, json!({"botToken": TOKEN}), settings).ok();
    assert_eq!(report(&daemon)["state"], "ready");
    assert_refused(connect(&daemon, json!({}), json!({"apiUrl": other.url()})), 400, "give it again");
    assert!(!alice.read("connectors.json").contains(&other.url()));
}
