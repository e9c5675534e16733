//! Calls to the homeserver's client API.

use std::time::Duration;

use alice_sdk::http::{Request, Response, escape};
use alice_sdk::{Failure, Result, Value, config, log, store};
use chat_kit::{SendError, SendResult, limit};
use serde::de::DeserializeOwned;

use crate::Settings;
use crate::event::{self, Event};

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// The store's key for her user id, so that a delivery need not ask for it.
const ACCOUNT: &str = "account";
const BAD_TOKEN: &str = "The homeserver does not know this token: it is wrong, has expired or was signed out. \
    Sign in to her account again, and update botToken with `alice secret set matrix.botToken`.";

pub struct Api {
    url: String,
}

/// The path of a room's endpoint.
pub fn in_room(room: &str, endpoint: &str) -> String {
    format!("/rooms/{}/{endpoint}", escape(room))
}

/// Waits out rate limits, for the receive loop.
pub fn patiently<T>(mut call: impl FnMut() -> SendResult<T>) -> SendResult<T> {
    limit::patiently(REQUEST_TIMEOUT * 2, &mut || {}, |_| call())
}

impl Api {
    pub fn new() -> Result<Self> {
        Ok(Self { url: config::settings::<Settings>()?.api_url.trim_end_matches('/').into() })
    }

    pub fn request(&self, method: &str, path: &str) -> Request {
        self.request_under("client/v3", method, path)
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> SendResult<T> {
        read(self.request("GET", path).send()?)
    }

    pub fn call(&self, method: &str, path: &str, body: &Value) -> SendResult<Value> {
        read(self.request(method, path).json(body)?.send()?)
    }

    /// Asks whose the token is.
    pub fn identify(&self) -> SendResult<String> {
        let response = self.request("GET", "/account/whoami").send()?;
        let status = response.status;
        let answer = match read::<Value>(response) {
            Err(_) if status < 400 || status == 404 => Value::Null,
            answer => answer?,
        };
        let Some(id) = answer["user_id"].as_str() else {
            return Err(Failure::failed(format!(
                "There is no Matrix homeserver at {} (it answered {status}). Set apiUrl to the `base_url` \
                 that your server names at /.well-known/matrix/client.",
                self.url
            ))
            .into());
        };
        if store::get(ACCOUNT)?.as_deref() != Some(id.as_bytes()) {
            store::set(ACCOUNT, id)?;
        }
        Ok(id.into())
    }

    /// Her user id.
    pub fn me(&self) -> SendResult<String> {
        store::get(ACCOUNT)?.map_or_else(|| self.identify(), |id| Ok(String::from_utf8_lossy(&id).into()))
    }

    /// Returns the event's id. The homeserver answers a repeated transaction with the earlier event, and
    /// posts nothing.
    pub fn send(&self, room: &str, kind: &str, transaction: &str, content: &Value) -> SendResult<String> {
        let path = in_room(room, &format!("send/{kind}/{}", escape(transaction)));
        let sent = self.call("PUT", &path, content)?;
        Ok(sent["event_id"]
            .as_str()
            .ok_or_else(|| Failure::failed("The homeserver gave no event id."))?
            .into())
    }

    /// `None` if she may not see it, or if the homeserver fails on this event alone. Anyone can name any id,
    /// and that must not hold up later messages.
    pub fn event(&self, room: &str, id: &str) -> SendResult<Option<Event>> {
        if !event::is_id(id) {
            return Ok(None);
        }
        let fetch = || self.get(&in_room(room, &format!("event/{}", escape(id))));
        let fetched = match fetch() {
            Err(SendError::Failed(_)) => self.identify().map(|_| fetch())?,
            fetched => fetched,
        };
        match fetched {
            Err(SendError::Refused { .. }) => Ok(None),
            Err(SendError::Failed(failure)) => {
                log!("An earlier message in {room} cannot be read: {failure}");
                Ok(None)
            }
            fetched => fetched.map(Some),
        }
    }

    /// Returns the file's `mxc://` address.
    pub fn upload(&self, name: &str, media_type: &str, bytes: &[u8]) -> SendResult<Value> {
        let request = self.request_under("media/v3", "POST", "/upload").query("filename", name);
        Ok(read::<Value>(request.header("content-type", media_type).body(bytes).send()?)?["content_uri"]
            .take())
    }

    /// The request that fetches a file. Her own homeserver serves it, wherever it was uploaded.
    pub fn download(&self, address: &str) -> SendResult<Request> {
        let is_part = |part: &str| {
            !part.trim_matches('.').is_empty()
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:[]".contains(c))
        };
        let parts = address.strip_prefix("mxc://").and_then(|rest| rest.split_once('/'));
        let Some((server, id)) = parts.filter(|(server, id)| is_part(server) && is_part(id)) else {
            return Err(SendError::Refused { status: 400, message: "it is not stored on Matrix.".into() });
        };
        Ok(self.request_under("client/v1", "GET", &format!("/media/download/{}/{id}", escape(server))))
    }

    fn request_under(&self, api: &str, method: &str, path: &str) -> Request {
        Request::new(method, format!("{}/_matrix/{api}{path}", self.url)).timeout(REQUEST_TIMEOUT)
    }
}

pub fn read<T: DeserializeOwned>(response: Response) -> SendResult<T> {
    let (status, headers, body) = (response.status, response.headers, response.body.bytes()?);
    if (200..300).contains(&status) {
        let unreadable =
            |error| Failure::unavailable(format!("The homeserver's answer is unreadable: {error}."));
        return Ok(serde_json::from_slice(&body).map_err(unreadable)?);
    }
    let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
    let message = format!(
        "The homeserver answered {status}: {}",
        answer["error"].as_str().unwrap_or("no reason given")
    );
    let is_bad_token = matches!(answer["errcode"].as_str(), Some("M_UNKNOWN_TOKEN" | "M_MISSING_TOKEN"));
    Err(match status {
        429 => {
            let exact = answer["retry_after_ms"].as_f64().map(|ms| ms / 1000.0);
            SendError::wait_seconds(exact.or_else(|| headers.get("retry-after")?.parse().ok()).unwrap_or(5.0))
        }
        401 if is_bad_token => SendError::BadToken(BAD_TOKEN.into()),
        // A locked account may be unlocked.
        401 => Failure::unavailable(message).into(),
        // Without a code it came from a proxy, and says nothing about the request.
        400..500 if answer["errcode"].is_string() || status == 413 => SendError::Refused { status, message },
        _ => Failure::unavailable(message).into(),
    })
}
