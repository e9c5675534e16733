//! Puts secrets into outgoing requests and frames, only at the places that they are bound to.

use std::collections::BTreeMap;

use alice_documents::Place;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;
use url::Url;

use super::headers::is_host_owned;
use super::rule::{Rule, RuleError, is_under};
use super::target::Target;
use crate::secrets::{Secret, spellings};

/// One addon's secrets, each with its checked places.
pub(super) struct BoundSecrets {
    bindings: Vec<(Rule, Injection)>,
    values: Vec<String>,
}

/// A place, with the value spelled as it goes there.
enum Injection {
    Header { name: HeaderName, value: HeaderValue },
    Path { after: String, value: String },
    Query { key: String, value: String },
    Json { pointer: String, value: String },
}

#[derive(Debug, thiserror::Error)]
enum PlaceError {
    #[error(transparent)]
    Rule(#[from] RuleError),
    #[error("`*` would send it to every host; name one")]
    AnyHost,
    #[error("`{0}` is not a plain path such as `/bot`")]
    BadPath(String),
    #[error("give each place exactly one of `header`, `path`, `query` and `json`")]
    NotOneKind,
    #[error("`{0}` is not a header that can carry it")]
    BadHeader(String),
    #[error("its value has a line break or another character that a header cannot hold")]
    BadValue,
}

impl BoundSecrets {
    pub(super) fn new(secrets: Vec<Secret>) -> Result<Self, RuleError> {
        let mut bindings = Vec::new();
        for secret in &secrets {
            for place in &secret.places {
                bindings.push(bind(place, &secret.value).map_err(|problem| {
                    RuleError::new(format!("the secret `{}` cannot be placed: {problem}", secret.name))
                })?);
            }
        }
        // Of two secrets for one header or key, the later replaces the other, so the longer path comes last.
        bindings.sort_by_key(|(rule, _)| rule.path().len());
        Ok(Self { bindings, values: secrets.into_iter().map(|secret| secret.value).collect() })
    }

    pub(super) fn values(&self) -> &[String] {
        &self.values
    }

    /// Whether this origin is ever given a secret, and so might repeat one.
    pub(super) fn is_sent_to(&self, target: &Target) -> bool {
        self.bindings.iter().any(|(rule, _)| rule.covers_origin(target))
    }

    /// Returns the URL to send, and sets the headers. What the guest put in a
    /// secret's header or query key is dropped.
    pub(super) fn fill_request(&self, target: &Target, headers: &mut HeaderMap) -> Url {
        let mut url = target.url.clone();
        let mut insertions = BTreeMap::new();
        for injection in self.injections(target) {
            match injection {
                Injection::Header { name, value } => {
                    headers.insert(name, value.clone());
                }
                Injection::Path { after, value } if is_under(target.url.path(), after) => {
                    insertions.insert(after.len(), value);
                }
                Injection::Query { key, value } => set_query(&mut url, key, value),
                Injection::Path { .. } | Injection::Json { .. } => {}
            }
        }
        for (at, value) in insertions.into_iter().rev() {
            let (before, after) = url.path().split_at(at);
            url.set_path(&format!("{before}{value}{after}"));
        }
        url
    }

    /// Overwrites the bound fields that the frame has. Any other frame is left as it is.
    pub(super) fn fill_frame(&self, target: &Target, text: String) -> String {
        let mut frame: Option<Value> = None;
        let mut filled = false;
        for injection in self.injections(target) {
            let Injection::Json { pointer, value } = injection else { continue };
            let frame = frame.get_or_insert_with(|| serde_json::from_str(&text).unwrap_or_default());
            if let Some(field) = frame.pointer_mut(pointer) {
                *field = value.as_str().into();
                filled = true;
            }
        }
        frame.filter(|_| filled).map_or(text, |frame| frame.to_string())
    }

    fn injections(&self, target: &Target) -> impl Iterator<Item = &Injection> {
        self.bindings.iter().filter(|(rule, _)| rule.covers(target)).map(|(_, injection)| injection)
    }
}

fn bind(place: &Place, secret: &str) -> Result<(Rule, Injection), PlaceError> {
    let rule = Rule::parse(&place.host)?;
    if rule.is_any_host() {
        return Err(PlaceError::AnyHost);
    }
    let value = format!("{}{secret}", place.prefix.as_deref().unwrap_or_default());
    let injection = match (&place.header, &place.path, &place.query, &place.json) {
        (Some(header), None, None, None) => in_header(header, &value)?,
        (None, Some(path), None, None) => {
            if !path.starts_with('/') || spellings::in_path(path) != *path {
                return Err(PlaceError::BadPath(path.clone()));
            }
            let base = if is_under(path, rule.path()) { "" } else { rule.path() };
            Injection::Path { after: format!("{base}{path}"), value: spellings::in_path(&value) }
        }
        (None, None, Some(key), None) if !key.is_empty() => {
            Injection::Query { key: key.clone(), value: spellings::in_query(&value) }
        }
        (None, None, None, Some(field)) if !field.is_empty() => {
            let steps = field.replace('~', "~0").replace('/', "~1").replace('.', "/");
            Injection::Json { pointer: format!("/{steps}"), value }
        }
        _ => return Err(PlaceError::NotOneKind),
    };
    Ok((rule, injection))
}

fn in_header(header: &str, value: &str) -> Result<Injection, PlaceError> {
    let name = HeaderName::try_from(header)
        .ok()
        .filter(|name| !is_host_owned(name))
        .ok_or_else(|| PlaceError::BadHeader(header.to_owned()))?;
    let mut value = HeaderValue::try_from(value).map_err(|_| PlaceError::BadValue)?;
    value.set_sensitive(true);
    Ok(Injection::Header { name, value })
}

fn set_query(url: &mut Url, key: &str, value: &str) {
    let has_key = |pair: &str| url::form_urlencoded::parse(pair.as_bytes()).any(|(name, _)| name == key);
    let ours = format!("{}={value}", spellings::in_query(key));
    let others = url.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty() && !has_key(pair));
    let query = others.chain([ours.as_str()]).collect::<Vec<_>>().join("&");
    url.set_query(Some(&query));
}
