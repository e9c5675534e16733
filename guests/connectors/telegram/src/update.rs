//! Telegram's updates, and the facts that the host needs from them.

use alice_sdk::documents::{Inbound, Sender};
use chat_kit::inbound::RemoteFile;
use chat_kit::quote;
use serde::Deserialize;

use crate::chat;

#[derive(Deserialize)]
pub struct Update {
    pub message: Option<Message>,
    pub callback_query: Option<Press>,
}

#[derive(Deserialize)]
pub struct Press {
    pub id: String,
    pub from: User,
    pub message: Option<Message>,
    #[serde(default)]
    pub data: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct User {
    id: i64,
    is_bot: bool,
    first_name: Option<String>,
    username: String,
}

impl User {
    pub fn as_sender(&self) -> Sender {
        Sender { id: self.id.to_string(), name: self.first_name.clone(), is_bot: self.is_bot, is_self: false }
    }

    fn is_named(&self, name: &str) -> bool {
        self.username.eq_ignore_ascii_case(name)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Message {
    pub message_id: i64,
    pub chat: Place,
    date: i64,
    from: Option<User>,
    /// An anonymous admin's group, or a channel. `from` is then a placeholder.
    sender_chat: Option<Place>,
    reply_to_message: Option<Box<Message>>,
    media_group_id: Option<String>,
    message_thread_id: Option<i64>,
    is_topic_message: bool,
    #[serde(alias = "caption")]
    text: String,
    #[serde(alias = "caption_entities")]
    entities: Vec<Entity>,
    forward_origin: Option<serde::de::IgnoredAny>,
    /// From the smallest size to the largest.
    photo: Vec<File>,
    document: Option<File>,
    #[serde(alias = "voice", alias = "video", alias = "video_note")]
    audio: Option<File>,
    migrate_to_chat_id: Option<i64>,
    migrate_from_chat_id: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Place {
    pub id: i64,
    r#type: String,
    title: Option<String>,
}

#[derive(Deserialize)]
struct Entity {
    r#type: String,
    offset: usize,
    length: usize,
    user: Option<User>,
}

#[derive(Deserialize)]
struct File {
    file_id: String,
    file_name: Option<String>,
    mime_type: Option<String>,
    file_size: Option<u64>,
}

impl Message {
    /// The old id and the new, when a group has become a supergroup.
    pub fn migration(&self) -> Option<(i64, i64)> {
        let to = self.migrate_to_chat_id.map(|new| (self.chat.id, new));
        to.or(self.migrate_from_chat_id.map(|old| (old, self.chat.id)))
    }

    /// The host's name for its chat or topic, and for a topic its parent.
    pub fn place_in(&self, chat: i64) -> (String, Option<String>) {
        // Outside topics, a thread id only marks a chain of replies.
        let topic = self.message_thread_id.filter(|_| self.is_topic_message);
        (chat::name(chat, topic), topic.map(|_| chat.to_string()))
    }

    /// A name that the items of one album share.
    pub fn album(&self) -> Option<String> {
        self.media_group_id.as_ref().map(|id| format!("album/{}/{id}", self.chat.id))
    }

    fn sender(&self, me: &User) -> Option<Sender> {
        match &self.sender_chat {
            // Its bare id may be in `chatIds`, which also names owners.
            Some(chat) => Some(Sender {
                id: format!("chat:{}", chat.id),
                name: chat.title.clone(),
                is_bot: false,
                is_self: false,
            }),
            None => self.from.as_ref().map(|from| Sender { is_self: from.id == me.id, ..from.as_sender() }),
        }
    }

    pub fn file(&self) -> Option<RemoteFile> {
        let (file, name, media_type) = match self.photo.last() {
            Some(photo) => (photo, "photo.jpg", "image/jpeg"),
            None => (self.document.as_ref().or(self.audio.as_ref())?, "file", "application/octet-stream"),
        };
        Some(RemoteFile {
            source: file.file_id.clone(),
            name: file.file_name.as_deref().unwrap_or(name).into(),
            media_type: file.mime_type.as_deref().unwrap_or(media_type).into(),
            size: file.file_size.unwrap_or(0),
        })
    }

    /// `None` when there is nothing to read, as in a sticker or a notice that someone joined.
    pub fn facts(&self, me: &User, handle: &str) -> Option<Inbound> {
        if self.text.is_empty() && self.file().is_none() {
            return None;
        }
        let (text, mentioned) = match self.forward_origin {
            // Someone else's words are neither a command nor a call to her.
            Some(_) => (format!("Forwarded message:\n{}", self.text), false),
            None => self.addressed_to(me, handle),
        };
        let (chat, parent_chat) = self.place_in(self.chat.id);
        let private = self.chat.r#type == "private" && self.sender_chat.is_none();
        Some(Inbound {
            chat,
            parent_chat,
            // Message ids start again with a new bot, and in a new supergroup.
            id: Some(format!("{}@{}", self.message_id, self.date)),
            text: self.with_quote(text, me),
            sender: self.sender(me),
            private,
            mentioned,
            time_ms: Some(self.date.saturating_mul(1000)),
            reply_to: (!private).then(|| self.message_id.into()),
            ..Inbound::default()
        })
    }

    fn with_quote(&self, text: String, me: &User) -> String {
        let Some(quoted) = &self.reply_to_message else { return text };
        match quoted.sender(me) {
            Some(author) if author.is_self => text,
            author => quote::replying(text, author.and_then(|author| author.name).as_deref(), &quoted.text),
        }
    }

    /// The text, with her handle for her username and no name on a command, and whether it names her.
    fn addressed_to(&self, me: &User, handle: &str) -> (String, bool) {
        let units: Vec<u16> = self.text.encode_utf16().collect();
        let (mut text, mut copied, mut mentioned) = (String::new(), 0, false);
        for entity in &self.entities {
            let end = entity.offset.saturating_add(entity.length);
            let covered = String::from_utf16_lossy(units.get(entity.offset..end).unwrap_or_default());
            let respelled = match (entity.r#type.as_str(), covered.split_once('@')) {
                ("mention", Some((_, name))) if me.is_named(name) => format!("@{handle}"),
                ("text_mention", _) if entity.user.as_ref().is_some_and(|user| user.id == me.id) => {
                    format!("@{handle}")
                }
                ("bot_command", Some((command, name))) if me.is_named(name) => command.to_owned(),
                _ => continue,
            };
            mentioned = true;
            if let Some(before) = units.get(copied..entity.offset) {
                text += &String::from_utf16_lossy(before);
                text += &respelled;
                copied = end;
            }
        }
        text += &String::from_utf16_lossy(units.get(copied..).unwrap_or_default());
        (text, mentioned)
    }
}

#[cfg(test)]
mod tests {
    use alice_sdk::{Value, json};

    use super::*;

    fn facts(mut message: Value) -> Option<Inbound> {
        message["chat"] = json!({"id": -5, "type": "supergroup"});
        let me = User { id: 9, username: "her_bot".into(), ..User::default() };
        Message::deserialize(message).unwrap().facts(&me, "alice")
    }

    fn read(text: &str, kind: &str, offset: usize, length: usize) -> (String, bool) {
        let entity = json!({"type": kind, "offset": offset, "length": length});
        let facts = facts(json!({"caption": text, "caption_entities": [entity]})).unwrap();
        (facts.text, facts.mentioned)
    }

    #[test]
    fn a_mention_is_found_by_utf16_offsets() {
        assert!(read("😀😀 @Her_Bot hi", "mention", 5, 8).1);
        assert!(!read("@her_bot2 hi", "mention", 0, 9).1);
        assert!(!read("@her_bot", "code", 0, 8).1);
        assert!(!read("@her_bot", "mention", 3, usize::MAX).1);
    }

    #[test]
    fn only_her_own_name_is_taken_off_a_command() {
        assert_eq!(read("/pair@her_bot 12", "bot_command", 0, 13), ("/pair 12".into(), true));
        assert_eq!(read("/new@other_bot", "bot_command", 0, 14), ("/new@other_bot".into(), false));
    }

    #[test]
    fn a_forwarded_command_is_not_a_command() {
        let forwarded = facts(json!({"text": "/approve 1", "forward_origin": {"type": "user"}}));
        assert_eq!(forwarded.unwrap().text, "Forwarded message:\n/approve 1");
    }

    #[test]
    fn a_thread_is_a_chat_of_its_own_only_in_a_topic() {
        let topic = facts(json!({"text": "a", "message_thread_id": 7, "is_topic_message": true})).unwrap();
        assert_eq!((topic.chat.as_str(), topic.parent_chat.as_deref()), ("-5_7", Some("-5")));
        let replies = facts(json!({"text": "a", "message_thread_id": 7})).unwrap();
        assert_eq!((replies.chat.as_str(), replies.parent_chat), ("-5", None));
    }

    #[test]
    fn a_message_with_nothing_to_read_is_skipped() {
        assert_eq!(facts(json!({"sticker": {"file_id": "s"}})), None);
        assert!(facts(json!({"voice": {"file_id": "v"}})).is_some());
    }

    #[test]
    fn her_username_becomes_her_handle() {
        assert_eq!(read("@Her_Bot /stop", "mention", 0, 8), ("@alice /stop".into(), true));
        assert_eq!(read("😀 @her_bot2 @her_bot!", "mention", 13, 8).0, "😀 @her_bot2 @alice!");
    }

    #[test]
    fn a_chat_that_speaks_is_not_a_bot_herself_or_a_listed_id() {
        let message = json!({"text": "a", "from": {"id": 9, "is_bot": true}, "sender_chat": {"id": -5, "title": "Club"}});
        let sender = facts(message).unwrap().sender.unwrap();
        assert_eq!((sender.id.as_str(), sender.name.as_deref()), ("chat:-5", Some("Club")));
        assert!(!sender.is_bot && !sender.is_self);
    }

    #[test]
    fn a_reply_quotes_anyone_but_her() {
        let reply_to = |id: i64| {
            let entities = json!([{"type": "mention", "offset": 0, "length": 8}]);
            let quoted = json!({"text": "@her_bot hi", "entities": entities, "from": {"id": id, "first_name": "guest"}});
            let facts = facts(json!({"text": "so?", "reply_to_message": quoted})).unwrap();
            (facts.text, facts.mentioned)
        };
        assert_eq!(reply_to(1), ("so?\n\nIn reply to:\n```quote\n> guest: @her_bot hi\n```".into(), false));
        assert_eq!(reply_to(9), ("so?".into(), false));
    }

    #[test]
    fn an_album_is_named_within_its_chat() {
        let album = |message: Value| Message::deserialize(message).unwrap().album();
        assert_eq!(album(json!({"chat": {"id": -5}, "media_group_id": "7"})).as_deref(), Some("album/-5/7"));
        assert_eq!(album(json!({"chat": {"id": -5}})), None);
    }
}
