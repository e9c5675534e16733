//! The token endpoint and the revocation endpoint (RFC 7009).

use alice_sandbox::Scrubber;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderValue, Method};
use jiff::{SignedDuration, Timestamp};
use reqwest::RequestBuilder;
use serde_json::Value;
use url::form_urlencoded::{Serializer, byte_serialize};

use super::error::OAuthError;
use super::http::{Http, body, host_of, is_passing};
use crate::config::{SignIn, Tokens};

/// A token is renewed this long before it expires, or halfway through a shorter life.
const REFRESH_MARGIN: SignedDuration = SignedDuration::from_secs(60);
const SECRET_FIELDS: [&str; 4] = ["code", "code_verifier", "refresh_token", "token"];

type Form<'a> = [(&'a str, &'a str)];

pub(super) struct Endpoints<'a> {
    pub http: &'a Http,
    pub sign_in: &'a SignIn,
    /// The client's secret from the config, if the sign-in is that client's.
    pub configured_secret: Option<&'a str>,
}

impl Endpoints<'_> {
    pub async fn grant(&self, form: &Form<'_>) -> Result<Tokens, OAuthError> {
        let (asked_at, endpoint) = (Timestamp::now(), &self.sign_in.token_endpoint);
        let answer = self.post(endpoint, &[form, &[("resource", &self.sign_in.resource)]].concat()).await?;
        let text = |key: &str| answer[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let Some(access) = text("access_token").filter(|token| HeaderValue::from_str(token).is_ok()) else {
            return Err(OAuthError::BadAnswer(host_of(&self.http.address(endpoint)?)));
        };
        // Some servers send the number as text.
        let seconds = answer["expires_in"].as_f64().or_else(|| text("expires_in")?.parse().ok());
        let life = seconds
            .filter(|seconds| *seconds > 0.0)
            .and_then(|it| SignedDuration::try_from_secs_f64(it).ok());
        let after = |span: SignedDuration| asked_at.checked_add(span).ok();
        Ok(Tokens {
            access,
            refresh: text("refresh_token"),
            refresh_at: life.and_then(|life| after(life - REFRESH_MARGIN.min(life / 2))),
            expires_at: life.and_then(after),
        })
    }

    /// Returns whether the server offers revocation.
    pub async fn revoke(&self, tokens: &Tokens) -> Result<bool, OAuthError> {
        let Some(endpoint) = &self.sign_in.revocation_endpoint else { return Ok(false) };
        let revoke = async |token: &str, kind: &str| {
            self.post(endpoint, &[("token", token), ("token_type_hint", kind)]).await.map(|_| true)
        };
        let Some(refresh) = &tokens.refresh else { return revoke(&tokens.access, "access_token").await };
        revoke(refresh, "refresh_token").await?;
        // Not every server can revoke an access token, which soon expires anyway.
        Ok(revoke(&tokens.access, "access_token").await.unwrap_or(true))
    }

    async fn post(&self, endpoint: &str, form: &Form<'_>) -> Result<Value, OAuthError> {
        let (url, client) = (self.http.address(endpoint)?, &self.sign_in.client);
        let secret = client.secret.as_deref().or(self.configured_secret);
        let fill = |request: RequestBuilder| {
            // Some servers do not read `+` as a space here.
            let encoded =
                |text: &str| byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20");
            let mut fields = Serializer::new(String::new());
            fields.extend_pairs(form).append_pair("client_id", &client.id);
            let request = match secret {
                Some(secret) if client.uses_basic => {
                    request.basic_auth(encoded(&client.id), Some(encoded(secret)))
                }
                _ => {
                    fields.extend_pairs(secret.map(|secret| ("client_secret", secret)));
                    request
                }
            };
            let request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded");
            request.header(ACCEPT, "application/json").body(fields.finish())
        };
        let response = self.http.send(Method::POST, &url, fill).await?;
        let status = response.status();
        let mut answer: Value = serde_json::from_slice(&body(response).await?).unwrap_or_default();
        // GitHub refuses with status 200.
        if status.is_success() && !answer["error"].is_string() {
            return Ok(answer);
        }
        let sent = form.iter().filter(|(key, _)| SECRET_FIELDS.contains(key)).map(|(_, value)| *value);
        Scrubber::new(sent.chain(secret).map(str::to_owned)).scrub_json(&mut answer);
        match answer["error"].as_str() {
            Some(code)
                if !is_passing(status) && !["server_error", "temporarily_unavailable"].contains(&code) =>
            {
                Err(OAuthError::refused(code, answer["error_description"].as_str()))
            }
            _ => Err(OAuthError::Status { host: host_of(&url), status }),
        }
    }
}
