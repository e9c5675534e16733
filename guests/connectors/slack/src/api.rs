//! Calls to the Web API, within its rate limits.

use std::time::Duration;

use alice_sdk::http::{self, Request, Response};
use alice_sdk::{Failure, Result, Value, config};
use chat_kit::download::{self, Meanwhile};
use chat_kit::outline::lists;
use chat_kit::{SendError, SendResult, limit};

use crate::Settings;

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
pub const OPEN_SOCKET: &str = "apps.connections.open";
pub const BOT_TOKEN_HELP: &str =
    "The Bot User OAuth Token (xoxb-…), from the app's OAuth & Permissions page at api.slack.com/apps.";
pub const APP_TOKEN_HELP: &str = "An App-Level Token (xapp-…) with the scope connections:write, from the app's \
    Basic Information page at api.slack.com/apps.";

// Slack answers a refusal with 200, so these statuses stand for the ones that callers tell apart.
pub const MISSING_SCOPE: u16 = 403;
pub const BAD_BLOCKS: u16 = 422;

const TOKEN_ERRORS: &str = "account_inactive invalid_auth not_allowed_token_type not_authed token_expired \
    token_revoked";
const PASSING_ERRORS: &str = "fatal_error internal_error org_login_required request_timeout service_unavailable \
    team_added_to_org";
/// These are sent as JSON. Most other methods take only a form.
const JSON_METHODS: &str = "chat.delete chat.postEphemeral chat.postMessage chat.update";

#[derive(Clone)]
pub struct Api {
    url: String,
}

impl Api {
    pub fn new() -> Result<Self> {
        Ok(Self { url: config::settings::<Settings>()?.api_url.trim_end_matches('/').into() })
    }

    pub fn call(&self, method: &str, arguments: &Value) -> SendResult<Value> {
        read(method, self.request(method, arguments)?.send()?)
    }

    /// For the receive loop, which must go on acknowledging envelopes.
    pub fn call_while(&self, method: &str, arguments: &Value, meanwhile: Meanwhile) -> SendResult<Value> {
        read(method, download::send(self.request(method, arguments)?, meanwhile)?)
    }

    /// Like [`Self::call_while`], and waits out rate limits.
    pub fn call_patiently(&self, method: &str, arguments: &Value, meanwhile: Meanwhile) -> SendResult<Value> {
        limit::patiently(REQUEST_TIMEOUT, meanwhile, |meanwhile| {
            self.call_while(method, arguments, meanwhile)
        })
    }

    /// Fails with a wait while the method is rate-limited.
    pub fn request(&self, method: &str, arguments: &Value) -> SendResult<Request> {
        limit::check(&[&limit_key(method)])?;
        let request = Request::post(format!("{}/{method}", self.url)).timeout(REQUEST_TIMEOUT);
        if lists(JSON_METHODS, method) {
            return Ok(request
                .header("content-type", "application/json; charset=utf-8")
                .body(arguments.to_string()));
        }
        let field = |(name, value): (&String, &Value)| {
            format!(
                "{name}={}",
                http::escape(&value.as_str().map_or_else(|| value.to_string(), String::from))
            )
        };
        let fields: Vec<_> = arguments.as_object().into_iter().flatten().map(field).collect();
        Ok(request.header("content-type", "application/x-www-form-urlencoded").body(fields.join("&")))
    }
}

/// Slack limits each method for the whole workspace.
pub fn limit_key(method: &str) -> String {
    format!("limit/{method}")
}

pub fn read(method: &str, response: Response) -> SendResult<Value> {
    let (status, headers) = (response.status, response.headers);
    let answer: Value = serde_json::from_slice(&response.body.bytes()?).unwrap_or_default();
    if status == 429 || answer["error"] == "ratelimited" || answer["error"] == "rate_limited" {
        let seconds = headers.get("retry-after").and_then(|value| value.parse().ok());
        return Err(limit::hold(&limit_key(method), seconds.unwrap_or(5.0)));
    }
    // These only read what she can do without, so one that is not served is not asked for again and again.
    let is_optional = method.starts_with("conversations.") || method.starts_with("users.");
    let is_not_served = matches!(status, 404 | 405 | 501) || answer["error"] == "not_allowed_token_type";
    match answer["error"].as_str() {
        _ if answer["ok"] == true => Ok(answer),
        _ if is_optional && is_not_served => {
            Err(SendError::Refused { status: 400, message: format!("Slack does not serve her {method}.") })
        }
        Some(error) if status < 500 && !lists(PASSING_ERRORS, error) => Err(refusal(method, error, &answer)),
        error => {
            let reason = error.map_or_else(|| status.to_string(), String::from);
            Err(Failure::unavailable(format!("Slack answered {method} with {reason}.")).into())
        }
    }
}

fn refusal(method: &str, error: &str, answer: &Value) -> SendError {
    if lists(TOKEN_ERRORS, error) || method == OPEN_SOCKET && error == "missing_scope" {
        return SendError::BadToken(bad_token(method, error));
    }
    let advice = match error {
        "missing_scope" => {
            let message = missing_scope(answer["needed"].as_str().unwrap_or("that this needs"));
            return SendError::Refused { status: MISSING_SCOPE, message };
        }
        "not_in_channel" | "channel_not_found" => " Check the id, and invite the app to the channel.",
        "messages_tab_disabled" => " Turn on the Messages Tab on the app's App Home page.",
        _ => "",
    };
    let status = if error.contains("blocks") { BAD_BLOCKS } else { 400 };
    SendError::Refused { status, message: format!("Slack answered {method} with {error}.{advice}") }
}

/// Says which of the two tokens a method has found to be wrong, and what to do.
pub fn bad_token(method: &str, error: &str) -> String {
    let (name, help) =
        if method == OPEN_SOCKET { ("appToken", APP_TOKEN_HELP) } else { ("botToken", BOT_TOKEN_HELP) };
    let swapped = if error == "not_allowed_token_type" { " The two tokens may be swapped." } else { "" };
    format!("Slack refused {name} ({error}).{swapped} Set the secret slack.{name} to this: {help}")
}

/// Names the setting that admits an address which Slack has given, if the host has refused it.
pub fn outside_of(setting: &str, mut failure: Failure) -> Failure {
    if failure.is(Failure::DENIED) {
        failure.message += &format!(" (If that address is right, set slack.{setting} in connectors.json.)");
    }
    failure
}

pub fn missing_scope(scope: &str) -> String {
    format!(
        "The Slack app lacks the scope {scope}. Add it on the app's OAuth & Permissions page, and reinstall the app."
    )
}
