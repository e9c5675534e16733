//! Writes to one person, room or thread.

use std::cell::RefCell;
use std::time::Duration;

use alice_sdk::documents::{Attachment, Delivery};
use alice_sdk::http::escape;
use alice_sdk::{Failure, Result, Value, json, log, random, store, time};
use chat_kit::button::Button;
use chat_kit::{SendError, SendResult, Surface, limit};
use serde::{Deserialize, Serialize};

use crate::api::{Api, in_room};
use crate::direct;
use crate::render::{self, Part};
use crate::room::Room;

/// The field in which a request has its approval's id, for when someone reacts to it.
pub const APPROVAL: &str = "alice.approval";
pub const APPROVE: &str = "✅";
pub const DENY: &str = "❌";

/// Synapse lets an account send ten events at once and then one in five seconds, over all its rooms. Previews
/// get three at once and half of that rate: each adds to a debt that runs down with time.
const PREVIEW_COST_MS: i64 = 10_000;
const MAX_PREVIEW_DEBT_MS: i64 = 3 * PREVIEW_COST_MS;
/// The store's key for the time when the debt is paid.
const PREVIEWS_PAID_AT: &str = "preview/paid-at";
/// After a rate limit, previews wait this much longer than replies do.
const PREVIEW_PAUSE_SECONDS: f64 = 30.0;
const PREVIEW_LIMIT: &str = "preview/limit";
/// A little longer than the time between two renewals.
const TYPING_MS: u32 = 8000;
/// How often the first message is posted anew because someone has deleted it.
const MAX_REPOSTS: usize = 3;

/// Where the message that a delivery answers is.
#[derive(Serialize, Deserialize)]
pub struct ReplyTo {
    pub room: String,
    pub event: String,
}

pub fn thread_id(chat: &str, root: &str) -> String {
    format!("{chat}/{root}")
}

/// A chat's person or room, and its thread's root. Only the part of a user id before its colon can have a slash.
fn split_id(chat: &str) -> (&str, Option<&str>) {
    let server = if chat.starts_with('@') { chat.find(':').unwrap_or(0) } else { 0 };
    match chat[server..].find("/$") {
        Some(slash) => (&chat[..server + slash], Some(&chat[server + slash + 1..])),
        None => (chat, None),
    }
}

pub struct Chat {
    api: Api,
    /// A person's id or a room's.
    to: String,
    thread: Option<String>,
    delivery: String,
    reply_to: Option<ReplyTo>,
    approval: Option<String>,
    /// The room that was last used.
    room: RefCell<Option<String>>,
    typing_in: RefCell<Option<String>>,
}

impl Chat {
    pub fn of(delivery: &Delivery) -> Result<Self> {
        let (to, thread) = split_id(&delivery.chat);
        if !to.starts_with(['@', '!']) {
            let ids = "a person's, such as @name:server, or a room's, which starts with `!`";
            return Err(Failure::rejected(format!("{to} is not a Matrix id: {ids}.")));
        }
        let reply_to = delivery.reply_to.as_ref().and_then(|address| ReplyTo::deserialize(address).ok());
        Ok(Self {
            api: Api::new()?,
            to: to.into(),
            thread: thread.map(String::from),
            delivery: delivery.id.clone(),
            approval: delivery.approval.as_ref().map(|approval| approval.id.clone()),
            room: RefCell::new(reply_to.as_ref().map(|question| question.room.clone())),
            reply_to,
            typing_in: RefCell::default(),
        })
    }

    fn is_private(&self) -> bool {
        self.to.starts_with('@')
    }

    /// A person's room is checked before every event, since someone may have been invited while she wrote.
    fn room(&self) -> SendResult<String> {
        if !self.is_private() {
            return Ok(self.to.clone());
        }
        let (me, last) = (self.api.me()?, self.room.borrow().clone());
        let room = match last {
            Some(room) if Room::fetch(&self.api, &room, &me)?.is_private_with(&self.to) => room,
            _ => direct::open(&self.api, &me, &self.to)?,
        };
        self.room.replace(Some(room.clone()));
        Ok(room)
    }

