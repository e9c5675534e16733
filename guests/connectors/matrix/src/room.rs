//! Who is in a room, and who else could read it.

use std::collections::BTreeMap;

use alice_sdk::Failure;
use chat_kit::{SendError, SendResult};

use crate::api::{Api, in_room};
use crate::event::Event;

#[derive(Default)]
pub struct Room {
    /// The one person whom she shares it with, if nobody else is in it, is invited, may join or may read it.
    pub partner: Option<String>,
    pub is_encrypted: bool,
    /// Apps give a group a name, and show a direct room under the other person's.
    pub is_named: bool,
    /// She made it.
    pub is_own: bool,
    names: BTreeMap<String, String>,
}

impl Room {
    /// Its state at this moment. A room that she is not in, or that is too large to list, is not private.
    pub fn fetch(api: &Api, id: &str, me: &str) -> SendResult<Self> {
        match api.get::<Vec<Event>>(&in_room(id, "state")) {
            Err(SendError::Refused { .. }) => Ok(Self::default()),
            Err(SendError::Failed(failure)) if failure.is(Failure::QUOTA) => Ok(Self::default()),
            state => Ok(Self::of(&state?, me)),
        }
    }

    /// A value that is unknown or unreadable counts against privacy.
    fn of(state: &[Event], me: &str) -> Self {
        let (mut room, mut others, mut is_joined, mut is_closed) = (Self::default(), Vec::new(), false, true);
        for event in state {
            let (key, field) =
                (event.state_key.as_deref().unwrap_or_default(), |name| event.content[name].as_str());
            match (event.kind.as_str(), key) {
                ("m.room.member", _) if key == me => is_joined = field("membership") == Some("join"),
                ("m.room.member", _) if !matches!(field("membership"), Some("leave" | "ban" | "knock")) => {
                    others.push(key);
                    room.names.extend(field("displayname").map(|name| (key.into(), name.into())));
                }
                ("m.room.join_rules", "") => {
                    is_closed &= matches!(field("join_rule"), Some("invite" | "knock"))
                }
                ("m.room.history_visibility", "") => {
                    is_closed &= matches!(field("history_visibility"), Some("shared" | "invited" | "joined"));
                }
                // An invitation by e-mail is withdrawn by emptying it.
                ("m.room.third_party_invite", _) => is_closed &= event.is_deleted(),
                ("m.room.name", "") => room.is_named = field("name").is_some_and(|name| !name.is_empty()),
                ("m.room.encryption", "") => room.is_encrypted = true,
                ("m.room.create", "") => room.is_own = event.sender == me,
                _ => {}
            }
        }
        if let [partner] = others[..] {
            room.partner = (is_joined && is_closed).then(|| partner.into());
        }
        room
    }

    pub fn is_private_with(&self, person: &str) -> bool {
        self.partner.as_deref() == Some(person)
    }

    pub fn name_of(&self, user: &str) -> String {
        self.names.get(user).map_or(user, String::as_str).into()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn partner(more: Value) -> Option<String> {
        let member =
            |user| json!({"type": "m.room.member", "state_key": user, "content": {"membership": "join"}});
        let state = json!([member("@bot:x"), member("@owner:x"), more]).to_string();
        Room::of(&serde_json::from_str::<Vec<Event>>(&state).unwrap(), "@bot:x").partner
    }

    #[test]
    fn a_room_is_private_only_while_nobody_else_can_read_it() {
        for (kind, key, content, is_private) in [
            ("member", "@third:x", json!({"membership": "leave"}), true),
            ("member", "@third:x", json!({"membership": "invite"}), false),
            ("member", "@third:x", json!(null), false),
            ("join_rules", "", json!({"join_rule": "invite"}), true),
            ("join_rules", "", json!({"join_rule": "restricted"}), false),
            ("history_visibility", "", json!({"history_visibility": "shared"}), true),
            ("history_visibility", "", json!({"history_visibility": "world_readable"}), false),
            ("third_party_invite", "token", json!({}), true),
            ("third_party_invite", "token", json!({"display_name": "a"}), false),
        ] {
            let event = json!({"type": format!("m.room.{kind}"), "state_key": key, "content": content});
            assert_eq!(partner(event.clone()).is_some(), is_private, "{event}");
        }
    }
}
