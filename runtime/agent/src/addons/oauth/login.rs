//! Signing in with an authorisation code and PKCE, and signing out.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::Method;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use super::discovery::{Discovered, ServerMetadata, discover};
use super::error::{OAuthError, quote};
use super::http::{Http, body};
use super::token::Endpoints;
use crate::config::{AddonConfig, OAuthClient, SignIn};
use crate::home::Home;
use crate::text::random_code;

const BASIC: &str = "client_secret_basic";
const POST: &str = "client_secret_post";
/// The scope with which OpenID Connect asks for a refresh token.
const OFFLINE: &str = "offline_access";

/// A sign-in that waits for the browser's answer.
pub struct Login {
    /// What the operator opens.
    pub address: Url,
    home: Home,
    addon: String,
    http: Http,
    sign_in: SignIn,
    configured_secret: Option<String>,
    redirect_uri: String,
    state: String,
    verifier: String,
    expects_issuer: bool,
}

impl Login {
    /// `more_scopes` are asked for besides the usual ones and those of the last sign-in.
    pub async fn begin(
        home: &Home,
        addon: &AddonConfig,
        redirect_uri: &str,
        more_scopes: &[String],
    ) -> Result<Self, OAuthError> {
        let (url, oauth) = addon.remote().ok_or(OAuthError::NotRemote)?;
        if let Some(secret) = addon.authorization_secret() {
            return Err(OAuthError::HasOwnHeader(secret.name.clone()));
        }
        let configured_secret = addon.client_secret().map(|secret| secret.value.0.clone()).transpose();
        let configured_secret =
            configured_secret.map_err(|cause| OAuthError::NoClientSecret(cause.advice()))?;
        let http = Http::new(url, &oauth.private_hosts)?;
        http.address(&http.server.origin().ascii_serialization())?;
        let Discovered { resource, scopes, server } = discover(&http, oauth.issuer.as_deref()).await?;
        let mut address = http.address(&server.authorization_endpoint)?;
        http.address(&server.token_endpoint)?;

        let last = SignIn::read(home, &addon.name);
        let kept = last
            .iter()
            .filter(|last| last.url == url && !more_scopes.is_empty())
            .flat_map(|last| &last.scopes);
        let scopes = choose_scopes(
            oauth.scopes.as_ref().unwrap_or(&scopes).iter().chain(kept).chain(more_scopes),
            &server,
        );
        let client = match (&oauth.client_id, last) {
            // The client's secret must not follow the server to another issuer.
            (Some(id), Some(last)) if last.client.id == *id && last.issuer != server.issuer => {
                return Err(OAuthError::IssuerChanged {
                    old: quote(&last.issuer),
                    new: quote(&server.issuer),
                });
            }
            (Some(id), _) => {
                OAuthClient { id: id.clone(), secret: None, uses_basic: secret_method(&server) == BASIC }
            }
            (None, _) => register(&http, &server, redirect_uri, &scopes).await?,
        };

        let (state, verifier) = (random_code(32), random_code(64));
        address.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", &client.id),
            ("redirect_uri", redirect_uri),
            ("state", &state),
            ("code_challenge", &URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier))),
            ("code_challenge_method", "S256"),
            ("resource", &resource),
        ]);
        if !scopes.is_empty() {
            address.query_pairs_mut().append_pair("scope", &scopes.join(" "));
        }
        let ServerMetadata { issuer, token_endpoint, revocation_endpoint, .. } = server;
        let (id, url) = (random_code(16), url.to_owned());
        Ok(Self {
            address,
            home: home.clone(),
            addon: addon.name.clone(),
            http,
            sign_in: SignIn {
                id,
                url,
                resource,
                issuer,
                token_endpoint,
                revocation_endpoint,
                client,
                scopes,
                tokens: None,
            },
            configured_secret,
            redirect_uri: redirect_uri.to_owned(),
            state,
            verifier,
            expects_issuer: server.authorization_response_iss_parameter_supported == Some(true),
        })
    }

    /// Whether the browser was sent to this address with an answer, good or bad.
    pub fn is_answer(address: &Url) -> bool {
        address.query_pairs().any(|(key, _)| key == "code" || key == "error")
    }

    /// Trades the code in the answer for tokens, and stores them.
    pub async fn finish(mut self, answer: &Url) -> Result<(), OAuthError> {
        let code = self.code_in(answer)?;
        let form = [
            ("grant_type", "authorization_code"),
            ("code", code.as_str()),
            ("redirect_uri", self.redirect_uri.as_str()),
            ("code_verifier", self.verifier.as_str()),
        ];
        let (http, configured_secret) = (&self.http, self.configured_secret.as_deref());
        let mut granted = Endpoints { http, sign_in: &self.sign_in, configured_secret }.grant(&form).await;
        // Nothing says which of the two ways a client that was registered by hand must use.
        if configured_secret.is_some()
            && matches!(&granted, Err(OAuthError::Refused { code, .. }) if code.ends_with("_client"))
        {
            self.sign_in.client.uses_basic ^= true;
            granted = Endpoints { http, sign_in: &self.sign_in, configured_secret }.grant(&form).await;
        }
        self.sign_in.tokens = Some(granted?);
        let _lock = SignIn::lock(&self.home, &self.addon).await?;
        Ok(self.sign_in.write(&self.home, &self.addon)?)
    }

    fn code_in(&self, answer: &Url) -> Result<String, OAuthError> {
        let field = |name: &str| {
            answer.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
        };
        if field("state").as_ref() != Some(&self.state) {
            return Err(OAuthError::WrongState);
        }
        // A code from another authorisation server must not be sent to this one (RFC 9207).
        let (issuer, named) = (&self.sign_in.issuer, field("iss"));
        if named.as_ref().map_or(self.expects_issuer, |named| named != issuer) {
            let found = quote(named.as_deref().unwrap_or("a server that gives no name"));
            return Err(OAuthError::OtherIssuer { expected: quote(issuer), found });
        }
        match field("error").as_deref() {
            Some("access_denied") => Err(OAuthError::ConsentRefused),
            Some(code) => Err(OAuthError::refused(code, field("error_description").as_deref())),
            None => Ok(field("code").unwrap_or_default()),
        }
    }
}

