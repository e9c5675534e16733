//! The Slack connector, by Socket Mode. The host adds both tokens to requests, so neither is seen here.

mod account;
mod address;
mod api;
mod catch_up;
mod channel;
mod connection;
mod events;
mod history;
mod inbox;
mod message;
mod notices;
mod press;
mod receive;
mod render;
mod words;

use alice_sdk::documents::{Connector, Health, Place, Secret, Setting};
use alice_sdk::{Capability, Manifest, export, manifest};
use serde::Deserialize;

use crate::channel::Channel;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    api_url: String,
    #[serde(default)]
    chat_ids: Vec<String>,
}

export! {
    manifest: describe(),
    run: receive::run,
    send: |delivery| chat_kit::send(&Channel::of(&delivery)?, &delivery),
    send_stream: |target, reply| chat_kit::send_stream(&Channel::of(&target)?, &target, &reply),
    health: || account::health().unwrap_or_else(|failure| Health::failing(failure.message)),
}

fn describe() -> Manifest {
    let bearer = |host| Place::header(host, "Authorization").prefix("Bearer ");
    let bot_token = Secret::new("botToken", api::BOT_TOKEN_HELP)
        .place(bearer("{apiUrl}"))
        .place(bearer("GET {filesUrl}"));
    let app_token =
        Secret::new("appToken", api::APP_TOKEN_HELP).place(bearer("{apiUrl}/apps.connections.open"));
    let settings = [
        Setting::new("apiUrl", "The Web API.").with_default("https://slack.com/api"),
        Setting::new("socketUrl", "Where Socket Mode may connect.").with_default("wss://*.slack.com"),
        Setting::new("filesUrl", "Where files may be.").with_default("https://files.slack.com"),
        Setting::new("chatIds", "The admitted chats, which she reads for what she missed."),
    ];
    settings
        .into_iter()
        .fold(manifest!(), Manifest::setting)
        .request([Capability::Http("POST {apiUrl}"), Capability::Http("GET,POST {filesUrl}")])
        .request([Capability::Websocket("{socketUrl}"), Capability::Store, Capability::Approvals])
        .secret(bot_token.required())
        .secret(app_token.required())
        .connector(Connector::new("slack").push().media())
}
