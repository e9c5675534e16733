//! Transcribes through a server's `/audio/transcriptions`.

use std::time::Duration;

use bytes::Bytes;
use reqwest::{
    RequestBuilder, StatusCode,
    multipart::{Form, Part},
};
use serde_json::Value;

use super::{connection::Connection, shape::Shape};
use crate::{Api, ModelOptions, Recording, TranscribeError, http::root_cause};

const DEFAULT_NAME: &str = "gpt-transcribe";
const MAX_REPLY_BYTES: usize = 256 << 10;
const MAX_DETAIL_CHARS: usize = 300;
/// A whole request may take this many time-outs.
const REQUEST_TIMEOUTS: u32 = 5;

pub struct Transcriptions {
    connection: Connection,
    name: String,
    retries: u32,
    timeout: Duration,
}

impl Transcriptions {
    pub fn new(options: &ModelOptions) -> Result<Self, TranscribeError> {
        Ok(Self {
            connection: Connection::new(options)?,
            name: options.name.as_deref().unwrap_or(DEFAULT_NAME).into(),
            retries: options.retries,
            timeout: options.timeout.saturating_mul(REQUEST_TIMEOUTS),
        })
    }

    pub async fn transcribe(
        &self,
        recording: &Recording<'_>,
        language: Option<&str>,
    ) -> Result<String, TranscribeError> {
        let file = tokio::fs::read(recording.path).await;
        let file = Bytes::from(file.map_err(|error| TranscribeError::Unreadable(error.to_string()))?);
        let (extension, media_type) = recording.format.labels();
        let mut failures = 0;
        loop {
            // Servers tell the format by the file's name, and the sender's name for it may be wrong.
            let part = Part::stream_with_length(file.clone(), file.len() as u64);
            let part =
                part.file_name(format!("recording.{extension}")).mime_str(media_type).map_err(broke)?;
            let mut form = Form::new().text("model", self.name.clone()).text("response_format", "json");
            if let Some(language) = language {
                form = form.text("language", language.to_owned());
            }
            match self.send(self.request().await?.multipart(form.part("file", part))).await {
                Err(TranscribeError::Unavailable(_)) if failures < self.retries => {
                    tokio::time::sleep(Duration::from_secs(1 << failures.min(5))).await;
                    failures += 1;
                }
                ended => return ended,
            }
        }
    }

    async fn request(&self) -> Result<RequestBuilder, TranscribeError> {
        let Connection { address, key, .. } = &self.connection;
        let mut shape = Shape::new(Api::Chat);
        shape.adds_path = address.is_bare();
        let target = address.target(&shape);
        let base_url = target.base_url.trim_end_matches("/audio/transcriptions");
        let query = target.query.map(|query| format!("?{query}")).unwrap_or_default();
        let request = self.connection.client().await?.post(format!("{base_url}/audio/transcriptions{query}"));
        Ok(match request.timeout(self.timeout) {
            request if key.is_empty() => request,
            request if self.connection.has_key_header() => request.header("api-key", key),
            request => request.bearer_auth(key),
        })
    }

    async fn send(&self, request: RequestBuilder) -> Result<String, TranscribeError> {
        let mut response = request.send().await.map_err(broke)?;
        let (status, mut body) = (response.status(), Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(broke)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_REPLY_BYTES {
                return Err(TranscribeError::Refused(format!("its reply is over {MAX_REPLY_BYTES} bytes")));
            }
        }
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        if let Some(text) = reply["text"].as_str().filter(|_| status.is_success()) {
            return Ok(text.into());
        }
        // A long message is left out and not cut, since half a key in it would not be redacted.
        let message = reply["error"]["message"].as_str().or(reply["error"].as_str());
        let message = message.filter(|message| message.chars().count() <= MAX_DETAIL_CHARS);
        let detail = format!("HTTP {}: {}", status.as_u16(), message.unwrap_or("no transcript came"));
        Err(match status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
            true => TranscribeError::Unavailable(detail),
            false => TranscribeError::Refused(detail),
        })
    }
}

fn broke(error: reqwest::Error) -> TranscribeError {
    TranscribeError::Unavailable(root_cause(&error))
}
