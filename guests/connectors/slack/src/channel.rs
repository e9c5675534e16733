//! Writes to one channel, thread or direct message.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use alice_sdk::documents::{Attachment, Delivery};
use alice_sdk::http::Request;
use alice_sdk::{Failure, Result, Value, json, log, time};
use chat_kit::button::Button;
use chat_kit::{SendError, SendResult, Surface, expiring, limit};
use serde::{Deserialize, Serialize};

use crate::address::Chat;
use crate::api::{self, Api, BAD_BLOCKS};
use crate::render::{self, Part};
use crate::words::items;
use crate::{account, history};

/// Slack allows a workspace 50 edits a minute. Previews take 30 at most, and the rest are left for replies.
const PREVIEW_EVERY: Duration = Duration::from_secs(2);
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(50);
/// Longer than the host keeps trying a delivery.
const REMEMBER_FOR: Duration = Duration::from_secs(2 * 86_400);
/// How far the clock here may be ahead of Slack's.
const MAX_SKEW_MS: i64 = 600_000;
const COMMAND_HINT: &str = "In Slack, type a command with ! in place of /, as in !approve.";

/// Stored before a request that shows something. Slack has no idempotency key, so a retry looks for the
/// result of this in the chat.
#[derive(Serialize, Deserialize)]
struct Attempt {
    time_ms: i64,
    /// The id of the message's block, or of the file.
    mark: String,
}

pub struct Channel {
    api: Api,
    chat: Chat,
    delivery: String,
}

impl Channel {
    pub fn of(delivery: &Delivery) -> Result<Self> {
        let chat = Chat::parse(&delivery.chat).ok_or_else(|| {
            Failure::rejected(format!("{} is not a Slack channel id, such as C0123456789.", delivery.chat))
        })?;
        Ok(Self { api: Api::new()?, chat, delivery: delivery.id.clone() })
    }

    /// The id of the block that holds a step's text. A preview and its edits are step 0.
    fn mark(&self, step: usize) -> String {
        let mut hasher = DefaultHasher::new();
        (&self.delivery, step).hash(&mut hasher);
        format!("{:016x}", hasher.finish())
    }

    /// The `ts` of the message that an earlier attempt left, though its answer was lost.
    fn find_earlier(&self, key: &str) -> SendResult<Option<String>> {
        let Some(Attempt { time_ms, mark }) = expiring::get::<Option<_>>(key)?.flatten() else {
            return Ok(None);
        };
        let has_mark =
            |message: &Value| message["blocks"][0]["block_id"] == mark || message["files"][0]["id"] == mark;
        let call = |method: &str, arguments: &Value| self.api.call(method, arguments);
        let read = || history::read(&self.chat, (time_ms - MAX_SKEW_MS) * 1000, has_mark, call);
        let found = match read() {
            // An outage is waited out. If only the history fails, a repeat is better than no reply.
            Err(SendError::Failed(_)) => call("auth.test", &json!({})).map(|_| read())?,
            found => found,
        };
        match found {
            Err(SendError::Refused { message, .. } | SendError::Failed(Failure { message, .. })) => {
                log!("A message may be repeated, because the chat cannot be read. {message}");
                Ok(None)
            }
            found => Ok(found?.last().and_then(|message| message["ts"].as_str()).map(String::from)),
        }
    }

    fn attempt(
        &self,
        key: &str,
        mark: String,
        call: impl FnOnce() -> SendResult<Value>,
    ) -> SendResult<Value> {
        expiring::set(key, &Some(Attempt { time_ms: time::now_ms(), mark }), REMEMBER_FOR)?;
        let answer = call();
        // Slack has said that nothing was shown, so the retry need not look.
        if let Err(SendError::Wait(_) | SendError::Refused { .. } | SendError::BadToken(_)) = answer {
            expiring::set(key, &None::<Attempt>, Duration::ZERO)?;
        }
        answer
    }

    /// Slack has limits on blocks that it does not publish. If it refuses them, the text goes without styles.
    fn show(&self, method: &str, mut message: Value) -> SendResult<Value> {
        match account::report(self.api.call(method, &message)) {
            Err(SendError::Refused { status: BAD_BLOCKS, .. }) => {
                let mut blocks = render::unstyled(message["text"].as_str().unwrap_or_default());
                blocks[0]["block_id"] = message["blocks"][0]["block_id"].take();
                blocks.extend(items(&message["blocks"]).iter().skip(1).cloned());
                message["blocks"] = blocks.into();
                self.api.call(method, &message)
            }
            answer => answer,
        }
    }

