//! Why a sign-in failed, and why a server would not take a request.

use crate::advice::Advice;
use crate::text::{visible_line, whole_words};

/// An outside server's words, on one short line.
pub(super) fn quote(text: &str) -> String {
    visible_line(whole_words(text, 300))
}

#[derive(Debug, thiserror::Error)]
pub enum OAuthError {
    #[error("it is not an MCP server with a `url`")]
    NotRemote,
    #[error("its secret `{0}` is sent as its Authorization header; take that out of alice.toml first")]
    HasOwnHeader(String),
    #[error("{0} is not an https address, so a token would travel in the clear")]
    InClear(String),
    #[error("the server names `{0}`, which is not an address that Alice can use")]
    BadAddress(String),
    #[error(
        "the server names {0}, which has a private address. If it is yours, list that host in the addon's `mcp.oauth.private_hosts`"
    )]
    Private(String),
    #[error("{host} cannot be reached ({cause})")]
    Unreachable { host: String, cause: String },
    #[error("{0} gave an answer that is not valid, or is too large")]
    BadAnswer(String),
    #[error("{host} answered {status}")]
    Status { host: String, status: http::StatusCode },
    #[error(
        "the server does not say how to sign in. Check its `url`; if it takes a key, give it one under its `secrets`"
    )]
    NoMetadata,
    #[error("the server's metadata is for {0}. If that is the same server, make it the addon's `url`")]
    OtherResource(String),
    #[error("{expected} should have answered, but the answer is from {found}; tell the server's operator")]
    OtherIssuer { expected: String, found: String },
    #[error(
        "{expected} should have answered, but its metadata is that of {found}. If you know that to be the server's \
         own sign-in, make it the addon's `mcp.oauth.issuer`"
    )]
    OtherIssuersMetadata { expected: String, found: String },
    #[error("{0} does not offer PKCE with S256, without which a sign-in is not safe; tell its operator")]
    NoPkce(String),
    #[error(
        "{cause}. Register Alice there yourself with the redirect address http://127.0.0.1:8976/callback, and set the \
         addon's `mcp.oauth.client_id` and `mcp.oauth.redirect_uri`, and `secrets.client_secret` if you get one"
    )]
    NotRegistered { cause: String },
    #[error("the client's secret is missing")]
    NoClientSecret(Advice),
    #[error(
        "its client belongs to {old}, but the server now names {new}. If you expect that, log out of it first"
    )]
    IssuerChanged { old: String, new: String },
    #[error("the answer has the wrong `state`, so it is from another sign-in; use only the newest address")]
    WrongState,
    #[error("access was refused in the browser; allow it there to go on")]
    ConsentRefused,
    #[error("the authorisation server refused: {code}{detail}")]
    Refused { code: String, detail: String },
    #[error("the sign-in cannot be stored: {0}")]
    Storage(#[from] std::io::Error),
}

impl OAuthError {
    pub(super) fn refused(code: &str, description: Option<&str>) -> Self {
        let detail = description.map(|text| format!(" ({})", quote(text))).unwrap_or_default();
        Self::Refused { code: quote(code), detail }
    }
}

/// Why a request to an MCP server was not authorised. The server has not acted on it.
#[derive(Debug, thiserror::Error)]
pub enum Unauthorized {
    #[error("it needs a sign-in")]
    NotSignedIn,
    #[error("its sign-in has expired or was revoked")]
    Ended,
    #[error("its sign-in lacks a permission")]
    Scope(Vec<String>),
    #[error("its sign-in could not be renewed: {0}")]
    NotRenewed(String),
}

impl Unauthorized {
    pub fn advice(&self, addon: &str) -> Advice {
        let login = format!("login {addon}");
        match self {
            Self::NotSignedIn | Self::Ended => Advice::new(format!("{self}; run "), login, ""),
            Self::Scope(scopes) => {
                // The server chose them, and the operator will paste them into a shell.
                let is_plain = |scope: &&String| {
                    scope.len() <= 200
                        && scope.chars().all(|c| c.is_ascii_alphanumeric() || ":._/-".contains(c))
                };
                let flags = scopes.iter().filter(is_plain).take(20).map(|scope| format!(" --scope={scope}"));
                Advice::new(format!("{self}; run "), login + &flags.collect::<String>(), "")
            }
            Self::NotRenewed(_) => Advice::new(format!("{self}. Try again later, or run "), login, ""),
        }
    }
}
