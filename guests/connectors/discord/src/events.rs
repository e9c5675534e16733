//! Discord's messages and button presses, and the facts that the host needs from them.

use std::collections::BTreeMap;

use alice_sdk::documents::{Inbound, Sender};
use alice_sdk::{Failure, Result, Value, config, json, log, runtime};
use chat_kit::inbound::{self, Handed, RemoteFile};
use chat_kit::{Setback, button, quote, styled};
use serde::Deserialize;

use crate::channel::{button_row, quiet};
use crate::rest::{self, Rest};
use crate::session::Memory;

/// An id holds the milliseconds since this time.
const EPOCH_MS: i64 = 1_420_070_400_000;
const PRIVATE_CHANNEL: u64 = 1;
const THREADS: [u64; 3] = [10, 11, 12];
/// An ordinary message and a reply. The rest are notices.
const WRITTEN_BY_PEOPLE: [u8; 2] = [0, 19];
const BUTTON_PRESS: u64 = 3;
const ONLY_FOR_THE_PRESSER: u32 = 1 << 6;
const LONGEST_LABEL: usize = 80;
const CHATS_TO_CATCH_UP: usize = 25;
const PAGES_TO_CATCH_UP: usize = 5;
const PAGE: usize = 100;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    id: String,
    channel_id: String,
    r#type: u8,
    author: User,
    content: String,
    attachments: Vec<File>,
    referenced_message: Option<Box<Message>>,
    /// What was forwarded.
    message_snapshots: Option<Vec<Snapshot>>,
}

#[derive(Deserialize)]
struct Snapshot {
    message: Message,
}

