//! Writes to one chat or topic.

use std::cell::Cell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use alice_sdk::documents::{Attachment, Delivery};
use alice_sdk::{Failure, Result, Value, json};
use chat_kit::button::Button;
use chat_kit::multipart::File;
use chat_kit::{SendError, SendResult, Surface, expiring};

use crate::api::Api;
use crate::render::{self, Part};

const MAX_PHOTO_BYTES: usize = 10_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topic {
    Forum(i64),
    /// One subscriber's conversation, in the chat for direct messages to a channel.
    Direct(i64),
}

impl Topic {
    /// Sends a message into this topic.
    pub fn add_to(self, parameters: &mut Value) {
        match self {
            Self::Forum(id) => parameters["message_thread_id"] = id.into(),
            Self::Direct(id) => parameters["direct_messages_topic_id"] = id.into(),
        }
    }
}

/// The host knows a chat as `ID`, and a topic as `ID_TOPIC` or `ID_dTOPIC`.
pub fn name(chat: i64, topic: Option<Topic>) -> String {
    match topic {
        None => chat.to_string(),
        Some(Topic::Forum(topic)) => format!("{chat}_{topic}"),
        Some(Topic::Direct(topic)) => format!("{chat}_d{topic}"),
    }
}

fn parse(name: &str) -> Option<(i64, Option<Topic>)> {
    let Some((chat, topic)) = name.split_once('_') else { return Some((name.parse().ok()?, None)) };
    let topic = match topic.strip_prefix('d') {
        Some(id) => Topic::Direct(id.parse().ok()?),
        None => Topic::Forum(topic.parse().ok()?),
    };
    Some((chat.parse().ok()?, Some(topic)))
}

pub struct Chat {
    api: Api,
    id: i64,
    topic: Option<Topic>,
    reply_to: Option<i64>,
    /// `None` where drafts do not work: in groups, and on servers that have refused one.
    draft_id: Cell<Option<u32>>,
}

impl Chat {
    pub fn of(delivery: &Delivery) -> Result<Self> {
        let (id, topic) = parse(&delivery.chat).ok_or_else(|| {
            Failure::rejected(format!("{} is not a Telegram chat id, such as 42 or -100123.", delivery.chat))
        })?;
        let mut hasher = DefaultHasher::new();
        delivery.id.hash(&mut hasher);
        let draft_id = Cell::new((id > 0).then_some(hasher.finish() as u32 >> 1 | 1));
        let reply_to = delivery.reply_to.as_ref().and_then(Value::as_i64);
        Ok(Self { api: Api::new()?, id, topic, reply_to, draft_id })
    }

    fn addressed(&self, mut parameters: Value) -> Value {
        parameters["chat_id"] = self.id.into();
        if let Some(topic) = self.topic {
            topic.add_to(&mut parameters);
        }
        parameters
    }

    /// Sends HTML, and plain text if Telegram does not take that.
    fn write(
        &self,
        method: &str,
        mut plain: Value,
        part: &Part,
        buttons: Option<&[Button; 2]>,
    ) -> SendResult<Value> {
        if let Some(buttons) = buttons {
            let row =
                buttons.each_ref().map(|button| json!({"text": button.label, "callback_data": button.data}));
            plain["reply_markup"] = json!({ "inline_keyboard": [row] });
        }
        let mut rich = plain.clone();
        rich["text"] = part.html.as_str().into();
        rich["parse_mode"] = "HTML".into();
        plain["text"] = part.plain.as_str().into();
        let mut written = self.api.call(method, rich);
        if matches!(&written, Err(SendError::Refused { status: 400, .. })) && !is_unchanged(&written) {
            written = self.api.call(method, plain);
        }
        if is_unchanged(&written) { Ok(Value::Null) } else { written }
    }

    fn message(&self, id: &str) -> Value {
        json!({"chat_id": self.id, "message_id": id.parse::<i64>().unwrap_or_default()})
    }
}

fn is_unchanged(written: &SendResult<Value>) -> bool {
    matches!(written, Err(SendError::Refused { message, .. }) if message.contains("message is not modified"))
}

impl Surface for Chat {
    type Part = Part;

    fn split(&self, markdown: &str) -> Vec<Part> {
        render::parts(markdown)
    }

    fn post(&self, step: usize, part: &Part, buttons: Option<&[Button; 2]>) -> SendResult<String> {
        let mut parameters = self.addressed(json!({}));
        if let Some(message) = self.reply_to.filter(|_| step == 0) {
            parameters["reply_parameters"] =
                json!({"message_id": message, "allow_sending_without_reply": true});
        }
        Ok(self.write("sendMessage", parameters, part, buttons)?["message_id"].to_string())
    }

    fn edit(&self, message: &str, part: &Part, buttons: Option<&[Button; 2]>) -> SendResult<()> {
        self.write("editMessageText", self.message(message), part, buttons).map(drop)
    }

    fn delete(&self, message: &str) -> SendResult<()> {
        self.api.call("deleteMessage", self.message(message)).map(drop)
    }

    fn upload(&self, _: usize, attachment: &Attachment, bytes: &[u8]) -> SendResult<()> {
        let send = |method, field| {
            let file = File { field, attachment, bytes };
            self.api.call_with(method, self.addressed(json!({})), Some(&file)).map(drop)
        };
        let is_photo = matches!(attachment.media_type.as_str(), "image/jpeg" | "image/png");
        match (is_photo && bytes.len() <= MAX_PHOTO_BYTES).then(|| send("sendPhoto", "photo")) {
            // A photo is refused when it is very large or narrow.
            None | Some(Err(SendError::Refused { .. })) => send("sendDocument", "document"),
            Some(sent) => sent,
        }
    }

    fn typing(&self) -> SendResult<()> {
        // Telegram has no such sign in a channel's direct messages.
        if matches!(self.topic, Some(Topic::Direct(_))) {
            return Ok(());
        }
        self.api.call("sendChatAction", self.addressed(json!({ "action": "typing" }))).map(drop)
    }

    fn sketch(&self, part: &Part) -> SendResult<bool> {
        let Some(draft_id) = self.draft_id.get() else { return Ok(false) };
        let draft = json!({"draft_id": draft_id, "text": part.html, "parse_mode": "HTML"});
        match self.api.call("sendMessageDraft", self.addressed(draft)) {
            Ok(_) => {}
            Err(wait @ SendError::Wait(_)) => return Err(wait),
            Err(_) => self.draft_id.set(None),
        }
        Ok(self.draft_id.get().is_some())
    }

    /// The topics of a group share its limit, so they share one pace.
    fn reserve_preview(&self) -> SendResult<()> {
        if self.id > 0 {
            return Ok(());
        }
        let wait = expiring::claim(&format!("preview/{}", self.id), self.pace())?;
        wait.map_or(Ok(()), |wait| Err(SendError::Wait(wait)))
    }

    /// Telegram allows about one message a second in a chat. Of a group's 20 a minute, previews take 12.
    fn pace(&self) -> Duration {
        Duration::from_secs(if self.id > 0 { 1 } else { 5 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_holds_the_chat_and_the_topic() {
        for (chat, topic) in
            [(42, None), (-1_001_234_567_890, Some(Topic::Forum(7))), (-5, Some(Topic::Direct(7)))]
        {
            assert_eq!(parse(&name(chat, topic)), Some((chat, topic)));
        }
        assert_eq!(parse("@channel"), None);
        assert_eq!(parse("42_"), None);
    }
}
