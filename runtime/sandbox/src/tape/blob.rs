//! Bytes in a recording, and the removal of secrets from its JSON.

use std::borrow::Cow;
use std::ops::Deref;

use base64::display::Base64Display;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

use crate::secrets::Scrubber;

const BASE64: &str = "base64";

/// In JSON it is a string if the bytes are UTF-8, and otherwise `{"base64": …}`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Blob(pub Vec<u8>);

impl Deref for Blob {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

struct Encoded<'a>(&'a [u8]);

impl Serialize for Encoded<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&Base64Display::new(self.0, &BASE64_STANDARD))
    }
}

/// With [`deserialize`], for `#[serde(with)]` on a `Vec<u8>`.
pub(crate) fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    if let Ok(text) = str::from_utf8(bytes) {
        return serializer.serialize_str(text);
    }
    let mut map = serializer.serialize_map(Some(1))?;
    map.serialize_entry(BASE64, &Encoded(bytes))?;
    map.end()
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(text) => Ok(text.into_bytes()),
        other => decoded(&other).ok_or_else(|| de::Error::custom("expected text or {\"base64\": …}")),
    }
}

pub(super) fn decoded(value: &Value) -> Option<Vec<u8>> {
    let fields = value.as_object().filter(|fields| fields.len() == 1)?;
    BASE64_STANDARD.decode(fields.get(BASE64)?.as_str()?).ok()
}

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserialize(deserializer).map(Self)
    }
}

/// Masks the secrets in a recording's JSON, also inside its base64. Returns whether there were any.
pub fn mask(value: &mut Value, scrubber: &Scrubber) -> bool {
    if let Some(bytes) = decoded(value) {
        let Cow::Owned(clean) = scrubber.scrub_bytes(&bytes) else { return false };
        value[BASE64] = BASE64_STANDARD.encode(clean).into();
        return true;
    }
    let mask_all = |values: &mut dyn Iterator<Item = &mut Value>| {
        values.map(|value| mask(value, scrubber)).filter(|is_masked| *is_masked).count() > 0
    };
    let (is_masked, has_secret) = match value {
        Value::Array(items) => (mask_all(&mut items.iter_mut()), false),
        Value::Object(fields) => {
            (mask_all(&mut fields.values_mut()), fields.keys().any(|key| scrubber.finds(key.as_bytes())))
        }
        Value::String(text) => (false, scrubber.finds(text.as_bytes())),
        Value::Number(number) => (false, scrubber.finds(number.to_string().as_bytes())),
        Value::Null | Value::Bool(_) => (false, false),
    };
    if has_secret {
        scrubber.scrub_json(value);
    }
    is_masked || has_secret
}
