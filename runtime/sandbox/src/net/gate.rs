//! Where a tool's requests leave the sandbox. It reports the facts about each, and the agent decides.

use async_trait::async_trait;
use url::Url;

use crate::error::Failure;

/// An HTTP request, a WebSocket handshake (`CONNECT`) or a frame (`SEND`) that the addon's rules permit. No
/// secret has been put into it yet.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// In capitals.
    pub method: String,
    /// Where it goes.
    pub url: Url,
    /// Names and values, as the guest set them.
    pub headers: Vec<(String, String)>,
    /// The whole body.
    pub body: Vec<u8>,
    /// It may change something on the server.
    pub is_write: bool,
    /// The operator has chosen its destination for private data.
    pub is_trusted: bool,
    /// It is a GET or HEAD in which the guest chose nothing but the URL.
    pub is_plain: bool,
    /// The call has read a mount, a store, notes, sessions, jobs, skills, a signed-in host or an MCP tool's result.
    pub has_read_private: bool,
    /// Only `ask_hosts` covers its origin.
    pub is_new_host: bool,
    /// The edit of the config that would make its destination trusted.
    pub how_to_trust: String,
}

#[async_trait]
pub(crate) trait Gate: Send + Sync {
    /// Returns once the request may leave.
    async fn pass(&self, request: &Request) -> Result<(), Failure>;

    /// Reports that the server has answered a request with a redirect to `location`.
    fn redirected(&self, request: &Request, location: Url);
}
