//! What the connector itself tells a room, when a message there cannot reach the model.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use alice_sdk::{Result, log};
use chat_kit::{SendError, expiring};

use crate::api::{Api, patiently};
use crate::room::Room;
use crate::{direct, render};

const REMEMBER_FOR: Duration = Duration::from_secs(365 * 86_400);
const ENCRYPTED: &str = "This room is encrypted, so I cannot read it.";

pub struct Notices<'a> {
    pub api: &'a Api,
    pub me: &'a str,
}

/// Something that a room is told only once.
#[derive(Clone, Copy, Hash)]
pub enum Topic {
    Encrypted,
    NotPrivate,
}

impl Topic {
    fn key(self, room: &str) -> String {
        format!("told/{}", digest((self, room)))
    }

    pub fn is_new_in(self, room: &str) -> Result<bool> {
        Ok(expiring::remaining(&self.key(room))?.is_none())
    }
}

fn digest(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

impl Notices<'_> {
    /// `cause` is the same if the message is read again after a crash, so that it is told once.
    pub fn tell(&self, room: &str, cause: &str, markdown: &str) -> Result<()> {
        let content =
            render::parts(markdown).first().map(|part| part.content("m.notice")).unwrap_or_default();
        let transaction = format!("notice-{}", digest(cause));
        match patiently(|| self.api.send(room, "m.room.message", &transaction, &content)) {
            Err(SendError::Refused { message, .. }) => log!("A notice was not shown in {room}. {message}"),
            sent => drop(sent?),
        }
        Ok(())
    }

    fn tell_once(&self, room: &str, topic: Topic, markdown: &str) -> Result<()> {
        self.tell(room, &topic.key(room), markdown)?;
        expiring::set(&topic.key(room), &(), REMEMBER_FOR)
    }

    pub fn not_private(&self, room: &str) -> Result<()> {
        let text = format!(
            "I do not answer here: others are in this room, are invited, or can join or read it, so it is not a \
             private chat. Write to me in a room of our own. To use this one as a group, add `{room}` to \
             `matrix.chatIds` in `connectors.json`."
        );
        self.tell_once(room, Topic::NotPrivate, &text)
    }

    /// Element encrypts every direct room that it makes, so she makes another.
    pub fn encrypted(&self, id: &str, room: &Room) -> Result<()> {
        let by_hand = "Make a room with encryption turned off, and invite me to it.";
        let by_server = "My homeserver encrypts every new room, so its administrator must turn that off \
            (`encryption_enabled_by_default_for_room_type` in Synapse).";
        let advice = match &room.partner {
            _ if room.is_own => by_server,
            None => by_hand,
            Some(person) => {
                match patiently(|| Room::fetch(self.api, &direct::open(self.api, self.me, person)?, self.me))
                {
                    Ok(other) if other.is_encrypted => by_server,
                    Ok(_) => {
                        "I have invited you to one without encryption. Accept that, and write to me there."
                    }
                    Err(error @ SendError::BadToken(_)) => return Err(error.into()),
                    Err(_) => by_hand,
                }
            }
        };
        self.tell_once(id, Topic::Encrypted, &format!("{ENCRYPTED} {advice}"))
    }
}
