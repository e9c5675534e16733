//! Writes to one channel, thread or private chat.

use std::cell::Cell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use alice_sdk::documents::{Attachment, Delivery};
use alice_sdk::{Failure, Result, Value, json};
use chat_kit::button::Button;
use chat_kit::multipart::File;
use chat_kit::{SendError, SendResult, Surface};

use crate::render;
use crate::rest::Rest;

/// An embed would make Discord fetch any address that she was talked into writing.
pub const SUPPRESS_EMBEDS: u32 = 1 << 2;
const GREEN: u8 = 3;
const RED: u8 = 4;

/// A message that pings nobody, whatever it says.
pub fn quiet(content: &str) -> Value {
    json!({"content": content, "allowed_mentions": {"parse": []}, "flags": SUPPRESS_EMBEDS})
}

pub fn button_row(buttons: &[Value]) -> Value {
    json!([{"type": 1, "components": buttons}])
}

pub struct Channel {
    rest: Rest,
    path: String,
    delivery: String,
    reply_to: Option<Value>,
    /// Once a preview is found deleted, its nonce would only bring back the deleted message.
    lost_preview: Cell<bool>,
}

impl Channel {
    pub fn of(delivery: &Delivery) -> Result<Self> {
        let id: u64 = delivery.chat.parse().map_err(|_| {
            Failure::rejected(format!("{} is not a Discord channel id, which is all digits.", delivery.chat))
        })?;
        Ok(Self {
            rest: Rest::new()?,
            path: format!("/channels/{id}"),
            delivery: delivery.id.clone(),
            reply_to: delivery.reply_to.clone(),
            lost_preview: Cell::new(false),
        })
    }

    /// Discord answers a repeated nonce with the earlier message, and posts nothing.
    fn once(&self, step: usize, mut message: Value) -> Value {
        let mut hasher = DefaultHasher::new();
        (&self.delivery, step, step == 0 && self.lost_preview.get()).hash(&mut hasher);
        message["nonce"] = format!("{:016x}", hasher.finish()).into();
        message["enforce_nonce"] = true.into();
        if let Some(question) = self.reply_to.as_ref().filter(|_| step == 0) {
            message["message_reference"] = json!({"message_id": question, "fail_if_not_exists": false});
        }
        message
    }
}

fn message(text: &str, buttons: Option<&[Button; 2]>) -> Value {
    let mut message = quiet(text);
    if let Some(buttons) = buttons {
        message["components"] = button_row(&buttons.each_ref().map(|Button { label, data, approves }| {
            json!({"type": 2, "style": if *approves { GREEN } else { RED }, "label": label, "custom_id": data})
        }));
    }
    message
}

impl Surface for Channel {
    type Part = String;

    fn split(&self, markdown: &str) -> Vec<String> {
        render::parts(markdown)
    }

    fn post(&self, step: usize, part: &String, buttons: Option<&[Button; 2]>) -> SendResult<String> {
        let body = self.once(step, message(part, buttons));
        let posted = self.rest.call("POST", &format!("{}/messages", self.path), Some(&body))?;
        let id = posted["id"].as_str().ok_or_else(|| Failure::failed("Discord gave the message no id."))?;
        // The nonce found a preview that was posted just before a crash.
        if posted["content"].as_str().is_some_and(|content| content.trim() != part.trim()) {
            let can_post_anew = step == 0 && !self.lost_preview.get();
            match self.edit(id, part, buttons) {
                Err(SendError::Refused { .. }) if can_post_anew => return self.post(step, part, buttons),
                edited => edited?,
            }
        }
        Ok(id.into())
    }

    fn edit(&self, id: &str, part: &String, buttons: Option<&[Button; 2]>) -> SendResult<()> {
        let edited =
            self.rest.call("PATCH", &format!("{}/messages/{id}", self.path), Some(&message(part, buttons)));
        if let Err(SendError::Refused { .. }) = edited {
            self.lost_preview.set(true);
        }
        edited.map(drop)
    }

    fn delete(&self, id: &str) -> SendResult<()> {
        self.rest.call("DELETE", &format!("{}/messages/{id}", self.path), None).map(drop)
    }

    fn upload(&self, step: usize, attachment: &Attachment, bytes: &[u8]) -> SendResult<()> {
        let file = File { field: "files[0]", attachment, bytes };
        self.rest.upload(&format!("{}/messages", self.path), &self.once(step, quiet("")), &file).map(drop)
    }

    fn typing(&self) -> SendResult<()> {
        self.rest.call("POST", &format!("{}/typing", self.path), None).map(drop)
    }

    /// A channel takes about five edits in five seconds.
    fn pace(&self) -> Duration {
        Duration::from_millis(1200)
    }
}
