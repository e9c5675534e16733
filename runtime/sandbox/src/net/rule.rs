//! Network rules: `[METHOD[,METHOD] ][scheme://]host[:port][/path][ as read][ as private][ as trusted]`.

use http::{HeaderMap, Method};

use super::target::{Protocol, Target, TargetError, normalise};

/// A network rule or a secret's place that cannot be used, and why.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct RuleError(String);

impl RuleError {
    /// An error with this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

#[derive(Debug, thiserror::Error)]
enum SyntaxError {
    #[error("only `read`, `private` or `trusted` can follow `as`")]
    UnknownMark,
    #[error("it names no host")]
    NoHost,
    #[error("it has too many words")]
    TooManyWords,
    #[error("`as private` needs one exact host")]
    PrivateWildcard,
    #[error("`as read` marks POST requests to a named host")]
    BadReadMark,
    #[error("the scheme must be https, http, wss or ws")]
    BadScheme,
    #[error("a rule cannot have a query or fragment")]
    HasQuery,
    #[error("`*` stands only for a whole host or its first part, and a path is already a prefix")]
    BadWildcard,
    #[error("methods are written in capitals, with commas and no spaces between them")]
    BadMethods,
    #[error(transparent)]
    Url(#[from] TargetError),
}

/// Fails if a rule of the grants `http` or `websocket` is malformed.
pub fn check_rule(rule: &str) -> Result<(), RuleError> {
    Rule::parse(rule).map(drop)
}

/// Splits a rule into the words before its first `as`, and its marks, such as `trusted`.
pub fn rule_marks(rule: &str) -> (Vec<&str>, Vec<&str>) {
    let (mut words, mut marks) = (rule.split_whitespace().collect::<Vec<_>>(), Vec::new());
    while let [.., "as", mark] = words[..] {
        marks.insert(0, mark);
        words.truncate(words.len() - 2);
    }
    (words, marks)
}

/// Whether one of the rules covers a GET of `url`. It must be in its normal form, since another program may
/// read an odd spelling in another way.
pub fn rules_cover(rules: &[String], url: &str) -> bool {
    let Ok(target) = Target::new(Protocol::Http, Method::GET, url, &HeaderMap::new()) else { return false };
    (target.url.as_str() == url || target.origin() == url)
        && rules.iter().any(|rule| Rule::parse(rule).is_ok_and(|rule| rule.covers(&target)))
}

#[derive(Clone, Debug, PartialEq)]
enum Hosts {
    Any,
    /// Holds the leading dot.
    Under(String),
    Exactly(String),
}

#[derive(Clone, Debug)]
pub(super) struct Rule {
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
    pub(super) is_trusted: bool,
}

impl Rule {
    pub(super) fn parse(text: &str) -> Result<Self, RuleError> {
        Self::from_words(rule_marks(text)).map_err(|problem| {
            // A password in a mistaken rule must not reach a log.
            let shown = text.rsplit_once('@').map_or(text.to_owned(), |(_, rest)| format!("...@{rest}"));
            let shown = shown.split_inclusive('?').next().unwrap_or_default();
            RuleError(format!(
                "`{shown}` is not a network rule: {problem}. A rule looks like `api.example.com` or \
                 `GET,POST https://api.example.com:8443/v1`"
            ))
        })
    }

    fn from_words((words, marks): (Vec<&str>, Vec<&str>)) -> Result<Self, SyntaxError> {
        if marks.iter().any(|mark| !["read", "private", "trusted"].contains(mark)) {
            return Err(SyntaxError::UnknownMark);
        }
        let (marks_read, marks_private) = (marks.contains(&"read"), marks.contains(&"private"));
        let mut rule = match words[..] {
            [address] => Self::from_address(address)?,
            [methods, address] => Self { methods: parse_methods(methods)?, ..Self::from_address(address)? },
            [] => return Err(SyntaxError::NoHost),
            _ => return Err(SyntaxError::TooManyWords),
        };
        if marks_private && !matches!(rule.hosts, Hosts::Exactly(_)) {
            return Err(SyntaxError::PrivateWildcard);
        }
        if marks_read && (rule.is_any_host() || !rule.allows_method(&Method::POST)) {
            return Err(SyntaxError::BadReadMark);
        }
        (rule.marks_read, rule.is_trusted) = (marks_read, marks.contains(&"trusted"));
        rule.allows_private |= marks_private;
        Ok(rule)
    }

    fn from_address(address: &str) -> Result<Self, SyntaxError> {
        // A path can hold another address, as a web archive's does.
        let (secure, rest) = match address.split_once("://").filter(|(scheme, _)| !scheme.contains('/')) {
            None => (None, address),
            Some((scheme, rest)) => match scheme.to_ascii_lowercase().as_str() {
                "https" | "wss" => (Some(true), rest),
                "http" | "ws" => (Some(false), rest),
                _ => return Err(SyntaxError::BadScheme),
            },
        };
        let (wild, rest) = rest.strip_prefix('*').map_or((false, rest), |rest| (true, rest));
        if rest.contains(['?', '#']) {
            return Err(SyntaxError::HasQuery);
        }
        let after_star = rest.split([':', '/']).next().unwrap_or_default();
        let is_domain = after_star.starts_with('.') && !after_star.trim_matches('.').is_empty();
        if rest.contains('*') || wild && !after_star.is_empty() && !is_domain {
            return Err(SyntaxError::BadWildcard);
        }
        if !wild && rest.starts_with(['/', '\\']) {
            return Err(SyntaxError::NoHost);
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
            is_trusted: false,
            allows_private: !wild && url.domain().is_none_or(|name| name == "localhost"),
        })
    }

    pub(super) fn is_any_host(&self) -> bool {
        self.hosts == Hosts::Any
    }

    pub(super) fn path(&self) -> &str {
        &self.path
    }

    /// Whether it limits the method or the path.
    pub(super) fn is_narrow(&self) -> bool {
        !self.methods.is_empty() || !self.path.is_empty()
    }

    pub(super) fn covers_origin(&self, target: &Target) -> bool {
        self.covers_host(target) && self.port == target.url.port()
    }

    pub(super) fn covers(&self, target: &Target) -> bool {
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

fn parse_methods(list: &str) -> Result<Vec<Method>, SyntaxError> {
    let parse = |name: &str| {
        let method = name.parse().ok().filter(|_| name.bytes().all(|byte| byte.is_ascii_uppercase()));
        method.ok_or(SyntaxError::BadMethods)
    };
    list.split(',').map(parse).collect()
}

/// Whether `prefix` is `path` or whole segments at its start.
pub(super) fn is_under(path: &str, prefix: &str) -> bool {
    path.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
