//! Sorts a provider's failures into ours, and hides the key.

use std::time::Duration;

use rig_core::{ProviderError, http_client};
use serde_json::Value;

use crate::{ModelError, http::root_cause};

const TOO_LONG: [&str; 9] = [
    "context length",
    "context_length",
    "context window",
    "context size",
    "context limit",
    "prompt is too long",
    "input is too long",
    "input token count",
    "reduce the length",
];
const BAD_KEY: [&str; 5] =
    ["api key", "api_key", "authentication_error", "insufficient_quota", "credit balance"];

pub struct Failure {
    pub error: ModelError,
    pub retry_after: Option<Duration>,
}

impl From<ModelError> for Failure {
    fn from(error: ModelError) -> Self {
        Self { error, retry_after: None }
    }
}

pub fn classify(error: &ProviderError, key: &str, silence: Duration) -> Failure {
    let Some(response) = error.provider_response() else {
        return without_response(error, key, silence).into();
    };
    let body: Value = serde_json::from_str(&response.body).unwrap_or_default();
    // Gemini wraps its error in an array.
    let body = body.get(0).unwrap_or(&body);
    let message = [&body["error"]["message"], &body["error"], &body["message"], &body["detail"]];
    let message = message.into_iter().find_map(Value::as_str).unwrap_or(&response.body);
    // An error under HTTP 200 may name the status that it stands for.
    let status = response.status.filter(|status| !status.is_success()).map(|status| status.as_u16().into());
    let status = status.or(body["error"]["code"].as_u64().filter(|code| (400..600).contains(code)));
    let detail = tidy(&status.map_or(message.into(), |status| format!("HTTP {status}: {message}")), key);

    let text = response.body.to_lowercase();
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    let error = match status {
        Some(401..=403) => ModelError::Auth { detail },
        Some(429) if mentions(&["insufficient_quota"]) => ModelError::Auth { detail },
        Some(408 | 409 | 429) => ModelError::Unavailable { detail },
        _ if status == Some(413) || mentions(&TOO_LONG) => ModelError::ContextTooLong { detail },
        Some(400) | None if mentions(&BAD_KEY) => ModelError::Auth { detail },
        None if mentions(&["invalid_request"]) => ModelError::Refused { detail },
        Some(500..) | None => ModelError::Unavailable { detail },
        Some(_) => ModelError::Refused { detail },
    };
    let header = response.headers.as_ref().and_then(|headers| headers.get("retry-after"));
    let seconds = header.and_then(|value| value.to_str().ok()?.trim().parse().ok());
    Failure { error, retry_after: seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()) }
}

fn without_response(error: &ProviderError, key: &str, silence: Duration) -> ModelError {
    match error {
        ProviderError::Http(transport) => match &**transport {
            http_client::Error::Instance(cause) => match cause.downcast_ref::<reqwest::Error>() {
                Some(cause) if cause.is_timeout() && !cause.is_connect() => ModelError::silent_for(silence),
                _ => ModelError::Unavailable { detail: tidy(&root_cause(&**cause), key) },
            },
            http_client::Error::InvalidContentType(kind) => {
                ModelError::Refused { detail: format!("it sent {kind:?} instead of a stream") }
            }
            other => ModelError::Unavailable { detail: tidy(&other.to_string(), key) },
        },
        ProviderError::Truncated => ModelError::Unavailable { detail: "its reply broke off".into() },
        ProviderError::Request(_) | ProviderError::UnsupportedOption(_) | ProviderError::Url(_) => {
            ModelError::Refused { detail: tidy(&error.to_string(), key) }
        }
        _ => ModelError::Unavailable { detail: tidy(&error.to_string(), key) },
    }
}

/// One short line. Providers do echo a wrong key.
pub fn tidy(text: &str, key: &str) -> String {
    // A placeholder such as "x" for a local server would match ordinary words.
    let text = if key.len() < 4 { text.into() } else { text.replace(key, "[key]") };
    text.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(400).collect()
}
