//! The web connector: the HTTP API that the chat page and scripts use.

mod message;

use std::io::Read;
use std::time::Duration;

use alice_sdk::documents::{Access, Connector, Health, HistoryQuery, Receipt};
use alice_sdk::http::server::{Request, Response};
use alice_sdk::{Capability, Failure, Result, Value, export, json, manifest, runtime};
use serde::Deserialize;
use serde::de::DeserializeOwned;

const ROUTE: &str = "/api/chat";
const MAX_JSON_BYTES: u64 = 1 << 20;
const MAX_CHANNEL_CHARS: usize = 128;
/// The longest wait for events, which is also how long a client can be gone unnoticed.
const HEARTBEAT: Duration = Duration::from_secs(3);

/// The error is a response too, so that `?` can end a request early.
type Handled<T = Response> = Result<T, Response>;

export! {
    manifest: manifest!()
        .request([Capability::Route(ROUTE), Capability::Owner])
        .connector(Connector::new("web").push().media().route(ROUTE, Access::Owner)),
    http: |request| route(request).unwrap_or_else(|refusal| refusal),
    // The host has already recorded the message in the chat, and subscribers have seen it.
    send: |_| Ok(Receipt::default()),
    health: Health::ok,
}

fn route(request: Request) -> Handled {
    let endpoint = request.path.strip_prefix(ROUTE).map(|rest| rest.trim_end_matches('/'));
    let (method, handle): (_, fn(Request) -> Handled) = match endpoint {
        Some("") => ("POST", message::post),
        Some("/history") => ("GET", history),
        Some("/events") => ("GET", events),
        Some("/channels") => ("GET", channels),
        Some("/stop") => ("POST", stop),
        Some("/media") => ("POST", media),
        _ => {
            let known = "history, events, channels, stop and media";
            return Err(Response::error(404, &format!("There is no such path. {ROUTE} has {known}.")));
        }
    };
    if request.method != method {
        return Err(Response::error(405, &format!("Use {method} for this path.")).header("allow", method));
    }
    handle(request)
}

fn history(request: Request) -> Handled {
    let limit = request.parameter("limit").map(str::parse).transpose();
    let query = HistoryQuery {
        chat: channel(request.parameter("channelId"))?,
        before: non_empty(request.parameter("before")).map(String::from),
        limit: limit.map_err(|_| Failure::invalid("limit must be a whole number, such as 50."))?,
    };
    Ok(Response::json(200, &runtime::history_as(&query)?))
}

fn events(request: Request) -> Handled {
    // A browser reconnects to the same URL, so its header is newer than the query.
    let cursor = non_empty(request.headers.get("last-event-id")).or(non_empty(request.parameter("cursor")));
    let subscription = runtime::subscribe(&channel(request.parameter("channelId"))?, cursor)?;
    Ok(Response::events(move |mut stream| {
        stream.comment("connected")?;
        while let Some(events) = subscription.next_as::<Value>(HEARTBEAT)? {
            if events.is_empty() {
                stream.comment("waiting")?;
            }
            for event in events {
                stream.send(event["cursor"].as_str(), &event.to_string())?;
            }
        }
        Ok(())
    }))
}

fn channels(_: Request) -> Handled {
    Ok(Response::json(200, &json!(runtime::chats()?)))
}

fn stop(request: Request) -> Handled {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Stop {
        channel_id: Option<String>,
    }
    let stop: Stop = read_json(request, r#"{"channelId": "default"}"#)?;
    let stopped = runtime::cancel(&channel(stop.channel_id.as_deref())?, None)?;
    Ok(Response::json(200, &json!({ "stopped": stopped })))
}

/// The host has held the body to `policy.max_upload`.
fn media(mut request: Request) -> Handled {
    let name = non_empty(request.parameter("name")).unwrap_or("file").to_owned();
    let media_type = request.headers.get("content-type").and_then(|value| value.split(';').next());
    let media_type = non_empty(media_type).unwrap_or("application/octet-stream").trim().to_owned();
    let announced = request.headers.get("content-length").and_then(|length| length.parse().ok());
    let mut data = Vec::with_capacity(announced.unwrap_or(0));
    request.body.read_to_end(&mut data).map_err(|error| Response::error(400, &error.to_string()))?;
    Ok(Response::json(200, &json!(runtime::put_media(&name, &media_type, &data)?)))
}

fn channel(id: Option<&str>) -> Result<String> {
    let id = non_empty(id).unwrap_or("default");
    if id.chars().count() > MAX_CHANNEL_CHARS || id.contains(char::is_control) {
        return Err(Failure::invalid(format!(
            "channelId takes up to {MAX_CHANNEL_CHARS} printable characters."
        )));
    }
    Ok(id.into())
}

fn non_empty(text: Option<&str>) -> Option<&str> {
    text.filter(|text| !text.is_empty())
}

/// No body counts as an empty object.
fn read_json<T: DeserializeOwned>(request: Request, example: &str) -> Handled<T> {
    let body = request.body.bytes_up_to(MAX_JSON_BYTES).map_err(|failure| {
        Response::error(if failure.is(Failure::QUOTA) { 413 } else { 400 }, &failure.message)
    })?;
    serde_json::from_slice(if body.is_empty() { b"{}" } else { &body })
        .map_err(|error| Response::error(400, &format!("Send JSON such as {example}: {error}.")))
}

#[cfg(test)]
mod tests {
    use super::channel;

    #[test]
    fn a_channel_is_default_unless_named() {
        assert_eq!(channel(None).unwrap(), "default");
        assert_eq!(channel(Some("")).unwrap(), "default");
        assert_eq!(channel(Some("café/1")).unwrap(), "café/1");
    }

    #[test]
    fn an_unprintable_or_long_channel_is_refused() {
        assert!(channel(Some("a\nb")).is_err());
        assert!(channel(Some(&"é".repeat(128))).is_ok());
        assert!(channel(Some(&"é".repeat(129))).is_err());
    }
}
