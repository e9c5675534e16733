//! The Matrix connector, against a real Synapse.

mod delivery;
mod messages;
mod rooms;

use serde_json::{Value, json};

use crate::support::synapse::{Account, Front, Message, eventually, wait_until};
use crate::support::*;

const NONE: [&str; 0] = [];

/// Alice with an account of her own, and an owner who is listed in `ownerIds`.
struct Matrix {
    alice: Alice,
    bot: Account,
    owner: Account,
    front: Front,
}

impl Matrix {
    fn new() -> Self {
        let (bot, owner) = (Account::register("bot"), Account::register("owner"));
        let (mut alice, front) = (Alice::new(), Front::default());
        alice.env.push(("MATRIX_TOKEN".into(), bot.sign_in()));
        let entry =
            json!({"botToken": {"env": "MATRIX_TOKEN"}, "apiUrl": front.serve(), "ownerIds": [owner.id]});
        alice.set_connector("matrix", entry);
        Self { alice, bot, owner, front }
    }

    /// Waits until she listens, since what is said before her first start is history.
    fn start(&self) -> Daemon {
        let (before, daemon) = (self.front.times("since=").len(), self.alice.start());
        wait_until("she syncs", || self.front.times("since=").len() > before);
        daemon
    }

    /// Starts her, and a direct room with the owner.
    fn start_chat(&self) -> (Daemon, String) {
        let (daemon, room) = (self.start(), self.owner.start_chat(&self.bot));
        self.owner.await_membership(&room, &self.bot, "join");
        (daemon, room)
    }

    /// A listed room of the owner's, to which she is invited and in which a guest is.
    fn add_group(&self) -> (String, Account) {
        let guest = Account::register("guest");
        let anyone_can_ping = json!({"notifications": {"room": 0}});
        let options =
            json!({"invite": [self.bot.id, guest.id], "power_level_content_override": anyone_can_ping});
        let room = self.owner.create_room(options);
        guest.join(&room);
        self.alice.edit_connector("matrix", json!({"chatIds": [room]}));
        (room, guest)
    }

    fn said(&self, room: &str) -> Vec<Message> {
        self.owner.messages_of(room, &self.bot)
    }

    #[track_caller]
    fn await_message(&self, room: &str, part: &str) -> Message {
        eventually(&format!("she says {part:?} in {room}"), || {
            self.said(room).into_iter().find(|message| message.text().contains(part))
        })
    }

    /// Everything that she had to say in a chat. Its turns and deliveries are in order, so once she has
    /// answered a command, nothing earlier is still to come.
    #[track_caller]
    fn all_said(&self, room: &str) -> Vec<String> {
        let texts = || self.said(room).into_iter().map(|message| message.text().to_owned());
        let is_marker = |text: &String| text.starts_with("I have no command");
        let before = texts().filter(is_marker).count();
        self.owner.say(room, "@alice /marker");
        wait_until("she answers the marker", || texts().filter(is_marker).count() > before);
        texts().filter(|text| !is_marker(text)).collect()
    }

    /// The last words of each request to the model.
    fn asked(&self) -> Vec<String> {
        self.alice.model.requests().into_iter().map(|seen| seen.last_user_text).collect()
    }

    fn last_request(&self) -> Value {
        self.alice.model.requests().pop().unwrap().body
    }
}
