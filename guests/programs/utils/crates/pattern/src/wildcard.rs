//! Shell patterns for file names.

use anyhow::Result;

use crate::{Extent, Options, Regex, Syntax};

/// A pattern of `*`, `?` and `[...]` that must match a whole name. They match `/` too.
pub struct Wildcard(Regex);

impl Wildcard {
    pub fn new(pattern: &str) -> Result<Self> {
        let mut source = String::new();
        let mut rest = pattern;
        while let Some(mut character) = take_char(&mut rest) {
            match (character, bracket_length(rest)) {
                ('*', _) => source.push_str(".*"),
                ('?', _) => source.push('.'),
                ('[', Some(length)) => {
                    let (set, after) = rest.split_at(length);
                    source +=
                        &set.strip_prefix('!').map_or_else(|| format!("[{set}"), |set| format!("[^{set}"));
                    rest = after;
                }
                _ => {
                    if character == '\\' {
                        character = take_char(&mut rest).unwrap_or(character);
                    }
                    if r"\.*[^$".contains(character) {
                        source.push('\\');
                    }
                    source.push(character);
                }
            }
        }
        let options = Options { syntax: Syntax::Basic, extent: Extent::Whole, ..Options::default() };
        Ok(Self(Regex::new(source.as_bytes(), options)?))
    }

    pub fn matches(&self, name: &str) -> bool {
        // Only back-references can make a search fail.
        self.0.is_match(name.as_bytes()).unwrap_or(false)
    }

    /// Whether it matches the path, or what follows any `/` in it.
    pub fn matches_suffix(&self, path: &str) -> bool {
        self.matches(path) || path.match_indices('/').any(|(at, _)| self.matches(&path[at + 1..]))
    }
}

fn take_char(text: &mut &str) -> Option<char> {
    let first = text.chars().next()?;
    *text = &text[first.len_utf8()..];
    Some(first)
}

/// How much of the text after a `[` belongs to the bracket expression, if it is closed.
fn bracket_length(text: &str) -> Option<usize> {
    let mut rest = text.strip_prefix(['!', '^']).unwrap_or(text);
    loop {
        match rest.strip_prefix("[:").and_then(|class| class.split_once(":]")) {
            Some((_, after)) => rest = after,
            None => _ = take_char(&mut rest)?,
        }
        if rest.starts_with(']') {
            return Some(text.len() - rest.len() + 1);
        }
    }
}