    /// Other bots do not answer a notice. But a notice makes no sound, so one person gets ordinary text.
    fn content(&self, part: &Part) -> Value {
        part.content(if self.is_private() { "m.text" } else { "m.notice" })
    }

    fn send(&self, room: &str, kind: &str, transaction: &str, content: &Value) -> SendResult<String> {
        let sent = self.api.send(room, kind, &format!("{}-{transaction}", self.delivery), content);
        if let Err(SendError::Wait(wait)) = &sent {
            limit::hold(PREVIEW_LIMIT, wait.as_secs_f64() + PREVIEW_PAUSE_SECONDS);
        }
        sent
    }

    /// Posts in the thread, and in a group as a reply to the question.
    fn post_related(
        &self,
        room: &str,
        step: usize,
        transaction: &str,
        content: &Value,
    ) -> SendResult<String> {
        let question = self.reply_to.as_ref().filter(|question| question.room == room);
        let question = question.map(|question| &question.event);
        let mut related = content.clone();
        related["m.relates_to"] = match (&self.thread, question) {
            (Some(root), _) => json!({
                "rel_type": "m.thread",
                "event_id": root,
                "is_falling_back": true,
                "m.in_reply_to": {"event_id": question.unwrap_or(root)},
            }),
            (None, Some(event)) if step == 0 && !self.is_private() => {
                json!({"m.in_reply_to": {"event_id": event}})
            }
            (None, _) => return self.send(room, "m.room.message", transaction, content),
        };
        match self.send(room, "m.room.message", transaction, &related) {
            // The thread is in another room, or its root cannot have one.
            Err(SendError::Refused { status: 400, .. }) => {
                self.send(room, "m.room.message", transaction, content)
            }
            sent => sent,
        }
    }

    /// An earlier try may have used the transaction for a preview, which then has to be edited.
    fn post_first(&self, room: &str, content: &Value) -> SendResult<String> {
        for attempt in 0..MAX_REPOSTS {
            let id = self.post_related(room, 0, &format!("0.{attempt}"), content)?;
            match self.api.event(room, &id)? {
                Some(posted) if posted.is_deleted() => continue,
                Some(posted) if posted.latest_content()["formatted_body"] != content["formatted_body"] => {
                    self.replace(room, &id, content)?;
                }
                _ => {}
            }
            return Ok(id);
        }
        Err(SendError::Refused {
            status: 410,
            message: "The message was deleted each time it was posted.".into(),
        })
    }

    /// Repeating an edit changes nothing, so each has a transaction of its own.
    fn replace(&self, room: &str, event: &str, content: &Value) -> SendResult<()> {
        let text = |field: &str| content[field].as_str().unwrap_or_default();
        let mut edit = render::quiet(text("msgtype"), &format!("* {}", text("body")));
        edit["m.new_content"] = content.clone();
        edit["m.relates_to"] = json!({"rel_type": "m.replace", "event_id": event});
        self.send(room, "m.room.message", &format!("edit.{:x}", random::u64()), &edit).map(drop)
    }

    /// Puts the two reactions under a request, so that one tap answers it. The request is whole without them.
    fn offer_reactions(&self, room: &str, request: &str) {
        for (index, key) in [APPROVE, DENY].into_iter().enumerate() {
            let reaction =
                json!({"m.relates_to": {"rel_type": "m.annotation", "event_id": request, "key": key}});
            if let Err(error) = self.send(room, "m.reaction", &format!("reaction.{index}"), &reaction) {
                return log!("A reaction was not offered: {}", Failure::from(error));
            }
        }
    }

    fn set_typing(&self, room: &str, typing: &Value) -> SendResult<()> {
        self.api.call("PUT", &in_room(room, &format!("typing/{}", escape(&self.api.me()?))), typing).map(drop)
    }

    /// A message does not end it, as it does on other services.
    pub fn stop_typing(&self) {
        if let Some(Err(error)) =
            self.typing_in.take().map(|room| self.set_typing(&room, &json!({"typing": false})))
        {
            log!("Her typing was not ended: {}", Failure::from(error));
        }
    }
}

/// A message's id here is its room's and its event's, with a space between them.
fn split_message(message: &str) -> (&str, &str) {
    message.rsplit_once(' ').unwrap_or_default()
}

