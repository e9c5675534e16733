//! Finds a server's authorisation server: its challenge, its resource metadata (RFC 9728), and then that
//! server's own metadata (RFC 8414 or OpenID Connect).

use http::header::{ACCEPT, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderMap, Method, StatusCode};
use http_auth::ChallengeParser;
use rmcp::model::ProtocolVersion;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::error::{OAuthError, quote};
use super::http::{Http, body, redirect};

const MAX_ISSUERS: usize = 4;

/// The parameters of `WWW-Authenticate: Bearer`.
#[derive(Default)]
pub(super) struct Challenge {
    resource_metadata: Option<String>,
    pub scopes: Vec<String>,
    pub error: Option<String>,
}

impl Challenge {
    pub fn parse(header: &str) -> Option<Self> {
        let mut challenges = ChallengeParser::new(header).map_while(Result::ok);
        let bearer = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))?;
        let parameter = |name: &str| {
            let found = bearer.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
            found.map(|(_, value)| value.to_unescaped())
        };
        Some(Self {
            resource_metadata: parameter("resource_metadata"),
            scopes: parameter("scope").unwrap_or_default().split_whitespace().map(str::to_owned).collect(),
            error: parameter("error"),
        })
    }

    fn of(headers: &HeaderMap) -> Self {
        let mut headers = headers.get_all(WWW_AUTHENTICATE).iter();
        headers.find_map(|header| Self::parse(header.to_str().ok()?)).unwrap_or_default()
    }
}

#[derive(Deserialize)]
struct ResourceMetadata {
    resource: String,
    authorization_servers: Vec<String>,
    scopes_supported: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub(super) struct ServerMetadata {
    pub issuer: String,
    pub authorization_endpoint: String,
    pub token_endpoint: String,
    pub registration_endpoint: Option<String>,
    pub revocation_endpoint: Option<String>,
    pub scopes_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
    code_challenge_methods_supported: Option<Vec<String>>,
}

pub(super) struct Discovered {
    pub resource: String,
    /// Those that the MCP server asks for.
    pub scopes: Vec<String>,
    pub server: ServerMetadata,
}

/// What answers at an address.
#[derive(Clone, Copy, PartialEq)]
pub enum Probe {
    OpenServer,
    ServerWithSignIn,
    Other,
}

pub async fn probe(url: &str) -> Result<Probe, OAuthError> {
    let http = Http::new(url, &[])?;
    let mut response = greet(&http).await?;
    if response.status() == StatusCode::UNAUTHORIZED {
        let challenge = Challenge::of(response.headers());
        let is_described = challenge.resource_metadata.is_some()
            || matches!(
                follow(&http, challenge, None).await,
                Ok(_) | Err(OAuthError::OtherIssuersMetadata { .. } | OAuthError::OtherResource(_))
            );
        return Ok(if is_described { Probe::ServerWithSignIn } else { Probe::Other });
    }
    let kind = response.headers().get(CONTENT_TYPE).map(|kind| kind.as_bytes());
    let is_rpc = match kind.is_some_and(|kind| kind.starts_with(b"text/event-stream")) {
        true => response.chunk().await.is_ok(),
        false => {
            serde_json::from_slice::<Value>(&body(response).await?).is_ok_and(|json| json["jsonrpc"] == "2.0")
        }
    };
    Ok(if is_rpc { Probe::OpenServer } else { Probe::Other })
}

/// The answer to a handshake without a token.
async fn greet(http: &Http) -> Result<reqwest::Response, OAuthError> {
    let client = json!({"name": "alice", "version": env!("CARGO_PKG_VERSION")});
    let params = json!({"protocolVersion": ProtocolVersion::LATEST_WITH_INITIALIZE, "capabilities": {}, "clientInfo": client});
    let message = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params});
    let fill = |request: reqwest::RequestBuilder| {
        request.header(ACCEPT, "application/json, text/event-stream").json(&message)
    };
    let response = http.send(Method::POST, &http.server, fill).await?;
    match redirect(&http.server, response.status(), response.headers()) {
        Some(next) if next.origin() == http.server.origin() => http.send(Method::POST, &next, fill).await,
        _ => Ok(response),
    }
}

