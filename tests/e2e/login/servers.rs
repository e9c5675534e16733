//! What the SDK's server cannot show: other kinds of metadata, and servers that are set up wrongly.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;

use super::*;
use crate::support::http::serve;
use crate::support::mcp_http::FakeMcp;

const TOKEN: &str = "the-access-token";
const RESOURCE: &str = "/.well-known/oauth-protected-resource/mcp";
const OPENID: &str = "/realm/.well-known/openid-configuration";

/// It answers each path with a document, or redirects if that is text. `/mcp` wants a scope that no token has.
pub struct Site {
    pub origin: String,
    pages: Arc<Mutex<HashMap<String, Value>>>,
    /// The path, `Authorization` header and body of each request.
    seen: Arc<Mutex<Vec<String>>>,
}

fn answer(head: &Parts, page: Option<Value>) -> Response {
    let challenge = |status, text| (status, [(header::WWW_AUTHENTICATE, text)]).into_response();
    match page {
        _ if head.uri.path() == "/mcp" && head.headers.contains_key(header::AUTHORIZATION) => {
            challenge(StatusCode::FORBIDDEN, r#"Bearer error="insufficient_scope", scope="admin $(date)""#)
        }
        _ if head.uri.path() == "/mcp" => challenge(StatusCode::UNAUTHORIZED, "Bearer realm=\"mcp\""),
        Some(Value::String(to)) => (StatusCode::TEMPORARY_REDIRECT, [(header::LOCATION, to)]).into_response(),
        Some(document) => axum::Json(document).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

impl Site {
    pub fn start() -> Self {
        let (pages, seen) =
            (Arc::<Mutex<HashMap<String, Value>>>::default(), Arc::<Mutex<Vec<String>>>::default());
        let (own_pages, own_seen) = (pages.clone(), seen.clone());
        let origin = serve(axum::Router::new().fallback(move |head: Parts, body: String| async move {
            own_seen.lock().push(format!(
                "{} {:?} {body}",
                head.uri.path(),
                head.headers.get(header::AUTHORIZATION)
            ));
            answer(&head, own_pages.lock().get(head.uri.path()).cloned())
        }));
        let site = Self { origin, pages, seen };
        site.reset();
        site
    }

    fn reset(&self) {
        let at = |path: &str| format!("{}{path}", self.origin);
        let server = json!({
            "issuer": at("/realm"), "authorization_endpoint": at("/authorize?tenant=7"), "token_endpoint": at("/token"),
            "registration_endpoint": at("/register"), "code_challenge_methods_supported": ["S256"],
            "scopes_supported": ["read", "admin", "offline_access"],
        });
        let pages = [
            (
                RESOURCE,
                json!({"resource": at("/mcp"), "authorization_servers": [at("/realm")], "scopes_supported": ["read"]}),
            ),
            (OPENID, server),
            ("/register", json!({"client_id": "one"})),
            ("/token", json!({"access_token": TOKEN, "token_type": "bearer", "expires_in": "3600"})),
        ];
        *self.pages.lock() = pages.into_iter().map(|(path, page)| (path.to_owned(), page)).collect();
    }

    fn home(&self) -> Alice {
        let alice = Alice::new();
        alice.run(&["addon", "add", &format!("{}/mcp", self.origin), "--name", "tracker", "--yes"]).ok();
        alice
    }

    pub fn seen(&self) -> String {
        self.seen.lock().join("\n")
    }
}

fn log_in(alice: &Alice, flags: &[&str]) -> (Ran, String) {
    let (login, address) = begin(alice, flags);
    let url = Url::parse(&address).unwrap();
    let (_, state) = url.query_pairs().find(|(key, _)| key == "state").unwrap();
    (paste(login, &format!("127.0.0.1:1/callback?code=the-code&state={state}")), address)
}

#[test]
fn openid_metadata_is_found_and_a_missing_scope_gives_the_command_that_adds_it() {
    let site = Site::start();
    let alice = site.home();
    let (done, address) = log_in(&alice, &[]);
    assert_has(&address, "/authorize?tenant=7&response_type=code");
    assert!(address.ends_with("&scope=offline_access+read"), "{address}");
    assert_has(&done.stderr, "its sign-in lacks a permission; run `alice login tracker --scope=admin");
    assert!(!done.stderr.contains("date"), "{done:?}");
    assert_has(
        site.seen(),
        &format!("&resource={}%2Fmcp", site.origin.replace(':', "%3A").replace('/', "%2F")),
    );
    assert_has(log_in(&alice, &["--scope=admin"]).1, "&scope=admin+offline_access+read");
    assert_has(alice.run(&["logout", "tracker"]).stderr, "deleted, but not revoked");
    assert_has(alice.run(&["logout", "tracker"]).stderr, "was not signed in");

    // A server of 2025-03-26 has no resource metadata.
    let mut server = site.pages.lock()[OPENID].clone();
    server["issuer"] = site.origin.as_str().into();
    site.pages.lock().remove(RESOURCE);
    site.pages.lock().insert("/.well-known/oauth-authorization-server".into(), server);
    log_in(&alice, &[]).0.ok();
}

#[test]
fn metadata_that_would_misdirect_a_token_is_refused() {
    let (site, other) = (Site::start(), Site::start());
    let alice = site.home();
    // The other site again, by an address that the rules count as private and not as loopback.
    let mapped = other.origin.replace("127.0.0.1", "[::ffff:127.0.0.1]");
    for (page, key, value, complaint) in [
        (RESOURCE, "resource", json!(format!("{}/mcp", other.origin)), "the server's metadata is for"),
        (
            RESOURCE,
            "authorization_servers",
            json!([mapped.replace("http", "https")]),
            "mcp.oauth.private_hosts",
        ),
        (OPENID, "token_endpoint", json!(format!("{mapped}/token")), "in the clear"),
        (OPENID, "authorization_endpoint", json!("javascript:alert(1)"), "not an address"),
        (OPENID, "issuer", json!(other.origin), "should have answered"),
        (OPENID, "code_challenge_methods_supported", json!(["plain"]), "PKCE"),
        (OPENID, "padding", json!("x".repeat(1 << 20)), "does not say how to sign in"),
    ] {
        site.pages.lock().get_mut(page).unwrap()[key] = value;
        assert_has(alice.run(&["login", "tracker", "--timeout", "1"]).failure(), complaint);
        site.reset();
    }
    site.pages.lock().insert("/token".into(), json!(format!("{}/token", other.origin)));
    assert_has(log_in(&alice, &[]).0.failure(), "answered 307");
    site.pages
        .lock()
        .insert("/token".into(), json!({"error": "invalid_grant", "error_description": "not the-code"}));
    assert_has(log_in(&alice, &[]).0.failure(), "invalid_grant (not [redacted])");
    assert_eq!(other.seen(), "");
}

#[test]
fn a_stranger_who_is_given_a_signed_in_server_is_not_in_a_public_context() {
    let (site, server, alice) = (Site::start(), FakeMcp::start(), Alice::new());
    let url = format!("{}/mcp/", server.origin);
    alice.run(&["addon", "add", &url, "--name", "far", "--yes"]).ok();
    alice.set("addons.far", "mcp.read_only = [\"look\"]\nmcp.open_world = [\"look\"]");
    alice.run(&["mcp", "accept", "far", "--yes"]).ok();
    alice.replace("alice.toml", "addons = [\"files\",", "addons = [\"far\", \"files\",");
    alice.set_connector("mcp", json!({"owner": false}));
    let daemon = alice.start();
    let mut stranger = HttpClient::new(&daemon, "mcp", "a");
    said(stranger.call("far__look", json!({"label": "anywhere"})));

    // That fake has no sign-in of its own, so it is given one that was made elsewhere.
    let donor = site.home();
    log_in(&donor, &[]).0.ok();
    let mut sign_in: Value = serde_json::from_str(&stored(&donor)).unwrap();
    sign_in["url"] = url.into();
    alice.write("secrets/far.sign-in.json", sign_in.to_string());
    daemon.reload();
    awaited(&stranger.call("far__look", json!({"label": "anywhere"})));
    assert_eq!(server.take_calls(), ["look"]);
}

#[test]
fn an_authorisation_server_that_is_down_does_not_end_the_sign_in() {
    let site = Site::start();
    let alice = site.home();
    let grant = |page: Value| site.pages.lock().insert("/token".into(), page);
    grant(json!({"access_token": TOKEN, "refresh_token": "the-refresh-token", "expires_in": 0.001}));
    log_in(&alice, &[]).0.ok();
    let complaint = || alice.run(&["mcp", "accept", "tracker", "--yes"]).failure();
    grant(json!({"error": "temporarily_unavailable"}));
    assert_has(complaint(), "its sign-in could not be renewed");

    // A server that does not rotate the refresh token leaves it out.
    grant(json!({"access_token": "the-second-token"}));
    assert_has(complaint(), "lacks a permission");
    assert_has(site.seen(), "Bearer the-second-token");
    assert_has(stored(&alice), "the-refresh-token");
}

#[test]
fn metadata_that_names_another_issuer_needs_that_issuer_in_the_config() {
    let site = Site::start();
    let mut server = site.pages.lock()[OPENID].clone();
    let issuer = format!("{}/accounts", site.origin);
    server["issuer"] = issuer.as_str().into();
    site.pages.lock().insert(OPENID.into(), server);
    let alice = site.home();
    let complaint = || alice.run(&["login", "tracker", "--timeout", "1"]).failure();
    assert_has(complaint(), &format!("its metadata is that of {issuer}."));
    alice.set("addons.tracker", &format!("mcp.oauth.issuer = \"{issuer}/old\""));
    assert_has(complaint(), "`mcp.oauth.issuer`");
    alice.replace("alice.toml", "/accounts/old", "/accounts");
    log_in(&alice, &[]).0.ok();
}
