//! Reads a `SKILL.md` as people write them, which is often not quite YAML.

use std::collections::HashMap;

use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::{ScanError, TScalarStyle};

use super::requirements::Requirements;
use crate::error::AgentError;
use crate::text::single_spaced;

const MAX_NAME_CHARS: usize = 64;
pub(super) const MAX_DESCRIPTION_CHARS: usize = 1024;

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum HeaderError {
    #[error("it must start with a `---` line, then `name:` and `description:`, then `---` again")]
    NoStart,
    #[error("its front matter does not end; add a `---` line after it")]
    Unterminated,
    #[error("it has no `description`; add one that says what it does and when to use it")]
    NoDescription,
    #[error("it has no `name`; add one of lowercase words and hyphens")]
    NoName,
}

impl From<HeaderError> for AgentError {
    fn from(error: HeaderError) -> Self {
        Self::Invalid(error.to_string())
    }
}

pub(super) struct Header {
    pub name: String,
    pub description: String,
    pub listed: bool,
    pub warnings: Vec<String>,
    pub requirements: Requirements,
}

/// The top-level keys that have text for a value.
type Fields = HashMap<String, (String, TScalarStyle)>;

/// Lowercase words joined by hyphens. It is safe in a path and in a shell.
pub(super) fn as_name(text: &str) -> String {
    let text = text.to_lowercase();
    let words: Vec<_> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("-").chars().take(MAX_NAME_CHARS).collect::<String>().trim_end_matches('-').to_owned()
}

pub(super) fn as_description(text: &str) -> String {
    one_line(text).chars().take(MAX_DESCRIPTION_CHARS).collect()
}

/// Control characters go first, so that a text of nothing else is empty.
pub(super) fn one_line(text: &str) -> String {
    let text = text.replace(|c: char| c.is_control() && !c.is_whitespace(), "");
    single_spaced(&text)
}

/// The front matter and the body.
pub(super) fn split(text: &str) -> Result<(&str, &str), HeaderError> {
    let is_rule = |line: &str| line.trim_end().len() >= 3 && line.trim_end().bytes().all(|byte| byte == b'-');
    let (_, rest) =
        text.trim_start().split_once('\n').filter(|(first, _)| is_rule(first)).ok_or(HeaderError::NoStart)?;
    let mut offset = 0;
    for line in rest.split_inclusive('\n') {
        if is_rule(line) || line.trim_end() == "..." {
            return Ok((&rest[..offset], rest[offset + line.len()..].trim_start_matches('\n')));
        }
        offset += line.len();
    }
    Err(HeaderError::Unterminated)
}

pub(super) fn parse(text: &str, folder_name: &str) -> Result<Header, HeaderError> {
    let (front, _) = split(text)?;
    let mut warnings = Vec::new();
    let as_written = line_fields(front);
    let yaml = yaml_fields(front).unwrap_or_else(|cause| {
        warnings.push(format!(
            "its front matter is not valid YAML ({}), so it was read line by line",
            cause.info()
        ));
        Fields::new()
    });
    let field = |key: &str| yaml.get(key).map(|(value, _)| value).or(as_written.get(key)).map(String::as_str);

    // In a bare value, YAML takes everything from " #" on for a comment.
    let description = match (yaml.get("description"), as_written.get("description")) {
        (Some((value, TScalarStyle::Plain)), Some(whole)) if !value.is_empty() => one_line(whole),
        _ => one_line(field("description").unwrap_or_default()),
    };
    if ["", "~", "null"].contains(&&*description) {
        return Err(HeaderError::NoDescription);
    }
    if description.chars().count() > MAX_DESCRIPTION_CHARS {
        warnings
            .push(format!("only the first {MAX_DESCRIPTION_CHARS} characters of its description are used"));
    }

    let written = field("name").unwrap_or_default();
    let name = [written, folder_name].into_iter().map(as_name).find(|name| !name.is_empty());
    let name = name.ok_or(HeaderError::NoName)?;
    if name != written {
        warnings
            .push(format!("`name` is missing or is not lowercase words and hyphens, so `{name}` is used"));
    } else if name != folder_name {
        warnings.push("its name is not that of its folder".into());
    }
    let is_true = |value: &str| ["true", "yes", "on"].contains(&&*value.to_lowercase());
    let listed = !field("disable-model-invocation").is_some_and(is_true);
    Ok(Header {
        name,
        description: as_description(&description),
        listed,
        warnings,
        requirements: Requirements::parse(front),
    })
}

/// Works on events, so that neither aliases nor nesting can blow up.
fn yaml_fields(front: &str) -> Result<Fields, ScanError> {
    let mut parser = Parser::new_from_str(front);
    let (mut fields, mut depth, mut key) = (Fields::new(), 0_usize, None::<String>);
    loop {
        let (event, _) = parser.next_token()?;
        match event {
            Event::StreamEnd => return Ok(fields),
            Event::MappingStart(..) | Event::SequenceStart(..) => {
                (depth, key) = (depth + 1, None);
            }
            Event::MappingEnd | Event::SequenceEnd => depth = depth.saturating_sub(1),
            Event::Scalar(text, style, ..) if depth == 1 => match key.take() {
                Some(key) => drop(fields.insert(key, (text, style))),
                None => key = Some(text.to_lowercase()),
            },
            _ => key = None,
        }
    }
}

/// Each `key: value` that starts a line, with the lines that continue it.
pub(super) fn line_fields(front: &str) -> HashMap<String, String> {
    let indent = |line: &str| line.chars().take_while(|c| c.is_whitespace()).count();
    let is_comment = |line: &str| line.trim_start().starts_with('#');
    let lines = front.lines().filter(|line| !line.trim().is_empty() && !is_comment(line));
    let margin = lines.clone().next().map_or(0, indent);
    let mut fields: Vec<(String, String)> = Vec::new();
    for line in lines {
        let entry =
            line.split_once([':', '：']).map(|(key, value)| (key.trim().trim_matches(['"', '\'']), value));
        let is_key = |key: &str| key.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        match (entry, fields.last_mut()) {
            (Some((key, value)), _) if indent(line) <= margin && is_key(key) => {
                let is_block_mark = ["|", "|-", "|+", ">", ">-", ">+"].contains(&value.trim());
                fields.push((key.to_lowercase(), if is_block_mark { "" } else { value }.to_owned()));
            }
            (_, Some((_, value))) => value.extend([" ", line]),
            (_, None) => {}
        }
    }
    fields.into_iter().map(|(key, value)| (key, unquoted(value.trim()).to_owned())).collect()
}

fn unquoted(value: &str) -> &str {
    let pairs = [('"', '"'), ('\'', '\''), ('“', '”')];
    let inner = pairs.into_iter().find_map(|(open, close)| value.strip_prefix(open)?.strip_suffix(close));
    inner.unwrap_or(value)
}
