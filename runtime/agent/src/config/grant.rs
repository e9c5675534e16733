//! Grants one at a time, so that they can be compared, asked about and typed.

use std::fmt;
use std::str::FromStr;

use alice_sandbox::{Grants, rule_marks};
use serde::Deserialize;
use serde_json::{Map, Value, json};

const TRUSTED: &str = "trusted";

/// A switch such as `store`, or one entry of a list, such as `read=workspace`.
#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    pub key: String,
    pub value: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum GrantError {
    #[error("`{0}` is a switch, and takes no value")]
    Switch(String),
    #[error("`{0}` is a list, so it needs a value: {0}=VALUE")]
    List(String),
    #[error("{0}")]
    Unknown(String),
}

impl Grant {
    pub fn list(grants: &Grants) -> Vec<Self> {
        let mut list = Vec::new();
        for (key, granted) in json!(grants).as_object().into_iter().flatten() {
            let grant = |value: &Value| Self { key: key.clone(), value: value.as_str().map(str::to_owned) };
            match granted {
                Value::Array(values) => list.extend(values.iter().map(grant)),
                switch => list.push(grant(switch)),
            }
        }
        list
    }

    /// The reverse of [`Self::list`]. Repeats count once.
    pub fn gather(list: &[Self]) -> Result<Grants, GrantError> {
        let mut table = Map::new();
        for grant in list {
            match (grant.is_list()?, &grant.value) {
                (false, None) => drop(table.insert(grant.key.clone(), true.into())),
                (false, Some(_)) => return Err(GrantError::Switch(grant.key.clone())),
                (true, None) => return Err(GrantError::List(grant.key.clone())),
                (true, Some(value)) => {
                    let values = table.entry(&grant.key).or_insert(json!([])).as_array_mut();
                    if let Some(values) = values.filter(|values| !values.contains(&json!(value))) {
                        values.push(json!(value));
                    }
                }
            }
        }
        Grants::deserialize(Value::Object(table)).map_err(|error| GrantError::Unknown(error.to_string()))
    }

    fn is_list(&self) -> Result<bool, GrantError> {
        let with = |value: Value| Grants::deserialize(json!({&self.key: value}));
        with(json!([])).map(|_| true).or_else(|_| with(json!(true)).map(|_| false)).map_err(|error| {
            GrantError::Unknown(error.to_string().replace("unknown field", "there is no grant"))
        })
    }

    /// Whether this is `other`, with or without trust, or a bare key that stands for all of its list.
    pub fn names(&self, other: &Self) -> bool {
        self.key == other.key && self.value.is_none() || self == other || *self == other.without_trust()
    }

    /// Its value, if that is a network rule.
    pub fn rule(&self) -> Option<&str> {
        self.value.as_deref().filter(|_| ["http", "websocket"].contains(&self.key.as_str()))
    }

    pub fn is_trusted(&self) -> bool {
        self.rule().is_some_and(|rule| rule_marks(rule).1.contains(&TRUSTED))
    }

    pub fn with_trust(&self) -> Self {
        Self { key: self.key.clone(), value: self.rule().map(|rule| format!("{rule} as {TRUSTED}")) }
    }

    pub fn without_trust(&self) -> Self {
        let Some(rule) = self.rule().filter(|_| self.is_trusted()) else { return self.clone() };
        let (mut words, marks) = rule_marks(rule);
        words.extend(marks.into_iter().filter(|mark| *mark != TRUSTED).flat_map(|mark| ["as", mark]));
        Self { key: self.key.clone(), value: Some(words.join(" ")) }
    }
}

impl FromStr for Grant {
    type Err = GrantError;

    fn from_str(text: &str) -> Result<Self, GrantError> {
        let (key, value) = text.split_once('=').map_or((text, None), |(key, value)| (key, Some(value)));
        let grant = Self { key: key.to_owned(), value: value.map(str::to_owned) };
        if !grant.is_list()? && value.is_some() {
            return Err(GrantError::Switch(grant.key));
        }
        Ok(grant)
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.key)?;
        self.value.iter().try_for_each(|value| write!(f, "={value}"))
    }
}