    fn update(&self, ts: &str, mut message: Value) -> SendResult<()> {
        (message["channel"], message["ts"]) = (json!(self.chat.channel), json!(ts));
        self.show("chat.update", message).map(drop)
    }
}

fn message(mark: &str, part: &Part, buttons: Option<&[Button; 2]>) -> Value {
    let mut blocks = vec![part.block()];
    blocks[0]["block_id"] = mark.into();
    if let Some(buttons) = buttons {
        let elements = buttons.each_ref().map(|Button { label, data, approves }| {
            json!({
                "type": "button", "text": {"type": "plain_text", "text": label},
                "style": if *approves { "primary" } else { "danger" },
                "action_id": label.to_lowercase(), "value": data,
            })
        });
        blocks.extend([json!({"type": "actions", "elements": elements}), render::footnote(COMMAND_HINT)]);
    }
    render::quiet(&part.text, blocks)
}

impl Surface for Channel {
    type Part = Part;

    fn split(&self, markdown: &str) -> Vec<Part> {
        render::parts(markdown)
    }

    fn post(&self, step: usize, part: &Part, buttons: Option<&[Button; 2]>) -> SendResult<String> {
        let mark = self.mark(step);
        let (key, message) = (format!("post/{mark}"), message(&mark, part, buttons));
        if let Some(ts) = self.find_earlier(&key)? {
            // It may be a preview, with only the start of the text.
            match self.update(&ts, message.clone()) {
                Err(SendError::Refused { .. }) => {}
                updated => return updated.map(|()| ts),
            }
        }
        let posted =
            self.attempt(&key, mark, || self.show("chat.postMessage", self.chat.address(message)))?;
        Ok(posted["ts"].as_str().ok_or_else(|| Failure::failed("Slack gave the message no ts."))?.into())
    }

    fn edit(&self, ts: &str, part: &Part, buttons: Option<&[Button; 2]>) -> SendResult<()> {
        self.update(ts, message(&self.mark(0), part, buttons))
    }

    fn delete(&self, ts: &str) -> SendResult<()> {
        self.api.call("chat.delete", &json!({"channel": self.chat.channel, "ts": ts})).map(drop)
    }

    /// The file has no comment, which could get a preview.
    fn upload(&self, step: usize, attachment: &Attachment, bytes: &[u8]) -> SendResult<()> {
        let key = format!("upload/{}", self.mark(step));
        if self.find_earlier(&key)?.is_some() {
            return Ok(());
        }
        let wanted = json!({"filename": attachment.name, "length": bytes.len()});
        let slot = self.api.call("files.getUploadURLExternal", &wanted)?;
        let (Some(url), Some(id)) = (slot["upload_url"].as_str(), slot["file_id"].as_str()) else {
            return Err(Failure::failed("Slack named no place to upload the file to.").into());
        };
        let request = Request::post(url).header("content-type", "application/octet-stream");
        let status = match request.body(bytes).timeout(UPLOAD_TIMEOUT).send() {
            Err(failure) if failure.is(Failure::DENIED) => {
                let message = api::outside_of("filesUrl", failure).message;
                return Err(SendError::Refused { status: 400, message });
            }
            response => response?.status,
        };
        let message = format!("Slack answered the upload with {status}.");
        match status {
            200..300 => {}
            400..500 if status != 429 => return Err(SendError::Refused { status, message }),
            _ => return Err(Failure::unavailable(message).into()),
        }
        let mut share =
            json!({"files": [{"id": id, "title": attachment.name}], "channel_id": self.chat.channel});
        if let Some(thread) = &self.chat.thread {
            share["thread_ts"] = json!(thread);
        }
        self.attempt(&key, id.into(), || self.api.call("files.completeUploadExternal", &share)).map(drop)
    }

    /// Slack has no typing indicator for an ordinary app.
    fn typing(&self) -> SendResult<()> {
        Ok(())
    }

    /// No preview is begun while edits are limited, since the reply would have to wait to replace it.
    fn reserve_preview(&self) -> SendResult<()> {
        limit::check(&[&api::limit_key("chat.update")])?;
        expiring::claim("preview", PREVIEW_EVERY)?.map_or(Ok(()), |wait| Err(SendError::Wait(wait)))
    }

    fn pace(&self) -> Duration {
        PREVIEW_EVERY
    }
}
