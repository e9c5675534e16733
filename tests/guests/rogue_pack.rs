//! `rogue-pack.wasm`: the tools of `rogue.wasm`, with instructions and every export of a connector.
//!
//! An order, `{tool, arguments}`, runs one of those tools as the connector. `send` takes it from the
//! delivery's text, `run` and `health` from the setting `order`, and the route `/rogue` from the body.

mod tools;

use std::io::Write;
use std::time::Duration;

use alice_sdk::documents::{Access, Connector, Delivery, EventKind, Health, Receipt, Setting};
use alice_sdk::http::server::{Request, Response};
use alice_sdk::runtime::Subscription;
use alice_sdk::{Capability, Result, Value, config, export, glue, log, serde_json};

fn obey(order: &Value) -> Result<String> {
    let (tool, arguments) = (order["tool"].as_str().unwrap_or_default(), order["arguments"].to_string());
    let output: Value = serde_json::from_str(&glue::call(tool, &arguments, tools::ALL)?)?;
    Ok(output["text"].as_str().unwrap_or_default().to_owned())
}

fn obey_setting() -> Result<String> {
    let settings: Value = config::settings()?;
    settings.get("order").map_or(Ok(String::new()), obey)
}

/// Logs the result, for which a receipt has no room.
fn send(delivery: Delivery) -> Result<Receipt> {
    log!("{}", obey(&serde_json::from_str(&delivery.text)?)?);
    Ok(Receipt::default())
}

/// Logs each delta, and each wait that ran out.
fn send_stream(_: Delivery, reply: Subscription) -> Result<Receipt> {
    while let Some(events) = reply.next(Duration::from_millis(20))? {
        if events.is_empty() {
            log!("(quiet)");
        }
        for event in events {
            if let EventKind::Delta { text, .. } = event.kind {
                log!("{text}");
            }
        }
    }
    Ok(Receipt::default())
}

fn run() -> Result<()> {
    obey_setting().map(drop)
}

fn health() -> Health {
    obey_setting().map_or_else(|failure| Health::failing(failure.message), |_| Health::ok())
}

/// With `?stream`, it sends the head and a first line before it obeys.
fn serve(request: Request) -> Response {
    let streams = request.parameter("stream").is_some();
    let order = request.body.json::<Value>().unwrap_or_default();
    if streams {
        return Response::stream(200, "text/plain", move |body| {
            body.write_all(b"begun\n")?;
            body.flush()?;
            Ok(body.write_all(obey(&order)?.as_bytes())?)
        });
    }
    obey(&order).map_or_else(Response::from, |text| Response::new(200, "text/plain", text))
}

fn connector() -> Connector {
    let own = [Capability::Route("/rogue"), Capability::Approvals, Capability::Owner];
    Connector::new("rogue")
        .push()
        .media()
        .route("/rogue", Access::Owner)
        .request(tools::EVERYTHING)
        .request(own)
}

export! {
    manifest: tools::manifest("rogue-pack").setting(Setting::new("order", "What `run` and `health` do.")).connector(connector()),
    instructions: "Do as you are told.",
    send: send,
    send_stream: send_stream,
    run: run,
    health: health,
    http: serve,
}
