//! The JSON documents that an addon returns about itself and from its tools.

use std::collections::HashSet;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::error::shorten;
use crate::{Grants, LoadError, Place};

const MANIFEST_VERSION: u64 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub name: String,
    pub version: String,
    pub description: String,
    #[serde(default, deserialize_with = "capabilities")]
    pub capabilities: Grants,
    #[serde(default)]
    pub settings: Vec<SettingSpec>,
    #[serde(default)]
    pub secrets: Vec<SecretSpec>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub connector: Option<ConnectorSpec>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SettingSpec {
    pub name: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub required: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SecretSpec {
    pub name: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub required: bool,
    /// Suggestions for the installer. Only the config pins a place.
    #[serde(default, deserialize_with = "known_places")]
    pub places: Vec<Place>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ConnectorSpec {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel: Option<String>,
    pub push: bool,
    pub media: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub private_chats: Option<String>,
    pub routes: Vec<Route>,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "capabilities")]
    pub capabilities: Option<Grants>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Route {
    pub path: String,
    pub access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Token,
    Public,
    /// The strictest, so it also stands for a value that this version does not know.
    #[serde(other)]
    Owner,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub input_schema: Value,
    #[serde(default)]
    pub read_only: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub offered_with: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolOutput {
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<OutputFile>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OutputFile {
    pub name: String,
    pub media_type: String,
    /// Base64.
    pub data: String,
}

fn capabilities<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<T, D::Error> {
    T::deserialize(deserializer)
        .map_err(|cause| D::Error::custom(format!("it requests a capability that Alice lacks: {cause}")))
}

fn known_places<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Place>, D::Error> {
    let places = Vec::<Value>::deserialize(deserializer)?;
    Ok(places.into_iter().filter_map(|place| serde_json::from_value(place).ok()).collect())
}

impl Manifest {
    pub(crate) fn parse(text: &str) -> Result<Self, LoadError> {
        let bad = |cause: String| LoadError::BadManifest(shorten(&cause, 500));
        let document: Value =
            serde_json::from_str(text).map_err(|cause| bad(format!("not JSON: {cause}")))?;
        match document["manifestVersion"].as_u64() {
            Some(MANIFEST_VERSION) => {}
            Some(other) => {
                return Err(bad(format!(
                    "`manifestVersion` is {other}, and this Alice reads {MANIFEST_VERSION}"
                )));
            }
            None => return Err(bad(format!("it needs `\"manifestVersion\": {MANIFEST_VERSION}`"))),
        }
        let manifest = Self::deserialize(document).map_err(|cause| bad(cause.to_string()))?;
        check_name(&manifest.name).map_err(bad)?;
        Ok(manifest)
    }
}

impl ToolSpec {
    pub(crate) fn parse_all(text: &str) -> Result<Vec<Self>, LoadError> {
        let bad = |cause: String| LoadError::BadTools(shorten(&cause, 500));
        let tools: Vec<Self> = serde_json::from_str(text).map_err(|cause| bad(cause.to_string()))?;
        let mut names = HashSet::new();
        for Self { name, input_schema, .. } in &tools {
            check_name(name).map_err(bad)?;
            if !names.insert(name) {
                return Err(bad(format!("two tools are named `{name}`")));
            }
            if !input_schema.is_object() {
                return Err(bad(format!("the `inputSchema` of `{name}` is not an object")));
            }
            if input_schema.get("type").is_some_and(|kind| kind != "object") {
                return Err(bad(format!("the `inputSchema` of `{name}` must have the type \"object\"")));
            }
        }
        Ok(tools)
    }
}

/// Names reach model providers, config keys and terminals; this much is safe in all of them.
pub(crate) fn check_name(name: &str) -> Result<(), String> {
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if plain && (1..=64).contains(&name.len()) {
        return Ok(());
    }
    Err(format!("the name {:?} must be 1 to 64 letters, digits, `_` or `-`", shorten(name, 80)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::ToolSpec;

    #[test]
    fn a_bad_list_of_tools_says_what_is_wrong() {
        let tool = |name: &str| json!({ "name": name, "description": "", "inputSchema": {} });
        assert_eq!(ToolSpec::parse_all(&json!([tool("a"), tool("b-2")]).to_string()).unwrap().len(), 2);
        for (tools, cause) in [
            (json!([tool("a"), tool("a")]), "two tools are named `a`"),
            (json!([tool("a b")]), "letters, digits"),
            (json!([tool(&"a".repeat(65))]), "1 to 64"),
            (json!([{ "name": "a", "description": "" }]), "missing field `inputSchema`"),
            (json!([{ "name": "a", "description": "", "inputSchema": true }]), "is not an object"),
            (
                json!([{ "name": "a", "description": "", "inputSchema": { "type": "array" } }]),
                "the type \"object",
            ),
        ] {
            let error = ToolSpec::parse_all(&tools.to_string()).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
