//! Paths in the repository: how they are typed, chosen and shown.

use std::fmt::Write;

use gix_glob::wildmatch;

use crate::error::{Result, fatal};
use crate::repo::Summary;

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// The folder and the name.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// Whether `path` is `folder` or lies in it.
pub fn is_within(path: &str, folder: &str) -> bool {
    folder.is_empty()
        || path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The path from the top of the repository, for one that was typed in the working folder.
pub fn from_top(summary: &Summary, typed: &str) -> Result<String> {
    let whole = match typed.starts_with('/') {
        true => typed.to_owned(),
        false => format!("{}/{}/{typed}", summary.root, summary.prefix),
    };
    let mut names = Vec::new();
    for name in whole.split('/') {
        match name {
            "" | "." => {}
            ".." => _ = names.pop(),
            name => names.push(name),
        }
    }
    let whole = format!("/{}", names.join("/"));
    if !is_within(&whole, &summary.root) {
        fatal!("'{typed}' is outside repository at '{}'", summary.root);
    }
    Ok(whole[summary.root.len()..].trim_start_matches('/').to_owned())
}

/// `path` as seen from the folder `base`.
pub fn relative(path: &str, mut base: &str) -> String {
    let mut up = String::new();
    while !is_within(path, base) {
        base = split(base).0;
        up += "../";
    }
    let shown = up + path[base.len()..].trim_start_matches('/');
    if shown.is_empty() { "./".into() } else { shown }
}

/// Puts a path with unusual characters in quotes, with C's escapes.
pub fn quote(summary: &Summary, path: &str) -> String {
    let mut escaped = String::new();
    for character in path.chars() {
        if let Some(at) = "\x07\x08\t\n\x0b\x0c\r\"\\".find(character) {
            escaped.extend(['\\', b"abtnvfr\"\\"[at].into()]);
        } else if character.is_ascii_control() || (summary.quote_path && !character.is_ascii()) {
            for byte in character.encode_utf8(&mut [0; 4]).bytes() {
                _ = write!(escaped, "\\{byte:03o}");
            }
        } else {
            escaped.push(character);
        }
    }
    if escaped == path { escaped } else { format!("\"{escaped}\"") }
}

/// The paths that a command is limited to. The default is all of them.
#[derive(Clone, Default)]
pub struct Pathspec {
    included: Vec<Pattern>,
    excluded: Vec<Pattern>,
}

#[derive(Clone)]
struct Pattern {
    text: String,
    /// Where the first wildcard is.
    wildcard: Option<usize>,
}

impl Pattern {
    fn matches(&self, path: &str) -> bool {
        is_within(path, &self.text)
            || (self.text.ends_with('/') && path.starts_with(&self.text))
            || (self.wildcard.is_some()
                && wildmatch(self.text.as_str().into(), path.into(), wildmatch::Mode::empty()))
    }
}

impl Pathspec {
    pub fn parse(summary: &Summary, words: &[String]) -> Result<Self> {
        let mut pathspec = Self::default();
        for word in words {
            let exclusion = [":!", ":^", ":(exclude)"].iter().find_map(|magic| word.strip_prefix(magic));
            let typed = match [":/", ":(top)"].iter().find_map(|magic| word.strip_prefix(magic)) {
                Some(path) => format!("{}/{path}", summary.root),
                None if word.is_empty() => fatal!("empty string is not a valid pathspec"),
                None if word.starts_with(':') && exclusion.is_none_or(|rest| rest.starts_with('/')) => {
                    fatal!("the magic in the pathspec '{word}' is not supported")
                }
                None => exclusion.unwrap_or(word).to_owned(),
            };
            let mut text = from_top(summary, &typed)?;
            if typed.ends_with('/') && !text.is_empty() {
                text.push('/');
            }
            let pattern = Pattern { wildcard: text.find(['*', '?', '[', '\\']), text };
            if exclusion.is_some() {
                pathspec.excluded.push(pattern)
            } else {
                pathspec.included.push(pattern)
            }
        }
        Ok(pathspec)
    }

    pub fn literal(path: &str) -> Self {
        Self::default().or_within(path)
    }

    /// Limits it to `folder`, unless it names paths of its own.
    pub fn or_within(mut self, folder: &str) -> Self {
        if self.included.is_empty() {
            self.included.push(Pattern { text: folder.to_owned(), wildcard: None });
        }
        self
    }

    pub fn is_empty(&self) -> bool {
        self.included.is_empty() && self.excluded.is_empty()
    }

    pub fn single_path(&self) -> Option<&str> {
        match (self.included.as_slice(), self.excluded.len()) {
            ([Pattern { text, wildcard: None }], 0) => Some(text),
            _ => None,
        }
    }

    pub fn matches(&self, path: &str) -> bool {
        (self.included.is_empty() || self.included.iter().any(|pattern| pattern.matches(path)))
            && !self.excluded.iter().any(|pattern| pattern.matches(path))
    }

    /// Whether anything in `folder` could match.
    pub fn reaches_into(&self, folder: &str) -> bool {
        let folder = format!("{folder}/");
        let reaches = |pattern: &Pattern| {
            let fixed = &pattern.text[..pattern.wildcard.unwrap_or(pattern.text.len())];
            pattern.matches(&folder)
                || pattern.text.starts_with(&folder)
                || (pattern.wildcard.is_some() && folder.starts_with(fixed))
        };
        (self.included.is_empty() || self.included.iter().any(reaches))
            && !self.excluded.iter().any(|pattern| pattern.wildcard.is_none() && pattern.matches(&folder))
    }
}