impl Message {
    /// Its text with what it forwards or answers, whether its own words mention her, and its files.
    fn take_contents(&mut self, me: &str, handle: &str) -> (String, bool, Vec<File>) {
        let (mut text, mentioned) = with_handle(&self.content, me, handle);
        let mut files = std::mem::take(&mut self.attachments);
        for Snapshot { message } in self.message_snapshots.take().unwrap_or_default() {
            let gap = if text.is_empty() { "" } else { "\n\n" };
            text = format!("{text}{gap}Forwarded message:\n{}", quote::fenced(&message.content));
            files.extend(message.attachments);
        }
        let is_blank = text.is_empty() && files.is_empty();
        if let Some(quoted) =
            self.referenced_message.take().filter(|quoted| !is_blank && quoted.author.id != me)
        {
            let Message { author, content, .. } = *quoted;
            text = quote::replying(text, author.into_sender(me).name.as_deref(), &content);
        }
        (text, mentioned, files)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct User {
    id: String,
    username: Option<String>,
    global_name: Option<String>,
    bot: bool,
}

impl User {
    fn into_sender(self, me: &str) -> Sender {
        Sender {
            is_self: self.id == me,
            id: self.id,
            name: self.global_name.or(self.username),
            is_bot: self.bot,
        }
    }
}

#[derive(Deserialize)]
struct File {
    url: String,
    filename: String,
    content_type: Option<String>,
    size: u64,
}

impl File {
    fn into_remote(self) -> RemoteFile {
        let media_type = self.content_type.as_deref().and_then(|value| value.split(';').next());
        let media_type = media_type.unwrap_or("application/octet-stream").into();
        RemoteFile { source: self.url, name: self.filename, media_type, size: self.size }
    }
}

#[derive(Clone, Default)]
struct Place {
    private: bool,
    parent: Option<String>,
}

pub struct Events {
    handle: String,
    places: BTreeMap<String, Place>,
}

impl Events {
    pub fn new() -> Result<Self> {
        Ok(Self { handle: config::context()?.instance.handle, places: BTreeMap::new() })
    }

    /// Says whether the host took it.
    pub fn message(&mut self, rest: &Rest, memory: &mut Memory, data: &Value) -> Result<bool> {
        let taken = self.hand_over(rest, &memory.me, data)?;
        memory.newest = memory.newest.max(id_of(data));
        Ok(taken)
    }

    /// A new session does not repeat what was said while she was away, so her chats are read for it.
    pub fn catch_up(&mut self, rest: &Rest, memory: &mut Memory) -> Result<()> {
        if !memory.behind {
            return Ok(());
        }
        if let Some(since) = memory.newest {
            for chat in runtime::chats()?.iter().take(CHATS_TO_CATCH_UP) {
                self.read_since(rest, &memory.me, &chat.chat, since)?;
            }
        }
        memory.behind = false;
        memory.save()
    }

    fn read_since(&mut self, rest: &Rest, me: &str, channel: &str, mut after: u64) -> Result<()> {
        for _ in 0..PAGES_TO_CATCH_UP {
            let path = format!("/channels/{channel}/messages?after={after}&limit={PAGE}");
            let mut page: Vec<Value> = match rest.get_patiently(&path) {
                Err(Setback::Refused { message, .. }) => {
                    log!("What was said in {channel} meanwhile cannot be read. {message}");
                    break;
                }
                page => serde_json::from_value(page?)?,
            };
            page.sort_by_key(id_of);
            for message in &page {
                self.hand_over(rest, me, message)?;
            }
            match page.last().and_then(id_of) {
                Some(last) if page.len() == PAGE => after = last,
                _ => break,
            }
        }
        Ok(())
    }

    fn hand_over(&mut self, rest: &Rest, me: &str, data: &Value) -> Result<bool> {
        let message =
            Message::deserialize(data).inspect_err(|error| log!("A message is unreadable: {error}"));
        let Ok(mut message) = message else { return Ok(false) };
        let (text, mentioned, attachments) = message.take_contents(me, &self.handle);
        let Message { id, channel_id, r#type, author, .. } = message;
        if !WRITTEN_BY_PEOPLE.contains(&r#type) || text.is_empty() && attachments.is_empty() {
            return Ok(false);
        }
        let Place { private, parent } = self.place(rest, &channel_id)?;
        let facts = Inbound {
            chat: channel_id.clone(),
            parent_chat: parent,
            time_ms: id_of(data).map(|id| (id >> 22) as i64 + EPOCH_MS),
            reply_to: (!private).then(|| id.as_str().into()),
            id: Some(id),
            text,
            sender: Some(author.into_sender(me)),
            private,
            mentioned,
            ..Inbound::default()
        };
        let files: Vec<_> = attachments.into_iter().map(File::into_remote).collect();
        let handed = inbound::hand_over(facts, &files, |file| rest::download(&file.source))?;
        if let (Handed::Refused(reason), true) = (&handed, private) {
            courtesy(rest, &format!("/channels/{channel_id}/messages"), &quiet(reason));
        }
        Ok(matches!(handed, Handed::Taken))
    }

    fn place(&mut self, rest: &Rest, id: &str) -> Result<Place> {
        if let Some(known) = self.places.get(id) {
            return Ok(known.clone());
        }
        let channel = match rest.get_patiently(&format!("/channels/{id}")) {
            Err(Setback::Refused { .. }) => return Ok(Place::default()),
            channel => channel?,
        };
        let kind = channel["type"].as_u64().unwrap_or(0);
        // The parent of any other channel is only its category.
        let parent = channel["parent_id"].as_str().filter(|_| THREADS.contains(&kind)).map(String::from);
        let place = Place { private: kind == PRIVATE_CHANNEL, parent };
        self.places.insert(id.into(), place.clone());
        Ok(place)
    }

    pub fn interaction(&self, rest: &Rest, data: &Value) -> Result<()> {
        let user = data["member"].get("user").unwrap_or(&data["user"]);
        let (Ok(user), true) = (User::deserialize(user), data["type"] == BUTTON_PRESS) else { return Ok(()) };
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let pressed = button::press(
            &text(&data["data"]["custom_id"]),
            text(&data["channel_id"]),
            user.into_sender(""),
        )?;
        let response = if pressed.settled {
            let label = styled::head(&pressed.text, LONGEST_LABEL);
            let outcome =
                json!({"type": 2, "style": 2, "label": label, "custom_id": "settled", "disabled": true});
            json!({"type": 7, "data": {"components": button_row(&[outcome]), "allowed_mentions": {"parse": []}}})
        } else {
            let mut note = quiet(&pressed.text);
            note["flags"] = ONLY_FOR_THE_PRESSER.into();
            json!({"type": 4, "data": note})
        };
        courtesy(
            rest,
            &format!("/interactions/{}/{}/callback", text(&data["id"]), text(&data["token"])),
            &response,
        );
        Ok(())
    }
}

fn id_of(message: &Value) -> Option<u64> {
    message["id"].as_str()?.parse().ok()
}

/// Spells her mention as people see it, and says whether there was one. The ping of a reply is not one.
fn with_handle(content: &str, me: &str, handle: &str) -> (String, bool) {
    let name = format!("@{handle}");
    let text = content.replace(&format!("<@{me}>"), &name).replace(&format!("<@!{me}>"), &name);
    let mentioned = text != content;
    (text, mentioned)
}

/// A call whose failure must not make Discord repeat the event.
fn courtesy(rest: &Rest, path: &str, body: &Value) {
    if let Err(setback) = rest.call("POST", path, Some(body)) {
        log!("An answer was not shown: {}", Failure::from(setback));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(message: Value) -> (String, bool) {
        let (text, mentioned, _) = Message::deserialize(message).unwrap().take_contents("9", "alice");
        (text, mentioned)
    }

    #[test]
    fn only_her_own_mention_counts() {
        assert_eq!(with_handle("<@9> and <@!9>", "9", "alice"), ("@alice and @alice".into(), true));
        assert_eq!(
            with_handle("<@99> <@&9> @everyone", "9", "alice"),
            ("<@99> <@&9> @everyone".into(), false)
        );
    }

    #[test]
    fn a_reply_quotes_anyone_but_her() {
        let reply = |content: &str, id: &str| {
            let quoted = json!({"content": "<@9> hi", "author": {"id": id, "username": "guest"}});
            read(json!({"content": content, "referenced_message": quoted}))
        };
        assert_eq!(reply("so?", "1"), ("so?\n\nIn reply to:\n```quote\n> guest: <@9> hi\n```".into(), false));
        assert_eq!(reply("so?", "9"), ("so?".into(), false));
        assert_eq!(reply("<@9> /stop", "1"), ("@alice /stop".into(), true));
        assert_eq!(reply("", "1"), (String::new(), false));
    }

    #[test]
    fn a_forward_is_neither_a_command_nor_a_mention() {
        let snapshots = json!([{"message": {"content": "/stop <@9>"}}]);
        let forward = read(json!({"message_snapshots": snapshots, "referenced_message": null}));
        assert_eq!(forward, ("Forwarded message:\n```quote\n> /stop <@9>\n```".into(), false));
    }
}