/// `accepted` is an issuer that the metadata may name in place of the one that was asked.
pub(super) async fn discover(http: &Http, accepted: Option<&str>) -> Result<Discovered, OAuthError> {
    let challenge = Challenge::of(greet(http).await?.headers());
    let found = follow(http, challenge, accepted).await?;
    if !found.server.code_challenge_methods_supported.iter().flatten().any(|method| method == "S256") {
        return Err(OAuthError::NoPkce(quote(&found.server.issuer)));
    }
    Ok(found)
}

async fn follow(http: &Http, challenge: Challenge, accepted: Option<&str>) -> Result<Discovered, OAuthError> {
    let (origin, path) = origin_and_path(&http.server);
    // A server of the revision 2025-03-26 has no such metadata, and is its own authorisation server.
    let metadata = resource_metadata(http, challenge.resource_metadata).await?.unwrap_or(ResourceMetadata {
        resource: format!("{origin}{path}"),
        authorization_servers: vec![origin],
        scopes_supported: None,
    });
    let scopes = match challenge.scopes.is_empty() {
        true => metadata.scopes_supported.unwrap_or_default(),
        false => challenge.scopes,
    };
    let mut failure = None;
    for issuer in metadata.authorization_servers.iter().take(MAX_ISSUERS) {
        match server_metadata(http, issuer, accepted).await {
            Ok(server) => return Ok(Discovered { resource: metadata.resource, scopes, server }),
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    Err(failure.unwrap_or(OAuthError::NoMetadata))
}

fn origin_and_path(url: &Url) -> (String, String) {
    (url.origin().ascii_serialization(), url.path().trim_end_matches('/').to_owned())
}

async fn resource_metadata(
    http: &Http,
    named: Option<String>,
) -> Result<Option<ResourceMetadata>, OAuthError> {
    let (origin, path) = origin_and_path(&http.server);
    let root = format!("{origin}/.well-known/oauth-protected-resource");
    let named = named.and_then(|named| http.server.join(&named).ok()).map(String::from);
    let mut addresses: Vec<_> = named.into_iter().chain([format!("{root}{path}"), root]).collect();
    addresses.dedup();
    for address in addresses {
        let Some(metadata) = http.document::<ResourceMetadata>(&address).await? else { continue };
        // A server that named another's resource would be sent a token that opens that other.
        let covers_server = Url::parse(&metadata.resource).is_ok_and(|resource| {
            let (own_origin, own_path) = origin_and_path(&resource);
            own_origin == origin && format!("{path}/").starts_with(&format!("{own_path}/"))
        });
        return if covers_server {
            Ok(Some(metadata))
        } else {
            Err(OAuthError::OtherResource(quote(&metadata.resource)))
        };
    }
    Ok(None)
}

async fn server_metadata(
    http: &Http,
    issuer: &str,
    accepted: Option<&str>,
) -> Result<ServerMetadata, OAuthError> {
    let (origin, path) = origin_and_path(&http.address(issuer)?);
    let mut addresses = vec![
        format!("{origin}/.well-known/oauth-authorization-server{path}"),
        format!("{origin}/.well-known/openid-configuration{path}"),
        format!("{origin}{path}/.well-known/openid-configuration"),
    ];
    addresses.dedup();
    for address in addresses {
        let Some(metadata) = http.document::<ServerMetadata>(&address).await? else { continue };
        let is_named = |issuer: &str| metadata.issuer.trim_end_matches('/') == issuer.trim_end_matches('/');
        if !is_named(issuer) && !accepted.is_some_and(is_named) {
            let (expected, found) = (quote(issuer), quote(&metadata.issuer));
            return Err(OAuthError::OtherIssuersMetadata { expected, found });
        }
        return Ok(metadata);
    }
    Err(OAuthError::NoMetadata)
}
