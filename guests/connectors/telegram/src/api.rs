//! Calls to the Bot API.

use std::time::Duration;

use alice_sdk::http::Request;
use alice_sdk::{Failure, Result, Value, config, json};
use chat_kit::multipart::{self, File};
use chat_kit::{SendError, SendResult};
use serde::Deserialize;

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
/// The methods whose text gets a link preview unless that is turned off. A draft or a caption gets none.
/// A preview would make Telegram fetch any address that she was talked into writing.
const WITH_LINK_PREVIEW: [&str; 2] = ["sendMessage", "editMessageText"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Api {
    api_url: String,
    pub poll_seconds: u64,
}

impl Api {
    pub fn new() -> Result<Self> {
        let Self { api_url, poll_seconds } = config::settings()?;
        Ok(Self { api_url: api_url.trim_end_matches('/').into(), poll_seconds: poll_seconds.clamp(1, 50) })
    }

    pub fn call(&self, method: &str, parameters: Value) -> SendResult<Value> {
        self.call_with(method, parameters, None)
    }

    pub fn call_with(&self, method: &str, mut parameters: Value, file: Option<&File>) -> SendResult<Value> {
        if WITH_LINK_PREVIEW.contains(&method) {
            parameters["link_preview_options"] = json!({ "is_disabled": true });
        }
        let (mut status, mut answer) = self.exchange(method, &parameters, file)?;
        if let Some(supergroup) = answer["parameters"]["migrate_to_chat_id"].as_i64() {
            parameters["chat_id"] = supergroup.into();
            (status, answer) = self.exchange(method, &parameters, file)?;
        }
        outcome(status, answer)
    }

    fn exchange(&self, method: &str, parameters: &Value, file: Option<&File>) -> Result<(u16, Value)> {
        let held = Duration::from_secs(parameters["timeout"].as_u64().unwrap_or(0) * 2);
        let request = Request::post(format!("{}/bot/{method}", self.api_url)).timeout(REQUEST_TIMEOUT + held);
        let request = match file {
            None => request.json(parameters)?,
            Some(file) => {
                let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
                let fields = parameters.as_object().into_iter().flatten();
                let fields: Vec<_> = fields.map(|(name, value)| (name.as_str(), text(value))).collect();
                multipart::attach(request, &fields, file)
            }
        };
        let response = request.send()?;
        Ok((response.status, serde_json::from_slice(&response.body.bytes()?).unwrap_or_default()))
    }

    /// The request that fetches a file.
    pub fn locate(&self, file_id: &str) -> SendResult<Request> {
        let file = self.call("getFile", json!({ "file_id": file_id }))?;
        let path = file["file_path"].as_str().unwrap_or_default();
        Ok(Request::get(format!("{}/file/bot/{path}", self.api_url)).timeout(REQUEST_TIMEOUT))
    }
}

fn outcome(status: u16, mut answer: Value) -> SendResult<Value> {
    if answer["ok"] == true {
        return Ok(answer["result"].take());
    }
    let Some(description) = answer["description"].as_str() else {
        let message = format!("The server answered {status}, and not as the Bot API does. Check apiUrl.");
        return Err(match status {
            413 => SendError::Refused { status, message: "It is too large for Telegram.".into() },
            _ => Failure::unavailable(message).into(),
        });
    };
    let message = format!("Telegram answered {status}: {description}");
    Err(match status {
        429 => SendError::wait_seconds(answer["parameters"]["retry_after"].as_f64().unwrap_or(5.0)),
        // A token of the wrong shape gets 404.
        401 | 404 => {
            SendError::BadToken(format!("{message}. Check botToken against what @BotFather gave you."))
        }
        400..500 => SendError::Refused { status, message },
        _ => Failure::unavailable(message).into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_are_sorted_by_what_to_do_next() {
        let refusal =
            |status| outcome(status, json!({"description": "no", "parameters": {"retry_after": 7}}));
        assert_eq!(refusal(429), Err(SendError::Wait(Duration::from_secs(7))));
        assert!(matches!(refusal(401), Err(SendError::BadToken(_))));
        assert!(matches!(refusal(403), Err(SendError::Refused { status: 403, .. })));
        assert!(matches!(refusal(502), Err(SendError::Failed(_))));
        // A captive portal or a proxy must not make her give up.
        assert!(matches!(outcome(403, Value::Null), Err(SendError::Failed(_))));
        assert!(matches!(outcome(200, Value::Null), Err(SendError::Failed(_))));
    }
}
