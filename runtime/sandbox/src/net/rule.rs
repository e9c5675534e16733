//! Network rules: `[METHOD[,METHOD] ][scheme://]host[:port][/path][ as read][ as private]`.

use http::Method;

use super::target::{Target, normalise};

/// A network rule or a secret's place that cannot be used, and why.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct RuleError(String);

impl RuleError {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

pub fn check_rule(rule: &str) -> Result<(), RuleError> {
    Rule::parse(rule).map(drop)
}

#[derive(Clone, Debug, PartialEq)]
enum Hosts {
    Any,
    /// Holds the leading dot.
    Under(String),
    Exactly(String),
}

#[derive(Clone, Debug)]
pub(crate) struct Rule {
    /// Empty for every method.
    methods: Vec<Method>,
    /// `None` for both, which only `*` without a scheme means.
    secure: Option<bool>,
    hosts: Hosts,
    /// `None` for the scheme's own.
    port: Option<u16>,
    /// Without a trailing slash, so empty for every path.
    path: String,
    pub(super) marks_read: bool,
    pub(super) allows_private: bool,
}

impl Rule {
    pub(crate) fn parse(text: &str) -> Result<Self, RuleError> {
        Self::from_words(text.split_whitespace().collect()).map_err(|problem| {
            // A password in a mistaken rule must not reach a log.
            let shown = text.rsplit_once('@').map_or(text.to_owned(), |(_, rest)| format!("...@{rest}"));
            let shown = shown.split_inclusive('?').next().unwrap_or_default();
            RuleError(format!(
                "`{shown}` is not a network rule: {problem}. A rule looks like `api.example.com` or \
                 `GET,POST https://api.example.com:8443/v1`"
            ))
        })
    }

    fn from_words(mut words: Vec<&str>) -> Result<Self, &'static str> {
        let (mut marks_read, mut marks_private) = (false, false);
        while let [.., "as", mark] = words[..] {
            match mark {
                "read" => marks_read = true,
                "private" => marks_private = true,
                _ => return Err("only `read` or `private` can follow `as`"),
            }
            words.truncate(words.len() - 2);
        }
        let mut rule = match words[..] {
            [place] => Self::from_place(place)?,
            [methods, place] => Self { methods: parse_methods(methods)?, ..Self::from_place(place)? },
            [] => return Err("it names no host"),
            _ => return Err("it has too many words"),
        };
        if marks_private && !matches!(rule.hosts, Hosts::Exactly(_)) {
            return Err("`as private` needs one exact host");
        }
        if marks_read && (rule.is_any_host() || !rule.allows_method(&Method::POST)) {
            return Err("`as read` marks POST requests to a named host");
        }
        rule.marks_read = marks_read;
        rule.allows_private |= marks_private;
        Ok(rule)
    }

    fn from_place(place: &str) -> Result<Self, &'static str> {
        // A path can hold another address, as a web archive's does.
        let (secure, rest) = match place.split_once("://").filter(|(scheme, _)| !scheme.contains('/')) {
            None => (None, place),
            Some((scheme, rest)) => match scheme.to_ascii_lowercase().as_str() {
                "https" | "wss" => (Some(true), rest),
                "http" | "ws" => (Some(false), rest),
                _ => return Err("the scheme must be https, http, wss or ws"),
            },
        };
        let (wild, rest) = rest.strip_prefix('*').map_or((false, rest), |rest| (true, rest));
        if rest.contains(['?', '#']) {
            return Err("a rule cannot have a query or fragment");
        }
        let after_star = rest.split([':', '/']).next().unwrap_or_default();
        let is_domain = after_star.starts_with('.') && !after_star.trim_matches('.').is_empty();
        if rest.contains('*') || wild && !after_star.is_empty() && !is_domain {
            return Err("`*` stands only for a whole host or its first part, and a path is already a prefix");
        }
        if !wild && rest.starts_with(['/', '\\']) {
            return Err("it names no host");
        }

        // The wildcard is parsed as the name `x`.
        let scheme = if secure == Some(false) { "http" } else { "https" };
        let url = normalise(&format!("{scheme}://{}{rest}", if wild { "x" } else { "" }))?;
        let host = url.host_str().unwrap_or_default();
        let hosts = match host.strip_prefix('x').filter(|_| wild) {
            Some("") => Hosts::Any,
            Some(suffix) => Hosts::Under(suffix.to_owned()),
            None => Hosts::Exactly(host.to_owned()),
        };
        Ok(Self {
            methods: Vec::new(),
            secure: if hosts == Hosts::Any && !rest.starts_with(':') {
                secure
            } else {
                secure.or(Some(true))
            },
            hosts,
            port: url.port(),
            path: url.path().trim_end_matches('/').to_owned(),
            marks_read: false,
            allows_private: !wild && url.domain().is_none_or(|name| name == "localhost"),
        })
    }

    pub(crate) fn is_any_host(&self) -> bool {
        self.hosts == Hosts::Any
    }

    pub(crate) fn path(&self) -> &str {
        &self.path
    }

    /// Whether it limits the method or the path.
    pub(super) fn is_narrow(&self) -> bool {
        !self.methods.is_empty() || !self.path.is_empty()
    }

    pub(crate) fn covers_origin(&self, target: &Target) -> bool {
        self.covers_host(target) && self.port == target.url.port()
    }

    pub(crate) fn covers(&self, target: &Target) -> bool {
        self.covers_origin(target) && self.covers_request(target)
    }

    /// As [`Self::covers`], for a manifest. Its `*` leaves the choice of port to the operator.
    pub(super) fn requests(&self, target: &Target) -> bool {
        let any_port = self.is_any_host() && self.port.is_none();
        (self.covers_origin(target) || any_port && self.covers_host(target)) && self.covers_request(target)
    }

    fn covers_host(&self, target: &Target) -> bool {
        self.secure.is_none_or(|secure| secure == target.is_secure())
            && match &self.hosts {
                Hosts::Any => true,
                Hosts::Under(suffix) => target.host().ends_with(suffix),
                Hosts::Exactly(host) => target.host() == host,
            }
    }

    fn covers_request(&self, target: &Target) -> bool {
        self.allows_method(&target.method)
            && (self.methods.is_empty() || !target.overrides_method)
            && is_under(target.url.path(), &self.path)
    }

    fn allows_method(&self, method: &Method) -> bool {
        self.methods.is_empty() || self.methods.contains(method)
    }
}

fn parse_methods(list: &str) -> Result<Vec<Method>, &'static str> {
    let parse = |name: &str| {
        let method = name.parse().ok().filter(|_| name.bytes().all(|byte| byte.is_ascii_uppercase()));
        method.ok_or("methods are written in capitals, with commas and no spaces between them")
    };
    list.split(',').map(parse).collect()
}

/// Whether `prefix` is `path` or whole segments at its start.
pub(crate) fn is_under(path: &str, prefix: &str) -> bool {
    path.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
