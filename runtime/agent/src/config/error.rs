//! A mistake in the config, with the file and line that it is on.

use std::fmt;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use crate::text::{Decoded, decode, suggestion, unix_lines};

const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub struct ConfigError {
    pub file: PathBuf,
    pub line: Option<usize>,
    pub message: String,
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}", self.file.display(), self.message)
    }
}

/// A config file's text as Alice reads it, whichever editor saved it.
pub fn read_text(path: &Path) -> Result<String, ConfigError> {
    let missing =
        || ConfigError { file: path.to_owned(), line: None, message: "there is no such file".into() };
    Ok(Source::read(path)?.ok_or_else(missing)?.text)
}

/// A file's text, kept so that errors can name a line.
pub(crate) struct Source {
    pub path: PathBuf,
    pub text: String,
}

impl Source {
    /// Reads a file in any encoding and with any line ends. `None` when the file does not exist.
    pub fn read(path: &Path) -> Result<Option<Self>, ConfigError> {
        let Some((source, guess)) = Self::read_quietly(path)? else { return Ok(None) };
        if let Some(encoding) = guess {
            tracing::warn!(
                "{} was read as {encoding} by a guess; if that is wrong, save it as UTF-8",
                path.display()
            );
        }
        Ok(Some(source))
    }

    /// As [`Self::read`], but an encoding that was guessed is returned and not logged.
    pub fn read_quietly(path: &Path) -> Result<Option<(Self, Option<&'static str>)>, ConfigError> {
        let problem = |message: String| ConfigError { file: path.to_owned(), line: None, message };
        let mut bytes = Vec::new();
        let size =
            match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                read => read.map_err(|error| problem(error.to_string()))?,
            };
        if size as u64 > MAX_FILE_BYTES {
            return Err(problem(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
        }
        let Decoded { text, guess, .. } = decode(&bytes)
            .filter(|decoded| !decoded.is_damaged)
            .ok_or_else(|| problem("this is not text; save it as UTF-8".into()))?;
        let text = unix_lines(&text);
        Ok(Some((Self { path: path.to_owned(), text }, guess)))
    }

    /// An error at a byte offset.
    pub fn error(&self, offset: Option<usize>, message: impl ToString) -> ConfigError {
        let line =
            offset.map(|offset| self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1);
        ConfigError { file: self.path.clone(), line, message: with_suggestion(message.to_string()) }
    }

    /// Adds a hint to a parser's error if its line has something that pasting left there and is easy to overlook.
    pub fn with_paste_hint(&self, mut error: ConfigError) -> ConfigError {
        let line = error.line.and_then(|line| self.text.lines().nth(line - 1)).unwrap_or_default();
        let stray = line.chars().find_map(|c| match c {
            '“' | '”' | '„' | '‘' | '’' => Some(format!("the curly quote {c}; use a straight one")),
            '：' | '，' | '＝' => Some(format!("the full-width {c}; use the plain one")),
            _ if c.is_whitespace() && !c.is_ascii() || matches!(c, '\u{200B}' | '\u{FEFF}') => {
                Some(format!("the invisible character U+{:04X}; type it again", c as u32))
            }
            _ => None,
        });
        let fence = line.starts_with("```").then(|| "a Markdown code fence; remove it".to_owned());
        if let Some(cause) = fence.or(stray) {
            error.message = format!("{}. This line has {cause}", error.message.trim_end_matches('.'));
        }
        error
    }

    /// An error at the place where these keys occur, one after the other.
    pub fn error_at_keys(&self, keys: &[&str], message: impl ToString) -> ConfigError {
        self.error(self.find_keys(keys), message)
    }

    pub fn find_keys(&self, keys: &[&str]) -> Option<usize> {
        keys.iter().try_fold(0, |from, key| {
            let found = self.text[from..].match_indices(key).map(|(at, _)| from + at);
            let mut found = found.filter(|&at| !self.is_comment(at));
            // A whole word is preferred, so that `chatId` is not found in `chatIds`.
            let is_whole = |at: &usize| {
                let is_word = |c: char| c.is_alphanumeric() || c == '_';
                !self.text[..*at].ends_with(is_word) && !self.text[at + key.len()..].starts_with(is_word)
            };
            found.clone().find(is_whole).or_else(|| found.next())
        })
    }

    fn is_comment(&self, offset: usize) -> bool {
        let line = self.text[..offset].rsplit('\n').next().unwrap_or_default().trim_start();
        line.starts_with('#') || line.starts_with("//")
    }
}

/// Adds the nearest valid name to serde's "unknown field `x`, expected one of `a`, `b`".
fn with_suggestion(message: String) -> String {
    if !message.starts_with("unknown field") && !message.starts_with("unknown variant") {
        return message;
    }
    let mut names = message.split('`').skip(1).step_by(2);
    let hint = names.next().map(|unknown| suggestion(unknown, names)).unwrap_or_default();
    format!(
        "{}.{hint}",
        message.replace("unknown field", "unknown key").replace("unknown variant", "unknown value")
    )
}
