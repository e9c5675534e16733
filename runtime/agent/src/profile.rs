//! The owner's profile, `USER.md`. It is read afresh for each use, and a fault in it never stops her.

use serde::{Deserialize, Serialize};
use similar::TextDiff;

use crate::config::Source;
use crate::error::{AgentError, Result};
use crate::home::{Home, real_path};
use crate::text::{head, sha256, unix_lines};

const MAX_PROFILE_BYTES: usize = 2048;
const HEADING: &str = "About your owner, from their profile:";
const LEFT_OUT: &str =
    "[The profile is too long, so its end is left out. Ask your owner to shorten USER.md.]";
const UNREADABLE: &str = "[Your owner's profile, USER.md, cannot be read. Tell them so.]";
const CONTEXT_LINES: usize = 2;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Profile {
    pub text: String,
    /// Changes with the text, so that a writer can say which one it has read.
    pub version: String,
    pub max_bytes: usize,
    /// Why she does not see all of the file.
    pub problem: Option<String>,
}

/// A missing file is an empty profile.
fn read(home: &Home) -> Result<String> {
    let source = Source::read_quietly(&home.profile_file())?;
    Ok(source.map(|(source, _)| source.text.trim().to_owned()).unwrap_or_default())
}

/// The text as it would be read back, if it fits.
fn checked(text: &str) -> Result<String> {
    let text = unix_lines(text);
    let text = text.trim_start_matches(|c: char| c == '\u{feff}' || c.is_whitespace()).trim_end();
    if text.len() > MAX_PROFILE_BYTES {
        return Err(AgentError::Invalid(format!(
            "the profile would have {} bytes, and can have {MAX_PROFILE_BYTES}; shorten it, and keep the rest in notes",
            text.len()
        )));
    }
    if text.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')) {
        return Err(AgentError::Invalid("the profile cannot hold control characters".into()));
    }
    Ok(text.to_owned())
}

/// If the file is a link, what it leads to is written.
fn write(home: &Home, text: &str) -> Result<()> {
    Ok(alice_store::write_private(&real_path(&home.profile_file()), format!("{text}\n").as_bytes())?)
}

impl Profile {
    pub fn load(home: &Home) -> Self {
        let (text, problem) = match read(home) {
            Ok(text) if text.len() > MAX_PROFILE_BYTES => {
                let problem = format!(
                    "USER.md has {} bytes, and she sees only the first {MAX_PROFILE_BYTES}",
                    text.len()
                );
                (text, Some(problem))
            }
            Ok(text) => (text, None),
            Err(error) => (String::new(), Some(error.to_string())),
        };
        Self { version: sha256(&text), text, max_bytes: MAX_PROFILE_BYTES, problem }
    }

    /// Replaces the profile, unless it has changed since `version`.
    pub(crate) fn save(home: &Home, text: &str, version: &str) -> Result<Self> {
        let text = checked(text)?;
        if sha256(read(home)?) != version {
            let message = "the profile has changed since you read it, so nothing was saved; read it again";
            return Err(AgentError::Conflict(message.into()));
        }
        write(home, &text).map(|()| Self::load(home))
    }

    /// Its section of the prompt, which is empty if the profile is.
    pub(crate) fn prompt(&self) -> String {
        match (self.text.as_str(), &self.problem) {
            ("", None) => String::new(),
            ("", Some(_)) => UNREADABLE.into(),
            (text, None) => format!("{HEADING}\n{text}"),
            (text, Some(_)) => {
                // No word is cut, since half a secret would not be scrubbed.
                let start = head(text, MAX_PROFILE_BYTES);
                let start = start.rsplit_once(char::is_whitespace).map_or(start, |(whole, _)| whole);
                format!("{HEADING}\n{start}\n{LEFT_OUT}")
            }
        }
    }
}

/// A change to the profile. Its JSON is a stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ProfileEdit {
    before: String,
    after: String,
}

impl ProfileEdit {
    /// Replaces `old` by `new`, or adds `new` as a line if `old` is empty, after the edits in `staged`.
    /// `None` if that changes nothing.
    pub fn new(home: &Home, staged: Option<Self>, old: &str, new: &str) -> Result<Option<Self>> {
        let before = staged.map_or_else(|| read(home), |staged| Ok(staged.after))?;
        let (old, new) = (old.trim(), new.trim());
        let after = match before.matches(old).count() {
            _ if old.is_empty() && format!("\n{before}\n").contains(&format!("\n{new}\n")) => {
                return Ok(None);
            }
            _ if old.is_empty() => format!("{before}\n{new}"),
            1 if new.is_empty() && before.lines().any(|line| line == old) => {
                format!("\n{before}").replacen(&format!("\n{old}"), "", 1)
            }
            1 => before.replacen(old, new, 1),
            count => {
                return Err(AgentError::Invalid(format!(
                    "`old` must be in the profile exactly once, and is there {count} times"
                )));
            }
        };
        let after = checked(&after)?;
        Ok((after != before).then_some(Self { before, after }))
    }

    /// This edit and the next as one.
    pub fn followed_by(self, next: Self) -> Self {
        Self { after: next.after, ..self }
    }

    pub fn reversed(self) -> Self {
        Self { before: self.after, after: self.before }
    }

    /// Every line is marked, so that none can pass for a heading.
    pub fn diff(&self) -> String {
        let [before, after] = [&self.before, &self.after].map(|text| text.lines().collect::<Vec<_>>());
        let (diff, mut hunks) = (TextDiff::from_slices(&before, &after), Vec::new());
        for hunk in diff.grouped_ops(CONTEXT_LINES) {
            let lines = hunk.iter().flat_map(|op| diff.iter_changes(op));
            hunks.push(
                lines.fold(String::new(), |shown, line| format!("{shown}{}{}\n", line.tag(), line.value())),
            );
        }
        hunks.join(" …\n")
    }

    /// Fails if the profile is no longer the one that was edited.
    pub fn check(&self, home: &Home) -> Result<()> {
        match read(home)? == self.before {
            true => Ok(()),
            false => Err(AgentError::Conflict("the profile has changed since".into())),
        }
    }

    pub fn is_applied(&self, home: &Home) -> bool {
        self.after != self.before && read(home).is_ok_and(|text| text == self.after)
    }

    /// Doing it again changes nothing.
    pub fn apply(&self, home: &Home) -> Result<()> {
        if self.is_applied(home) { Ok(()) } else { self.check(home).and_then(|()| write(home, &self.after)) }
    }
}
