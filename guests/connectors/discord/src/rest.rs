//! Calls to the REST API, within its rate limits.

use std::time::Duration;

use alice_sdk::http::Request;
use alice_sdk::{Failure, Result, Value, config, log};
use chat_kit::download::Meanwhile;
use chat_kit::multipart::{self, File};
use chat_kit::{SendError, SendResult, limit};

use crate::Settings;

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
pub const BAD_TOKEN: &str =
    "Discord does not know this token. Reset it on the Bot page, and update botToken.";
const USER_AGENT: &str = concat!("DiscordBot (alice, ", env!("CARGO_PKG_VERSION"), ")");
const GLOBAL_LIMIT: &str = "limit/global";

pub struct Rest {
    url: String,
}

impl Rest {
    pub fn new() -> Result<Self> {
        Ok(Self { url: config::settings::<Settings>()?.api_url.trim_end_matches('/').into() })
    }

    pub fn call(&self, method: &str, path: &str, body: Option<&Value>) -> SendResult<Value> {
        let request = self.request(method, path);
        let request = if let Some(body) = body { request.json(body)? } else { request };
        exchange(request, &limit_key(method, path))
    }

    pub fn upload(&self, path: &str, body: &Value, file: &File) -> SendResult<Value> {
        let request =
            multipart::attach(self.request("POST", path), &[("payload_json", body.to_string())], file);
        exchange(request, &limit_key("POST", path))
    }

    /// A GET for the receive loop, which has no one to hand a wait to.
    pub fn get_patiently(&self, path: &str, meanwhile: Meanwhile) -> SendResult<Value> {
        limit::patiently(REQUEST_TIMEOUT, meanwhile, |_| self.call("GET", path, None))
    }

    /// A POST whose failure must not make Discord repeat the event that it answers.
    pub fn courtesy(&self, path: &str, body: &Value) {
        if let Err(error) = self.call("POST", path, Some(body)) {
            log!("An answer was not shown: {}", Failure::from(error));
        }
    }

    fn request(&self, method: &str, path: &str) -> Request {
        Request::new(method, format!("{}{path}", self.url))
            .header("user-agent", USER_AGENT)
            .timeout(REQUEST_TIMEOUT)
    }
}

/// The request that fetches an attachment.
pub fn download(url: &str) -> Request {
    Request::get(url).header("user-agent", USER_AGENT).timeout(REQUEST_TIMEOUT)
}

/// Limits are for a method on one channel's route, whichever message it is about.
fn limit_key(method: &str, path: &str) -> String {
    let route: Vec<_> = path.split(['/', '?']).skip(1).take(3).collect();
    match route[..] {
        // Each has a token of its own, which is not for the store.
        ["interactions", ..] => "limit/interactions".into(),
        _ => format!("limit/{method}/{}", route.join("/")),
    }
}

fn exchange(request: Request, limit: &str) -> SendResult<Value> {
    limit::check(&[limit, GLOBAL_LIMIT])?;
    let response = request.send()?;
    let (status, headers) = (response.status, response.headers);
    let answer: Value = serde_json::from_slice(&response.body.bytes()?).unwrap_or_default();
    let number = |name| headers.get(name).and_then(|value| value.parse::<f64>().ok());

    if status == 429 {
        let seconds = answer["retry_after"].as_f64().or(number("retry-after")).unwrap_or(5.0);
        return Err(limit::hold(if answer["global"] == true { GLOBAL_LIMIT } else { limit }, seconds));
    }
    if number("x-ratelimit-remaining") == Some(0.0) {
        limit::hold(limit, number("x-ratelimit-reset-after").unwrap_or(1.0));
    }
    let message =
        format!("Discord answered {status}: {}", answer["message"].as_str().unwrap_or("no reason given"));
    match status {
        200..300 => Ok(answer),
        401 => Err(SendError::BadToken(BAD_TOKEN.into())),
        // Without a code it came from a proxy, and says nothing about the request.
        400..500 if answer["code"].is_number() || status == 413 => {
            Err(SendError::Refused { status, message })
        }
        _ => Err(Failure::unavailable(message).into()),
    }
}

#[cfg(test)]
mod tests {
    use super::limit_key;

    #[test]
    fn a_limit_is_shared_by_the_messages_of_one_channel() {
        let edit = |path| limit_key("PATCH", path);
        assert_eq!(edit("/channels/1/messages/7"), edit("/channels/1/messages/8"));
        assert_ne!(edit("/channels/1/messages/7"), edit("/channels/2/messages/7"));
        assert_ne!(edit("/channels/1/messages/7"), limit_key("POST", "/channels/1/messages"));
        assert!(!limit_key("POST", "/interactions/1/secret/callback").contains("secret"));
    }
}
