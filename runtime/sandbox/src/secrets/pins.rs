//! Puts secrets into outgoing requests and frames, at their pinned places only.

use std::collections::BTreeMap;

use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;
use url::Url;

use super::{Place, Secret, spellings};
use crate::net::{Rule, RuleError, Target, is_host_owned, is_under};

/// One addon's secrets, each with its checked places.
pub(crate) struct Pins {
    pins: Vec<(Rule, Spot)>,
    values: Vec<String>,
}

/// A place, with the value spelled as it goes there.
enum Spot {
    Header { name: HeaderName, value: HeaderValue },
    Path { after: String, value: String },
    Query { key: String, value: String },
    Json { pointer: String, value: String },
}

impl Pins {
    pub(crate) fn new(secrets: Vec<Secret>) -> Result<Self, RuleError> {
        let mut pins = Vec::new();
        for secret in &secrets {
            for place in &secret.places {
                pins.push(pin(place, &secret.value).map_err(|problem| {
                    RuleError::new(format!("the secret `{}` cannot be placed: {problem}", secret.name))
                })?);
            }
        }
        Ok(Self { pins, values: secrets.into_iter().map(|secret| secret.value).collect() })
    }

    pub(crate) fn values(&self) -> &[String] {
        &self.values
    }

    /// Whether this origin is ever given a secret, and so might repeat one.
    pub(crate) fn trusts(&self, target: &Target) -> bool {
        self.pins.iter().any(|(rule, _)| rule.covers_origin(target))
    }

    /// Returns the URL to send, and sets the headers. What the guest put in a
    /// secret's header or query key is dropped.
    pub(crate) fn fill_request(&self, target: &Target, headers: &mut HeaderMap) -> Url {
        let mut url = target.url.clone();
        let mut insertions = BTreeMap::new();
        for spot in self.spots(target) {
            match spot {
                Spot::Header { name, value } => {
                    headers.insert(name, value.clone());
                }
                Spot::Path { after, value } if is_under(target.url.path(), after) => {
                    insertions.insert(after.len(), value);
                }
                Spot::Query { key, value } => set_query(&mut url, key, value),
                Spot::Path { .. } | Spot::Json { .. } => {}
            }
        }
        for (at, value) in insertions.into_iter().rev() {
            let (before, after) = url.path().split_at(at);
            url.set_path(&format!("{before}{value}{after}"));
        }
        url
    }

    /// Overwrites the pinned fields that the frame has. Any other frame is left as it is.
    pub(crate) fn fill_frame(&self, target: &Target, text: String) -> String {
        let mut frame: Option<Value> = None;
        let mut filled = false;
        for spot in self.spots(target) {
            let Spot::Json { pointer, value } = spot else { continue };
            let frame = frame.get_or_insert_with(|| serde_json::from_str(&text).unwrap_or_default());
            if let Some(field) = frame.pointer_mut(pointer) {
                *field = value.as_str().into();
                filled = true;
            }
        }
        frame.filter(|_| filled).map_or(text, |frame| frame.to_string())
    }

    fn spots(&self, target: &Target) -> impl Iterator<Item = &Spot> {
        self.pins.iter().filter(|(rule, _)| rule.covers(target)).map(|(_, spot)| spot)
    }
}

fn pin(place: &Place, secret: &str) -> Result<(Rule, Spot), String> {
    let rule = Rule::parse(&place.host).map_err(|error| error.to_string())?;
    if rule.is_any_host() {
        return Err("`*` would send it to every host; name one".into());
    }
    let value = format!("{}{secret}", place.prefix.as_deref().unwrap_or_default());
    let spot = match (&place.header, &place.path, &place.query, &place.json) {
        (Some(header), None, None, None) => header_spot(header, &value)?,
        (None, Some(path), None, None) => {
            if !path.starts_with('/') || spellings::in_path(path) != *path {
                return Err(format!("`{path}` is not a plain path such as `/bot`"));
            }
            let base = if is_under(path, rule.path()) { "" } else { rule.path() };
            Spot::Path { after: format!("{base}{path}"), value: spellings::in_path(&value) }
        }
        (None, None, Some(key), None) if !key.is_empty() => {
            Spot::Query { key: key.clone(), value: spellings::in_query(&value) }
        }
        (None, None, None, Some(field)) if !field.is_empty() => {
            let steps = field.replace('~', "~0").replace('/', "~1").replace('.', "/");
            Spot::Json { pointer: format!("/{steps}"), value }
        }
        _ => return Err("give each place exactly one of `header`, `path`, `query` and `json`".into()),
    };
    Ok((rule, spot))
}

fn header_spot(header: &str, value: &str) -> Result<Spot, String> {
    let name = HeaderName::try_from(header)
        .ok()
        .filter(|name| !is_host_owned(name))
        .ok_or_else(|| format!("`{header}` is not a header that can carry it"))?;
    let mut value = HeaderValue::try_from(value)
        .map_err(|_| "its value has a line break or another character that a header cannot hold")?;
    value.set_sensitive(true);
    Ok(Spot::Header { name, value })
}

fn set_query(url: &mut Url, key: &str, value: &str) {
    let has_key = |pair: &str| url::form_urlencoded::parse(pair.as_bytes()).any(|(name, _)| name == key);
    let ours = format!("{}={value}", spellings::in_query(key));
    let theirs = url.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty() && !has_key(pair));
    let query = theirs.chain([ours.as_str()]).collect::<Vec<_>>().join("&");
    url.set_query(Some(&query));
}
