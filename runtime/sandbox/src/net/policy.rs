//! One addon's network rules: what is both requested and granted, and what to add if not.

use alice_documents::Capabilities as Grants;
use http::Method;

use super::bound_secrets::BoundSecrets;
use super::client::Clients;
use super::egress::Egress;
use super::error::BadAddress;
use super::rate::Rate;
use super::rule::{Rule, RuleError};
use super::target::{Protocol, Target};
use crate::denial::Denial;
use crate::secrets::Secret;
use crate::used::Used;

/// Shared by all of an addon's calls, as are its rates and connections.
pub(crate) struct NetPolicy {
    addon: String,
    http: Rules,
    websocket: Rules,
    ask_hosts: bool,
    /// What the operator has trusted in another way than by `as trusted`. These grant nothing.
    trusted: Vec<Rule>,
    pub(super) secrets: BoundSecrets,
    pub(super) request_rate: Rate,
    /// Frames have a rate of their own, so that a burst of requests cannot stop a heartbeat.
    pub(super) frame_rate: Rate,
    pub(super) clients: Clients,
    pub(crate) used: Used,
}

struct Rules {
    requested: Vec<Rule>,
    granted: Vec<Rule>,
}

/// The terms on which a request may go.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Permit {
    pub(super) private: bool,
    pub(super) marked_read: bool,
    pub(super) trusted: bool,
    /// Only `ask_hosts` covers it.
    pub(super) ask: bool,
}

impl NetPolicy {
    pub(crate) fn new(
        addon_name: &str,
        requested: &Grants,
        granted: &Grants,
        secrets: Vec<Secret>,
    ) -> Result<Self, RuleError> {
        let parse = |rules: &[String]| rules.iter().map(|rule| Rule::parse(rule)).collect::<Result<_, _>>();
        Ok(Self {
            addon: addon_name.to_owned(),
            http: Rules { requested: parse(&requested.http)?, granted: parse(&granted.http)? },
            websocket: Rules { requested: parse(&requested.websocket)?, granted: parse(&granted.websocket)? },
            ask_hosts: granted.ask_hosts,
            trusted: Vec::new(),
            secrets: BoundSecrets::new(secrets)?,
            request_rate: Rate::default(),
            frame_rate: Rate::default(),
            clients: Clients::default(),
            used: Used::default(),
        })
    }

    pub(crate) fn with_egress(mut self, egress: Egress) -> Self {
        self.clients.egress = egress;
        self
    }

    /// A rule that cannot be read trusts nothing. It comes from a setting, which need not be an address.
    pub(crate) fn with_trusted(mut self, rules: &[String]) -> Self {
        self.trusted = rules.iter().filter_map(|rule| Rule::parse(rule).ok()).collect();
        self
    }

    /// Decides from the rules alone; nothing is looked up.
    pub(super) fn judge(&self, target: &Target, may_ask: bool) -> Result<Permit, Denial> {
        let Rules { requested, granted } = self.rules(target);
        if !requested.iter().any(|rule| rule.requests(target)) {
            let remedy = format!(
                "the addon's manifest does not request this under capabilities.{}, so no grant can allow it",
                target.protocol.grant()
            );
            return Err(denial(target, remedy));
        }

        let covering = || granted.iter().filter(|rule| rule.covers(target));
        let private = covering().any(|rule| rule.allows_private);
        if target.is_private() && !private {
            return Err(self.missing_grant(target));
        }
        let trusted =
            covering().any(|rule| rule.is_trusted) || self.trusted.iter().any(|rule| rule.covers(target));
        if covering().next().is_some() {
            let is_post = target.method == Method::POST && !target.overrides_method;
            let marked_read = is_post && covering().any(|rule| rule.marks_read);
            return Ok(Permit { private, marked_read, trusted, ask: false });
        }
        // The owner is not asked about an origin that a grant already limits to some methods or paths.
        if self.ask_hosts && may_ask && !granted.iter().any(|rule| rule.covers_origin(target)) {
            return Ok(Permit { ask: true, trusted, ..Permit::default() });
        }
        Err(self.missing_grant(target))
    }

    fn missing_grant(&self, target: &Target) -> Denial {
        let mark = if target.host().ends_with(".localhost") { " as private" } else { "" };
        denial(target, self.add_grant(target, &format!("{}{mark}", self.rule_for(target))))
    }

    pub(super) fn bad_address(&self, target: &Target, why: BadAddress) -> Denial {
        if why == BadAddress::FakeIp {
            let remedy = format!(
                "{} resolves into 198.18.0.0/15; if a VPN or proxy answers DNS here with fake addresses, \
                 set fake_ip_dns = true under [network] in alice.toml",
                target.host()
            );
            return denial(target, remedy);
        }
        let grant = self.add_grant(target, &format!("{} as private", self.rule_for(target)));
        denial(target, format!("{} has only private addresses; if you trust it, {grant}", target.host()))
    }

    pub(super) fn read_only(&self, target: &Target) -> Denial {
        if target.protocol == Protocol::WebSocket {
            return denial(target, "the tool is read-only, so it cannot open a WebSocket".to_owned());
        }
        let mut remedy =
            "the tool is read-only, so it may send only GET and HEAD, without a body or method override"
                .to_owned();
        if target.method == Method::POST && !target.overrides_method {
            let grant = self.add_grant(target, &format!("{} as read", target.exact_rule()));
            remedy += &format!("; if this POST only reads, {grant}");
        }
        denial(target, remedy)
    }

    pub(super) fn how_to_trust(&self, target: &Target) -> String {
        self.add_grant(target, &format!("{} as trusted", self.rule_for(target)))
    }

    pub(super) fn over_limit(&self, limit: &str, action: String) -> Denial {
        let remedy = format!("raise limits.{limit} under [addons.{}] in alice.toml", self.addon);
        Denial { capability: limit.to_owned(), action, remedy }
    }

    /// The rule to suggest: the whole origin, unless a grant for that origin is already narrower.
    fn rule_for(&self, target: &Target) -> String {
        let narrow =
            self.rules(target).granted.iter().any(|rule| rule.covers_origin(target) && rule.is_narrow());
        if narrow { target.exact_rule() } else { target.origin_rule() }
    }

    fn add_grant(&self, target: &Target, rule: &str) -> String {
        format!(
            "add \"{rule}\" to grants.{} under [addons.{}] in alice.toml",
            target.protocol.grant(),
            self.addon
        )
    }

    fn rules(&self, target: &Target) -> &Rules {
        match target.protocol {
            Protocol::Http => &self.http,
            Protocol::WebSocket => &self.websocket,
        }
    }
}

pub(super) fn denial(target: &Target, remedy: String) -> Denial {
    Denial { capability: target.protocol.grant().to_owned(), action: target.action(), remedy }
}