fn choose_scopes<'a>(wanted: impl Iterator<Item = &'a String>, server: &'a ServerMetadata) -> Vec<String> {
    let mut scopes: Vec<_> = wanted.cloned().collect();
    // On its own it would replace the server's default scopes.
    if !scopes.is_empty() {
        scopes.extend(server.scopes_supported.iter().flatten().filter(|scope| *scope == OFFLINE).cloned());
    }
    scopes.sort();
    scopes.dedup();
    scopes
}

/// How the server would rather be given a client's secret.
fn secret_method(server: &ServerMetadata) -> &str {
    let mut methods = server.token_endpoint_auth_methods_supported.iter().flatten().map(String::as_str);
    methods.find(|method| [BASIC, POST].contains(method)).unwrap_or(BASIC)
}

/// Dynamic client registration (RFC 7591).
async fn register(
    http: &Http,
    server: &ServerMetadata,
    redirect_uri: &str,
    scopes: &[String],
) -> Result<OAuthClient, OAuthError> {
    let failed =
        |cause: &str| OAuthError::NotRegistered { cause: format!("{} {cause}", quote(&server.issuer)) };
    let endpoint =
        server.registration_endpoint.as_ref().ok_or_else(|| failed("does not register clients"))?;
    let methods = server.token_endpoint_auth_methods_supported.as_ref();
    let may_be_public = methods.is_none_or(|methods| methods.iter().any(|method| method == "none"));
    let method = if may_be_public { "none" } else { secret_method(server) };
    let mut client = json!({
        "client_name": "Alice",
        "application_type": "native",
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": method,
    });
    if !scopes.is_empty() {
        client["scope"] = scopes.join(" ").into();
    }
    let response = http.send(Method::POST, &http.address(endpoint)?, |request| request.json(&client)).await?;
    let status = response.status();
    let answer: Value = serde_json::from_slice(&body(response).await?).unwrap_or_default();
    let text = |key: &str| answer[key].as_str().filter(|text| !text.is_empty());
    let id = text("client_id").filter(|_| status.is_success()).ok_or_else(|| {
        let cause = text("error_description").or(text("error")).unwrap_or(status.as_str());
        failed(&format!("did not register Alice ({})", quote(cause)))
    })?;
    Ok(OAuthClient {
        id: id.to_owned(),
        secret: text("client_secret").map(str::to_owned),
        uses_basic: text("token_endpoint_auth_method").unwrap_or(method) == BASIC,
    })
}

pub enum LoggedOut {
    WasNotSignedIn,
    HadEnded,
    Revoked,
    /// The tokens are deleted here, but may still be valid. Without an error, the server offers no revocation.
    NotRevoked(Option<OAuthError>),
}

impl fmt::Display for LoggedOut {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let cause = match self {
            Self::WasNotSignedIn => return Ok(()),
            Self::HadEnded => return f.write_str("Its sign-in had ended already."),
            Self::Revoked => return f.write_str("Its tokens are deleted and revoked."),
            Self::NotRevoked(None) => "the server offers no way".to_owned(),
            Self::NotRevoked(Some(error)) => error.to_string(),
        };
        write!(
            f,
            "Its tokens are deleted, but not revoked: {cause}. Withdraw Alice's access in your account there."
        )
    }
}

/// Deletes an addon's sign-in, and revokes its tokens. `config` is its table, if it still has one.
pub async fn logout(home: &Home, addon: &str, config: Option<&AddonConfig>) -> Result<LoggedOut, OAuthError> {
    if SignIn::read(home, addon).is_none() {
        SignIn::delete(home, addon)?;
        return Ok(LoggedOut::WasNotSignedIn);
    }
    // A refresh that is under way ends first, so that the newest tokens are the ones revoked.
    let lock = SignIn::lock(home, addon).await?;
    let sign_in = SignIn::read(home, addon);
    SignIn::delete(home, addon)?;
    drop(lock);
    let Some(sign_in) = &sign_in else { return Ok(LoggedOut::WasNotSignedIn) };
    let Some(tokens) = &sign_in.tokens else { return Ok(LoggedOut::HadEnded) };
    let hosts = config.and_then(AddonConfig::remote).map_or(&[][..], |(_, oauth)| &oauth.private_hosts);
    let http = &Http::new(&sign_in.url, hosts)?;
    let configured_secret = config.and_then(|config| config.secret_of_client(&sign_in.client.id));
    Ok(match (Endpoints { http, sign_in, configured_secret }).revoke(tokens).await {
        Ok(true) => LoggedOut::Revoked,
        other => LoggedOut::NotRevoked(other.err()),
    })
}
