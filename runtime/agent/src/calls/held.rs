//! How a held request is put to the owner, and explained to the model.

use std::fmt::{self, Write};

use alice_sandbox::Request;
use alice_store::ApprovalKind;
use serde_json::json;

use super::approvals::Proposal;
use super::reasons::Doubt;
use crate::error::AgentError;
use crate::text::{head, sha256, visible_line};

/// Why something could leak the owner's data, and the edit of the config that would let it go.
pub(super) struct Warning {
    pub doubt: Doubt,
    pub how_to_trust: String,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { doubt, how_to_trust } = self;
        write!(
            f,
            "It needs approval because it could carry private data: its destination is not trusted, and {doubt}. \
             To trust it with such data, {how_to_trust}."
        )
    }
}

/// Adds the warning to a denial.
pub(super) fn explained(error: AgentError, warning: Option<&Warning>) -> AgentError {
    match (error, warning) {
        (AgentError::Denied(message), Some(warning)) => AgentError::Denied(format!("{message} {warning}")),
        (error, _) => error,
    }
}

/// A host that only `ask_hosts` covers, and that the owner has yet to approve for an addon.
pub(super) struct NewHost {
    pub addon: String,
    pub origin: String,
    /// Names the approval in the store.
    pub key: String,
    /// The approval outlasts the call.
    pub is_remembered: bool,
}

impl NewHost {
    pub fn title(&self) -> String {
        format!("reach {}", self.origin)
    }

    fn permission(&self) -> String {
        let span = if self.is_remembered { "from now on" } else { "during this call" };
        format!("`{}` reach {} {span}", self.addon, self.origin)
    }

    /// For a request that needs no approval of its own.
    pub fn proposal(&self, Request { url, .. }: &Request) -> Proposal {
        Proposal {
            kind: ApprovalKind::Host,
            title: self.title(),
            preview: format!("Let {}. Its first request is to:\n{url}\n", self.permission()),
            effect: json!({"origin": self.origin, "url": url.as_str()}).to_string(),
        }
    }
}

pub(super) fn title(Request { method, url, .. }: &Request) -> String {
    format!("{method} {}", head(url.as_str(), 200))
}

/// With `host`, the one approval is for that too.
pub(super) fn proposal(request: &Request, host: Option<&NewHost>) -> Proposal {
    let (Request { method, url, headers, body, .. }, mut preview) = (request, preview(request));
    if let Some(host) = host {
        let _ = writeln!(preview, "\nThis also lets {}, without trusting it.", host.permission());
    }
    // The guest keeps the body, so its hash is enough to bind the approval to it.
    let effect =
        json!({"method": method, "url": url.as_str(), "headers": headers, "bodySha256": sha256(body)});
    Proposal { kind: ApprovalKind::Request, title: title(request), preview, effect: effect.to_string() }
}

/// The whole request. Only the body, which comes last, can have more than one line.
fn preview(Request { method, url, headers, body, .. }: &Request) -> String {
    let mut preview = format!("{}\n", visible_line(&format!("{method} {url}")));
    for (name, value) in headers {
        let _ = writeln!(preview, "{}", visible_line(&format!("{name}: {value}")));
    }
    match std::str::from_utf8(body) {
        Ok("") => preview,
        Ok(text) => format!("{preview}\n{text}\n"),
        Err(_) => format!("{preview}\n({} bytes that are not text)\n{}\n", body.len(), body.escape_ascii()),
    }
}
