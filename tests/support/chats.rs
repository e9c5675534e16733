//! Alice on the fake chat services.

use serde_json::{Value, json};

use super::discord::{self, FakeDiscord};
use super::service::Shown;
use super::telegram::{self, FakeTelegram};
use super::{Alice, Daemon, eventually, wait_until};

/// The owner's user id on both services, which on Telegram is also their private chat's.
pub const OWNER: i64 = 42;
pub const STRANGER: i64 = 77;
/// A Telegram group that is admitted.
pub const GROUP: i64 = -1005;
/// The owner's private chat on Discord, and a channel that is admitted.
pub const DM: i64 = 500;
pub const CHANNEL: i64 = 600;

fn merged(mut entry: Value, keys: Value) -> Value {
    entry.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    entry
}

impl Alice {
    /// `keys` are added to its entry in `connectors.json`.
    pub fn join_telegram(&mut self, keys: Value) -> FakeTelegram {
        let fake = FakeTelegram::start();
        self.env.push(("TELEGRAM_TOKEN".into(), telegram::TOKEN.into()));
        let entry =
            json!({"botToken": {"env": "TELEGRAM_TOKEN"}, "apiUrl": fake.url(), "chatIds": [OWNER, GROUP]});
        self.set_connector("telegram", merged(entry, keys));
        fake
    }

    pub fn join_discord(&mut self, keys: Value) -> FakeDiscord {
        let fake = FakeDiscord::start();
        fake.add_channel(DM, 1, None);
        fake.add_channel(CHANNEL, 0, None);
        self.env.push(("DISCORD_TOKEN".into(), discord::TOKEN.into()));
        let entry =
            json!({"botToken": {"env": "DISCORD_TOKEN"}, "chatIds": [DM, CHANNEL], "ownerIds": [OWNER]});
        self.set_connector("discord", merged(merged(entry, fake.settings()), keys));
        fake
    }

    /// Changes some keys of an entry in `connectors.json`.
    pub fn edit_connector(&self, name: &str, keys: Value) {
        let connectors: Value = serde_json::from_str(&self.read("connectors.json")).unwrap();
        self.set_connector(name, merged(connectors[name].clone(), keys));
    }

    /// Waits for the connector to log in, as messages from before that are not heard.
    pub fn start_on_discord(&self, fake: &FakeDiscord) -> Daemon {
        let daemon = self.start();
        wait_until("she is on the gateway", || fake.is_connected());
        daemon
    }
}

impl Daemon {
    pub fn await_empty_outbox(&self) {
        wait_until("the outbox is empty", || self.get("/api/status").ok()["undelivered"] == 0);
    }

    /// Waits until health names a problem with this text, and returns the whole of it.
    #[track_caller]
    pub fn await_problem(&self, part: &str) -> String {
        eventually(&format!("health says {part:?}"), || {
            let problems = self.get("/api/status").ok()["problems"].to_string();
            problems.contains(part).then_some(problems)
        })
    }
}

/// A service on which someone can write to her and read her messages.
pub trait Service {
    fn write(&self, chat: i64, user: i64, text: &str);

    fn messages(&self, chat: i64) -> Vec<Shown>;

    fn texts(&self, chat: i64) -> Vec<String> {
        self.messages(chat).into_iter().map(|message| message.text).collect()
    }

    /// Waits for a message of hers that holds `part`.
    #[track_caller]
    fn await_message(&self, chat: i64, part: &str) -> Shown {
        eventually(&format!("she says {part:?} in {chat}"), || {
            self.messages(chat).into_iter().find(|message| message.text.contains(part))
        })
    }

    #[track_caller]
    fn await_buttons(&self, chat: i64) -> Shown {
        eventually("she offers buttons", || {
            self.messages(chat).into_iter().find(|message| !message.buttons.is_empty())
        })
    }

    /// Everything that she had to say in a chat. Its turns and deliveries are in order, so once she has
    /// answered a command, nothing earlier is still to come.
    #[track_caller]
    fn all_said(&self, chat: i64) -> Vec<String> {
        let is_marker = |text: &String| text.starts_with("I have no command");
        let count = || self.texts(chat).iter().filter(|text| is_marker(text)).count();
        let before = count();
        self.write(chat, OWNER, "@alice /marker");
        wait_until("she answers the marker", || count() > before);
        self.texts(chat).into_iter().filter(|text| !is_marker(text)).collect()
    }
}

impl Service for FakeTelegram {
    fn write(&self, chat: i64, user: i64, text: &str) {
        self.say_in(chat, user, text, json!({}));
    }

    fn messages(&self, chat: i64) -> Vec<Shown> {
        self.shown(chat)
    }
}

impl Service for FakeDiscord {
    fn write(&self, chat: i64, user: i64, text: &str) {
        self.say(chat, user, &text.replace("@alice", &format!("<@{}>", discord::BOT)));
    }

    fn messages(&self, chat: i64) -> Vec<Shown> {
        self.shown(chat)
    }
}
