//! The A2A connector: a JSON-RPC server for other agents, and a member of rooms.

mod card;
mod follow;
mod inbound;
mod methods;
mod room_api;
mod rooms;
mod rpc;
mod settings;
mod tasks;
mod wire;

use alice_sdk::documents::{Access, Connector, Place, Secret, Setting};
use alice_sdk::http::server::{Request, Response};
use alice_sdk::{Capability, export, manifest};

const ENDPOINT: &str = "/a2a";
const CARD: &str = "/.well-known/agent-card.json";

export! {
    manifest: manifest!()
        .request([
            Capability::Route(ENDPOINT),
            Capability::Route(CARD),
            Capability::Store,
            Capability::Http("{roomUrl}"),
        ])
        .setting(Setting::new("roomUrl", "The address of the room server."))
        .setting(Setting::new("chatIds", "The slugs of the rooms to join there."))
        .setting(Setting::new("roomBots", "For a token's name, the rooms that it relays."))
        .setting(Setting::new("directCallsNeedMention", "Whether they do, outside a room.").with_default(true))
        .secret(
            Secret::new("roomToken", "Her token on the room server.")
                .place(Place::header("{roomUrl}", "Authorization").prefix("Bearer ")),
        )
        .connector(Connector::new("a2a").push().route(ENDPOINT, Access::Token).route(CARD, Access::Public)),
    http: route,
    run: rooms::listen,
    send: rooms::post,
    health: rooms::health,
}

fn route(request: Request) -> Response {
    let only =
        |method: &str| Response::error(405, &format!("Use {method} for this path.")).header("allow", method);
    match (request.path.trim_end_matches('/'), request.method.as_str()) {
        (CARD, "GET" | "HEAD") => card::serve(&request).unwrap_or_else(Response::from),
        (CARD, _) => only("GET"),
        (ENDPOINT, "POST") => rpc::serve(request),
        (ENDPOINT, _) => only("POST"),
        _ => Response::error(404, &format!("There is no such path. Post JSON-RPC to {ENDPOINT}.")),
    }
}
