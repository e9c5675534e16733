use alice_sdk::documents::{Access, Connector, Delivery, Health, Inbound, Receipt, Setting};
use alice_sdk::http::server::{Request, Response};
use alice_sdk::{Capability, Failure, Manifest, Result, config, export, http, json, manifest, runtime};
use serde::{Deserialize, Serialize};

const ROUTE: &str = "/my-addon";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    reply_url: String,
}

/// What the webhook carries, in both directions.
#[derive(Deserialize, Serialize)]
struct Message {
    chat: String,
    text: String,
}

fn describe() -> Manifest {
    manifest!()
        .request([Capability::Route(ROUTE), Capability::Http("{replyUrl}")])
        .setting(Setting::new("replyUrl", "The URL that her replies are posted to.").required())
        .connector(Connector::new("my-addon").push().route(ROUTE, Access::Token))
}

/// A message comes in. Alice has already checked the caller's token.
fn receive(request: Request) -> Result<Response> {
    if request.method != "POST" {
        return Ok(Response::error(405, "Use POST."));
    }
    let dispatched = runtime::dispatch(&inbound(&request.body.text()?)?)?;
    Ok(Response::json(202, &json!(dispatched)))
}

fn inbound(body: &str) -> Result<Inbound> {
    let Message { chat, text } = alice_sdk::serde_json::from_str(body)
        .map_err(|error| Failure::invalid(format!("Send JSON with chat and text: {error}.")))?;
    Ok(Inbound { chat, text, private: true, ..Inbound::default() })
}

/// A reply goes out. Alice tries again after any failure but `rejected`.
fn send(delivery: Delivery) -> Result<Receipt> {
    let settings: Settings = config::settings()?;
    let message = Message { chat: delivery.chat, text: delivery.text };
    match http::Request::post(settings.reply_url).json(&message)?.send()?.status {
        200..300 => Ok(Receipt::default()),
        status @ (408 | 429 | 500..) => Err(Failure::unavailable(format!("replyUrl answered {status}."))),
        status => Err(Failure::rejected(format!("replyUrl answered {status}."))),
    }
}

export! {
    manifest: describe(),
    http: |request| receive(request).unwrap_or_else(Response::from),
    send: send,
    health: Health::ok,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_needs_a_chat_and_a_text() {
        let message = inbound(r#"{"chat": "kitchen", "text": "hello"}"#).unwrap();
        assert_eq!((&*message.chat, &*message.text), ("kitchen", "hello"));
        assert!(inbound(r#"{"text": "hello"}"#).unwrap_err().is(Failure::INVALID));
    }
}
