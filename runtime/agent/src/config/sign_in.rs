//! What `alice login` stores under `secrets/` for one addon.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::values::SecretValue;
use crate::home::Home;

#[derive(Clone, Serialize, Deserialize)]
pub struct SignIn {
    /// New at each login, and the same after a refresh.
    pub id: String,
    /// The addon's `url` at the login. The tokens go to no other.
    pub url: String,
    /// What the server calls itself, and the tokens' audience.
    pub resource: String,
    pub issuer: String,
    pub token_endpoint: String,
    pub revocation_endpoint: Option<String>,
    pub client: OAuthClient,
    pub scopes: Vec<String>,
    /// `None` once the authorisation server has refused to renew them.
    pub tokens: Option<Tokens>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct OAuthClient {
    pub id: String,
    /// From dynamic registration. A secret that the config names is not copied here.
    pub secret: Option<String>,
    /// Whether a secret goes in the `Authorization` header, and not in the form.
    pub uses_basic: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Tokens {
    pub access: String,
    pub refresh: Option<String>,
    /// A little before `expires_at`.
    pub refresh_at: Option<Timestamp>,
    pub expires_at: Option<Timestamp>,
}

impl SignIn {
    fn path(home: &Home, addon: &str) -> PathBuf {
        home.secret_file(&format!("{addon}.sign-in.json"))
    }

    /// A damaged file counts as none, since the remedy is the same.
    pub fn read(home: &Home, addon: &str) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(Self::path(home, addon)).ok()?).ok()
    }

    /// Replaces the file atomically, and syncs it.
    pub fn write(&self, home: &Home, addon: &str) -> io::Result<()> {
        alice_store::create_private_dir(&home.secrets()).map_err(io::Error::other)?;
        let _hold = alice_sandbox::temporary::hold(&home.secrets())?;
        alice_store::write_private(&Self::path(home, addon), &serde_json::to_vec_pretty(self)?)
            .map_err(io::Error::other)
    }

    pub fn delete(home: &Home, addon: &str) -> io::Result<()> {
        std::fs::remove_file(Self::path(home, addon))
            .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
    }

    /// Keeps out any other refresh, login or logout of this addon, in any process, until it is dropped.
    pub async fn lock(home: &Home, addon: &str) -> io::Result<File> {
        let folder = home.path().join("cache/locks");
        alice_store::create_private_dir(&folder).map_err(io::Error::other)?;
        let file = File::create(folder.join(alice_store::file_name(addon)))?;
        tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await?
    }

    /// The values to scrub.
    pub fn secrets(&self) -> Vec<String> {
        let tokens = self.tokens.iter().flat_map(|tokens| tokens.refresh.iter().chain([&tokens.access]));
        tokens.chain(&self.client.secret).filter_map(|value| SecretValue::new(value).0.ok()).collect()
    }
}