impl Surface for Chat {
    type Part = Part;

    fn split(&self, markdown: &str) -> Vec<Part> {
        render::parts(markdown)
    }

    fn post(&self, step: usize, part: &Part, buttons: Option<&[Button; 2]>) -> SendResult<String> {
        let (room, mut content) = (self.room()?, self.content(part));
        if buttons.is_some() {
            let hint = format!(
                "Or react with {APPROVE} or {DENY}. If your app refuses a command, type ! for its /."
            );
            let (html, plain) = (format!("{}<br>{hint}", part.html), format!("{}\n{hint}", part.plain));
            content = self.content(&Part { html, plain });
            content[APPROVAL] = json!(self.approval);
        }
        let event = match step {
            0 => self.post_first(&room, &content)?,
            _ => self.post_related(&room, step, &step.to_string(), &content)?,
        };
        if buttons.is_some() {
            self.offer_reactions(&room, &event);
        }
        Ok(format!("{room} {event}"))
    }

    /// The homeserver takes an edit of a deleted message, which no client then shows.
    fn edit(&self, message: &str, part: &Part, _: Option<&[Button; 2]>) -> SendResult<()> {
        let (room, event) = split_message(message);
        self.room.replace(Some(room.into()));
        if self.api.event(room, event)?.is_some_and(|preview| preview.is_deleted()) || self.room()? != room {
            let message = "The message was deleted, or its room is no longer private.".into();
            return Err(SendError::Refused { status: 410, message });
        }
        self.replace(room, event, &self.content(part))
    }

    fn delete(&self, message: &str) -> SendResult<()> {
        let (room, event) = split_message(message);
        let path = in_room(room, &format!("redact/{}/{}", escape(event), escape(&self.delivery)));
        self.api.call("PUT", &path, &json!({})).map(drop)
    }

    fn upload(&self, step: usize, attachment: &Attachment, bytes: &[u8]) -> SendResult<()> {
        let Attachment { name, media_type, .. } = attachment;
        let kind = match media_type.split_once('/') {
            Some(("image", "png" | "jpeg" | "gif" | "webp")) => "m.image",
            Some(("audio", _)) => "m.audio",
            Some(("video", _)) => "m.video",
            _ => "m.file",
        };
        let mut content = render::quiet(kind, name);
        content["filename"] = name.as_str().into();
        content["info"] = json!({"mimetype": media_type, "size": bytes.len()});
        content["url"] = self.api.upload(name, media_type, bytes)?;
        self.post_related(&self.room()?, step, &format!("file.{step}"), &content).map(drop)
    }

    /// It says nothing private, so the room is not checked again.
    fn typing(&self) -> SendResult<()> {
        let known = self.room.borrow().clone();
        let room = known.map_or_else(|| self.room(), Ok)?;
        self.set_typing(&room, &json!({"typing": true, "timeout": TYPING_MS}))?;
        self.typing_in.replace(Some(room));
        Ok(())
    }

    fn reserve_preview(&self) -> SendResult<()> {
        limit::check(&[PREVIEW_LIMIT])?;
        let (stored, now) = (store::get(PREVIEWS_PAID_AT)?, time::now_ms());
        let paid_at = stored.as_ref().and_then(|time| serde_json::from_slice(time).ok()).unwrap_or(now);
        let debt = (paid_at - now).max(0) + PREVIEW_COST_MS;
        let new = (now + debt).to_string();
        if debt <= MAX_PREVIEW_DEBT_MS
            && store::compare_and_swap(PREVIEWS_PAID_AT, stored.as_deref(), Some(new.as_bytes()))?
        {
            return Ok(());
        }
        Err(SendError::wait_seconds((debt - MAX_PREVIEW_DEBT_MS) as f64 / 1000.0))
    }

    fn pace(&self) -> Duration {
        Duration::from_secs(2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threads_id_splits_into_its_chat_and_its_root() {
        for chat in ["@a:x.org", "@a/$b:x.org", "!room:x.org", "!hash"] {
            assert_eq!(split_id(chat), (chat, None));
            assert_eq!(split_id(&thread_id(chat, "$r/$s:y")), (chat, Some("$r/$s:y")));
        }
    }
}
