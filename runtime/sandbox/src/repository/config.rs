//! A repository's own config. It may hold credentials, so none of its text leaves the host.

use std::collections::HashMap;

/// The values of each key, which is `section.name` or `section.subsection.name`. Includes are not followed.
#[derive(Default)]
pub(super) struct Config(HashMap<String, Vec<String>>);

/// A longer heading is ignored, since each key holds a copy of its own.
const MAX_HEADING_BYTES: usize = 300;

impl Config {
    pub fn parse(text: &str) -> Self {
        let (mut config, mut section) = (Self::default(), String::new());
        for line in text.replace("\\\n", "").lines() {
            let mut line = line.trim();
            if let Some((heading, rest)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
                section = match heading.split_once(' ') {
                    _ if heading.len() > MAX_HEADING_BYTES => String::new(),
                    Some((name, subsection)) => format!("{}.{}", name.to_lowercase(), unquote(subsection)),
                    None => heading.to_lowercase(),
                };
                line = rest.trim();
            }
            if line.starts_with(|first: char| first.is_ascii_alphabetic()) {
                let (name, value) = line.split_once('=').unwrap_or((line, "true"));
                let key = format!("{section}.{}", unquote(name).to_lowercase());
                config.0.entry(key).or_default().push(unquote(value));
            }
        }
        config
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.last().map(String::as_str)
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key).map(|value| !matches!(&*value.to_lowercase(), "" | "false" | "no" | "off" | "0"))
    }

    /// The full name of the reference that a branch tracks.
    pub fn upstream(&self, branch: &str) -> Option<String> {
        let (remote, merge) =
            self.get(&format!("branch.{branch}.remote")).zip(self.get(&format!("branch.{branch}.merge")))?;
        let mapped = |refspec: &String| {
            let (from, to) = refspec.trim_start_matches('+').split_once(':')?;
            let Some((start, end)) = from.split_once('*') else {
                return (from == merge).then(|| to.to_owned());
            };
            Some(to.replacen('*', merge.strip_prefix(start)?.strip_suffix(end)?, 1))
        };
        let upstream = match remote {
            "." => merge.to_owned(),
            _ => self.0.get(&format!("remote.{remote}.fetch"))?.iter().take(64).find_map(mapped)?,
        };
        super::references::is_reference_name(&upstream).then_some(upstream)
    }
}

/// Removes quotes, escapes and a comment.
fn unquote(text: &str) -> String {
    let (mut plain, mut is_quoted, mut characters) = (String::new(), false, text.chars());
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '\\' => plain.extend(characters.next()),
            '#' | ';' if !is_quoted => break,
            _ => plain.push(character),
        }
    }
    plain.trim().to_owned()
}
