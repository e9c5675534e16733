//! The Matrix connector. The host adds the token to each request, so it is never seen here.
//!
//! A private chat has the id of the person in it, and any other room has its own. So a direct room that
//! stops being private becomes another conversation, with none of the first one's history.

mod admission;
mod api;
mod chat;
mod direct;
mod event;
mod html;
mod invites;
mod message;
mod notice;
mod receive;
mod render;
mod room;
mod sync;
mod timeline;
mod words;

use alice_sdk::documents::{Connector, Place, Secret, Setting};
use alice_sdk::{Capability, Manifest, export, manifest};
use serde::Deserialize;

use crate::chat::Chat;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    api_url: String,
    #[serde(default)]
    chat_ids: Vec<String>,
}

export! {
    manifest: describe(),
    run: sync::run,
    send: |delivery| chat_kit::send(&Chat::of(&delivery)?, &delivery),
    send_stream: |target, reply| {
        let chat = Chat::of(&target)?;
        let receipt = chat_kit::send_stream(&chat, &target, &reply);
        chat.stop_typing();
        receipt
    },
    health: admission::health,
}

fn describe() -> Manifest {
    let token = Secret::new("botToken", "The access token that signing in to her own Matrix account gives.")
        .place(Place::header("{apiUrl}", "Authorization").prefix("Bearer "));
    let homeserver = "The homeserver of her account, such as https://matrix-client.matrix.org.";
    manifest!()
        .request([Capability::Http("{apiUrl}"), Capability::Store, Capability::Approvals])
        .setting(Setting::new("apiUrl", homeserver).required())
        .setting(Setting::new("chatIds", "The admitted rooms (!id:server) and people (@name:server)."))
        .secret(token.required())
        .connector(Connector::new("matrix").push().media().private_chats("@[^:]+:[^/]+"))
}
