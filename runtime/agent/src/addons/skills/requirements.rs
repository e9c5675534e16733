//! The programs and systems that a skill says it needs, in the keys that other agents have for that.

use yaml_rust2::parser::{Event, Parser};

use super::front_matter::one_line;
use crate::text::head;

/// The top-level keys that can declare a need.
const KEYS: [&str; 4] = ["metadata", "platforms", "prerequisites", "requires"];
/// Her shell behaves as on Linux, whichever system she runs on.
const SYSTEM: &str = "linux";
/// Other values of `platforms`, such as the names of agents, say nothing about the system.
const OTHER_SYSTEMS: [&str; 8] = ["android", "darwin", "ios", "mac", "macos", "osx", "win32", "windows"];
/// The shell's own commands that a skill may list among its programs.
const BUILTINS: [&str; 12] =
    ["[", "cd", "command", "echo", "false", "kill", "printf", "pwd", "read", "test", "true", "type"];
const MAX_NAME_BYTES: usize = 64;
const MAX_NAMED: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Requirements {
    programs: Vec<String>,
    /// One of these is enough.
    any_program: Vec<String>,
    /// One of these is enough.
    systems: Vec<String>,
}

impl Requirements {
    /// Each key is read by itself, so that a mistake elsewhere in the front matter does not hide it.
    pub(super) fn parse(front: &str) -> Self {
        let mut found = Self::default();
        let mut visit = |path: &[&str], value: &str| match path {
            // The specification allows only text under `metadata`, so some write their JSON in quotes.
            ["metadata"] | ["metadata", _] if value.starts_with('{') => {
                visit_scalars(value, &mut |inner, value| found.note(&[path, inner].concat(), value));
            }
            _ => found.note(path, value),
        };
        KEYS.iter().for_each(|key| visit_scalars(&entry(front, key), &mut visit));
        found
    }

    fn note(&mut self, path: &[&str], value: &str) {
        // OpenClaw's forks and earlier versions have the same keys under their own names.
        let list = match path {
            ["requires", "bins"] | ["metadata", "requires", "bins"] | ["metadata", _, "requires", "bins"] => {
                &mut self.programs
            }
            ["prerequisites", "commands"] => &mut self.programs,
            ["requires", "anybins"]
            | ["metadata", "requires", "anybins"]
            | ["metadata", _, "requires", "anybins"] => &mut self.any_program,
            ["platforms"] | ["metadata", "os"] | ["metadata", _, "os"] => &mut self.systems,
            _ => return,
        };
        let names = value.split(',').map(one_line).filter(|name| !["", "~", "null"].contains(&name.as_str()));
        list.extend(names.map(|name| head(&name, MAX_NAME_BYTES).to_owned()));
    }

    pub(super) fn is_empty(&self) -> bool {
        [&self.programs, &self.any_program, &self.systems].iter().all(|names| names.is_empty())
    }

    /// Why a shell with these programs cannot do what the skill says, if it cannot.
    pub(super) fn unmet(&self, available: &[String]) -> Option<String> {
        let has = |name: &String| available.contains(name) || BUILTINS.contains(&name.as_str());
        let is_for = |system: &str| self.systems.iter().any(|name| name.eq_ignore_ascii_case(system));
        let missing: Vec<_> = self.programs.iter().filter(|name| !has(name)).cloned().collect();
        if !is_for(SYSTEM) && OTHER_SYSTEMS.into_iter().any(is_for) {
            Some(format!("it is for {}, and the shell is like Linux's", listed(&self.systems, " or ")))
        } else if !missing.is_empty() {
            Some(format!("it needs {}, which the shell lacks", listed(&missing, " and ")))
        } else if !self.any_program.is_empty() && !self.any_program.iter().any(has) {
            Some(format!("it needs {}, which the shell lacks", listed(&self.any_program, " or ")))
        } else {
            None
        }
    }
}

fn listed(names: &[String], conjunction: &str) -> String {
    let named = names.iter().take(MAX_NAMED).map(|name| format!("`{name}`"));
    let more = (names.len() > MAX_NAMED).then(|| "others".to_owned());
    named.chain(more).collect::<Vec<_>>().join(conjunction)
}

/// One top-level key with its value. The later lines are indented, since YAML refuses JSON whose braces are not.
fn entry(front: &str, key: &str) -> String {
    let mut lines = front.lines().skip_while(|line| line.split_once(':').is_none_or(|(name, _)| name != key));
    let first = lines.next().unwrap_or_default().to_owned();
    let rest = lines.take_while(|line| !line.starts_with(char::is_alphanumeric));
    rest.fold(first, |text, line| text + "\n  " + line)
}

/// A mapping or sequence that the parser is inside.
enum Level {
    /// Has the key whose value is being read, in lower case.
    Mapping(Option<String>),
    Sequence,
}

/// Gives `visit` each value with the keys above it. It works on events, so that aliases cannot blow up.
fn visit_scalars(yaml: &str, visit: &mut impl FnMut(&[&str], &str)) {
    const MAX_DEPTH: usize = 16;
    let (mut parser, mut levels) = (Parser::new_from_str(yaml), Vec::new());
    while let Ok((event, _)) = parser.next_token() {
        match (event, levels.last_mut()) {
            (Event::StreamEnd, _) => return,
            (Event::MappingStart(..), _) => levels.push(Level::Mapping(None)),
            (Event::SequenceStart(..), _) => levels.push(Level::Sequence),
            (Event::Scalar(text, ..), Some(Level::Mapping(key @ None))) => *key = Some(text.to_lowercase()),
            (event, _) => {
                match event {
                    Event::Scalar(text, ..) if levels.len() <= MAX_DEPTH => {
                        let keys = levels.iter().filter_map(|level| match level {
                            Level::Mapping(key) => key.as_deref(),
                            Level::Sequence => None,
                        });
                        visit(&keys.collect::<Vec<_>>(), &text);
                    }
                    Event::MappingEnd | Event::SequenceEnd => drop(levels.pop()),
                    _ => {}
                }
                // A value has ended, so a key comes next.
                if let Some(Level::Mapping(key)) = levels.last_mut() {
                    *key = None;
                }
            }
        }
    }
}
