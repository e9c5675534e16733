//! Transcribes through a server's `/audio/transcriptions`.

use std::time::Duration;

use bytes::Bytes;
use reqwest::{
    RequestBuilder, StatusCode,
    multipart::{Form, Part},
};
use serde_json::Value;

use super::{
    connection::Connection,
    plain::{self, NoReply, Reply},
};
use crate::{ModelOptions, Recording, TranscribeError, http::root_cause};

const DEFAULT_NAME: &str = "gpt-transcribe";
const MAX_REPLY_BYTES: usize = 256 << 10;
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
            let request = plain::post(&self.connection, "/audio/transcriptions").await?.timeout(self.timeout);
            match self.send(request.multipart(form.part("file", part))).await {
                Err(TranscribeError::Unavailable(_)) if failures < self.retries => {
                    tokio::time::sleep(Duration::from_secs(1 << failures.min(5))).await;
                    failures += 1;
                }
                ended => return ended,
            }
        }
    }

    async fn send(&self, request: RequestBuilder) -> Result<String, TranscribeError> {
        let reply = Reply::to(request, MAX_REPLY_BYTES).await.map_err(|error| match error {
            NoReply::Broke(cause) => TranscribeError::Unavailable(cause),
            NoReply::TooLarge(_) => TranscribeError::Refused(error.to_string()),
        })?;
        let (status, document) =
            (reply.status, serde_json::from_slice::<Value>(&reply.body).unwrap_or_default());
        if let Some(text) = document["text"].as_str().filter(|_| status.is_success()) {
            return Ok(text.into());
        }
        let detail = reply.failure("no transcript came");
        Err(match status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
            true => TranscribeError::Unavailable(detail),
            false => TranscribeError::Refused(detail),
        })
    }
}

fn broke(error: reqwest::Error) -> TranscribeError {
    TranscribeError::Unavailable(root_cause(&error))
}
