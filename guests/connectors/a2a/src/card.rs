//! The agent card. Anyone can read it, so it names none of her tools, rooms or callers.

use alice_sdk::http::server::{Request, Response};
use alice_sdk::{Result, config, json};

use crate::ENDPOINT;
use crate::settings::Settings;
use crate::wire::Version;

pub fn serve(request: &Request) -> Result<Response> {
    let instance = config::context()?.instance;
    let asked_at = || format!("http://{}", request.headers.get("x-alice-host").unwrap_or("localhost"));
    let url = format!("{}{ENDPOINT}", instance.public_url.unwrap_or_else(asked_at).trim_end_matches('/'));
    let handle = instance.handle;
    let mut description =
        "A chat agent. Whatever she would change waits for her owner's approval.".to_owned();
    if Settings::load().is_ok_and(|settings| settings.direct_calls_need_mention) {
        description += &format!(" Write @{handle} in a message to have it answered.");
    }
    let interface =
        |version: &str| json!({ "url": url, "protocolBinding": "JSONRPC", "protocolVersion": version });
    let mut card = json!({
        "name": handle,
        "description": description,
        "version": instance.version,
        "supportedInterfaces": [interface("1.0"), interface("0.3")],
        "capabilities": { "streaming": true, "pushNotifications": false },
        "securitySchemes": { "bearer": { "httpAuthSecurityScheme": { "scheme": "bearer" } } },
        "securityRequirements": [{ "schemes": { "bearer": { "list": [] } } }],
        "defaultInputModes": ["text/plain", "application/json"],
        "defaultOutputModes": ["text/plain"],
        "skills": [{
            "id": "chat",
            "name": "Chat",
            "description": "Answers questions, with a memory and a workspace for each context.",
            "tags": ["chat", "assistant"],
            "examples": [format!("@{handle} what can you do?")],
        }],
    });
    // Clients of 1.0 often ask for the card with no version, so these fields are added and replace nothing.
    if !matches!(Version::asked(request), Ok(Some(Version::V1))) {
        card["url"] = json!(url);
        card["protocolVersion"] = json!("0.3.0");
        card["preferredTransport"] = json!("JSONRPC");
        card["security"] = json!([{ "bearer": [] }]);
        card["securitySchemes"]["bearer"]["type"] = json!("http");
        card["securitySchemes"]["bearer"]["scheme"] = json!("bearer");
    }
    Ok(Response::json(200, &card).header("vary", "A2A-Version"))
}
