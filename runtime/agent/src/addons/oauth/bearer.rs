//! The token for each request to a server, renewed when it is about to expire or has been refused.

use std::sync::Arc;

use jiff::Timestamp;

use super::discovery::Challenge;
use super::error::{OAuthError, Unauthorized};
use super::http::Http;
use super::token::Endpoints;
use crate::config::{AddonConfig, SignIn, Tokens};
use crate::env::{Env, blocking};

/// It keeps no token. The stored sign-in is read for each request, so a logout counts at once.
pub struct Bearer {
    env: Arc<Env>,
    addon: AddonConfig,
}

fn has_come(time: Option<Timestamp>) -> bool {
    time.is_some_and(|time| time <= Timestamp::now())
}

impl Bearer {
    pub fn new(env: &Arc<Env>, addon: &AddonConfig) -> Arc<Self> {
        Arc::new(Self { env: env.clone(), addon: addon.clone() })
    }

    pub fn addon(&self) -> &AddonConfig {
        &self.addon
    }

    /// Only a sign-in that the config has taken up counts, since the config decides which chats are public.
    fn stored(&self) -> Option<SignIn> {
        let (url, _) = self.addon.remote().filter(|_| self.addon.is_signed_in())?;
        let sign_in = SignIn::read(&self.env.home, &self.addon.name).filter(|sign_in| sign_in.url == url)?;
        self.env.add_tokens(&self.addon.name, sign_in.secrets());
        Some(sign_in)
    }

    /// The stored tokens, if there is a sign-in. It asks no server.
    pub fn current(&self) -> Result<Option<Tokens>, Unauthorized> {
        let is_alive = |tokens: &Tokens| tokens.refresh.is_some() || !has_come(tokens.expires_at);
        self.stored().map(|sign_in| sign_in.tokens.filter(is_alive).ok_or(Unauthorized::Ended)).transpose()
    }

    pub async fn token(self: &Arc<Self>) -> Result<Option<String>, Unauthorized> {
        let Some(tokens) = self.current()? else { return Ok(None) };
        if tokens.refresh.is_none() || !has_come(tokens.refresh_at) {
            return Ok(Some(tokens.access));
        }
        match self.replace(tokens.access.clone()).await {
            Err(Unauthorized::NotRenewed(_)) if !has_come(tokens.expires_at) => Ok(Some(tokens.access)),
            renewed => renewed.map(Some),
        }
    }

    /// The token that takes the place of `stale`.
    pub async fn replace(self: &Arc<Self>, stale: String) -> Result<String, Unauthorized> {
        // A refresh token may work only once, so the answer is stored even if the caller has given up.
        let this = self.clone();
        let renewed = self.env.tasks.spawn(async move { this.renew(&stale).await }).await;
        renewed.map_err(not_renewed)?
    }

    async fn renew(&self, stale: &str) -> Result<String, Unauthorized> {
        let (home, name) = (self.env.home.clone(), self.addon.name.clone());
        let _lock = SignIn::lock(&home, &name).await.map_err(not_renewed)?;
        let mut sign_in = self.stored().ok_or(Unauthorized::NotSignedIn)?;
        let old = sign_in.tokens.take().ok_or(Unauthorized::Ended)?;
        if old.access != stale {
            return Ok(old.access);
        }
        let refresh = old.refresh.ok_or(Unauthorized::Ended)?;
        self.env.switch.check(Some(&name)).map_err(not_renewed)?;
        sign_in.tokens = match self.ask(&sign_in, &refresh).await {
            Ok(new) => Some(Tokens { refresh: new.refresh.or(Some(refresh)), ..new }),
            // A client from the config may be refused for a mistyped secret, which leaves the refresh token good.
            Err(OAuthError::Refused { code, .. })
                if code == "invalid_grant" || self.addon.client_secret().is_none() =>
            {
                None
            }
            Err(error) => return Err(not_renewed(error)),
        };
        self.env.add_tokens(&name, sign_in.secrets());
        let access = sign_in.tokens.as_ref().map(|tokens| tokens.access.clone());
        blocking(move || sign_in.write(&home, &name)).await.map_err(not_renewed)?.map_err(not_renewed)?;
        access.ok_or(Unauthorized::Ended)
    }

    async fn ask(&self, sign_in: &SignIn, refresh: &str) -> Result<Tokens, OAuthError> {
        let (url, oauth) = self.addon.remote().ok_or(OAuthError::NotRemote)?;
        let http = &Http::new(url, &oauth.private_hosts)?;
        let endpoints =
            Endpoints { http, sign_in, configured_secret: self.addon.secret_of_client(&sign_in.client.id) };
        endpoints.grant(&[("grant_type", "refresh_token"), ("refresh_token", refresh)]).await
    }

    /// What the challenge of a 403 asks for, if it asks for more scopes.
    pub fn missing_scopes(challenge: &str) -> Option<Unauthorized> {
        let challenge = Challenge::parse(challenge)?;
        (challenge.error? == "insufficient_scope").then_some(Unauthorized::Scope(challenge.scopes))
    }
}

fn not_renewed(cause: impl ToString) -> Unauthorized {
    Unauthorized::NotRenewed(cause.to_string())
}
