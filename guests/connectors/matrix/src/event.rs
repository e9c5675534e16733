//! A room's event, as the homeserver gives it.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// An id is a hash of 44 characters, or in old rooms a short one with its server's name.
const MAX_ID_BYTES: usize = 128;

/// Anyone in a room can send any JSON, so a field that cannot be read is left empty and fails nothing else.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Event {
    #[serde(rename = "event_id", deserialize_with = "or_default")]
    pub id: String,
    #[serde(rename = "type", deserialize_with = "or_default")]
    pub kind: String,
    #[serde(deserialize_with = "or_default")]
    pub sender: String,
    #[serde(deserialize_with = "or_default")]
    pub state_key: Option<String>,
    #[serde(rename = "origin_server_ts", deserialize_with = "or_default")]
    pub time_ms: i64,
    #[serde(deserialize_with = "or_default")]
    pub content: Value,
    #[serde(deserialize_with = "or_default")]
    unsigned: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Events {
    pub events: Vec<Event>,
}

fn or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(json: D) -> Result<T, D::Error> {
    Ok(serde_json::from_str(Box::<RawValue>::deserialize(json)?.get()).unwrap_or_default())
}

pub fn is_id(text: &str) -> bool {
    text.starts_with('$') && text.len() <= MAX_ID_BYTES && text.bytes().all(|byte| byte.is_ascii_graphic())
}

impl Event {
    /// The membership that it gives this user, unless it only changes their name or picture.
    pub fn new_membership(&self, user: &str) -> Option<&str> {
        let is_theirs = self.kind == "m.room.member" && self.state_key.as_deref() == Some(user);
        self.content["membership"].as_str().filter(|now| is_theirs && self.earlier_membership() != Some(now))
    }

    pub fn earlier_membership(&self) -> Option<&str> {
        self.unsigned["prev_content"]["membership"].as_str()
    }

    /// The event that it is related to in this way, such as `m.thread`.
    pub fn related(&self, how: &str) -> Option<&str> {
        let relation = &self.content["m.relates_to"];
        relation["event_id"].as_str().filter(|id| relation["rel_type"] == how && is_id(id))
    }

    /// The message that it answers. In a thread that is not simply the one before, but the first answers the root.
    pub fn answered(&self) -> Option<&str> {
        let relation = &self.content["m.relates_to"];
        let named = relation["m.in_reply_to"]["event_id"].as_str();
        match self.related("m.thread") {
            Some(root) if named.is_none_or(|named| named == root) => Some(root),
            Some(_) if relation["is_falling_back"] == true => None,
            _ => named,
        }
    }

    /// Its content as people now see it.
    pub fn latest_content(&self) -> &Value {
        let edit = &self.unsigned["m.relations"]["m.replace"];
        let edited = edit["content"].get("m.new_content").filter(|_| edit["sender"] == self.sender.as_str());
        edited.filter(|_| !self.is_deleted()).unwrap_or(&self.content)
    }

    pub fn is_deleted(&self) -> bool {
        self.content.as_object().is_some_and(|content| content.is_empty())
    }
}
