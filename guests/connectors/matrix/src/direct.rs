//! Each person's direct rooms, which Matrix keeps with her account as `m.direct`.

use alice_sdk::http::escape;
use alice_sdk::{Failure, Value, json};
use chat_kit::{SendError, SendResult};

use crate::api::Api;
use crate::room::Room;

/// Only this many of a person's latest rooms are tried before a new one is made.
const MAX_ROOMS_TRIED: usize = 5;

#[derive(Default)]
pub struct DirectRooms(pub Value);

fn path(me: &str) -> String {
    format!("/user/{}/account_data/m.direct", escape(me))
}

impl DirectRooms {
    pub fn fetch(api: &Api, me: &str) -> SendResult<Self> {
        match api.get(&path(me)) {
            Err(SendError::Refused { status: 404, .. }) => Ok(Self::default()),
            rooms => rooms.map(Self),
        }
    }

    /// The latest is last.
    pub fn of(&self, person: &str) -> Vec<&str> {
        self.0[person].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
    }

    /// Makes the room this person's latest, and returns the lists as they now are.
    pub fn add(api: &Api, me: &str, person: &str, room: &str) -> SendResult<Self> {
        let before = Self::fetch(api, me)?;
        let rooms = before.of(person).into_iter().filter(|other| *other != room).chain([room]).collect();
        let mut all = before.0.as_object().cloned().unwrap_or_default();
        all.insert(person.into(), rooms);
        let all = Value::Object(all);
        api.call("PUT", &path(me), &all)?;
        Ok(Self(all))
    }
}

/// A room that is private with this person and in which she can read their answer. She makes one if there is none.
pub fn open(api: &Api, me: &str, person: &str) -> SendResult<String> {
    for id in DirectRooms::fetch(api, me)?.of(person).into_iter().rev().take(MAX_ROOMS_TRIED) {
        let room = Room::fetch(api, id, me)?;
        // Only her homeserver can have encrypted a room of hers, and it would encrypt the next one too.
        if room.is_private_with(person) && (!room.is_encrypted || room.is_own) {
            return Ok(id.into());
        }
    }
    // With no power in it, the person can neither encrypt it nor add anyone by mistake.
    let room = json!({
        "preset": "private_chat",
        "is_direct": true,
        "invite": [person],
        "power_level_content_override": {"invite": 100},
    });
    let made = api.call("POST", "/createRoom", &room)?;
    let id = made["room_id"].as_str().ok_or_else(|| Failure::failed("The homeserver gave no room id."))?;
    DirectRooms::add(api, me, person, id)?;
    Ok(id.into())
}
