//! Finds the reason, if there is one, for which something that a call sends can leak nothing of the owner's.

use std::collections::HashSet;
use std::sync::Arc;

use alice_sandbox::Request;
use alice_store::Call;
use parking_lot::Mutex;
use serde_json::Value;
use url::Url;

use super::chain::Chain;
use super::policy::Reason;
use crate::chats::TypedUrls;
use crate::env::Env;

/// Why there is no reason, as the owner and the model are told.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(super) enum Doubt {
    #[error("the owner did not type this address")]
    NotTyped,
    #[error("it holds more than an address that the owner typed")]
    NotPlain,
    #[error("this call has read private data")]
    HasReadPrivate,
}

pub(super) struct Reasons {
    env: Arc<Env>,
    call: Arc<Call>,
    /// Those that came with the call. The chat's are in the store.
    typed: TypedUrls,
    redirects: Mutex<Redirects>,
}

/// The targets of the redirects that may be followed unasked, by the request that their chain began with.
#[derive(Default)]
struct Redirects {
    from_typed: HashSet<Url>,
    from_approved: HashSet<Url>,
}

impl Reasons {
    pub fn new(env: &Arc<Env>, call: &Arc<Call>, typed: TypedUrls) -> Self {
        Self { env: env.clone(), call: call.clone(), typed, redirects: Mutex::default() }
    }

    /// Set if the chain's tool runs in a context that has nothing of the owner's.
    pub fn public(&self, chain: &Chain) -> Option<Reason> {
        (chain.tool.is_confined() || self.env.config().is_public(&self.call.conversation))
            .then_some(Reason::Public)
    }

    pub fn of_request(&self, chain: &Chain, request: &Request) -> Result<Reason, Doubt> {
        if request.is_trusted {
            return Ok(Reason::Trusted);
        }
        self.public(chain).map_or_else(|| self.of_typed(request), Ok)
    }

    fn of_typed(&self, request: &Request) -> Result<Reason, Doubt> {
        let is_within_approved_site = self.redirects.lock().from_approved.contains(&request.url);
        if !is_within_approved_site && !self.comes_from_typed(&request.url) {
            Err(Doubt::NotTyped)
        } else if !request.is_plain {
            Err(Doubt::NotPlain)
        } else if request.has_read_private {
            Err(Doubt::HasReadPrivate)
        } else {
            Ok(Reason::Typed)
        }
    }

    /// For an MCP tool that reaches the addresses in its arguments. `trusted` has network rules.
    pub fn of_arguments(
        &self,
        chain: &Chain,
        arguments: &Value,
        trusted: &[String],
        has_read_private: bool,
    ) -> Result<Reason, Doubt> {
        if let Some(public) = self.public(chain) {
            return Ok(public);
        }
        let addresses = chosen_texts(arguments, &chain.tool.spec().input_schema).ok_or(Doubt::NotPlain)?;
        let untrusted: Vec<_> =
            addresses.into_iter().filter(|address| !alice_sandbox::rules_cover(trusted, address)).collect();
        let is_typed = |address: &&str| self.is_typed(|typed| typed.has_spelling(address));
        if untrusted.is_empty() {
            Ok(Reason::Trusted)
        } else if !untrusted.iter().all(is_typed) {
            Err(if untrusted.iter().any(is_typed) { Doubt::NotPlain } else { Doubt::NotTyped })
        } else if has_read_private {
            Err(Doubt::HasReadPrivate)
        } else {
            Ok(Reason::Typed)
        }
    }

    /// Notes where a request that has gone out was sent on to. A typed one carried nothing, so it may lead
    /// anywhere. Any other may have carried data that `location` repeats, as an open redirect does. So an approved
    /// one may lead only to the site that the owner saw, in however many hops, and a trusted one frees nothing.
    pub fn note_redirect(&self, request: &Request, location: Url) {
        if self.comes_from_typed(&request.url) && self.of_typed(request).is_ok() {
            self.redirects.lock().from_typed.insert(location);
        } else if !request.is_trusted && is_same_site(&request.url, &location) {
            self.redirects.lock().from_approved.insert(location);
        }
    }

    /// Whether the owner typed it, or redirects led to it from an address that they typed.
    fn comes_from_typed(&self, url: &Url) -> bool {
        let is_redirect = self.redirects.lock().from_typed.contains(url);
        is_redirect || self.is_typed(|typed| typed.has(url))
    }

    /// If the store cannot be read, nothing in the chat counts as typed, and the owner is asked.
    fn is_typed(&self, matches: impl Fn(&TypedUrls) -> bool) -> bool {
        let of_chat = || self.env.store.read(|db| TypedUrls::of_chat(db, &self.call.conversation.id));
        matches(&self.typed)
            || of_chat().is_ok_and(|typed| matches(&typed))
            || matches(&self.scoped().into_iter().collect())
    }

    /// Whether a request is a read that a job's scope covers, so that its host needs no question either.
    pub fn is_in_scope(&self, request: &Request) -> bool {
        !request.is_write && !self.scoped().is_empty() && self.of_typed(request).is_ok()
    }

    /// The URLs in the scope of the job that makes this call, where that scope counts.
    fn scoped(&self) -> Vec<String> {
        let turn =
            self.call.turn.as_ref().filter(|_| !self.env.config().always_asks(&self.call.conversation));
        let job = turn.and_then(|turn| self.env.store.read(|db| db.job_of_turn(turn)).ok()?);
        job.map(|job| job.scope.fetch).unwrap_or_default()
    }
}

/// Whether `to` has the origin of `from`, or is the same host with TLS.
fn is_same_site(from: &Url, to: &Url) -> bool {
    from.host() == to.host() && from.port() == to.port() && [from.scheme(), "https"].contains(&to.scheme())
}

/// The arguments that differ from the schema's defaults, if there are any and each is a text or a list of texts.
fn chosen_texts<'a>(arguments: &'a Value, schema: &Value) -> Option<Vec<&'a str>> {
    let mut texts = Vec::new();
    for (name, value) in arguments.as_object()? {
        // A name that the schema lacks was chosen too.
        if schema["properties"].get(name)?.get("default") == Some(value) {
            continue;
        }
        for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            texts.push(item.as_str()?);
        }
    }
    Some(texts).filter(|texts| !texts.is_empty())
}
